"""Measurements that a benchmark does not make: lost packets, wrong bits, late joins and sudden silence."""

import numpy as np

import tonotope as tt
from tonotope.codecs.container import parse_stream
from tonotope.codecs.interface import BaseCodec
from tonotope.link.packet_format import on_air_kbps
from tonotope.scenes.scene import Mixture

# A longer gap makes a decoder start afresh, like one that joins.
GAP_S, RECOVERY_S = 0.03, 0.1
RECOVERY_BOUND = 0.03
LINKS = {
    "loss_delta": {"loss_rate": 0.05},
    "bit_error_delta": {"bit_error_rate": 1e-3},
    "burst_delta": {"loss_rate": 0.1, "burstiness": 0.5},
}


def link_figures(codec: BaseCodec, mixtures: list[Mixture]) -> dict[str, float]:
    strategy, costs, errors, stops_ms = tt.ACE(codec.map), {name: [] for name in LINKS}, {"gap": [], "join": []}, []
    gap, span = (round(seconds * codec.map.frame_rate_hz) for seconds in (GAP_S, RECOVERY_S))
    for seed, (clean, noisy) in enumerate(mixtures):
        pattern, scorer = strategy.process(noisy), tt.VstoiScorer(clean)
        data, packets = codec.encode(pattern), tt.Sender(codec, 1).push(pattern.magnitudes)
        whole, stream = codec.decode(data), parse_stream(data)
        unharmed = scorer(whole)
        for name, harm in LINKS.items():
            costs[name].append(scorer(codec.decode(data, tt.Link(**harm, seed=seed))) - unharmed)

        speaking = np.flatnonzero(
            tt.ACE(codec.map, level="peak").process(clean).magnitudes[: -2 * span].max(axis=1) >= 0
        )
        for start in np.random.default_rng(seed).choice(speaking[speaking > 3 * span], 3):
            for kind, first in (("gap", start - 3 * span), ("join", start)):
                frames, receiver = np.arange(first, start + 2 * span), tt.Receiver(codec, 1)
                output = np.concatenate(
                    [receiver.push(None if start - gap <= n < start else packets[n]) for n in frames]
                )
                difference = np.maximum(output[-span:], 0) - np.maximum(whole.magnitudes[frames[-span:]], 0)
                errors[kind].append(np.sqrt(np.mean(difference**2)))

        # The sound stops dead at the last of those moments.
        cut = strategy.process(tt.Audio(np.pad(noisy.samples[: codec.map.hop_samples * start][-8000:], (0, 1800))))
        stimulating = np.flatnonzero(codec.decode(codec.encode(cut)).magnitudes.max(axis=1) >= 0)
        stops_ms.append(1000 * ((stimulating.max(initial=0) + 1) / cut.frame_rate_hz - cut.duration_s) + 1800 / 16)
    both = np.concatenate(list(errors.values()))
    return {name: float(np.mean(values)) for name, values in costs.items()} | {
        "on_air_kbps": on_air_kbps(codec, 4, stream.header.bitrate_kbps),
        "gap_error": float(np.sqrt(np.mean(np.square(errors["gap"])))),
        "join_error": float(np.sqrt(np.mean(np.square(errors["join"])))),
        "worst_error": float(both.max()),
        "recovered_share": float(np.mean(both <= RECOVERY_BOUND)),
        "stop_ms": max(stops_ms),
    }
