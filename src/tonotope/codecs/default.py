"""Which shipped codec a map gets by default. Saved chains keep the rule of their format version."""

import functools
import logging

from tonotope.codecs.fixed.layout import LOWEST_KBPS, Layout
from tonotope.codecs.slots import outside_range
from tonotope.codecs.superseded.relay import layout as relay
from tonotope.link.settings import Link
from tonotope.maps import Map
from tonotope.maps.analyses import FftAnalysis
from tonotope.models.shipped import CURRENT_DEFAULTS, MAP_KINDS, Defaults

# Blocks under 2.5 ms gain so little from coding frames together that they need a higher bit rate.
_SHORTEST_LONG_BLOCK_SAMPLES = 40
# A step of relay-K needs a bit for each maximum, and so many more.
_RELAY_SPARE_BITS = 3
_USUAL_PACKET_FRAMES = Link().packet_frames
_log = logging.getLogger(__name__)


def default_codec_name(
    map: Map, defaults: Defaults = CURRENT_DEFAULTS, packet_frames: int = _USUAL_PACKET_FRAMES
) -> str:
    if reason := outside_range(map):
        name = defaults.codecs["other"]
        if name.startswith("dpcm"):
            _say_once(f"the default codec here is {name}, since the usual one {reason}")
        return name
    is_by_relay_kind = defaults.codecs.keys() == set(MAP_KINDS)
    return defaults.codecs[_relay_kind(map) if is_by_relay_kind else _fixed_kind(map, packet_frames)]


def _fixed_kind(map: Map, packet_frames: int) -> str:
    """Chosen on the dev scenes. Smooth envelopes without gain control leave most bands under the base level."""
    is_smooth = isinstance(map.analysis, FftAnalysis) and map.analysis.envelope == "power-sum"
    if is_smooth and not map.front_end.agc and map.maxima <= 8 and map.frame_rate_hz <= 1000:
        kind = "sparse"
    else:
        kind = "ordinary" if map.maxima <= 12 else "dense" if map.maxima <= 17 else "densest"
    block_samples = Layout(map, LOWEST_KBPS, packet_frames).block_samples
    return kind if block_samples >= _SHORTEST_LONG_BLOCK_SAMPLES else f"{kind}, short blocks"


def _relay_kind(map: Map) -> str:
    def is_enough(kbps: int) -> bool:
        return relay.Layout(map, kbps).step_bits >= map.maxima + _RELAY_SPARE_BITS

    # Where all bands are kept, no selection hides the codec's errors. Frames between steps add their own.
    if is_enough(12) and map.maxima < map.band_count and relay.Layout(map, 12).step_frames == 1:
        return "light"
    return "usual" if is_enough(16) else "heavy" if is_enough(20) else "heaviest"


@functools.cache
def _say_once(message: str) -> None:
    _log.warning("%s", message)
