"""The cells' network in training: the denoiser's own kernel forwards, and a kernel of its derivatives backwards.

JAX takes several times as long on a CPU, because it passes over all cells' values once for each operation.
"""

from typing import NamedTuple

import numpy as np

from tonotope.audio import Floats
from tonotope.enhancers.cells import CELL_COUNT
from tonotope.enhancers.subband.cell_network import (
    CELL_INPUTS,
    CONTEXT_SIZE,
    HIDDEN_SIZE,
    CellLayers,
    CellRoom,
    follow_cells,
    new_room,
)
from tonotope.numerics.compiling import in_place
from tonotope.numerics.layer_slopes import (
    add_bias_gradient,
    add_to,
    add_weight_gradient,
    copy_columns,
    trace_gru,
    trace_relu,
)
from tonotope.numerics.layers import dense, pack_dense
from tonotope.numerics.rows import ROW_STEP, padded_zeros
from tonotope.training.networks import Parameters

CELL_LAYERS = ("cell_input", "cell_state", "hidden", "rules")


class _Tape(NamedTuple):
    """What the forward pass leaves for the backward one, each (steps, cells, values) for one excerpt."""

    inputs_and_states: Floats  # with one more step, for the states before the first
    gates: Floats  # reset, update, and the state's part of the candidate
    hidden: Floats


class _Slopes(NamedTuple):
    """Room for one step's slopes, each with a row for each cell."""

    rules: Floats
    hidden: Floats
    # Of the sums that make the state's part of the candidate, reset, update, the inputs' part, and the hidden layer
    sums: Floats
    context: Floats
    # The state's, by the way that they reach it
    carried: Floats
    through_gates: Floats
    through_hidden: Floats


