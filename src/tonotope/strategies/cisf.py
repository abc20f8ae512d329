"""CISF: CIS whose amplitudes pass through the time-delay network of Tochetto et al.

8 amplitudes x 7 frames -> 8 x 3 frames -> 24 -> 8 amplitudes, with sigmoids throughout
"""

from typing import Any

from tonotope.audio import Floats
from tonotope.errors import ModelError
from tonotope.maps import Map, check_same_analysis
from tonotope.models.model import Model, load_model
from tonotope.models.shipped import shipped_model
from tonotope.plumbing.files import PathLike
from tonotope.strategies.cis import CIS
from tonotope.strategies.strategy import Analyser
from tonotope.strategies.time_delay import FAMILY, TimeDelayNetwork


class CISF(CIS):
    name = "cisf"

    def __init__(self, map: Map | None = None, model: PathLike | Model | None = None, **settings: Any) -> None:
        super().__init__(map, **settings)
        if not isinstance(model, Model):
            model = shipped_model("cisf") if model is None else load_model(model)
        if model.card.family != FAMILY:
            raise ModelError(f"a {model.card.family!r:.40} model is not a CISF network")
        remedy = "train one for this map with `tonotope train cisf --map`, and give it with --denoiser"
        check_same_analysis(model.card.map, self.map, model.card.name, remedy)
        self.model = model

    def identity(self) -> list[str]:
        return [*super().identity(), self.model.hash]

    def analyser(self) -> Analyser:
        return _FilteringAnalyser(super().analyser(), TimeDelayNetwork(self.model))


class _FilteringAnalyser:
    def __init__(self, plain: Analyser, network: TimeDelayNetwork) -> None:
        self._plain, self._network = plain, network

    def push(self, samples: Floats) -> Floats:
        return self._network.push(self._plain.push(samples))
