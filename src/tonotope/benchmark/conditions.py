"""What a benchmark compares. A condition's name is its stages, joined by +.

[audio codec] + [strategy] + [denoise or a model file] + [pattern codec]
"""

import functools
import logging
import secrets
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from tonotope.benchmark.audio_codecs import AudioCodec, find_audio_codec
from tonotope.benchmark.plugins import Coder, is_strategy, load_plugin, plugin_coder, users_code
from tonotope.codecs.checks import check_codec
from tonotope.codecs.container import parse_stream
from tonotope.codecs.interface import BaseCodec, Codec
from tonotope.codecs.registry import codec_names, load_codec
from tonotope.errors import MapError, TonotopeError, naming
from tonotope.maps import Map, StrategyName, load_map
from tonotope.models.model import MODEL_SUFFIX, load_model
from tonotope.pattern import Pattern
from tonotope.strategies.strategy import Strategy

UNCODED = "uncoded"
PAPER_AUDIO_CODECS = (
    "opus-5ms-16", "opus-5ms-32", "opus-7.5ms-16", "opus-7.5ms-32", "g722", "amr-wb-8.85", "amr-wb-23.85",
)  # fmt: skip
_STRATEGIES = ("denoise", "denoise+default", "cis", "cise", "cisf", "cis+denoise")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    """A condition as it is sent to workers. `run_id` makes them load files and plug-ins afresh."""

    name: str
    map: Map
    folder: Path
    run_id: str


@dataclass(frozen=True)
class Condition:
    recipe: Recipe
    strategy: Any
    audio_codec: AudioCodec | None = None
    coder: Coder | None = None
    delay_ms: float = 0.0  # added by coding
    is_declared: bool = False
    plugins: tuple[Any, ...] = ()
    # What the results depend on, besides the scene. Nothing stands for a plug-in, so those are never cached.
    identity: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.recipe.name

    @property
    def missing(self) -> str | None:
        """The install step, if the audio codec's encoder is missing."""
        return self.audio_codec.install_step if self.audio_codec and not self.audio_codec.library else None


def plan_conditions(names: list[str], map: Map) -> list[Condition]:
    """Expand groups, leaving out what does not suit the map, and check every condition before any work."""
    audio = [*PAPER_AUDIO_CODECS, "lc3-24", "lc3-32"]
    groups = {
        "paper": [*(name for name in codec_names() if not name.startswith("stream")), *PAPER_AUDIO_CODECS],
        "codecs": codec_names(),
        "audio": audio,
        "strategies": list(_STRATEGIES),
        "all": [*codec_names(), *audio, *_STRATEGIES],
    }
    template, planned, unsuited = Recipe(UNCODED, map, Path.cwd(), secrets.token_hex(8)), {}, []
    for entry in [UNCODED, *(names or ["all"])]:
        for name in groups.get(entry.lower(), [entry]):
            name = name if ":" in name or MODEL_SUFFIX in name.lower() else name.lower()
            try:
                planned[name] = build_condition(replace(template, name=name))
            except MapError:
                if entry.lower() not in groups:
                    raise
                unsuited.append(name)
    if unsuited:
        _log.warning("left out, since they were trained for another analysis: %s", ", ".join(unsuited))
    for condition in planned.values():
        if condition.missing:
            _log.warning("%s is missing: %s", condition.name, condition.missing)
        for plugin in condition.plugins:
            if isinstance(plugin, Codec):
                with naming(condition.name), users_code(condition.name):
                    check_codec(plugin, map=condition.strategy.map)
    return list(planned.values())


@functools.lru_cache(maxsize=256)
def build_condition(recipe: Recipe) -> Condition:
    stages: dict[str, Any] = {}
    is_one_file = (recipe.folder / recipe.name).is_file()
    with naming(recipe.name):
        parts = [] if recipe.name == UNCODED else [recipe.name] if is_one_file else recipe.name.split("+")
        for kind, stage in (_parse_stage(part, recipe.folder) for part in parts):
            if kind in stages:
                raise TonotopeError(f"it has more than one {kind}")
            stages[kind] = stage
        strategy, codec, audio_codec = _strategy(stages, recipe.map), stages.get("codec"), stages.get("audio codec")
        if codec is not None and audio_codec:
            raise TonotopeError("it has both an audio codec and a pattern codec, and so no one bit rate")
        plugins = tuple(stage for stage, part in zip(stages.values(), parts, strict=True) if _is_plugin(part))
        condition = Condition(recipe, strategy, audio_codec, plugins=plugins)
        if audio_codec:
            condition = replace(condition, delay_ms=audio_codec.delay_ms)
        elif isinstance(codec, BaseCodec):
            condition = replace(condition, coder=functools.partial(_through, codec.for_map(strategy.map)))
        elif codec is not None:
            delay_ms, is_declared = float(getattr(codec, "delay_ms", 0)), not isinstance(codec, Codec)
            condition = replace(condition, coder=plugin_coder(codec), delay_ms=delay_ms, is_declared=is_declared)
    if plugins:
        return condition
    identity = [strategy.map.model_dump_json(), strategy.model and strategy.model.hash]
    identity += [codec.weights_hash] if codec else [audio_codec.name, audio_codec.library] if audio_codec else []
    return replace(condition, identity=tuple(identity))


def _parse_stage(part: str, folder: Path) -> tuple[str, Any]:
    if part.lower().endswith(MODEL_SUFFIX):
        family = load_model(folder / part).card.family
        return (family, folder / part) if family in ("denoiser", "cisf") else ("codec", load_codec(folder / part))
    if _is_plugin(part):
        plugin = load_plugin(part, folder)
        return "strategy" if is_strategy(plugin) else "codec", plugin
    if (name := part.lower()) == "denoise":
        return "denoiser", True
    if name in get_args(StrategyName):
        return "strategy", name
    if audio_codec := find_audio_codec(name):
        return "audio codec", audio_codec
    return "codec", load_codec(name)


def _is_plugin(part: str) -> bool:
    return ":" in part and not part.lower().endswith(MODEL_SUFFIX)


def _strategy(stages: dict[str, Any], map: Map) -> Any:
    """A strategy of the other kind than the benchmark's map uses its own preset."""
    name = stages.get("strategy", "cisf" if "cisf" in stages else map.strategy)
    if not isinstance(name, str):
        if "denoiser" in stages or not isinstance(getattr(name, "map", None), Map):
            raise TonotopeError("a plug-in strategy needs a `map`, and cannot take a denoiser")
        return name
    own_map = map.replace(strategy=name) if (name == "ace") == (map.strategy == "ace") else load_map(None, name)
    return Strategy(own_map, stages.get("denoiser") or stages.get("cisf") or False)


def _through(codec: BaseCodec, pattern: Pattern) -> tuple[Pattern, float]:
    data = codec.encode(pattern)
    return codec.decode(data), parse_stream(data).header.bit_count
