"""The maps that one set of weights can serve, whose bands borrow the tables of ACE's 22 default bands."""

import numpy as np
from numpy.typing import NDArray

from tonotope.maps import Map

FEWEST_BANDS, SLOTS = 4, 22
LOWEST_RATE_HZ, HIGHEST_RATE_HZ = 250, 3500
_SLOT_CENTRES_HZ = Map().centres_hz


def outside_range(map: Map) -> str | None:
    """What puts a map outside the range that `fixed-K` and `relay-K` are made for."""
    if not FEWEST_BANDS <= map.band_count <= SLOTS:
        return f"takes {FEWEST_BANDS} to {SLOTS} bands, not {map.band_count}"
    if not LOWEST_RATE_HZ <= map.frame_rate_hz <= HIGHEST_RATE_HZ:
        return f"takes {LOWEST_RATE_HZ} to {HIGHEST_RATE_HZ} frames a second, not {map.frame_rate_hz:.4g}"
    return None


def slots_of(map: Map) -> NDArray[np.intp]:
    """For each band, the nearest of ACE's 22 default bands that leaves all bands their own, in order."""
    borders_hz = np.convolve(_SLOT_CENTRES_HZ, [0.5, 0.5], "valid")
    bands = np.arange(map.band_count)
    spare = np.searchsorted(borders_hz, np.round(map.centres_hz, 1)) - bands
    return np.asarray(bands + np.maximum.accumulate(spare).clip(0, SLOTS - map.band_count))
