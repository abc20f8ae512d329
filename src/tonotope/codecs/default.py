"""Which shipped codec a map gets by default."""

import functools
import logging
import math

from tonotope.codecs.relay.layout import HIGHEST_KBPS, Layout, outside_range
from tonotope.maps import Map
from tonotope.models.shipped import CURRENT_DEFAULTS, Defaults
from tonotope.strategies.level import FULL_SCALE_SINE_DB_SPL

# Speech whose level is set by its peak, or not at all, is taken to have this RMS.
_SPEECH_DBFS = -20
# `research` has 16 dB, and `clinical` has 28 dB even for soft speech.
_MOST_SPARSE_DB = 22
# What a pulse needs on the dev scenes. A map that keeps all its bands shows more of the codec's errors.
_BITS_PER_SELECTED_PULSE, _BITS_PER_UNSELECTED_PULSE = 1.65, 2
_MOST_KBPS = {"light": 16, "heavy": 20}
_log = logging.getLogger(__name__)


def kind_of(map: Map) -> str:
    """On a sparse map, speech lies so little above the base level that most frames have room for more maxima."""
    if outside_range(map):
        return "other"
    front_end = map.front_end
    speech_dbfs = _SPEECH_DBFS if isinstance(front_end.level, str) else front_end.level - FULL_SCALE_SINE_DB_SPL - 3
    gain_db = front_end.input_gain_db + front_end.gain_db + max(front_end.band_gains_db or [0])
    above_base_db = speech_dbfs + gain_db - 20 * math.log10(map.loudness.base_level)
    if above_base_db <= _MOST_SPARSE_DB:
        return "sparse"
    bits = _BITS_PER_SELECTED_PULSE if map.maxima < map.band_count else _BITS_PER_UNSELECTED_PULSE
    needed_kbps = bits * map.maxima / Layout(map, HIGHEST_KBPS).step_s / 1000
    return next((kind for kind, kbps in _MOST_KBPS.items() if needed_kbps <= kbps), "heaviest")


def default_codec_name(map: Map, defaults: Defaults = CURRENT_DEFAULTS) -> str:
    name = defaults.codecs[kind_of(map)]
    if name != defaults.codecs["sparse"] and (reason := outside_range(map)):
        _say_once(f"the default codec here is {name}, since relay-K {reason}")
    return name


@functools.cache
def _say_once(message: str) -> None:
    _log.warning("%s", message)
