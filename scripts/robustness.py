"""Measurements that a benchmark does not make: lost packets, late joins and sudden silence."""

import numpy as np

import tonotope as tt
from tonotope.codecs.interface import TrainedCodec
from tonotope.scenes.scene import Mixture

GAP_FRAMES, RECOVERY_FRAMES = 44, 89  # 50 and 100 ms
RECOVERY_BOUND = 0.03


def link_figures(codec: TrainedCodec, mixtures: list[Mixture]) -> dict[str, float]:
    costs, errors, stops_ms = [], {"gap": [], "join": []}, []
    for seed, (clean, noisy) in enumerate(mixtures):
        pattern, scorer = tt.ACE().process(noisy), tt.VstoiScorer(clean)
        data = codec.encode(pattern)
        whole = codec.decode(data)
        costs.append(
            scorer.both(codec.decode(data, tt.Link(loss_rate=0.05, packet_frames=4, seed=seed)))[0]
            - scorer.both(whole)[0]
        )

        words = codec.encoder().indices(pattern.magnitudes)
        speaking = np.flatnonzero(tt.ACE().process(clean).magnitudes[: -2 * RECOVERY_FRAMES].max(axis=1) >= 0)
        for start in np.random.default_rng(seed).choice(speaking[speaking > GAP_FRAMES], 3):
            after, expected = words[start:][: 2 * RECOVERY_FRAMES], whole.magnitudes[start + RECOVERY_FRAMES :]
            for kind, before in (("gap", [*words[: start - GAP_FRAMES], *[-1] * GAP_FRAMES]), ("join", [])):
                output = codec.decoder().frames(np.array([*before, *after]))[-RECOVERY_FRAMES:]
                difference = np.maximum(output, 0) - np.maximum(expected[:RECOVERY_FRAMES], 0)
                errors[kind].append(np.sqrt(np.mean(difference**2)))

        # The sound stops dead at the last of those moments.
        cut = tt.ACE().process(tt.Audio(np.pad(noisy.samples[: 18 * start], (0, 1800))))
        stimulating = np.flatnonzero(codec.decode(codec.encode(cut)).magnitudes.max(axis=1) >= 0)
        stops_ms.append(1000 * (stimulating.max(initial=0) + 1 - start) / cut.frame_rate_hz)
    both = np.concatenate(list(errors.values()))
    return {
        "loss_delta": float(np.mean(costs)),
        "gap_error": float(np.sqrt(np.mean(np.square(errors["gap"])))),
        "join_error": float(np.sqrt(np.mean(np.square(errors["join"])))),
        "worst_error": float(both.max()),
        "recovered_share": float(np.mean(both <= RECOVERY_BOUND)),
        "stop_ms": max(stops_ms),
    }
