"""Recorded speech in noise."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.signal
from numpy.typing import NDArray

from tonotope.audio import SAMPLE_RATE_HZ, Floats, audio_length, read_audio
from tonotope.errors import AudioError, TonotopeError, naming
from tonotope.listening.design import Noise
from tonotope.listening.trials import QUIET
from tonotope.scenes.noise import CCITT, load_noise, noise_piece
from tonotope.scenes.scene import rms

# In place of a file name, this asks for noise with the long-term spectrum of a block's recordings.
SPEECH_SHAPED = "speech-shaped"
_ACTIVE_FRAME_SAMPLES, _ACTIVE_RANGE_DB = 160, 30
_TAIL_S = 0.15
_NOISE_DRAWS = 100
_SHAPED_SAMPLES, _SPECTRUM_SAMPLES = 1 << 20, 1024
# So many recordings, evenly spaced, stand for a block's spectrum and level.
_MOST_MEASURED = 200


class Speech(NamedTuple):
    samples: Floats
    active: NDArray[np.bool_]
    level: float  # the RMS that the SNR refers to

    @classmethod
    def of(cls, samples: Floats) -> "Speech":
        """Active samples are those in 10 ms frames within 30 dB of the loudest."""
        energies = np.add.reduceat(np.square(samples), np.arange(0, len(samples), _ACTIVE_FRAME_SAMPLES))
        is_active = energies > energies.max() * 10 ** (-_ACTIVE_RANGE_DB / 10)
        active = np.repeat(is_active, _ACTIVE_FRAME_SAMPLES)[: len(samples)]
        return cls(samples, active, rms(samples[active]))


class SpeechInNoise:
    """One block's recordings and its noise. Unless `level_each`, the SNR refers to the recordings' mean level."""

    def __init__(self, paths: Sequence[Path], noise: Noise, folder: Path, limit_s: float, level_each: bool = True):
        self._noise, self._folder, self._level_each = noise, folder, level_each
        self._measured = paths[:: -(-len(paths) // _MOST_MEASURED)]
        self._read = functools.lru_cache(maxsize=256)(_read)
        self.lead_in_samples = round(noise.lead_in_s * SAMPLE_RATE_HZ)
        self.margin_samples = round((noise.lead_in_s + _TAIL_S) * SAMPLE_RATE_HZ)
        self.lengths = {path: audio_length(path) for path in paths}
        self.longest_samples, longest = max((length, path) for path, length in self.lengths.items())
        if (longest_s := self.longest_samples / SAMPLE_RATE_HZ) > limit_s:
            raise TonotopeError(f"{longest} lasts {longest_s:.1f} s; the limit is {limit_s} s")
        # A silent recording is refused now, and not when a listener reaches it.
        for path in self.lengths:
            self._read(path)

    def speech(self, path: Path) -> Speech:
        return self._read(path) if self._level_each else self._read(path)._replace(level=self._mean_level)

    def mixture(self, speech: Speech, snr_db: float | str, room_samples: int, rng: np.random.Generator) -> Floats:
        """The lead-in, `room_samples` for the speech, and a short tail. The SNR holds over the active samples."""
        length = room_samples + self.margin_samples
        place = slice(self.lead_in_samples, self.lead_in_samples + len(speech.samples))
        mixed = np.zeros(length, np.float32)
        if snr_db != QUIET:
            starts = (int(rng.integers(max(1, len(self.masker) - length))) for _ in range(_NOISE_DRAWS))
            pieces = (noise_piece(self.masker, start, length) for start in starts)
            noise = next((piece for piece in pieces if piece[place][speech.active].any()), None)
            if noise is None:
                raise AudioError(f"{self._noise.file} is mostly silent, so no SNR can be set")
            mixed = noise * np.float32(speech.level / rms(noise[place][speech.active]) * 10 ** (-float(snr_db) / 20))
        mixed[place] += speech.samples
        return mixed

    @functools.cached_property
    def _mean_level(self) -> float:
        return rms(np.array([self._read(path).level for path in self._measured], np.float32))

    @functools.cached_property
    def masker(self) -> Floats:
        if (name := self._noise.file or "").lower() != SPEECH_SHAPED:
            return load_noise(name, self._folder)
        speeches = [self.speech(path) for path in self._measured]
        joined = np.concatenate([*(s.samples / s.level for s in speeches), np.zeros(_SPECTRUM_SAMPLES, np.float32)])
        frequencies, powers = scipy.signal.welch(joined, nperseg=_SPECTRUM_SAMPLES)
        magnitudes = np.sqrt(np.interp(np.fft.rfftfreq(_SHAPED_SAMPLES), frequencies, powers))
        phases = np.exp(2j * np.pi * np.random.default_rng(0).random(len(magnitudes)))
        return np.fft.irfft(magnitudes * phases).astype(np.float32)


def noise_files(noise: Noise, folder: Path) -> list[Path]:
    if noise.file is None or noise.file.lower() in (CCITT, SPEECH_SHAPED):
        return []
    if not (folder / noise.file).is_file():
        raise TonotopeError(f'the noise {noise.file!r} is neither a file nor "{SPEECH_SHAPED}" nor "{CCITT}"')
    return [folder / noise.file]


def _read(path: Path) -> Speech:
    with naming(path):
        samples = read_audio(path).samples
        if not samples.any():
            raise AudioError("the recording is silent")
        return Speech.of(samples)
