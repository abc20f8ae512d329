"""A processor's settings: their parts, and the presets and files that hold them."""

from tonotope.maps.loading import load_map
from tonotope.maps.map import Map, StoredMap, StrategyName, check_same_analysis

__all__ = ["Map", "StoredMap", "StrategyName", "check_same_analysis", "load_map"]
