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
    new_room,
    step_cells,
    take_slow_inputs,
)
from tonotope.numerics.compiling import in_place, inlined
from tonotope.numerics.elementary import tanh
from tonotope.numerics.layers import dense, pack_dense
from tonotope.numerics.rows import ROW_STEP, padded_zeros
from tonotope.training.networks import Parameters

_LAYER_NAMES = ("cell_input", "cell_state", "hidden", "rules")


class _Tape(NamedTuple):
    """What the forward pass leaves for the backward one, each (steps, cells, values) for one excerpt."""

    inputs_and_states: Floats  # with one more step, for the states before the first
    gates: Floats  # reset, update, and the candidate's parts from the inputs and from the state
    hidden: Floats


class RecordedCells:
    """Runs batches forwards and then backwards. It keeps its tapes, since fresh memory costs as much as the sums."""

    def __init__(self, batch_size: int, steps: int, size: int) -> None:
        shapes = [(steps + 1, CELL_COUNT, CELL_INPUTS + size), (steps, CELL_COUNT, 4 * size)]
        shapes.append((steps, CELL_COUNT, HIDDEN_SIZE))
        self._size, self._tapes = size, [_Tape(*(padded_zeros(*shape) for shape in shapes)) for _ in range(batch_size)]
        # The slopes of one excerpt's sums: the state's candidate, reset, update, the inputs' candidate, then hidden
        self._sums = padded_zeros(steps, CELL_COUNT, 4 * size + HIDDEN_SIZE)

    def forwards(self, parameters: Parameters, slow: Floats, quick: Floats, states: Floats) -> Floats:
        """(batch, steps, outputs, cells) rules. Advances the (cells, batch, size) `states`.

        `slow` is (batch, long steps, inputs, cells), and `quick` has two steps for each long one.
        """
        layers = CellLayers(*(pack_dense(*(parameters[f"{n}.{p}"] for p in ("weights", "bias"))) for n in _LAYER_NAMES))
        rules = np.empty((*quick.shape[:2], len(parameters["rules.bias"]), CELL_COUNT), np.float32)
        room = new_room(self._size)
        for row, tape in enumerate(self._tapes):
            room.states[:] = tape.inputs_and_states[0, :, CELL_INPUTS : CELL_INPUTS + self._size] = states[:, row]
            _record(slow[row], quick[row], layers, room, tape, rules[row])
            states[:, row] = room.states
        return rules

    def backwards(self, parameters: Parameters, slopes: Floats) -> tuple[Parameters, Floats]:
        """From the `slopes` of the last rules, the layers' gradients and those of the context among the slow inputs."""
        weights, size = [np.asarray(parameters[f"{name}.weights"]) for name in _LAYER_NAMES], self._size
        batch_size, steps, outputs, _ = slopes.shape
        transposes = (np.roll(weights[1], size, 1).T, weights[2][CELL_INPUTS:].T, weights[3].T)
        layers = tuple(pack_dense(matrix, np.zeros(matrix.shape[1])) for matrix in transposes)
        to_context = np.hstack([weights[0], weights[2][:CELL_INPUTS]])[:CONTEXT_SIZE].T
        of_rules, room = padded_zeros(steps, CELL_COUNT, outputs), padded_zeros(3, CELL_COUNT, size)
        of_sums, of_weights = self._sums.reshape(steps * CELL_COUNT, -1), [np.zeros_like(part) for part in weights]
        of_biases = np.zeros(of_sums.shape[1], np.float32)
        of_context = np.empty((batch_size, steps // 2, CELL_COUNT, CONTEXT_SIZE), np.float32)
        for row, tape in enumerate(self._tapes):
            of_rules[..., :outputs] = slopes[row].swapaxes(1, 2)
            _trace_back(tape, of_rules, layers, room, padded_zeros(CELL_COUNT, HIDDEN_SIZE), self._sums)
            both = tape.inputs_and_states.reshape((steps + 1) * CELL_COUNT, -1)[:, : CELL_INPUTS + size]
            of_weights[0] += both[CELL_COUNT:, :CELL_INPUTS].T @ of_sums[:, size : 4 * size]
            of_weights[1] += both[:-CELL_COUNT, CELL_INPUTS:].T @ of_sums[:, : 3 * size]
            of_weights[2] += both[CELL_COUNT:].T @ of_sums[:, 4 * size :]
            of_weights[3] += (tape.hidden.reshape(-1, HIDDEN_SIZE).T @ of_rules.reshape(-1, ROW_STEP))[:, :outputs]
            of_biases += np.ones(len(of_sums), np.float32) @ of_sums
            halves = (of_sums[:, size:] @ to_context).reshape(-1, 2, CELL_COUNT, CONTEXT_SIZE)
            of_context[row] = halves[:, 0] + halves[:, 1]
        of_weights[1] = np.roll(of_weights[1], -size, 1)
        biases = [of_biases[size : 4 * size], np.roll(of_biases[: 3 * size], -size), of_biases[4 * size :]]
        gradients = {f"{name}.weights": values for name, values in zip(_LAYER_NAMES, of_weights, strict=True)}
        biases.append(slopes.sum((0, 1)).sum(1))
        gradients |= {f"{name}.bias": values for name, values in zip(_LAYER_NAMES, biases, strict=True)}
        return gradients, of_context.swapaxes(2, 3)


@in_place
def _record(slow: Floats, quick: Floats, layers: CellLayers, room: CellRoom, tape: _Tape, rules: Floats) -> None:
    size = room.states.shape[1]
    for step in range(len(quick)):
        if step % 2 == 0:
            take_slow_inputs(slow[step // 2], room.inputs_and_states)
        step_cells(quick[step], step % 2, layers, room, rules[step])
        for cell in range(CELL_COUNT):
            _copy(room.inputs_and_states[cell], tape.inputs_and_states[step + 1, cell])
            _copy(room.from_inputs[cell], tape.gates[step, cell])
            _copy(room.from_states[cell, 2 * size :], tape.gates[step, cell, 3 * size :])
            _copy(room.hidden[cell], tape.hidden[step, cell])


@inlined
def _copy(source: Floats, target: Floats) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@in_place
def _trace_back(
    tape: _Tape, of_rules: Floats, layers: tuple[Floats, ...], room: Floats, of_hidden: Floats, sums: Floats
) -> None:
    """Fill the slopes of the layers' `sums`. `layers` are the transposes of the state's, the hidden and the last."""
    carried, through_gates, through_hidden, size = room[0], room[1], room[2], room.shape[2]
    for cell in range(CELL_COUNT):
        for unit in range(size):
            carried[cell, unit] = through_gates[cell, unit] = 0
    for step in range(len(sums) - 1, -1, -1):
        dense(of_rules[step], layers[2], of_hidden, CELL_COUNT)
        for cell in range(CELL_COUNT):
            for unit in range(HIDDEN_SIZE):
                of_hidden[cell, unit] *= np.float32(tape.hidden[step, cell, unit] > 0)
            _copy(of_hidden[cell], sums[step, cell, 4 * size :])
        dense(of_hidden, layers[1], through_hidden, CELL_COUNT)
        for cell in range(CELL_COUNT):
            for unit in range(size):
                carried[cell, unit] += through_gates[cell, unit] + through_hidden[cell, unit]
            _trace_gru(tape.gates[step, cell], tape.inputs_and_states[step, cell], carried[cell], sums[step, cell])
        dense(sums[step], layers[0], through_gates, CELL_COUNT)


@inlined
def _trace_gru(gates: Floats, earlier: Floats, slopes: Floats, sums: Floats) -> None:
    """`slopes` are the new state's, and become the part of the earlier state's that bypasses the gates."""
    size, one = len(slopes), np.float32(1)
    for unit in range(size):
        # Unsigned, so that LLVM need not allow for indices that count from the end
        second, third, fourth = np.uintp(size + unit), np.uintp(2 * size + unit), np.uintp(3 * size + unit)
        reset, update, recalled = gates[unit], gates[second], gates[fourth]
        candidate, taken = tanh(gates[third] + reset * recalled), slopes[unit] * update
        of_candidate = taken * (one - candidate * candidate)
        sums[unit], sums[second] = of_candidate * reset, of_candidate * recalled * reset * (one - reset)
        sums[third] = taken * (candidate - earlier[np.uintp(CELL_INPUTS + unit)]) * (one - update)
        sums[fourth], slopes[unit] = of_candidate, slopes[unit] - taken
