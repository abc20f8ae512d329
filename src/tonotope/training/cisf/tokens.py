"""CISF's material as Tochetto et al. had it: a few short recordings of one talker, and the test's noise."""

import hashlib
from dataclasses import dataclass

import numpy as np

from tonotope.audio import SAMPLE_RATE_HZ, Audio, Floats
from tonotope.scenes.noise import noise_piece
from tonotope.scenes.scene import Mixture, rms

_STRING_SAMPLES = 2 * SAMPLE_RATE_HZ
_PAUSE_SAMPLES = (SAMPLE_RATE_HZ // 10, SAMPLE_RATE_HZ // 2)


@dataclass(frozen=True)
class Tokens:
    """Each of `speech` has an RMS of 1 where it is active, so that SNRs are over active speech."""

    speech: list[Floats]
    noise: Floats

    @property
    def identity(self) -> str:
        return hashlib.sha256(b"".join(part.tobytes() for part in (*self.speech, self.noise))).hexdigest()

    def pairs(self, count: int, rng: np.random.Generator) -> list[tuple[Floats, Floats]]:
        """Strings of recordings with pauses between, each with a piece of the noise."""
        return [
            (self._string(rng), noise_piece(self.noise, int(rng.integers(len(self.noise))), _STRING_SAMPLES))
            for _ in range(count)
        ]

    def _string(self, rng: np.random.Generator) -> Floats:
        parts: list[Floats] = []
        while sum(map(len, parts)) < 2 * _STRING_SAMPLES:
            parts += [self.speech[rng.integers(len(self.speech))], np.zeros(rng.integers(*_PAUSE_SAMPLES), np.float32)]
        joined = np.concatenate(parts)
        return joined[rng.integers(len(joined) - _STRING_SAMPLES) :][:_STRING_SAMPLES]


def mix_token_string(speech: Floats, noise: Floats, snr_db: float) -> Mixture:
    noisy = speech + noise * np.float32(10 ** (-snr_db / 20) / max(rms(noise), 1e-20))
    peak = max(np.abs(noisy).max(), 1e-20)
    return Mixture(Audio(speech / peak), Audio(noisy / peak))