class RecordedCells:
    """Runs batches forwards and then backwards. It keeps its tapes, since fresh memory costs as much as the sums."""

    def __init__(self, batch_size: int, steps: int, size: int) -> None:
        shapes = [(steps + 1, CELL_COUNT, CELL_INPUTS + size), (steps, CELL_COUNT, 3 * size)]
        shapes.append((steps, CELL_COUNT, HIDDEN_SIZE))
        self._size, self._tapes = size, [_Tape(*(padded_zeros(*shape) for shape in shapes)) for _ in range(batch_size)]

    def forwards(self, parameters: Parameters, slow: Floats, quick: Floats, states: Floats) -> Floats:
        """(batch, steps, outputs, cells) rules. Advances the (cells, batch, size) `states`.

        `slow` is (batch, long steps, inputs, cells), and `quick` has two steps for each long one.
        """
        layers = CellLayers(*(pack_dense(*(parameters[f"{n}.{p}"] for p in ("weights", "bias"))) for n in CELL_LAYERS))
        rules = np.empty((*quick.shape[:2], len(parameters["rules.bias"]), CELL_COUNT), np.float32)
        room = new_room(self._size)
        for row, tape in enumerate(self._tapes):
            room.states[:] = tape.inputs_and_states[0, :, CELL_INPUTS : CELL_INPUTS + self._size] = states[:, row]
            _record(slow[row], quick[row], layers, room, tape, rules[row])
            states[:, row] = room.states
        return rules

    def backwards(self, parameters: Parameters, slopes: Floats) -> tuple[Parameters, Floats]:
        """From the `slopes` of the last rules, the layers' gradients and those of the context among the slow inputs."""
        weights, size = [np.asarray(parameters[f"{name}.weights"]) for name in CELL_LAYERS], self._size
        to_context = np.hstack([weights[0], weights[2][:CELL_INPUTS]])[:CONTEXT_SIZE]
        to_context = np.pad(to_context, [(0, 0), (size, 0)])
        matrices = (to_context, np.roll(weights[1], size, 1), weights[2][CELL_INPUTS:], weights[3])
        transposes = CellLayers(*(pack_dense(matrix.T, np.zeros(len(matrix))) for matrix in matrices))
        widths = (ROW_STEP, HIDDEN_SIZE, 4 * size + HIDDEN_SIZE, CONTEXT_SIZE, size, size, size)
        totals = CellLayers(*(padded_zeros(*matrix.shape) for matrix in weights))
        of_biases = padded_zeros(4 * size + HIDDEN_SIZE)
        of_context = np.zeros((len(slopes), slopes.shape[1] // 2, CONTEXT_SIZE, CELL_COUNT), np.float32)
        for row, tape in enumerate(self._tapes):
            room = _Slopes(*(padded_zeros(CELL_COUNT, width) for width in widths))
            _trace_back(tape, slopes[row], transposes, room, totals, of_biases, of_context[row])
        of_weights = [totals.input, np.roll(totals.state, -size, 1), totals.hidden, totals.rules[:, : slopes.shape[2]]]
        biases = [of_biases[size : 4 * size], np.roll(of_biases[: 3 * size], -size), of_biases[4 * size :]]
        biases.append(slopes.sum((0, 1)).sum(1))
        gradients = {f"{name}.weights": values for name, values in zip(CELL_LAYERS, of_weights, strict=True)}
        gradients |= {f"{name}.bias": values for name, values in zip(CELL_LAYERS, biases, strict=True)}
        return gradients, of_context


@in_place
def _record(slow: Floats, quick: Floats, layers: CellLayers, room: CellRoom, tape: _Tape, rules: Floats) -> None:
    size = room.states.shape[1]
    for step in range(len(quick)):
        follow_cells(slow[step // 2 :], quick[step : step + 1], 1 - step % 2, layers, room, rules[step : step + 1])
        copy_columns(room.inputs_and_states, 0, tape.inputs_and_states[step + 1], 0, room.inputs_and_states.shape[1])
        copy_columns(room.from_inputs, 0, tape.gates[step], 0, 2 * size)
        copy_columns(room.from_states, 2 * size, tape.gates[step], 2 * size, size)
        copy_columns(room.hidden, 0, tape.hidden[step], 0, HIDDEN_SIZE)


@in_place
def _trace_back(
    tape: _Tape, of_rules: Floats, transposes: CellLayers, of: _Slopes, totals: CellLayers, of_biases: Floats,
    of_context: Floats,
) -> None:  # fmt: skip
    """Add one excerpt's gradients to the last three arguments."""
    size = of.carried.shape[1]
    for step in range(len(of_rules) - 1, -1, -1):
        earlier, later, hidden = tape.inputs_and_states[step], tape.inputs_and_states[step + 1], tape.hidden[step]
        for part in range(of_rules.shape[1]):
            for cell in range(CELL_COUNT):
                of.rules[cell, part] = of_rules[step, part, cell]
        dense(of.rules, transposes.rules, of.hidden, CELL_COUNT)
        trace_relu(hidden, of.hidden)
        copy_columns(of.hidden, 0, of.sums, 4 * size, HIDDEN_SIZE)
        dense(of.hidden, transposes.hidden, of.through_hidden, CELL_COUNT)
        add_to(of.carried, of.through_gates)
        add_to(of.carried, of.through_hidden)
        trace_gru(tape.gates[step], earlier, later, CELL_INPUTS, of.carried, of.sums)
        dense(of.sums, transposes.state, of.through_gates, CELL_COUNT)
        dense(of.sums, transposes.input, of.context, CELL_COUNT)
        for part in range(CONTEXT_SIZE):
            for cell in range(CELL_COUNT):
                of_context[step // 2, part, cell] += of.context[cell, part]
        add_weight_gradient(later, 0, of.sums, size, totals.input)
        add_weight_gradient(earlier, CELL_INPUTS, of.sums, 0, totals.state)
        add_weight_gradient(later, 0, of.sums, 4 * size, totals.hidden)
        add_weight_gradient(hidden, 0, of.rules, 0, totals.rules)
        add_bias_gradient(of.sums, of_biases)
