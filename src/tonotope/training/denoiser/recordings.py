"""What the denoiser learns from: a sound to keep and that sound in noise, both through one random map."""

from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from tonotope.audio import SAMPLE_RATE_HZ, Floats
from tonotope.maps import Map
from tonotope.metrics import third_octaves
from tonotope.numerics.fft import band_magnitudes, plan_bands
from tonotope.scenes.corpus import Corpus
from tonotope.scenes.scene import Mixture, convolve, mix, rms
from tonotope.stages import Block
from tonotope.strategies.analysis import AnalysisStage
from tonotope.strategies.front_end import RunningFrontEnd
from tonotope.strategies.grid_denoiser import Contrasts
from tonotope.strategies.grid_features import STEP_SAMPLES, GridFeatures, grid_overlaps, overlaps
from tonotope.strategies.level import level_gain_db
from tonotope.training.mixtures import VARIED_SAMPLES, at_unit_rms, recoloured
from tonotope.training.variety import Sounds, random_map, random_tones

MOST_BANDS = 22
# A map's rate only says when its envelopes are read, so one rate stands for all.
FRAMES_PER_STEP = 4
EXCERPT_STEPS = 160
EXCERPTS = (VARIED_SAMPLES // STEP_SAMPLES - 1) // EXCERPT_STEPS
# STOI's third octaves but the lowest, which no usual map reaches, and one range for all above them
_RANGE_EDGES_HZ = np.array([*third_octaves.EDGE_BINS[1:] * third_octaves.RATE_HZ / third_octaves.FFT_SIZE, 8000])
_RANGES = plan_bands(np.hanning(412)[1:-1], 1024, np.rint(_RANGE_EDGES_HZ * 1024 / SAMPLE_RATE_HZ))
_OTHER_SHARE = 0.18
Halves = NDArray[np.float16]


class Excerpt(NamedTuple):
    """In a batch, each part has one more axis in front. Envelopes are in units of the wanted sound's RMS."""

    features: Halves  # (steps, features)
    powers: Floats  # (steps, cells)
    envelopes: Halves  # (bands, frames of a step, steps)
    wanted: Halves  # the same, for the wanted sound alone
    contrasts: Halves  # three of the same
    reference: Floats  # (third octaves, steps) of the wanted sound itself, each at an RMS of 1
    is_sounding: Floats  # (steps,)
    grid_overlaps: Floats  # (cells, bands)
    range_shares: Floats  # (third octaves, bands)
    band_count: Floats
    maxima: Floats
    base_level: Floats
    is_speech: Floats
    quietness: Floats  # 0 up to 10 dB SNR, and 1 from 30 dB


class Listener:
    """A random map, with what is slow to work out for it."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.map: Map = random_map(rng).replace(rate_hz=FRAMES_PER_STEP * SAMPLE_RATE_HZ / STEP_SAMPLES)
        self._analysis, padding = AnalysisStage(self.map.analysis), ((0, 0), (0, MOST_BANDS - self.map.band_count))
        self.grid_overlaps = np.pad(grid_overlaps(self.map), padding, constant_values=1)
        shares = overlaps(_RANGE_EDGES_HZ, self.map)
        # The lowest band is all that a listener gets of the ranges under it.
        shares[_RANGE_EDGES_HZ[:-1] < self.map.edges_hz[0], 0] = 1
        self.range_shares = np.pad(shares, padding)

    def envelopes(self, sound: Floats) -> Floats:
        envelopes = self._analysis.open_ear(0).push(Block(sound=sound)).envelopes
        assert envelopes is not None
        return envelopes

    def reference(self, clean: Floats) -> tuple[Floats, Floats]:
        """For each excerpt, STOI's envelopes at the middle of each step's frames, and where STOI would count them."""
        middle = STEP_SAMPLES + (STEP_SAMPLES + self.map.hop_samples) // 2 - self._analysis.delay_samples
        signal = np.pad(clean, (len(_RANGES.window) // 2, 0))[max(middle, 0) :]
        envelopes = band_magnitudes(signal, STEP_SAMPLES, _RANGES)[: EXCERPTS * EXCERPT_STEPS]
        powers = np.square(envelopes).sum(axis=1)
        envelopes /= np.sqrt(np.square(envelopes).mean(axis=0) + 1e-20)
        is_sounding = (powers > 1e-4 * powers.max()).astype(np.float32)
        return envelopes.reshape(EXCERPTS, EXCERPT_STEPS, -1).swapaxes(1, 2), is_sounding.reshape(EXCERPTS, -1)


class Recordings(Sounds):
    def __init__(self, corpus: Corpus) -> None:
        super().__init__(corpus, snr_range_db=(-6, 10), clean_share=0.2, clean_range_db=(10, 55))

    def excerpts(self, listener: Listener, rng: np.random.Generator) -> list[Excerpt]:
        """Of one new recording, in order."""
        is_speech = rng.random() > _OTHER_SHARE
        clean, noisy = (audio.samples for audio in (self.draw(rng) if is_speech else self._other_mixture(rng)))
        map, snr_db = listener.map, 20 * np.log10(rms(clean) / max(rms(noisy - clean), 1e-9) + 1e-9)
        level_db = level_gain_db(noisy, map)
        heard, heard_clean = (RunningFrontEnd(map.front_end, level_db).sound(samples) for samples in (noisy, clean))
        envelopes, wanted = (listener.envelopes(sound) for sound in (heard, heard_clean))
        unit = max(rms(wanted), 0.2 * rms(envelopes), 1e-9)
        base_level = map.loudness.base_level / 10 ** (map.front_end.gain_db / 20) / unit
        facts = (map.band_count, map.maxima, base_level, is_speech, np.clip((snr_db - 10) / 20, 0, 1))
        steps = GridFeatures().push(heard)
        by_step = (rows[: EXCERPTS * EXCERPT_STEPS].reshape(EXCERPTS, EXCERPT_STEPS, -1) for rows in steps)
        by_frame = (_by_excerpt(rows) for rows in (envelopes / unit, wanted / unit, Contrasts(map).push(envelopes)))
        shared = (listener.grid_overlaps, listener.range_shares, *np.array(facts, np.float32))
        rows = zip(*by_step, *by_frame, *listener.reference(clean), strict=True)
        return [Excerpt._make([features.astype(np.float16), *parts, *shared]) for features, *parts in rows]

    def _speech(self, rng: np.random.Generator, vary_speed: bool = True) -> Floats:
        speech = super()._speech(rng, vary_speed)
        return _starting_late(speech, rng.exponential(0.4), rng) if vary_speed and rng.random() < 0.4 else speech

    def _noise(self, rng: np.random.Generator) -> Floats:
        if rng.random() < 0.12:
            return _coloured_noise(rng)
        noise = super()._noise(rng)
        return noise[::-1].copy() if rng.random() < 0.3 else noise

    def _other_mixture(self, rng: np.random.Generator) -> Mixture:
        """Music, an alert, an event or tones: alone, or in noise that may have begun earlier."""
        sound, is_in_noise = self.other(rng), rng.random() < 0.4
        if rng.random() < 0.25:
            second = (self.other, random_tones, self._speech)[rng.integers(3)](rng)
            sound = sound + second * np.float32(rng.uniform(0.2, 1))
        if rng.random() < (0.6 if is_in_noise else 0.2):
            sound = _starting_late(sound, rng.uniform(0, 2.5), rng)
        if rng.random() < 0.3:
            sound = convolve(sound, self._response(str(rng.choice(list(self._rooms))), 0, rng))
        snr_db = rng.uniform(-8, 20) if is_in_noise else rng.uniform(30, 120)
        return mix(recoloured(sound, 4, rng), recoloured(self._noise(rng), 4, rng), snr_db)


def _by_excerpt(frames: Floats) -> Halves:
    """(frames, ..., bands) to (excerpts, ..., MOST_BANDS, frames of a step, steps), from when the first rule acts."""
    used = frames[FRAMES_PER_STEP:][: EXCERPTS * EXCERPT_STEPS * FRAMES_PER_STEP]
    cells = np.zeros((EXCERPTS, *frames.shape[1:-1], MOST_BANDS, FRAMES_PER_STEP, EXCERPT_STEPS), np.float16)
    shaped = used.reshape(EXCERPTS, EXCERPT_STEPS, FRAMES_PER_STEP, *frames.shape[1:])
    cells[..., : frames.shape[-1], :, :] = np.moveaxis(shaped, (1, 2), (-1, -2))
    return cells


def _starting_late(sound: Floats, delay_s: float, rng: np.random.Generator) -> Floats:
    rise = (np.arange(len(sound), dtype=np.float32) - min(delay_s, 3) * SAMPLE_RATE_HZ) / rng.uniform(50, 500)
    return np.asarray(sound * np.clip(rise, 0, 1), np.float32)


def _coloured_noise(rng: np.random.Generator) -> Floats:
    """Steady, and most often falling with frequency as speech does."""
    octaves = np.arange(8)
    gains_db = (
        rng.normal(0, 4, 8) + rng.normal(-5, 4) * np.maximum(octaves - rng.uniform(1, 4), 0) - 20 * (octaves == 0)
    )
    frequencies_hz = np.fft.rfftfreq(VARIED_SAMPLES, 1 / SAMPLE_RATE_HZ)
    gains = np.interp(frequencies_hz, 62.5 * 2**octaves, 10 ** (gains_db / 20)).astype(np.float32)
    return at_unit_rms(scipy.fft.irfft(gains * rng.standard_normal(2 * len(gains), np.float32).view(np.complex64)))
