"""What all strategies share.

audio -> front end -> analyser (one envelope a band and frame) -> gains -> denoiser -> maxima -> loudness growth
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from tonotope.audio import Audio, Floats, check_samples
from tonotope.errors import AudioError
from tonotope.maps import Map
from tonotope.pattern import Origin, Pattern
from tonotope.plumbing.files import PathLike
from tonotope.strategies.denoiser import load_denoiser
from tonotope.strategies.front_end import FrontEnd
from tonotope.strategies.gain_network import Denoiser
from tonotope.strategies.level import level_gain_db
from tonotope.strategies.loudness import loudness_growth
from tonotope.strategies.maxima import keep_largest

# Small enough that every stage's arrays stay in the processor's cache.
_BLOCK_SAMPLES = 1 << 15


class Analyser(Protocol):
    """The running state of one signal's filter bank."""

    def push(self, samples: Floats) -> Floats:
        """The (frames, bands) envelopes of a whole number of hops."""


class Strategy(ABC):
    """Settings and designed coefficients. Running state lives in each `stream`."""

    delay_samples: int

    def __init__(self, map: Map, denoise: bool | PathLike | Denoiser = False) -> None:
        """`denoise` is True for the shipped denoiser, or else a model file."""
        self.map = map
        self.denoiser = load_denoiser(denoise, map)

    @abstractmethod
    def analyser(self) -> Analyser: ...

    def identity(self) -> list[str]:
        """The map, and the hashes of all weights in use."""
        return [self.map.model_dump_json(exclude_defaults=True), *([self.denoiser.model.hash] if self.denoiser else [])]

    def stream(self, level_db: float = 0.0) -> "StrategyStream":
        """A live processor. The map's `level` needs a whole recording, so `level_db` takes its place."""
        return StrategyStream(self, level_db + self.map.input_gain_db)

    def process(self, audio: Audio) -> Pattern:
        samples = audio.resampled().samples
        level_db = level_gain_db(samples, self.map)
        origin = Origin(
            map=self.map,
            sample_count=len(samples),
            delay_samples=self.delay_samples,
            applied_gain_db=level_db + self.map.input_gain_db,
            denoised=self.denoiser is not None,
        )
        stream = self.stream(level_db)
        return Pattern(np.concatenate([stream.push(samples), stream.flush()]), origin)

    def envelopes(self, audio: Audio, level_db: float | None = None) -> Floats:
        """The (frames, bands) amplitudes before maxima and loudness growth."""
        samples = audio.resampled().samples
        stream = self.stream(level_gain_db(samples, self.map) if level_db is None else level_db)
        return np.concatenate([*stream.push_envelopes(samples), stream.flush_envelopes()])


class StrategyStream:
    """Takes 16 kHz samples in chunks of any size, and gives each frame as soon as its last sample is in."""

    def __init__(self, strategy: Strategy, gain_db: float) -> None:
        self._map = map = strategy.map
        self._front_end = FrontEnd(map, gain_db)
        self._analyser = strategy.analyser()
        self._denoiser = strategy.denoiser.stream(map) if strategy.denoiser else None
        self._growth = loudness_growth(map)
        self._band_gains = np.float32(10 ** ((map.gain_db + np.array(map.band_gains_db or 0.0)) / 20))
        self._waiting = np.zeros(0, np.float32)

    def push(self, samples: ArrayLike) -> Floats:
        """The (frames, bands) magnitudes that these samples complete."""
        return np.concatenate([self._stimulate(envelopes) for envelopes in self.push_envelopes(samples)])

    def flush(self) -> Floats:
        """The last frame, completed with zeros, if samples are waiting for one."""
        return self._stimulate(self.flush_envelopes())

    def push_envelopes(self, samples: ArrayLike) -> Iterator[Floats]:
        chunk = np.ascontiguousarray(samples, np.float32)
        if chunk.ndim != 1:
            raise AudioError(f"a chunk must be mono samples, not an array shaped {chunk.shape}")
        check_samples(chunk)
        for start in range(0, max(len(chunk), 1), _BLOCK_SAMPLES):
            yield self._analyse(self._front_end.push(chunk[start : start + _BLOCK_SAMPLES]))

    def flush_envelopes(self) -> Floats:
        return self._analyse(np.zeros(-len(self._waiting) % self._map.hop_samples, np.float32))

    def _analyse(self, samples: Floats) -> Floats:
        signal = np.concatenate([self._waiting, samples])
        whole = len(signal) - len(signal) % self._map.hop_samples
        self._waiting = signal[whole:]
        envelopes = self._analyser.push(signal[:whole]) * self._band_gains
        return self._denoiser.push(signal[:whole], envelopes) if self._denoiser else envelopes

    def _stimulate(self, envelopes: Floats) -> Floats:
        kept = keep_largest(envelopes, self._map.band_count, self._map.maxima, self._growth.base)
        return self._growth.magnitudes(kept)
