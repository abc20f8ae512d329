"""The fixed output gain and the limiter."""

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import SAMPLE_RATE_HZ, Floats
from tonotope.maps import Map
from tonotope.numerics.compiling import kernel

CEILING = 0.98
# The amplitude of a band at saturation. Speech then seldom meets the limiter.
_SATURATED_AMPLITUDE = 0.25
_RELEASE = 10 ** (-1 / (0.2 * SAMPLE_RATE_HZ))  # 20 dB in 0.2 s


class OutputStage:
    """Causal, and leaves the signal untouched until it would pass the ceiling."""

    def __init__(self, map: Map) -> None:
        self._gain = _SATURATED_AMPLITUDE / map.saturation_level
        self._peak = np.array([CEILING])

    def push(self, samples: Floats) -> Floats:
        return _limit(samples, self._gain, self._peak)


@kernel
def _limit(samples: Floats, gain: float, state: NDArray[np.float64]) -> Floats:
    limited, peak = np.empty(len(samples), np.float32), state[0]
    for index in range(len(samples)):
        value = samples[index] * gain
        peak = max(abs(value), peak * _RELEASE, CEILING)
        limited[index] = value * (CEILING / peak)
    state[0] = peak
    return limited
