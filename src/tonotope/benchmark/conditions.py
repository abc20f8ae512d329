"""What a benchmark compares. A condition is a chain, and its name is its stages and their settings, joined by +."""

import functools
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tonotope.audio import SAMPLE_RATE_HZ
from tonotope.benchmark.audio_codecs import AudioCodec, find_audio_codec
from tonotope.benchmark.names import UNCODED, is_plugin, parts_of, stage_and_settings
from tonotope.benchmark.plugins import AudioCoding, as_plugin
from tonotope.benchmark.probing import Timing
from tonotope.codecs.registry import codec_names, load_codec
from tonotope.enhancers import wiener
from tonotope.errors import TonotopeError, naming
from tonotope.hearing.channel_vocoder.vocoder import ChannelVocoder
from tonotope.link.settings import Link
from tonotope.maps import Map
from tonotope.maps.map import ANALYSES
from tonotope.models.model import MODEL_SUFFIX, load_model
from tonotope.models.shipped import shipped_family, shipped_names
from tonotope.pipeline.chain import Chain
from tonotope.pipeline.keys import chain_from_keys, typed_keys
from tonotope.plugins.loading import Loaded, load_object
from tonotope.plugins.plugin import Plugin, record_of
from tonotope.plugins.whole import WholeRecordingPlugin
from tonotope.signals.plugin_record import PluginRecord

# Names that stand for keys of a chain
_SHORTHANDS: dict[str, dict[str, Any]] = {
    "": {},
    UNCODED: {},
    "denoise": {"denoise": True},
    wiener.NAME: {"denoise": wiener.NAME},
    "linked-agc": {"linked": ("agc",)},
    "linked-maxima": {"linked": ("maxima",), "maxima_from": "louder"},
    "linked-maxima-sum": {"linked": ("maxima",), "maxima_from": "sum"},
    "linked-denoiser": {"linked": ("denoiser",)},
}
_CHANNEL_VOCODER = re.compile(r"channel-vocoder(?:-(\d+))?(?:-([a-z-]+))?")


@dataclass(frozen=True)
class Recipe:
    """A condition as it is sent to workers. `run_id` makes them load files and plug-ins afresh."""

    name: str
    map: Map
    folder: Path
    run_id: str
    timings: tuple[tuple[str, Timing], ...] = ()  # of its plug-ins
    ears: int = 1
    microphones: int = 1

    @property
    def parts(self) -> list[str]:
        return parts_of(self.name, self.folder)


@dataclass(frozen=True)
class Condition:
    recipe: Recipe
    chain: Chain
    # With `default` and `denoise` spelled out
    stages: tuple[str, ...]
    # The same without its codec, which fidelity is measured against
    uncoded: "Condition | None" = None
    audio_codec: AudioCodec | None = None
    # Takes the audio that the strategy would get, and its sound is scored.
    channel_vocoder: ChannelVocoder | None = None
    # What its stages add to the plain strategy's. None if one of them reads the whole recording.
    delay_ms: float | None = 0.0
    # Which of "rate" and "delay" are taken on trust
    declared: tuple[str, ...] = ()
    plugins: tuple[PluginRecord, ...] = ()

    @property
    def name(self) -> str:
        return self.recipe.name

    @property
    def map(self) -> Map:
        return self.chain.maps_in_use(self.recipe.ears)[-1]

    @property
    def has_plugins(self) -> bool:
        return bool(self.recipe.timings)

    @property
    def lag_frames(self) -> int:
        """By which its `tt.Plugin`s make the pattern late. It is taken out before scoring."""
        return sum(timing.lag for _, timing in self.recipe.timings if timing.kind == "tt.Plugin")

    @functools.cached_property
    def changes_patterns(self) -> bool:
        """From those of the plain strategy on the same map"""
        chain, map = self.chain, self.map
        plain = Chain(map=map.replace(strategy=map.analysis.plain_strategy), microphones=chain.microphones)
        before_hearing = {"vocoder": plain.vocoder, "acoustic": plain.acoustic}
        return dict(chain.replace(**before_hearing)) != dict(plain) and self.channel_vocoder is None

    @property
    def missing(self) -> str | None:
        """The install step, if the audio codec's encoder is missing."""
        return self.audio_codec.install_step if self.audio_codec and not self.audio_codec.library else None

    @functools.cached_property
    def identity(self) -> tuple[str | None, ...]:
        """What the results depend on, besides the recording. A plug-in's hold for one run only."""
        recipe, library = self.recipe, self.audio_codec.library if self.audio_codec else None
        plugins = (self.name, recipe.run_id) if self.has_plugins else ()
        channels = f"{recipe.ears} x {recipe.microphones}"
        return (*self.chain.identity(), library, *plugins, str(self.channel_vocoder), channels, str(bool(self.uncoded)))


