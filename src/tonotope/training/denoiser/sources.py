"""The sounds that the denoisers learn from, before any room. Each lasts four seconds, at an RMS of about 1."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from tonotope.audio import SAMPLE_RATE_HZ, Floats, read_audio
from tonotope.scenes.corpus import Corpus
from tonotope.scenes.noise import load_noise
from tonotope.training.denoiser import music
from tonotope.training.mixtures import VARIED_SAMPLES, at_unit_rms, random_piece, recoloured
from tonotope.training.variety import EXTRA_KINDS, extra_files, random_tones

_MUSIC_SHARE, _EXTRA_SPEECH_SHARE = 0.42, 0.6
_NOISE_SHARES = {"corpus": 0.42, "extra": 0.33, "babble": 0.15, "coloured": 0.10}


class Sources:
    """The train split of a corpus and of its `extra/`. Decoded files are kept in `scratch`, for all processes."""

    def __init__(self, corpus: Corpus, scratch: Path) -> None:
        self._root, self._scratch = corpus.root, scratch
        self._utterances = [utterance.path for utterance in corpus.utterances("train")]
        self._noises = corpus.noises("train", paper_only=False)
        self.extras = {kind: extra_files(corpus, kind) for kind in EXTRA_KINDS}

    def __str__(self) -> str:
        extras = ", ".join(f"{len(files)} of {kind}" for kind, files in self.extras.items())
        noises = ", ".join(Path(noise.name).stem for noise in self._noises)
        return f"{len(self._utterances)} utterances; noises: {noises}; extra recordings: {extras}"

    def speech(self, rng: np.random.Generator) -> Floats:
        speech = random_piece(self._talker(rng), _speed(1.2, 0.85, rng), rng)
        return _starting_late(speech, rng.exponential(0.4), rng) if rng.random() < 0.35 else speech

    def noise(self, rng: np.random.Generator) -> Floats:
        kind = rng.choice(list(_NOISE_SHARES), p=list(_NOISE_SHARES.values()))
        if kind == "babble":
            return self.babble(round(music.log_uniform(3, 16, rng)), rng)
        if kind == "coloured":
            noise = music.coloured_noise(rng)
        else:
            recording = self._extra("noise", rng) if kind == "extra" and self.extras["noise"] else self._noise(rng)
            noise = random_piece(recording, _speed(1.45, 0.65, rng), rng)[:: -1 if rng.random() < 0.25 else 1]
        return noise * swell(rng.uniform(1, 6), rng) if rng.random() < 0.12 else noise

    def babble(self, talker_count: int, rng: np.random.Generator) -> Floats:
        return music.blend([random_piece(self._talker(rng), 1, rng) for _ in range(talker_count)], 5, rng)

    def kept(self, rng: np.random.Generator) -> tuple[Floats, float | None]:
        """A sound that is not speech alone, and the SNR of any noise to remove from it, which may begin earlier."""
        is_music = rng.random() < _MUSIC_SHARE
        sound = self._music(rng) if is_music else recoloured(self.signal(rng), 4, rng)
        if rng.random() < 0.2:
            sound = music.blend([sound, (self.signal, self.speech)[rng.integers(2)](rng)], 14, rng)
        is_in_noise = not is_music and rng.random() < 0.7
        if rng.random() < (0.6 if is_in_noise else 0.1):
            sound = _starting_late(sound, rng.uniform(0, 2.5), rng)
        if not is_in_noise and rng.random() < 0.3:
            sound = sound + self.noise(rng) * np.float32(10 ** (-rng.uniform(35, 100) / 20))
        return sound, rng.uniform(-8, 14) if is_in_noise else None

    def signal(self, rng: np.random.Generator) -> Floats:
        """An alert, an event or tones."""
        kind = str(rng.choice(["alerts", "events", "tones", "steady"], p=[0.2, 0.15, 0.43, 0.22]))
        if self.extras.get(kind):
            return random_piece(self._extra(kind, rng), _speed(1.5, 0.8, rng), rng)
        return music.steady_tone(rng) if kind == "steady" else random_tones(rng)

    def _music(self, rng: np.random.Generator) -> Floats:
        """Noise well under it is to be kept too: nothing tells it from the wind and hiss that composers use."""

        def part() -> Floats:
            if self.extras["music"] and rng.random() < 0.65:
                return music.changed_music(self._extra("music", rng), rng)
            return music.made_up_music(rng)

        sound = music.produced(music.blend([part() for _ in range(1 + (rng.random() < 0.25))], 12, rng), rng)
        if rng.random() < 0.2:
            sound = at_unit_rms(sound) + self.noise(rng) * np.float32(10 ** (-rng.uniform(10, 30) / 20))
        return sound

    def _talker(self, rng: np.random.Generator) -> Floats:
        if self.extras["speech"] and rng.random() < _EXTRA_SPEECH_SHARE:
            return self._extra("speech", rng)
        return self._read(self._utterances[rng.integers(len(self._utterances))])

    def _extra(self, kind: str, rng: np.random.Generator) -> Floats:
        return self._read(self.extras[kind][rng.integers(len(self.extras[kind]))])

    def _noise(self, rng: np.random.Generator) -> Floats:
        noise = self._noises[rng.integers(len(self._noises))]
        return self._decoded(noise.name, lambda: load_noise(noise.name, self._root)[noise.start : noise.stop])

    def _read(self, path: Path) -> Floats:
        return self._decoded(str(path), lambda: read_audio(path).samples)

    def _decoded(self, name: str, decode: Callable[[], Floats]) -> Floats:
        path = self._scratch / hashlib.sha256(name.encode()).hexdigest()
        if not path.exists():
            # Another process may be at the same file, and must never see a part of it.
            decode().astype(np.float32).tofile(unfinished := path.with_suffix(f".{os.getpid()}"))
            unfinished.replace(path)
        return np.asarray(np.memmap(str(path), np.float32, "r"))


@contextlib.contextmanager
def open_sources(corpus: Corpus) -> Iterator[Sources]:
    with tempfile.TemporaryDirectory(prefix="tonotope-sounds-", ignore_cleanup_errors=True) as scratch:
        yield Sources(corpus, Path(scratch))


def _speed(most: float, share: float, rng: np.random.Generator) -> float:
    """A long run hears each file hundreds of times, so it mostly plays faster or slower."""
    return music.log_uniform(1 / most, most, rng) if rng.random() < share else 1


def swell(spread_db: float, rng: np.random.Generator) -> Floats:
    """Gains that wander, at up to 8 Hz."""
    gains = 10 ** (rng.normal(0, spread_db, round(music.log_uniform(3, 64, rng))) / 20)
    return at_unit_rms(np.interp(np.linspace(0, len(gains) - 1, VARIED_SAMPLES), range(len(gains)), gains).astype("f"))


def _starting_late(sound: Floats, delay_s: float, rng: np.random.Generator) -> Floats:
    rise = (np.arange(len(sound), dtype=np.float32) - min(delay_s, 3) * SAMPLE_RATE_HZ) / rng.uniform(50, 500)
    return np.asarray(sound * np.clip(rise, 0, 1), np.float32)
