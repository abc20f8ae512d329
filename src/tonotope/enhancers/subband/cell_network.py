"""The small network that runs for each cell every 4 ms, with the same weights for all cells."""

from typing import NamedTuple

import numpy as np

from tonotope.audio import Floats
from tonotope.enhancers.cells import CELL_COUNT
from tonotope.enhancers.subband.features import FINE_FEATURES, QUICK_FEATURES
from tonotope.numerics.compiling import in_place, inlined, subroutine
from tonotope.numerics.elementary import maximum
from tonotope.numerics.layers import dense, gru_update
from tonotope.numerics.rows import ROW_STEP, padded_zeros

# Trained weights depend on these.
CONTEXT_SIZE, HIDDEN_SIZE = 8, 16
# A cell's inputs are its context, its fine features but the last, its quick features, the quick levels of the cells
# below and above, the mean of all cells' quickest levels, and whether the context is a step old.
SLOW_INPUTS = CONTEXT_SIZE + FINE_FEATURES - 1
CELL_INPUTS = SLOW_INPUTS + QUICK_FEATURES + 4


class CellLayers(NamedTuple):
    input: Floats
    state: Floats
    hidden: Floats
    rules: Floats


class CellRoom(NamedTuple):
    """Each has a row for each cell."""

    states: Floats
    inputs_and_states: Floats
    from_inputs: Floats
    from_states: Floats
    hidden: Floats
    rules: Floats


def new_room(size: int) -> CellRoom:
    """For a GRU of `size` units, at rest."""
    widths = (size, CELL_INPUTS + size, 3 * size, 3 * size, HIDDEN_SIZE, ROW_STEP)
    return CellRoom(*(padded_zeros(CELL_COUNT, width) for width in widths))


@in_place
def follow_cells(
    slow: Floats, quick: Floats, steps_into_long_step: int, layers: CellLayers, room: CellRoom, rules: Floats
) -> None:
    """Fill the (steps, outputs, cells) `rules`. `slow` has a row for each long step that these steps complete."""
    for step in range(len(quick)):
        long_steps, is_stale = divmod(steps_into_long_step + step + 1, 2)
        if not is_stale:
            _take_slow_inputs(slow[long_steps - 1], room.inputs_and_states)
        _step_cells(quick[step], is_stale, layers, room, rules[step])


@inlined
def _take_slow_inputs(slow: Floats, inputs: Floats) -> None:
    for cell in range(CELL_COUNT):
        for part in range(SLOW_INPUTS):
            inputs[cell, part] = slow[part, cell]


@subroutine
def _step_cells(quick: Floats, is_stale: int, layers: CellLayers, room: CellRoom, rules: Floats) -> None:
    states, both, hidden = room.states, room.inputs_and_states, room.hidden
    _take_quick_inputs(quick, is_stale, both)
    dense(both, layers.input, room.from_inputs, CELL_COUNT)
    dense(states, layers.state, room.from_states, CELL_COUNT)
    gru_update(states, room.from_inputs, room.from_states, CELL_COUNT)
    for cell in range(CELL_COUNT):
        for unit in range(states.shape[1]):
            both[cell, CELL_INPUTS + unit] = states[cell, unit]
    dense(both, layers.hidden, hidden, CELL_COUNT)
    for cell in range(CELL_COUNT):
        for unit in range(HIDDEN_SIZE):
            hidden[cell, unit] = maximum(hidden[cell, unit], np.float32(0))
    dense(hidden, layers.rules, room.rules, CELL_COUNT)
    for part in range(len(rules)):
        for cell in range(CELL_COUNT):
            rules[part, cell] = room.rules[cell, part]


@inlined
def _take_quick_inputs(quick: Floats, is_stale: int, inputs: Floats) -> None:
    mean = np.float32(0)
    for cell in range(CELL_COUNT):
        mean += quick[1, cell] * np.float32(1 / CELL_COUNT)
    for cell in range(CELL_COUNT):
        for part in range(QUICK_FEATURES):
            inputs[cell, SLOW_INPUTS + part] = quick[part, cell]
        inputs[cell, CELL_INPUTS - 4] = quick[0, max(cell - 1, 0)]
        inputs[cell, CELL_INPUTS - 3] = quick[0, min(cell + 1, CELL_COUNT - 1)]
        inputs[cell, CELL_INPUTS - 2], inputs[cell, CELL_INPUTS - 1] = mean, is_stale
