"""Which shipped codec a map gets by default."""

import functools
import logging

from tonotope.codecs.relay.layout import Layout, outside_range
from tonotope.maps import Map
from tonotope.models.shipped import CURRENT_DEFAULTS, Defaults

# On the dev scenes, a step needs a bit for each maximum, and so many more.
_SPARE_BITS = 3
_log = logging.getLogger(__name__)


def kind_of(map: Map) -> str:
    def is_enough(kbps: int) -> bool:
        return Layout(map, kbps).step_bits >= map.maxima + _SPARE_BITS

    if outside_range(map):
        return "other"
    # Where all bands are kept, no selection hides the codec's errors. Frames between steps add their own.
    if is_enough(12) and map.maxima < map.band_count and Layout(map, 12).step_frames == 1:
        return "light"
    return "usual" if is_enough(16) else "heavy" if is_enough(20) else "heaviest"


def default_codec_name(map: Map, defaults: Defaults = CURRENT_DEFAULTS) -> str:
    name = defaults.codecs[kind_of(map)]
    if name != defaults.codecs["light"] and (reason := outside_range(map)):
        _say_once(f"the default codec here is {name}, since relay-K {reason}")
    return name


@functools.cache
def _say_once(message: str) -> None:
    _log.warning("%s", message)