@dataclass
class _Parsed:
    """What the parts of a name add up to."""

    keys: dict[str, Any] = field(default_factory=dict)
    plugins: list[Plugin] = field(default_factory=list)
    records: list[PluginRecord] = field(default_factory=list)
    audio_codec: AudioCodec | None = None
    channel_vocoder: ChannelVocoder | None = None
    # The parts that compress, and what is left of each without its codec
    codecs: dict[str, str] = field(default_factory=dict)

    def add_keys(self, keys: dict[str, Any]) -> None:
        for key, value in keys.items():
            if key in self.keys and key != "linked":
                raise TonotopeError(f"it has more than one {key.replace('denoise', 'denoiser')}")
            self.keys[key] = (*self.keys.get(key, ()), *_as_tuple(value)) if key == "linked" else value


@functools.lru_cache(maxsize=1024)
def build_condition(recipe: Recipe) -> Condition:
    with naming(recipe.name):
        parsed = _Parsed()
        for part in recipe.parts:
            (_add_plugin if is_plugin(part) else _add_stage)(parsed, part, recipe)
        chain = _chain(parsed, recipe)
    pinned, timings = chain.pinned(), dict(recipe.timings)
    spelled = {"default": pinned.codec, "denoise": pinned.denoise, "cisf": pinned.denoise}
    audio_codec, vocoder = parsed.audio_codec, parsed.channel_vocoder
    delays_ms = [*(timing.delay_ms for timing in timings.values()), audio_codec.delay_ms if audio_codec else 0.0]
    delays_ms += [_own_delay_ms(chain, recipe.ears), _packet_delay_ms(chain)]
    delays_ms += [None if vocoder and not vocoder.causal else 0.0]
    on_trust = {
        "rate": any(timing.kind == "a pattern" for timing in timings.values()),
        "delay": bool(audio_codec) or any(timing.is_declared for timing in timings.values()),
    }
    return Condition(
        recipe,
        chain,
        stages=tuple(str(spelled.get(part.lower(), part)) for part in recipe.parts),
        uncoded=build_condition(_without_codec(recipe, parsed)) if parsed.codecs else None,
        audio_codec=audio_codec,
        channel_vocoder=vocoder,
        delay_ms=None if None in delays_ms else sum(filter(None, delays_ms), 0.0),
        declared=tuple(name for name, is_trusted in on_trust.items() if is_trusted),
        plugins=tuple(parsed.records),
    )


@functools.lru_cache(maxsize=64)
def loaded_code(name: str, folder: Path, _run_id: str) -> Loaded:
    return load_object(name, folder, afresh=True)


def _add_plugin(parsed: _Parsed, part: str, recipe: Recipe) -> None:
    (code, digest), timing = loaded_code(part, recipe.folder, recipe.run_id), dict(recipe.timings)[part]
    parsed.plugins.append(plugin := as_plugin(code, timing.kind, timing.lag))
    is_whole = isinstance(plugin, WholeRecordingPlugin)
    name = part.rpartition(":")[2]
    parsed.records.append(
        PluginRecord(name=name, at=plugin.at, settings={}, digest=digest) if is_whole else record_of(plugin)
    )
    if plugin.at == "codec":
        parsed.codecs[part] = ""


def _add_stage(parsed: _Parsed, part: str, recipe: Recipe) -> None:
    stage, settings = stage_and_settings(part)
    name = stage.lower()
    if found := _CHANNEL_VOCODER.fullmatch(name):
        named = {key: value for key, value in (("bands", found[1]), ("carrier", found[2])) if value}
        parsed.channel_vocoder = ChannelVocoder(**named | settings)
        parsed.channel_vocoder.check_rate(SAMPLE_RATE_HZ)
        return
    if "plugins" in settings:
        raise TonotopeError("a plug-in is a stage of its own, as in masking.py:Masking+default")
    if audio_codec := find_audio_codec(name):
        parsed.audio_codec, keys = audio_codec, {}
    else:
        keys = _SHORTHANDS[name] if name in _SHORTHANDS else _keys_of_name(stage, recipe.folder)
    parsed.add_keys(keys)
    parsed.add_keys(typed_keys(settings))
    if audio_codec or "codec" in keys or "codec" in settings:
        others = ",".join(f"{key}={text}" for key, text in settings.items() if key != "codec")
        parsed.codecs[part] = f"{stage}:{others}".strip(":") if "codec" in settings else others


