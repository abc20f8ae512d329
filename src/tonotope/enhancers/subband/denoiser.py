"""The denoiser's two networks. One follows the whole spectrum, and a small one, the same for all, each cell.

every 8 ms:  all cells' features -> dense -> GRU -> GRU -> dense -> a context for each cell
every 4 ms:  a cell's context and features -> GRU -> dense -> dense -> a rule for that cell

The last layer has a set of outputs for each of three look-aheads. Each gives the rule for the frames of that long ago.
"""

import numpy as np

from tonotope.audio import Floats
from tonotope.enhancers.beamformers.directions import DIRECTION_CUES
from tonotope.enhancers.beamformers.spectra import STEP_SAMPLES
from tonotope.enhancers.cells import CELL_COUNT
from tonotope.enhancers.recurrent import RecurrentLayers, checked_size
from tonotope.enhancers.rules import RULE_SIZE, RunningRules, own_limit_db
from tonotope.enhancers.subband.cell_network import (
    CELL_INPUTS,
    CONTEXT_SIZE,
    HIDDEN_SIZE,
    SLOW_INPUTS,
    CellLayers,
    follow_cells,
    new_room,
)
from tonotope.enhancers.subband.features import FINE_FEATURES, QUICK_FEATURES, Features
from tonotope.maps import Map
from tonotope.models.model import Model
from tonotope.numerics.layers import dense_rows, pack_dense

# Trained weights depend on these.
LOOKAHEADS_SAMPLES = (0, STEP_SAMPLES, 2 * STEP_SAMPLES)
FEATURE_COUNT = (FINE_FEATURES + QUICK_FEATURES) * CELL_COUNT


def is_subband_denoiser(model: Model) -> bool:
    return model.card.family == "denoiser" and model.card.architecture.get("gains") == "subband"


class SubbandDenoiser:
    """For frames that are `lookahead_samples` older than the sound that comes with them."""

    def __init__(self, model: Model, lookahead_samples: int) -> None:
        self.whole, self.limit_db = RecurrentLayers(model, FEATURE_COUNT), own_limit_db(model)
        self.context = pack_dense(*model.layer("context", 2 * self.whole.size, CONTEXT_SIZE * CELL_COUNT))
        self.cell_size = size = checked_size(len(model.array("cell_state.weights", None, None)))
        shapes = [("cell_input", CELL_INPUTS, 3 * size), ("cell_state", size, 3 * size)]
        layers = [model.layer(*shape) for shape in (*shapes, ("hidden", CELL_INPUTS + size, HIDDEN_SIZE))]
        # Between the trained look-aheads, the outputs of the two nearest are blended.
        shares = [np.interp(lookahead_samples, LOOKAHEADS_SAMPLES, row) for row in np.eye(len(LOOKAHEADS_SAMPLES))]
        blend = np.kron(np.array(shares)[:, None], np.eye(RULE_SIZE))
        weights, bias = model.layer("rules", HIDDEN_SIZE, len(blend))
        self.cells = CellLayers(*(pack_dense(*layer) for layer in (*layers, (weights @ blend, bias @ blend))))

    def open(self, map: Map) -> "RunningSubbandDenoiser":
        return RunningSubbandDenoiser(self, map)


class RunningSubbandDenoiser:
    def __init__(self, network: SubbandDenoiser, map: Map) -> None:
        self._network, self._states = network, network.whole.new_states()
        self._features, self._rules = Features(), RunningRules(map, STEP_SAMPLES)
        self._room = new_room(network.cell_size)
        self._waiting, self._directions = np.zeros(0, np.float32), np.zeros((0, DIRECTION_CUES, CELL_COUNT), np.float32)
        self._powers, self._steps_into_long_step = np.ones(CELL_COUNT, np.float32), 0

    def push(self, sound: Floats, envelopes: Floats, directions: Floats | None) -> Floats:
        """Whole hops of samples and as many envelopes, to cleaner envelopes. `directions` are a beamformer's."""
        waiting = np.concatenate([self._waiting, sound])
        if directions is not None:
            self._directions = np.concatenate([self._directions, directions])
        if count := len(waiting) // STEP_SAMPLES:
            self._rules.add(*self._cell_rules(waiting[: count * STEP_SAMPLES], self._directions[:count]))
        self._waiting, self._directions = waiting[count * STEP_SAMPLES :], self._directions[count:]
        return self._rules.apply(envelopes)

    def _cell_rules(self, samples: Floats, directions: Floats) -> tuple[Floats, Floats]:
        network, into = self._network, self._steps_into_long_step
        fine, long_powers, quick = self._features.push(samples, directions)
        slow = np.zeros((0, SLOW_INPUTS, CELL_COUNT), np.float32)
        if len(fine):
            features = np.hstack([fine, quick[1 - into :: 2]]).reshape(-1, FEATURE_COUNT)
            context = dense_rows(np.hstack(network.whole.outputs(features, self._states)[1:]), network.context, False)
            slow = np.hstack([context.reshape(-1, CONTEXT_SIZE, CELL_COUNT), fine[:, :-1]])
        rules = np.empty((len(quick), RULE_SIZE, CELL_COUNT), np.float32)
        follow_cells(slow, quick, into, network.cells, self._room, rules)
        powers = np.vstack([self._powers, long_powers])[np.arange(into + 1, into + 1 + len(quick)) // 2]
        self._powers, self._steps_into_long_step = powers[-1], (into + len(quick)) % 2
        return rules, powers
