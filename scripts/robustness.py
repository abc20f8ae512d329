"""Measurements that a benchmark does not make: lost packets, wrong bits, late joins and sudden silence."""

import numpy as np
from scipy import stats

import tonotope as tt
from tonotope.codecs.interface import BaseCodec
from tonotope.link.packet_format import on_air_kbps
from tonotope.scenes.scene import Mixture

# A longer gap makes a decoder start afresh, like one that joins.
GAP_S, SPAN_S = 0.03, 0.1
LINKS = {
    "loss_delta": {"loss_rate": 0.05},
    "bit_error_delta": {"bit_error_rate": 1e-3},
    "burst_delta": {"loss_rate": 0.1, "burstiness": 0.5},
}


def link_figures(codec: BaseCodec, packet_frames: int, mixtures: list[Mixture]) -> dict[str, float]:
    """`codec` must be set up for its map and for this size of packet."""
    strategy, costs, stops_ms = tt.ACE(codec.map), {name: [] for name in LINKS}, []
    errors = {"early_error": [], "late_error": []}
    gap, span = (int(np.ceil(seconds * codec.map.frame_rate_hz / packet_frames)) for seconds in (GAP_S, SPAN_S))
    for seed, (clean, noisy) in enumerate(mixtures):
        pattern, scorer = strategy.process(noisy), tt.VstoiScorer(clean)
        data, packets = codec.encode(pattern), tt.Sender(codec, packet_frames).push(pattern.magnitudes)
        whole = codec.decode(data)
        unharmed = scorer(whole)
        for name, harm in LINKS.items():
            link = tt.Link(**harm, packet_frames=packet_frames, seed=seed)
            costs[name].append(scorer(codec.decode(data, link)) - unharmed)

        is_speaking = tt.ACE(codec.map, level="peak").process(clean).magnitudes[::packet_frames].max(axis=1) >= 0
        speaking = np.flatnonzero(is_speaking[: len(packets) - 3 * span])
        for start in np.random.default_rng(seed).choice(speaking[speaking > 3 * span], 3):
            expected = whole.magnitudes[(start + span) * packet_frames :][: 2 * span * packet_frames]
            for first in (start - 3 * span, start):
                receiver, numbers = tt.Receiver(codec, packet_frames), range(first, start + 3 * span)
                output = np.concatenate(
                    [receiver.push(None if start - gap <= n < start else packets[n]) for n in numbers]
                )
                differences = np.split(np.maximum(output[-len(expected) :], 0) - np.maximum(expected, 0), 2)
                for found, difference in zip(errors.values(), differences, strict=True):
                    found.append(np.sqrt(np.mean(difference**2)))

        # The sound stops dead at the last of those moments.
        end = codec.map.hop_samples * packet_frames * start
        cut = strategy.process(tt.Audio(np.pad(noisy.samples[:end][-8000:], (0, 1800))))
        stimulating = np.flatnonzero(codec.decode(codec.encode(cut)).magnitudes.max(axis=1) >= 0)
        stops_ms.append(1000 * ((stimulating.max(initial=0) + 1) / cut.frame_rate_hz - cut.duration_s) + 1800 / 16)
    figures = {}
    for name, values in costs.items():
        mean, margin = float(np.mean(values)), float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))
        figures |= {name: mean, f"{name}_low": mean - margin, f"{name}_high": mean + margin}
    return figures | {
        "packet_frames": packet_frames,
        "on_air_kbps": on_air_kbps(codec, packet_frames, 0),
        "early_error": float(np.sqrt(np.mean(np.square(errors["early_error"])))),
        "worst_late_error": float(max(errors["late_error"])),
        "stop_ms": max(stops_ms),
    }
