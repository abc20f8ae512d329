"""A causal network that works on the fixed grid of cells every 8 ms.

features -> dense -> GRU -> GRU -> dense, also from both earlier layers -> a rule for each cell
"""

import numpy as np

from tonotope.audio import Floats
from tonotope.enhancers.cells import CELL_COUNT
from tonotope.enhancers.recurrent import RecurrentLayers
from tonotope.enhancers.rules import RULE_SIZE, RunningRules, own_limit_db
from tonotope.enhancers.superseded.grid.features import FEATURE_COUNT, STEP_SAMPLES, GridFeatures
from tonotope.maps import Map
from tonotope.models.model import Model
from tonotope.numerics.layers import dense_rows, pack_dense


def is_grid_denoiser(model: Model) -> bool:
    return model.card.family == "denoiser" and model.card.architecture.get("gains") == "grid"


class GridDenoiser:
    def __init__(self, model: Model) -> None:
        self.layers, self.limit_db = RecurrentLayers(model, FEATURE_COUNT), own_limit_db(model)
        self._rules = pack_dense(*model.layer("rules", 3 * self.layers.size, RULE_SIZE * CELL_COUNT))

    def open(self, map: Map) -> "RunningGridDenoiser":
        return RunningGridDenoiser(self, map)

    def rules(self, features: Floats, states: Floats) -> Floats:
        """(steps, RULE_SIZE, cells). Advances `states`."""
        outputs = np.hstack(self.layers.outputs(features, states))
        return dense_rows(outputs, self._rules, False).reshape(-1, RULE_SIZE, CELL_COUNT)


class RunningGridDenoiser:
    def __init__(self, network: GridDenoiser, map: Map) -> None:
        self._network, self._states = network, network.layers.new_states()
        self._features, self._rules = GridFeatures(), RunningRules(map, STEP_SAMPLES)
        self._waiting = np.zeros(0, np.float32)

    def push(self, sound: Floats, envelopes: Floats) -> Floats:
        """Whole hops of samples and their envelopes, to cleaner envelopes."""
        waiting = np.concatenate([self._waiting, sound])
        whole = len(waiting) - len(waiting) % STEP_SAMPLES
        if whole:
            features, powers = self._features.push(waiting[:whole])
            self._rules.add(self._network.rules(features, self._states), powers)
        self._waiting = waiting[whole:]
        return self._rules.apply(envelopes)
