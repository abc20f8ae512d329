"""Training material for each mode: any sound, on any map, at the usual rates."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from tonotope.audio import SAMPLE_RATE_HZ, Audio, Floats
from tonotope.codecs.fixed.layout import MODES, Layout, Mode
from tonotope.codecs.fixed.levels import scale_of
from tonotope.maps import Map, load_map
from tonotope.pipeline.strategy import Strategy
from tonotope.scenes.corpus import Corpus
from tonotope.strategies.loudness import loudness_growth
from tonotope.training.variety import Sounds, random_map, random_tones

# The rest is music, alerts and events.
_SPEECH_SHARE, _TONES_SHARE = 0.88, 0.05
_MAPS_PER_SOUND, _EXCERPT_S = 2, (0.5, 1.2)
# Levels are taken over about a pitch period, and their swings over about two syllables.
LEVEL_SAMPLES, _SWING_LEVELS = 288, 22
# In kbit/s. Blocks of few knots need a higher rate for the same quality.
_RATES_FOR_LONG_BLOCKS, _RATES_FOR_SHORT_BLOCKS = (8, 12, 12, 16, 16, 20), (12, 15, 16, 20, 24)
# The clinical map at these frame rates gives every mode some material, however few the sounds.
_COVERING_RATES_HZ = (1000, 720)
_DENOISED_SHARE, _DENOISER = 0.15, "wiener"
# Random maps are mostly like a clinic's, so some sounds also go through the research map, at a random level.
_RESEARCH_SHARE, _RESEARCH_GAINS_DB = 0.5, (-14, 6)


class Excerpt(NamedTuple):
    layout: Layout
    magnitudes: Floats
    # (levels, bands): what a squared error in a band's level counts for, which is 1 over that level's variance
    level_sensitivities: Floats

    def sensitivities(self, frame: int) -> Floats:
        row = frame * len(self.level_sensitivities) // len(self.magnitudes)
        return np.asarray(self.level_sensitivities[min(row + 2, len(self.level_sensitivities) - 1)])


def _excerpt(layout: Layout, magnitudes: Floats) -> Excerpt:
    map, frames = layout.map, LEVEL_SAMPLES // layout.map.hop_samples
    envelopes = loudness_growth(map).envelopes(magnitudes[: len(magnitudes) // frames * frames])
    powers = np.square(envelopes / np.float32(scale_of(map).reference)).reshape(-1, frames, map.band_count).mean(1)
    power, level = (uniform_filter1d(values, _SWING_LEVELS, axis=0) for values in (powers, np.sqrt(powers)))
    # A steady or empty band has no swings to lose.
    variance = (power - np.square(level)).clip(0) + 0.03 * power + 3e-4 * power.mean(axis=1, keepdims=True) + 0.03
    octaves = np.diff(np.log2(np.maximum(map.edges_hz, 60))).clip(0, 0.6)
    return Excerpt(layout, magnitudes, uniform_filter1d(octaves / octaves.mean() / variance, _SWING_LEVELS, axis=0))


class Material:
    def __init__(self, corpus: Corpus, sound_count: int, rng: np.random.Generator) -> None:
        sounds = Sounds(corpus, snr_range_db=(-3, 25), clean_share=0.35)
        self._choices: dict[Mode, list[tuple[Layout, NDArray[np.float16]]]] = {mode: [] for mode in MODES}
        for number in range(sound_count):
            draw = rng.random() if number else 0
            if draw < _SPEECH_SHARE:
                audio = sounds.draw(rng).noisy
            else:
                audio = Audio(random_tones(rng) if draw > 1 - _TONES_SHARE else sounds.other(rng))
            maps = [random_map(rng) for _ in range(_MAPS_PER_SOUND)]
            maps += [load_map("clinical").replace(rate_hz=rate_hz) for rate_hz in _COVERING_RATES_HZ if number == 0]
            if rng.random() < _RESEARCH_SHARE:
                maps.append(load_map("research").replace(input_gain_db=rng.uniform(*_RESEARCH_GAINS_DB)))
            for map in maps:
                strategy = Strategy(map, _DENOISER if rng.random() < _DENOISED_SHARE else False)
                self._add(map, strategy.process(audio).magnitudes.astype(np.float16))

    def _add(self, map: Map, magnitudes: NDArray[np.float16]) -> None:
        for frames in range(1, 9):
            for kbps in _RATES_FOR_LONG_BLOCKS if frames * map.hop_samples > 40 else _RATES_FOR_SHORT_BLOCKS:
                if (layout := Layout(map, kbps, frames)).block_frames == frames and layout.step_frames == 1:
                    self._choices[layout.mode].append((layout, magnitudes))

    def draw(self, mode: Mode, rng: np.random.Generator) -> Excerpt:
        layout, magnitudes = self._choices[mode][rng.integers(len(self._choices[mode]))]
        frame_count = round(rng.uniform(*_EXCERPT_S) * SAMPLE_RATE_HZ / layout.map.hop_samples)
        first = rng.integers(len(magnitudes) - frame_count)
        return _excerpt(layout, magnitudes[first : first + frame_count].astype(np.float32))