def _keys_of_name(stage: str, folder: Path) -> dict[str, Any]:
    """Of a strategy, or of a model by its name or file."""
    name = stage.lower()
    if name in ANALYSES:
        return {"strategy": name}
    if name.endswith(MODEL_SUFFIX):
        family, name = load_model(folder / stage).card.family, str(folder / stage)
    else:
        family = shipped_family(name) if name in shipped_names() and name not in codec_names() else "codec"
    if family in ("denoiser", "cisf"):
        return {"denoise": name} | ({"is_cisf": True} if family == "cisf" else {})
    load_codec(name)
    return {"codec": name}


def _chain(parsed: _Parsed, recipe: Recipe) -> Chain:
    keys, places = dict(parsed.keys), [plugin.at for plugin in parsed.plugins]
    if keys.pop("is_cisf", False):
        keys.setdefault("strategy", "cisf")
    if len(parsed.codecs) > 1:
        raise TonotopeError("it has more than one codec, and so no one bit rate")
    if parsed.channel_vocoder and (keys or set(places) - {"recording"}):
        raise TonotopeError("a channel vocoder makes no pattern; only an enhancer or an audio codec goes with it")
    if "strategy" in places:
        _check_own_strategy(keys, places, recipe)
    plugins = [*parsed.plugins, *([AudioCoding(name=parsed.audio_codec.name)] if parsed.audio_codec else [])]
    # What takes a whole recording hears the front microphone alone.
    hears_front = parsed.channel_vocoder or any(plugin.at in ("recording", "strategy") for plugin in plugins)
    most = 1 if hears_front else recipe.microphones
    if keys.setdefault("microphones", most) > most:
        raise TonotopeError("it can have only one microphone" if hears_front else "add --microphones 2 for the scenes")
    chain = chain_from_keys(keys | {"plugins": plugins}, recipe.ears, recipe.folder, default_map=recipe.map)
    chain.check()
    for strategy in chain.plugins_at("strategy"):
        strategy.open(chain.map)
    return chain


def _check_own_strategy(keys: dict[str, Any], places: list[str], recipe: Recipe) -> None:
    if recipe.ears == 2:
        raise TonotopeError("a plug-in strategy sets its own level, so it cannot take two ears")
    if "denoise" in keys:
        raise TonotopeError("a plug-in strategy cannot take a denoiser")
    if "strategy" in keys or places.count("strategy") > 1:
        raise TonotopeError("it has more than one strategy")
    if inner := {"sound", "envelopes", "selection"}.intersection(places):
        raise TonotopeError(f"a plug-in strategy leaves no place for another plug-in at the {min(inner)}")


def _without_codec(recipe: Recipe, parsed: _Parsed) -> Recipe:
    """The link goes with the codec, unless it also runs between the ears."""
    dropped = () if "denoiser" in parsed.keys.get("linked", ()) else Link.flat_fields()
    parts = []
    for part in (parsed.codecs.get(part, part) for part in recipe.parts):
        if not is_plugin(part):
            stage, settings = stage_and_settings(part)
            part = f"{stage}:{','.join(f'{k}={v}' for k, v in settings.items() if k not in dropped)}".strip(":")
        parts += [part] * bool(part)
    timings = tuple(entry for entry in recipe.timings if entry[0] in parts)
    return replace(recipe, name="+".join(parts) or UNCODED, timings=timings)


def _own_delay_ms(chain: Chain, ears: int) -> float:
    """What our own stages before the pattern add to the filter bank's delay, as a beamformer does."""
    strategy = chain.model_copy(update={"plugins": ()}).strategy
    plain_samples = max(one.analysis.open_ear(0).delay_samples for one in chain.builder.processors(ears) if one)
    return 1000 * (strategy.stream(ears=ears).delay_samples - plain_samples) / SAMPLE_RATE_HZ


def _packet_delay_ms(chain: Chain) -> float:
    """A codec that codes several frames together has to wait for the last of them."""
    codec = chain.loaded_codec if chain.codec else None
    if codec is None:
        return 0.0
    return 1000 * (codec.packet_frames - 1) / codec.map.frame_rate_hz


def _as_tuple(linked: Any) -> tuple[str, ...]:
    return tuple(linked.replace(",", " ").split() if isinstance(linked, str) else linked)
