"""The level of a whole recording."""

import math

import numpy as np

from tonotope.audio import Floats
from tonotope.maps import Map

FULL_SCALE_SINE_DB_SPL = 95.0


def level_gain_db(samples: Floats, map: Map) -> float:
    """The gain that brings a whole recording to the map's level. Silence gets none, and ears share one."""
    samples = samples.ravel()
    peak = max(float(samples.max()), -float(samples.min()))
    if map.level == "none" or peak == 0:
        return 0.0
    if map.level == "peak":
        return -20 * math.log10(peak)
    mean_square = float(np.einsum("n,n", samples, samples, dtype=np.float64)) / len(samples)
    return float(map.level) - FULL_SCALE_SINE_DB_SPL - 10 * math.log10(2 * mean_square)
