"""Maps from presets and TOML files."""

from pathlib import Path
from typing import Any

from tonotope.errors import MapError, naming
from tonotope.maps.map import ANALYSES, Map
from tonotope.plumbing.files import PathLike, read_toml

PRESET_FOLDER = Path(__file__).parents[1] / "presets"
LEVEL_KEYS = ("threshold_levels", "comfort_levels")


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESET_FOLDER.glob("*.toml"))


def load_map(source: PathLike | None = None, strategy: str | None = None) -> Map:
    """A preset by name, or a TOML file whose missing keys come from the preset that its `base` names.

    `strategy` picks the preset where nothing else does, and chooses among the strategies of one analysis.
    """
    strategy = strategy and strategy.lower()
    source = _default_preset(strategy) if source is None else source
    if _is_preset(source):
        return _with_strategy(read_keys(source), strategy)
    with naming(source):
        keys = read_keys(source)
        inherited = preset_keys(keys.pop("base", _default_preset(keys.get("strategy", strategy))))
        # A listener's T and C levels must never come from a preset unnoticed.
        return _with_strategy(inherited | dict.fromkeys(LEVEL_KEYS) | keys, strategy)


def read_keys(source: PathLike) -> dict[str, Any]:
    """Only the keys that a preset or a file states itself."""
    if _is_preset(source):
        return preset_keys(str(source).lower())
    if not Path(source).exists():
        raise MapError(f"neither a file nor a preset ({', '.join(preset_names())})")
    keys = {key: value.lower() if isinstance(value, str) else value for key, value in read_toml(source).items()}
    if not keys:
        raise MapError("the file is empty; `tonotope map` prints one to start from")
    return keys


def preset_keys(name: object) -> dict[str, Any]:
    if name not in preset_names():
        raise MapError(f"base = {name!r} is not a preset ({', '.join(preset_names())})")
    return read_toml(PRESET_FOLDER / f"{name}.toml")


def _is_preset(source: PathLike) -> bool:
    return isinstance(source, str) and source.lower() in preset_names()


def _default_preset(strategy: object) -> str:
    return ANALYSES.get(str(strategy), ANALYSES["ace"]).preset


def _with_strategy(keys: dict[str, Any], strategy: str | None) -> Map:
    map = Map(**keys)
    if strategy in ANALYSES and not isinstance(map.analysis, ANALYSES[strategy]):
        raise MapError(f"the map is for {map.strategy}, which does not go with the strategy {strategy!r}")
    return map.replace(strategy=strategy) if strategy else map
