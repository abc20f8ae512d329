"""Pulse sequences, in the CSV layout of the Nucleus Toolbox."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonotope.errors import MapError
from tonotope.maps import Map
from tonotope.pattern import Pattern
from tonotope.plumbing.files import PathLike, atomic_path
from tonotope.strategies.maxima import pulse_bands

COLUMNS = ("electrodes", "modes", "current_levels", "phase_widths_us", "phase_gaps_us", "periods_us")
_MODE_MP1_2 = -3
_BLOCK_FRAMES = 1 << 14


class Pulses(NamedTuple):
    """Each is (frames, slots), from high to low frequency. An idle slot has level 0."""

    electrodes: NDArray[np.uint8]
    levels: NDArray[np.uint8]


def to_pulses(pattern: Pattern) -> Pulses:
    map = pattern.map
    falling = pattern.magnitudes[:, ::-1]
    has_slot = pulse_bands(pattern.magnitudes, map.maxima)[:, ::-1]
    electrodes = np.broadcast_to(np.array(map.electrodes[::-1], np.uint8), falling.shape)
    levels = current_levels(pattern)[:, ::-1]
    return Pulses(*(values[has_slot].reshape(-1, map.maxima) for values in (electrodes, levels)))


def current_levels(pattern: Pattern) -> NDArray[np.uint8]:
    """(frames, bands) levels from T to C, and 0 where a band is not stimulated."""
    thresholds, spans = _fitting(pattern.map)
    levels = np.zeros(pattern.magnitudes.shape, np.uint8)
    for band, magnitudes in enumerate(pattern.magnitudes.T):
        levels[:, band] = np.where(magnitudes < 0, 0, np.floor(thresholds[band] + spans[band] * magnitudes + 0.5))
    return levels


def microamperes(levels: NDArray[np.uint8]) -> NDArray[np.float64]:
    return np.where(levels > 0, 17.5 * 100 ** (levels / 255), 0)


def write_pulses(path: PathLike, pattern: Pattern) -> None:
    map, (electrodes, levels) = pattern.map, to_pulses(pattern)
    timing = f"{map.phase_width_us:g},{map.phase_gap_us:g},{map.slot_us:g}"
    lines = np.array([[f"{e},{_MODE_MP1_2},{level},{timing}\n" for level in range(256)] for e in range(23)], object)
    with atomic_path(path) as scratch, scratch.open("w", encoding="ascii", newline="") as file:
        file.write(",".join(COLUMNS) + "\n")
        for first in range(0, len(levels), _BLOCK_FRAMES):
            block = np.s_[first : first + _BLOCK_FRAMES]
            file.writelines(lines[electrodes[block], levels[block]].ravel())


def _fitting(map: Map) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each band's T level, and how far magnitude 1 lies above it."""
    thresholds, comforts = map.per_band("threshold_levels"), map.per_band("comfort_levels")
    if thresholds is None or comforts is None:
        raise MapError("pulses need the listener's own threshold_levels and comfort_levels in the map file")
    return np.array(thresholds, np.float64), np.subtract(comforts, thresholds) * float(map.volume)
