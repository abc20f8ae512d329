"""A processor's settings: their parts, and the presets and files that hold them."""

from tonotope.maps.loading import load_map
from tonotope.maps.map import Map, StoredMap, StrategyName, check_same_analysis, check_same_front_end

__all__ = ["Map", "StoredMap", "StrategyName", "check_same_analysis", "check_same_front_end", "load_map"]
