"""The sums behind the pitch cue and the level error, from two patterns' envelopes as they come."""

import cmath
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import Floats
from tonotope.maps import Map
from tonotope.numerics.compiling import in_place
from tonotope.numerics.elementary import log

Doubles = NDArray[np.float64]
_PITCH_BAND_HZ = (80, 300)
_LEVEL_WINDOW_S = 0.025
COUNTED_ABOVE_FLOOR = 10 ** (1 / 10)
DB_A_NEPER = 10 / math.log(10)
# A filter that rings on below this would reach denormal numbers, which are slow.
_RUNG_OUT = 1e-30


class _State(NamedTuple):
    """A side is the uncoded or the coded pattern."""

    sections: Doubles  # (2, 3): the gain and two feedback weights of g (1 - z^-2) / (1 + a z^-1 + b z^-2)
    delays: Doubles  # (sides, sections, 2, bands)
    flutter: Doubles  # (sides, bands): the filter's latest output
    powers: Doubles  # (sides, window, bands), in a ring
    window_sums: Doubles  # (sides, bands)
    floor_sum: float


class _Totals(NamedTuple):
    """Of each band."""

    pitch_product: Doubles
    uncoded_pitch_energy: Doubles
    coded_pitch_energy: Doubles
    level_cells: Doubles
    squared_level_error_db: Doubles


class EnvelopeMatch:
    """Levels are compared in every window that lies wholly inside the patterns."""

    def __init__(self, map: Map) -> None:
        bands, (window, floor_sum) = map.band_count, level_window(map)
        self._state = _State(
            pitch_filter(map.frame_rate_hz),
            np.zeros((2, 2, 2, bands)),
            np.zeros((2, bands)),
            np.zeros((2, window, bands)),
            np.zeros((2, bands)),
            floor_sum,
        )
        self._totals, self._frame_count = _Totals(*np.zeros((len(_Totals._fields), bands))), 0

    def push(self, envelopes: Floats) -> None:
        """Shaped (sides, frames, bands)."""
        _add_frames(envelopes, self._frame_count, self._state, self._totals)
        self._frame_count += envelopes.shape[1]

    def totals(self) -> dict[str, float]:
        return {name: float(by_band.sum()) for name, by_band in self._totals._asdict().items()}


def level_window(map: Map) -> tuple[int, float]:
    """Over how many frames a band's power is summed, and the floor that is added to the sum."""
    frames = max(1, round(_LEVEL_WINDOW_S * map.frame_rate_hz))
    return frames, frames * (map.loudness.base_level / 2) ** 2


def pitch_filter(frame_rate_hz: float) -> Doubles:
    """A second-order Butterworth band-pass, which passes nothing if frames come too slowly for any voice's pitch.

    It is designed here, since scipy.signal would add a fifth to the time that `run` takes to start.
    """
    edges_hz = _PITCH_BAND_HZ[0], min(_PITCH_BAND_HZ[1], 0.45 * frame_rate_hz)
    if edges_hz[1] <= edges_hz[0]:
        return np.zeros((2, 3))
    low, high = (math.tan(math.pi * edge_hz / frame_rate_hz) for edge_hz in edges_hz)
    middle = cmath.exp(0.75j * math.pi) * (high - low) / 2
    analogue = middle + np.array([1, -1]) * cmath.sqrt(middle**2 - low * high)
    poles = (1 + analogue) / (1 - analogue)
    return np.stack([(high - low) / np.abs(1 - analogue) ** 2, -2 * poles.real, np.abs(poles) ** 2], axis=1)


@in_place
def _add_frames(envelopes: Floats, first_frame: int, state: _State, totals: _Totals) -> None:
    _, frames, bands = envelopes.shape
    window, flutter, sums = state.powers.shape[1], state.flutter, state.window_sums
    for frame in range(frames):
        slot = (first_frame + frame) % window
        for side in range(2):
            for band in range(bands):
                flutter[side, band] = envelopes[side, frame, band]
                power = flutter[side, band] * flutter[side, band]
                sums[side, band] = max(sums[side, band] + power - state.powers[side, slot, band], 0.0)
                state.powers[side, slot, band] = power
            for part in range(2):
                gain, first, second = state.sections[part, 0], state.sections[part, 1], state.sections[part, 2]
                for band in range(bands):
                    given = gain * flutter[side, band]
                    output = given + state.delays[side, part, 0, band]
                    flutter[side, band] = output = output if abs(output) > _RUNG_OUT else 0.0
                    state.delays[side, part, 0, band] = state.delays[side, part, 1, band] - first * output
                    state.delays[side, part, 1, band] = -given - second * output
        for band in range(bands):
            totals.pitch_product[band] += flutter[0, band] * flutter[1, band]
            totals.uncoded_pitch_energy[band] += flutter[0, band] * flutter[0, band]
            totals.coded_pitch_energy[band] += flutter[1, band] * flutter[1, band]
        for band in range(bands if first_frame + frame >= window - 1 else 0):
            before, after = sums[0, band] + state.floor_sum, sums[1, band] + state.floor_sum
            counts = 1.0 if max(before, after) > state.floor_sum * COUNTED_ABOVE_FLOOR else 0.0
            error_db = DB_A_NEPER * log(np.float32(after / before))
            totals.level_cells[band] += counts
            totals.squared_level_error_db[band] += counts * error_db * error_db
