"""Pulse CSVs back to patterns."""

from array import array

import numpy as np
from numpy.typing import NDArray

from tonotope.errors import PatternError, naming
from tonotope.maps import Map
from tonotope.pattern import OFF, Pattern
from tonotope.plumbing.files import PathLike
from tonotope.plumbing.tables import Row, read_table
from tonotope.strategies.plain import imported_pattern


def read_pulses(path: PathLike, map: Map) -> Pattern:
    """Lossy: magnitudes come back rounded to current levels, and the length to whole frames."""
    with naming(path):
        thresholds, spans = map.fitting.level_range()
        bands, magnitudes = array("B"), array("f")
        # A file has few different lines, so each is checked once.
        known: dict[tuple[str, ...], tuple[int, float]] = {}
        for row in read_table(path, ["electrodes", "current_levels", "periods_us"]):
            key = tuple(row.cells.values())
            band, magnitude = known.get(key) or known.setdefault(key, _read_pulse(row, map, thresholds, spans))
            bands.append(band)
            magnitudes.append(magnitude)
        if not bands or len(bands) % map.maxima:
            raise PatternError(f"its {len(bands)} pulses are not whole frames of maxima = {map.maxima}")
        slots, values = (np.array(column).reshape(-1, map.maxima) for column in (bands, magnitudes))
        frames = np.full((len(slots), map.band_count), OFF, np.float32)
        frames[np.nonzero(values >= 0)[0], slots[values >= 0]] = values[values >= 0]
        if len(twice := np.flatnonzero((frames >= 0).sum(axis=1) != (values >= 0).sum(axis=1))):
            raise PatternError(f"frame {twice[0]} stimulates an electrode twice; is maxima = {map.maxima} right?")
        return imported_pattern(frames, map)


def _read_pulse(row: Row, map: Map, thresholds: NDArray[np.float64], spans: NDArray[np.float64]) -> tuple[int, float]:
    electrode, level, period_us = row.integer("electrodes"), row.integer("current_levels"), row.number("periods_us")
    slot_us = map.fitting.slot_us(map.hop_samples, map.maxima)
    if abs(period_us - slot_us) > 0.25:
        raise PatternError(f"line {row.line}: periods_us = {period_us:g}, but the map's slots last {slot_us:g}")
    if level == 0:
        return 0, OFF
    if electrode not in map.fitting.electrodes:
        raise PatternError(f"line {row.line}: electrode {electrode} is not in the map")
    band = map.fitting.electrodes.index(electrode)
    highest = np.floor(thresholds[band] + spans[band] + 0.5)
    if not thresholds[band] <= level <= highest:
        raise PatternError(
            f"line {row.line}: level {level} lies outside the map's {thresholds[band]:g} to {highest:g} "
            f"for electrode {electrode}"
        )
    return band, min(1.0, (level - thresholds[band]) / max(spans[band], 1e-9))
