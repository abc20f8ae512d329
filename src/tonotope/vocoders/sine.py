"""The sine vocoder behind VSTOI: each band's envelope on a tone at its centre."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import SAMPLE_RATE_HZ, Floats
from tonotope.maps import Map
from tonotope.numerics.compiling import kernel
from tonotope.numerics.lanes import WIDTH, load, store
from tonotope.numerics.layers import dense_rows, pack_dense, with_slack
from tonotope.pattern import Origin
from tonotope.strategies.loudness import loudness_growth
from tonotope.vocoders.frames import Synthesiser

_BLOCK_FRAMES = 32


class _Carriers(NamedTuple):
    hop_samples: int
    pieces: Floats  # each band's cosine and sine over one hop, fading out, then fading in
    turn: NDArray[np.float64]  # the cosine and sine of each band's phase step over one hop


class SineSynthesiser(Synthesiser):
    def __init__(self, centres_hz: tuple[float, ...], hop_samples: int, delay_samples: int) -> None:
        super().__init__(hop_samples, delay_samples)
        self._carriers = _design_carriers(centres_hz, hop_samples)
        start = -2 * np.pi * np.array(centres_hz) * delay_samples / SAMPLE_RATE_HZ
        self._phasors = np.array([np.cos(start), np.sin(start)])

    def _render(self, envelopes: Floats, previous: Floats, position: int) -> Floats:
        return _synthesise(envelopes, previous, self._carriers, self._phasors)


def sine_samples(magnitudes: Floats, origin: Origin) -> Floats:
    """The plain sine vocoder's output, with no output gain and no limiter."""
    map = origin.map
    synthesiser = SineSynthesiser(_centres_hz(map), map.hop_samples, origin.delay_samples)
    body = synthesiser.push(loudness_growth(map).envelopes(magnitudes))
    return np.concatenate([body, synthesiser.flush()])[: origin.sample_count]


@functools.lru_cache(maxsize=32)
def _centres_hz(map: Map) -> tuple[float, ...]:
    return map.centres_hz


@functools.lru_cache(maxsize=32)
def _design_carriers(centres_hz: tuple[float, ...], hop_samples: int) -> _Carriers:
    steps = 2 * np.pi * np.array(centres_hz) / SAMPLE_RATE_HZ
    angles, ramp = np.outer(steps, np.arange(hop_samples)), np.arange(hop_samples) / hop_samples
    pieces = np.vstack([wave(angles) * fade for fade in (1 - ramp, ramp) for wave in (np.cos, np.sin)])
    turn = np.array([np.cos(steps * hop_samples), np.sin(steps * hop_samples)])
    return _Carriers(hop_samples, pack_dense(pieces, np.zeros(hop_samples)), turn)


@kernel
def _synthesise(envelopes: Floats, previous: Floats, carriers: _Carriers, phasors: NDArray[np.float64]) -> Floats:
    """A hop is a weighted sum of fixed pieces. Advances `phasors`, each carrier's cosine and sine."""
    frames, bands = envelopes.shape
    hop, cells, before = carriers.hop_samples, with_slack(envelopes), with_slack(previous)
    turn_cosines, turn_sines, cosines, sines = carriers.turn[0], carriers.turn[1], phasors[0], phasors[1]
    samples = np.empty(frames * hop + len(carriers.pieces) * WIDTH, np.float32)
    phases = np.zeros((2, _BLOCK_FRAMES, 2 * WIDTH), np.float32)
    amounts = np.zeros((_BLOCK_FRAMES, 3 * bands + 2 * WIDTH), np.float32)
    for first in range(0, frames, _BLOCK_FRAMES):
        count = min(_BLOCK_FRAMES, frames - first)
        for row in range(count):
            for band in range(bands):
                cosine, sine = cosines[band], sines[band]
                phases[0, row, band], phases[1, row, band] = sine, cosine
                cosines[band] = cosine * turn_cosines[band] - sine * turn_sines[band]
                sines[band] = sine * turn_cosines[band] + cosine * turn_sines[band]
        for row in range(count):
            for part in range(4):
                frame = first + row - 1 + part // 2
                for lane in (0, WIDTH):
                    envelope = load(cells, frame * bands + lane) if frame >= 0 else load(before, lane)
                    phase = load(phases, (part % 2 * _BLOCK_FRAMES + row) * 2 * WIDTH + lane)
                    store(amounts, row * amounts.shape[1] + part * bands + lane, envelope * phase)
        hops = dense_rows(amounts[:count], carriers.pieces, False)
        for row in range(count):
            for lane in range(0, hops.shape[1], WIDTH):
                store(samples, (first + row) * hop + lane, load(hops, row * hops.shape[1] + lane))
    return samples[: frames * hop]
