"""Random scenes at a simulated head, heard by one microphone or by two."""

from typing import NamedTuple

import numpy as np
import scipy.fft

from tonotope.audio import SAMPLE_RATE_HZ, Floats
from tonotope.scenes.scene import rms
from tonotope.training.denoiser.acoustics import Head, SimulatedRoom, Spectra
from tonotope.training.denoiser.music import by_octave, log_uniform
from tonotope.training.denoiser.sources import Sources, swell
from tonotope.training.mixtures import VARIED_SAMPLES

_FREQUENCIES_HZ = np.fft.rfftfreq(VARIED_SAMPLES, 1 / SAMPLE_RATE_HZ).astype(np.float32)
_SPEECH_SHARE, _QUIET_SHARE = 0.86, 0.12
# Rumble is not to set the SNR.
_ABOVE_RUMBLE = 1 / np.sqrt(1 + (100 / np.maximum(_FREQUENCIES_HZ, 1)) ** 8)


class SimulatedScene(NamedTuple):
    wanted: Floats | None  # at the front microphone, or None if all the sound is to be kept
    microphones: Floats  # (1 or 2, samples)
    is_speech: bool


def draw_scene(sources: Sources, head: Head, microphones: int, rng: np.random.Generator) -> SimulatedScene:
    return _Staging(sources, head, microphones, rng).scene()


