"""Maps as TOML."""

import json
from collections.abc import Mapping

from tonotope.maps.map import Map


def maps_as_toml(maps: Mapping[str, Map]) -> str:
    """By ear. One map has plain keys, and two have a table each."""
    if len(maps) > 1:
        return "\n".join(f"[{ear}]\n{_keys_as_toml(map)}" for ear, map in maps.items())
    ((ear, map),) = maps.items()
    return f"# The {ear} ear\n" * bool(ear) + _keys_as_toml(map)


def _keys_as_toml(map: Map) -> str:
    """JSON writes numbers, flags, plain words and lists of them just as TOML does."""
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in map.flat_keys().items() if value is not None)
