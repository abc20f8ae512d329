"""Steady tones, one a band, whose phases are followed from hop to hop."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonotope.audio import SAMPLE_RATE_HZ, Floats
from tonotope.numerics.compiling import in_place


class _Angles(NamedTuple):
    cosines: NDArray[np.float64]
    sines: NDArray[np.float64]


class Tones:
    def __init__(self, frequencies_hz: ArrayLike, hop_samples: int, first_sample: int) -> None:
        steps = 2 * np.pi * np.asarray(frequencies_hz) / SAMPLE_RATE_HZ
        self._phases = _Angles(np.cos(steps * first_sample), np.sin(steps * first_sample))
        self._turn = _Angles(np.cos(steps * hop_samples), np.sin(steps * hop_samples))

    def amounts(self, envelopes: Floats, out: Floats | None = None) -> Floats:
        """For the next hops: how much of a cosine, and then of a sine, that start there make each band's tone."""
        out = np.empty((len(envelopes), 2 * envelopes.shape[1]), np.float32) if out is None else out
        _follow(np.ascontiguousarray(envelopes, np.float32), self._phases, self._turn, out)
        return out


@in_place
def _follow(envelopes: Floats, phases: _Angles, turn: _Angles, amounts: Floats) -> None:
    frames, band_count = envelopes.shape
    for frame in range(frames):
        of_cosines, of_sines = amounts[frame], amounts[frame, band_count:]
        for band in range(band_count):
            cosine, sine = phases.cosines[band], phases.sines[band]
            of_cosines[band], of_sines[band] = envelopes[frame, band] * sine, envelopes[frame, band] * cosine
            phases.cosines[band] = cosine * turn.cosines[band] - sine * turn.sines[band]
            phases.sines[band] = sine * turn.cosines[band] + cosine * turn.sines[band]
