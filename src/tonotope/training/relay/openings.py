"""Links before their first frame: any sound, on any map, at any rate. Worker processes draw these, without JAX."""

import itertools
import multiprocessing
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from tonotope.audio import Audio, Floats
from tonotope.codecs.relay.layout import HIGHEST_KBPS, LOWEST_KBPS, SLOTS, Layout
from tonotope.codecs.relay.network import traits
from tonotope.pipeline.strategy import Strategy
from tonotope.scenes.corpus import Corpus
from tonotope.strategies.loudness import loudness_growth
from tonotope.training.variety import Sounds, random_map

_SPEECH_SHARE, _DENOISED_SHARE, _DENOISER = 0.85, 0.15, "wiener"
# Levels are taken over about a pitch period, and their swings over about two syllables.
LEVEL_S, _SWING_S = 0.018, 0.4
_BATCH, _PIECES, _SHUFFLED = 8, 6, 1500


class Opening(NamedTuple):
    layout: Layout
    traits: Floats
    magnitudes: Floats  # (frames, bands)
    # (frames, SLOTS): what a squared error in a band's level counts for, which is 1 over that level's variance
    sensitivities: Floats


def opening(layout: Layout, magnitudes: Floats) -> Opening:
    map = layout.map

    def mean(values: Floats, duration_s: float) -> Floats:
        return np.asarray(uniform_filter1d(values, round(duration_s * map.frame_rate_hz), axis=0))

    envelopes = loudness_growth(map).envelopes(magnitudes) / np.float32(layout.reference_level)
    powers = mean(np.square(envelopes), LEVEL_S).clip(0)
    power = mean(powers, _SWING_S)
    variance = (power - np.square(mean(np.sqrt(powers), _SWING_S))).clip(0)
    # A steady or empty band has no swings to lose.
    floor = 0.03 * power + 3e-4 * power.mean(axis=1, keepdims=True) + 0.03
    octaves = np.diff(np.log2(np.maximum(map.edges_hz, 60))).clip(0, 0.6)
    sensitivities = mean(1 / (variance + floor), _SWING_S) * np.float32(octaves / octaves.mean())
    padding = ((0, 0), (0, SLOTS - map.band_count))
    return Opening(layout, traits(layout).astype(np.float32), magnitudes, np.pad(sensitivities, padding))


def openings(corpus: Corpus, rng: np.random.Generator, cores: int) -> Generator[Opening]:
    """An endless sequence, the same for any number of cores, in which the pieces of one sound lie far apart."""
    waiting: list[Opening] = []
    for count, drawn in enumerate(_batches(corpus, int(rng.integers(2**63)), -(-cores // 3))):
        waiting += drawn
        while len(waiting) > min(_SHUFFLED, count * len(drawn) // 2):
            yield waiting.pop(rng.integers(len(waiting)))


def _batches(corpus: Corpus, seed: int, workers: int) -> Iterator[list[Opening]]:
    seeds = ([seed, number] for number in itertools.count())
    if workers == 1:
        _start(corpus)
        yield from map(_draw, seeds)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start, (corpus,)) as executor:
        ahead = deque(executor.submit(_draw, next(seeds)) for _ in range(4 * workers))
        while True:
            ahead.append(executor.submit(_draw, next(seeds)))
            yield ahead.popleft().result()


_sounds: Sounds


def _start(corpus: Corpus) -> None:
    global _sounds
    _sounds = Sounds(corpus, snr_range_db=(-3, 25), clean_share=0.3)


def _draw(seed: list[int]) -> list[Opening]:
    rng, drawn = np.random.default_rng(seed), []
    for _ in range(_BATCH):
        map = random_map(rng)
        audio = _sounds.draw(rng).noisy if rng.random() < _SPEECH_SHARE else Audio(_sounds.other(rng))
        magnitudes = Strategy(map, _DENOISER if rng.random() < _DENOISED_SHARE else False).process(audio).magnitudes
        for first in rng.uniform(0, 0.65, _PIECES):
            kbps = rng.integers(10, 19) if rng.random() < 0.6 else rng.integers(LOWEST_KBPS, HIGHEST_KBPS + 1)
            start, stop = (round(share * len(magnitudes)) for share in (first, first + rng.uniform(0.2, 0.35)))
            drawn.append(opening(Layout(map, int(kbps)), magnitudes[start:stop]))
    return drawn
