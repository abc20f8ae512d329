"""STOI's back end: correlations of third-octave envelopes over segments of 384 ms."""

import math

import numpy as np

from tonotope.audio import Floats
from tonotope.metrics.third_octaves import BAND_COUNT
from tonotope.numerics.compiling import inlined, kernel
from tonotope.numerics.lanes import WIDTH, Lanes, load, minimum, multiply_add, splat, sqrt, total

SEGMENT_FRAMES = 30
CLIP_FACTOR = 1 + 10 ** (15 / 20)
_EPSILON = float(np.finfo(np.float64).eps)


@inlined
def _mean_and_spread(envelopes: Floats, first: int) -> tuple[Lanes, Lanes]:
    """Each band's mean over one segment, and the sum of its squared deviations."""
    mean = spread = splat(0.0)
    for frame in range(first, first + SEGMENT_FRAMES):
        mean += load(envelopes, frame * WIDTH)
    mean /= SEGMENT_FRAMES
    for frame in range(first, first + SEGMENT_FRAMES):
        deviation = load(envelopes, frame * WIDTH) - mean
        spread = multiply_add(deviation, deviation, spread)
    return mean, spread


@kernel
def clipped_correlation(clean: Floats, processed: Floats) -> float:
    segments = len(clean) - SEGMENT_FRAMES + 1
    score = 0.0
    for first in range(segments):
        clean_mean, clean_spread = _mean_and_spread(clean, first)
        energy = mean = spread = covariance = splat(0.0)
        for at in range(first * WIDTH, (first + SEGMENT_FRAMES) * WIDTH, WIDTH):
            energy = multiply_add(load(processed, at), load(processed, at), energy)
        clean_energy = multiply_add(clean_mean * SEGMENT_FRAMES, clean_mean, clean_spread)
        scale = sqrt(clean_energy) / (sqrt(energy) + _EPSILON)
        for at in range(first * WIDTH, (first + SEGMENT_FRAMES) * WIDTH, WIDTH):
            mean += minimum(load(processed, at) * scale, load(clean, at) * CLIP_FACTOR)
        mean /= SEGMENT_FRAMES
        for at in range(first * WIDTH, (first + SEGMENT_FRAMES) * WIDTH, WIDTH):
            deviation = minimum(load(processed, at) * scale, load(clean, at) * CLIP_FACTOR) - mean
            spread = multiply_add(deviation, deviation, spread)
            covariance = multiply_add(deviation, load(clean, at) - clean_mean, covariance)
        score += total(covariance / (sqrt(spread) + _EPSILON) / (sqrt(clean_spread) + _EPSILON))
    return score / (segments * BAND_COUNT)


@kernel
def spectral_correlation(clean: Floats, processed: Floats) -> float:
    """A silent stretch scores 0 here. pystoi fills it with random numbers, which score 0 on average."""
    segments = len(clean) - SEGMENT_FRAMES + 1
    is_band = load((np.arange(WIDTH) < BAND_COUNT).astype(np.float32), 0)
    score = 0.0
    for first in range(segments):
        clean_mean, clean_spread = _mean_and_spread(clean, first)
        mean, spread = _mean_and_spread(processed, first)
        clean_scale, scale = 1.0 / (sqrt(clean_spread) + _EPSILON), 1.0 / (sqrt(spread) + _EPSILON)
        for at in range(first * WIDTH, (first + SEGMENT_FRAMES) * WIDTH, WIDTH):
            x, y = (load(clean, at) - clean_mean) * clean_scale, (load(processed, at) - mean) * scale
            x, y = (x - total(x) / BAND_COUNT) * is_band, (y - total(y) / BAND_COUNT) * is_band
            score += total(x * y) / (math.sqrt(total(x * x)) * math.sqrt(total(y * y)) + _EPSILON)
    return score / (segments * SEGMENT_FRAMES)
