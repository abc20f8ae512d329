"""The fixed output gain and the limiter."""

import numpy as np

from tonotope.audio import SAMPLE_RATE_HZ, Floats
from tonotope.maps import Map
from tonotope.numerics.compiling import in_place

CEILING = 0.98
# The amplitude of a band at saturation. Speech then seldom meets the limiter.
_SATURATED_AMPLITUDE = 0.25
_RELEASE = 10 ** (-1 / (0.2 * SAMPLE_RATE_HZ))  # 20 dB in 0.2 s


class OutputStage:
    """Causal, and leaves the signal untouched until it would pass the ceiling."""

    def __init__(self, map: Map) -> None:
        self._gain = _SATURATED_AMPLITUDE / map.loudness.saturation_level
        self._peak = CEILING

    def push(self, samples: Floats) -> Floats:
        limited = np.empty(len(samples), np.float32)
        self._peak = limit_peaks(samples, self._gain, self._peak, limited)
        return limited


@in_place
def limit_peaks(samples: Floats, gain: float, peak: float, limited: Floats) -> float:
    for index in range(len(samples)):
        value = samples[index] * gain
        if peak > CEILING or abs(value) > CEILING:
            peak = max(abs(value), peak * _RELEASE, CEILING)
            value *= CEILING / peak
        limited[index] = value
    return peak
