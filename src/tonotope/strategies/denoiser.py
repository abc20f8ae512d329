"""Finding the denoiser for a map."""

from tonotope.maps import Map, check_same_analysis
from tonotope.models.model import load_model
from tonotope.models.shipped import shipped_model
from tonotope.plumbing.files import PathLike
from tonotope.strategies.gain_network import Denoiser


def load_denoiser(source: bool | PathLike | Denoiser, map: Map) -> Denoiser | None:
    """None for False, the shipped one for True, or a model file. It must suit the map's analysis."""
    if isinstance(source, bool):
        if not source:
            return None
        source = Denoiser(shipped_model("denoiser-ace" if map.strategy == "ace" else "denoiser-cis"))
    denoiser = source if isinstance(source, Denoiser) else Denoiser(load_model(source))
    remedy = "train one for this map with `tonotope train denoiser --map`, and give it with --denoiser"
    check_same_analysis(denoiser.model.card.map, map, denoiser.model.card.name, remedy)
    return denoiser
