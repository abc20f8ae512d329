"""The scale on which `fixed-K` codes: a level is 1024 times the fourth root of an envelope over a reference."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonotope.maps import Map
from tonotope.strategies.loudness import LoudnessGrowth, loudness_growth

UNIT_LEVEL, FULL_MAGNITUDE = 1024, 4096
# The reference is the base level, unless that lies further than this under the saturation level.
_WIDEST_RANGE = 1000
MOST_LEVELS = 5760


class Scale(NamedTuple):
    reference: float  # an envelope
    base_level: int
    magnitudes: NDArray[np.int16]  # over FULL_MAGNITUDE, for each level from the base to saturation

    @property
    def saturation_level(self) -> int:
        return self.base_level + len(self.magnitudes) - 1


def scale_of(map: Map) -> Scale:
    return _scale(loudness_growth(map))


@functools.lru_cache(maxsize=64)
def _scale(growth: LoudnessGrowth) -> Scale:
    base, saturation, steepness = growth
    reference = max(base, saturation / _WIDEST_RANGE)
    lowest, highest = (
        math.ceil(UNIT_LEVEL * math.sqrt(math.sqrt(envelope / reference))) for envelope in (base, saturation)
    )
    envelopes = reference * (np.arange(lowest, highest + 1) / UNIT_LEVEL) ** 4
    shares = ((envelopes - base) / (saturation - base)).clip(0, 1)
    magnitudes = np.log1p(steepness * shares) / math.log1p(steepness)
    # In float64, whose differences between processors vanish in the rounding
    return Scale(reference, lowest, np.rint(FULL_MAGNITUDE * magnitudes).astype(np.int16))
