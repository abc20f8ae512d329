"""How the level difference between the ears follows a source around the head, and what processing does to it."""

import logging
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tonotope.audio import Audio
from tonotope.errors import CorpusError, MapError, naming
from tonotope.metrics.interaural import LevelDifferences, level_differences, shared_edges_hz
from tonotope.pipeline.chain import Chain
from tonotope.reports.page import COLOURS
from tonotope.scenes.rooms import Room
from tonotope.scenes.scene import at_both_ears

SOUND = "sound"
# By kind of processing, and then by azimuth
Curves = dict[str, dict[float, LevelDifferences]]
_STEP_DEG = 5
_log = logging.getLogger(__name__)


def kinds_of_processing(chain: Chain) -> dict[str, Chain]:
    """The chain unlinked, with each link that its maps allow, and as it is."""
    maps = chain.maps_in_use(2)
    parts = ["agc"] * any(map.front_end.agc for map in maps)
    parts += ["maxima"] * any(map.maxima < map.band_count for map in maps)
    kinds = {}
    for linked in dict.fromkeys([(), *((part,) for part in parts), tuple(parts), chain.linked]):
        maxima_from = chain.maxima_from if "maxima" in linked else "louder"
        name = f"linked {','.join(linked)}" if linked else "independent"
        try:
            (kind := chain.replace(linked=linked, maxima_from=maxima_from)).check()
            kinds[name] = kind
        except MapError as error:
            if linked == chain.linked:
                raise
            _log.warning("%s is left out: %s", name, error)
    return kinds


def measure(chain: Chain, room: Room, source: Audio) -> Curves:
    """At each azimuth in front that the room has, at most one in five degrees."""
    kinds, edges_hz = kinds_of_processing(chain), shared_edges_hz(chain.maps_in_use(2))
    in_front = sorted((one for one in room.responses.heard if abs(one) <= 90), key=lambda one: one % _STEP_DEG == 0)
    azimuths_deg = sorted({round(one / _STEP_DEG): one for one in in_front}.values())
    if not azimuths_deg:
        raise CorpusError(f"{room.path}: it has no azimuth from -90 to 90")
    curves: Curves = {name: {} for name in (SOUND, *kinds)}
    for azimuth_deg in azimuths_deg:
        sound = Audio.adopt(at_both_ears(source.mono("a source"), room, azimuth_deg))
        for name, curve in curves.items():
            with naming(f"{name} at {azimuth_deg:g} degrees"):
                heard = kinds[name].process(sound, limit=False) if name in kinds else sound
                curve[azimuth_deg] = level_differences(heard, edges_hz)
    return curves


def as_rows(curves: Curves) -> list[dict[str, Any]]:
    return [
        {"processing": name, "azimuth_deg": azimuth_deg, "overall_db": found.overall_db}
        | {f"db_{band}_hz": value for band, value in found.by_band().items()}
        for name, curve in curves.items()
        for azimuth_deg, found in curve.items()
    ]


def figure(curves: Curves) -> Figure:
    drawing = Figure(figsize=(10, 4.4), layout="constrained")
    whole, bands = drawing.subplots(1, 2, sharey=True)
    for (name, curve), colour in zip(curves.items(), ("black", *COLOURS), strict=False):
        # Linked maxima often change so little that a line would hide the one without them.
        marks = "--" if name == SOUND else "x" if "maxima" in name else "-"
        whole.plot(list(curve), [found.overall_db for found in curve.values()], marks, color=colour, label=name)
        bands.plot(list(curve), [np.nanmean(found.bands_db) for found in curve.values()], marks, color=colour)
    for axes, title in ((whole, "Whole sound"), (bands, "Mean over the bands")):
        axes.set(title=title, xlabel="azimuth (degrees; negative is left)", xticks=range(-90, 91, 30))
        axes.grid(color="#e4e8ec")
    whole.set_ylabel("right ear over left (dB)")
    whole.legend(frameon=False)
    return drawing
