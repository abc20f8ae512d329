"""Random maps and all kinds of sound, for models that must serve any listener."""

import functools
from pathlib import Path

import numpy as np

from tonotope.audio import AUDIO_SUFFIXES, SAMPLE_RATE_HZ, Floats
from tonotope.maps import Map
from tonotope.plumbing.files import find_files
from tonotope.scenes.corpus import Corpus
from tonotope.scenes.scene import rms
from tonotope.training.mixtures import VARIED_SAMPLES, VariedMixtures, random_piece, read_cached

EXTRA_KINDS = ("speech", "noise", "music", "alerts", "events")


def random_map(rng: np.random.Generator) -> Map:
    """4 to 22 bands at 250 to 3500 frames a second, most often as clinics set them."""

    def often(usual: float, low: float, high: float, share: float = 0.6) -> float:
        return usual if rng.random() < share else float(np.exp(rng.uniform(np.log(low), np.log(high))))

    is_cis = rng.random() < 0.15
    band_count = int(rng.integers(4, 23)) if is_cis or rng.random() < 0.2 else min(22, int(rng.integers(12, 33)))
    keys: dict[str, object] = {
        "electrodes": tuple(range(band_count, 0, -1)),
        "maxima": min(band_count, int(rng.integers(6, 15) if rng.random() < 0.85 else rng.integers(1, 23))),
        "rate_hz": rng.uniform(700, 1250) if rng.random() < 0.55 else often(0, 250, 3500, 0),
        "envelope": "power-sum" if rng.random() < 0.4 else "vector-sum",
        "q": often(20, 12, 40),
    }
    if rng.random() < 0.7:
        level = 65 + rng.normal(0, 3) if rng.random() < 0.45 else rng.uniform(45, 85)
        microphone = "behind-the-ear" if rng.random() < 0.8 else "none"
        keys |= {"level": level, "agc": bool(rng.random() < 0.85), "microphone": microphone}
        keys |= {"gain_db": 36 + rng.normal(0, 2), "base_level": often(0.01, 0.001, 0.04, 0.7), "saturation_level": 1}
    else:
        keys |= {"input_gain_db": rng.uniform(-14, 8) * (rng.random() < 0.6), "base_level": often(4 / 255, 0.003, 0.03)}
    if is_cis:
        keys |= {"strategy": "cis", "low_hz": rng.uniform(100, 400), "high_hz": rng.uniform(4500, 7800)}
        keys |= {"maxima": band_count} if rng.random() < 0.85 else {}
        keys |= {"envelope_cutoff_hz": often(400, 100, 800)}
        if "level" not in keys:
            keys |= {"gain_db": 20, "base_level": often(0.002, 0.001, 0.02), "saturation_level": 1}
    elif rng.random() < 0.15:
        keys["band_edges_hz"] = _random_edges_hz(band_count, rng)
    if rng.random() < 0.1:
        keys["band_gains_db"] = rng.normal(0, 3, band_count).tolist()
    return Map(**keys)


def _random_edges_hz(band_count: int, rng: np.random.Generator) -> list[float]:
    first_bin, end_bin = int(rng.integers(1, 5)), int(rng.integers(40, 65))
    shares = np.geomspace(1, rng.uniform(2, 30), band_count) * rng.uniform(0.7, 1.3, band_count)
    widths = 1 + rng.multinomial(end_bin - first_bin - band_count, shares / shares.sum())
    return [float(edge) for edge in (first_bin - 0.5 + np.cumsum([0, *widths])) * 125]


class Sounds(VariedMixtures):
    """Mixtures that also use the corpus's `extra/KIND/train` folders, and sounds that are not speech."""

    @functools.cached_property
    def extras(self) -> dict[str, list[Path]]:
        return {kind: extra_files(self._corpus, kind) for kind in EXTRA_KINDS}

    def other(self, rng: np.random.Generator) -> Floats:
        """Four seconds of music, an alert, an event or made-up tones, at an RMS of 1."""
        kind = str(rng.choice(["music", "alerts", "events", "tones"], p=[0.3, 0.2, 0.2, 0.3]))
        return self.extra(kind, rng) if self.extras.get(kind) else random_tones(rng)

    def extra(self, kind: str, rng: np.random.Generator) -> Floats:
        recording = read_cached(self.extras[kind][rng.integers(len(self.extras[kind]))])
        return random_piece(recording, self._speed(0.88, 1.14, 0.4, rng), rng)

    def _speech(self, rng: np.random.Generator, vary_speed: bool = True) -> Floats:
        is_extra = self.extras["speech"] and rng.random() < 0.45
        return self.extra("speech", rng) if is_extra else super()._speech(rng, vary_speed)

    def _noise(self, rng: np.random.Generator) -> Floats:
        return self.extra("noise", rng) if self.extras["noise"] and rng.random() < 0.3 else super()._noise(rng)


def extra_files(corpus: Corpus, kind: str) -> list[Path]:
    return find_files(corpus.root / "extra" / kind / "train", AUDIO_SUFFIXES)


def random_tones(rng: np.random.Generator) -> Floats:
    """A steady tone, a siren or beeps, perhaps with harmonics, at an RMS of 1."""
    times_s = np.arange(VARIED_SAMPLES) / SAMPLE_RATE_HZ
    frequencies_hz = np.full(VARIED_SAMPLES, np.exp(rng.uniform(np.log(200), np.log(7700))))
    if rng.random() < 0.35:
        sweep = np.sin(2 * np.pi * rng.uniform(0.2, 4) * times_s + rng.uniform(0, 6))
        frequencies_hz *= 2 ** (rng.uniform(0.1, 0.7) * (np.sign(sweep) if rng.random() < 0.3 else sweep))
    phases = 2 * np.pi * np.cumsum(frequencies_hz) / SAMPLE_RATE_HZ
    tones = np.sin(phases)
    for harmonic in range(2, int(rng.integers(2, 9)) if rng.random() < 0.4 else 0):
        tones += rng.random() / harmonic * np.sin(harmonic * phases) * (harmonic * frequencies_hz < SAMPLE_RATE_HZ / 2)
    if rng.random() < 0.3:
        tones *= np.clip(20 * np.sin(2 * np.pi * rng.uniform(0.5, 5) * times_s) + 5, 0, 1)
    return np.asarray(tones / max(rms(tones), 1e-9), np.float32)