class _Staging:
    """Sounds are (microphones, frequencies) spectra until the end."""

    def __init__(self, sources: Sources, head: Head, microphones: int, rng: np.random.Generator) -> None:
        self._sources, self._head, self._microphones, self._rng = sources, head, microphones, rng
        self._room = SimulatedRoom(head, rng.uniform(0.15, 1.1) if rng.random() < 0.65 else 0)

    def scene(self) -> SimulatedScene:
        rng, has_two = self._rng, self._microphones == 2
        if is_speech := rng.random() < _SPEECH_SHARE:
            sound, is_quiet = self._sources.speech(rng), rng.random() < _QUIET_SHARE
            snr_db: float | None = rng.uniform(10, 55) if is_quiet else rng.uniform(-5 - 3 * has_two, 8 - 2 * has_two)
        else:
            sound, snr_db = self._sources.kept(rng)
            is_quiet = snr_db is None
        # A listener in noise mostly faces the talker, but must hear talkers and alarms from anywhere.
        is_faced = is_speech and rng.random() < (0.4 if is_quiet or not has_two else 0.88)
        # Files are often given as they were recorded.
        is_placed = has_two or rng.random() < (0.4 if is_quiet or not is_speech else 0.92)
        azimuth_deg = rng.normal(0, 12) if is_faced else rng.uniform(-180, 180)
        wanted = self._placed(sound, azimuth_deg, rng.uniform(-1, 15)) if is_placed else _spectrum(sound)[None]
        wanted = wanted * self._colour(2.5, 0.5 * is_speech)
        if snr_db is None:
            return SimulatedScene(None, self._hissing(scipy.fft.irfft(wanted), 0), is_speech)
        noise = self._noise(may_be_rival=has_two and is_faced)
        noise = _scaled(noise, wanted, -snr_db)
        if is_speech and rng.random() < 0.025:
            alarm = self._placed(self._sources.signal(rng), rng.uniform(-180, 180), rng.uniform(0, 15))
            wanted, is_speech = wanted + _scaled(alarm, wanted, rng.uniform(-10, 5)), False
        clean, *noisy = scipy.fft.irfft(np.vstack([wanted[:1], wanted + noise]) * self._ear_colour())
        return SimulatedScene(clean, self._hissing(np.array(noisy), rms(clean)), is_speech)

    def _noise(self, may_be_rival: bool) -> Spectra:
        rng, chance = self._rng, self._rng.random()
        noise = self._spread(self._sources.noise(rng))
        if may_be_rival and chance > 0.88:
            azimuths_deg = rng.uniform(70, 290, rng.integers(1, 3))
            rival = self._placed(self._sources.speech(rng), azimuths_deg, rng.uniform(-3, 12))
            return rival + _scaled(noise, rival, rng.uniform(-35, 0))
        if chance < 0.07:
            voices = self._distant_voices()
            return voices + _scaled(noise, voices, rng.uniform(-15, 5))
        if chance < 0.3:
            return noise + _scaled(self._spread(self._sources.noise(rng)), noise, rng.uniform(-12, 0))
        if chance < 0.34:
            return _scaled(noise, wind := self._wind(), rng.uniform(-30, 0)) + wind
        return noise

    def _spread(self, noise: Floats) -> Spectra:
        """From one source, a few or a ring of them."""
        rng = self._rng
        count = rng.choice(
            [1, 2, 4, 12], p=[0.38, 0.12, 0.25, 0.25] if self._microphones == 2 else [0.85, 0.08, 0.05, 0.02]
        )
        azimuths_deg = rng.uniform(0, 360) + (np.arange(count) + rng.normal(0, 0.3, count)) * 360 / count
        placed = self._placed(noise, azimuths_deg, rng.uniform(-6, 12)) * self._colour(4, 0.55)
        return placed * _ABOVE_RUMBLE if rng.random() < 0.85 else placed

    def _distant_voices(self) -> Spectra:
        """A talker or two across a hall, perhaps through loudspeakers."""
        rng = self._rng
        hall = SimulatedRoom(self._head, rng.uniform(0.8, 2.5)).transfer(rng.uniform(0, 360), rng.uniform(-18, -4), rng)
        voices = _spectrum(self._sources.babble(int(rng.integers(1, 3)), rng)) * hall[: self._microphones]
        if rng.random() < 0.5:
            low_hz, high_hz = log_uniform(150, 600, rng), log_uniform(2000, 6000, rng)
            voices /= np.sqrt(1 + (low_hz / (_FREQUENCIES_HZ + 1)) ** 4 + (_FREQUENCIES_HZ / high_hz) ** 6)
        return np.asarray(voices * self._colour(4, 0.7))

    def _wind(self) -> Spectra:
        """Gusts of rumble, which have nothing but their timing in common at two microphones."""
        rng = self._rng
        gusts = rng.standard_normal((self._microphones, VARIED_SAMPLES), np.float32) * swell(rng.uniform(2, 9), rng)
        fall = 1 / (1 + (_FREQUENCIES_HZ / log_uniform(100, 600, rng)) ** rng.uniform(1, 2.5))
        return np.asarray(_spectrum(gusts * rng.lognormal(0, 0.4, (len(gusts), 1))) * fall * _ABOVE_RUMBLE)

    def _placed(self, sound: Floats, azimuths_deg: float | np.ndarray, direct_db: float) -> Spectra:
        return _spectrum(sound) * self._room.transfer(azimuths_deg, direct_db, self._rng)[: self._microphones]

    def _colour(self, spread_db: float, share: float) -> Floats:
        """In `share` of the cases, a random tilt and smooth bumps."""
        rng = self._rng
        if rng.random() >= share:
            return np.ones(1, np.float32)
        return by_octave(rng.normal(0, spread_db, 8) + rng.normal(0, spread_db / 1.5) * (np.arange(8) - 4))

    def _ear_colour(self) -> Floats:
        """What all sounds share: the microphone's response, and perhaps an ear canal's resonance."""
        rng, gains = self._rng, self._colour(2, 0.6)
        if rng.random() < 0.4:
            detuning = (_FREQUENCIES_HZ / rng.uniform(2000, 5000) - 1) / rng.uniform(0.15, 0.5)
            return np.asarray(gains * (1 + rng.uniform(0.5, 5) / (1 + detuning**2)), np.float32)
        return gains

    def _hissing(self, microphones: Floats, wanted_rms: float) -> Floats:
        """With each microphone's own noise. Simulated recordings may have none."""
        rng = self._rng
        if rng.random() < (0.85 if self._microphones == 2 else 0.15):
            size = (wanted_rms or 0.3 * rms(microphones)) * 10 ** (-rng.uniform(28, 60) / 20)
            microphones = microphones + np.float32(size) * rng.standard_normal(microphones.shape, np.float32)
        return np.asarray(microphones, np.float32)


def _spectrum(sound: Floats) -> Spectra:
    return np.asarray(scipy.fft.rfft(np.asarray(sound, np.float32)))


def _scaled(sound: Spectra, other: Spectra, level_db: float) -> Spectra:
    """To `level_db` above the other sound, at the front microphone."""
    ratio = np.linalg.norm(other[0]) / max(float(np.linalg.norm(sound[0])), 1e-12)
    return sound * np.float32(ratio * 10 ** (level_db / 20))
