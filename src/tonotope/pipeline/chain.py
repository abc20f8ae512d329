"""The only wiring of stages.

audio -> strategy -> encoder -> link -> decoder -> vocoder -> audio
"""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from pydantic import Field

from tonotope.audio import Audio, check_audio
from tonotope.codecs.default import default_codec_name
from tonotope.codecs.interface import BaseCodec
from tonotope.codecs.link import Link
from tonotope.codecs.radio import radio_stages
from tonotope.codecs.registry import load_codec
from tonotope.errors import CodecError, ModelError, TonotopeError, naming
from tonotope.maps import Map, load_map
from tonotope.models.shipped import DEFAULTS_BY_VERSION
from tonotope.pattern import Pattern, PatternBuilder
from tonotope.plumbing.files import MAX_TOML_BYTES, PathLike, read_text, write_text
from tonotope.plumbing.settings import Settings
from tonotope.stages import Stage, frame_pieces, run_whole, sound_pieces
from tonotope.strategies.level import levelled
from tonotope.strategies.strategy import Strategy
from tonotope.vocoders.settings import Vocoder
from tonotope.vocoders.vocoding import VocoderStage, joined, vocode

FORMAT_VERSION = max(DEFAULTS_BY_VERSION)


class Stimulator(Protocol):
    map: Map

    def process(self, audio: Audio) -> Pattern: ...


@dataclass(frozen=True)
class Transmission:
    """What each stage made of one recording. Without a codec, `received` is `sent`."""

    audio: Audio  # as the strategy got it
    sent: Pattern
    received: Pattern
    bit_count: float | None = None
    stream: bytes | None = None

    @property
    def bitrate_kbps(self) -> float | None:
        return None if self.bit_count is None else self.bit_count / self.sent.duration_s / 1000


@dataclass(frozen=True)
class Plugins:
    """Code from outside that takes whole recordings, and so cannot run live or be saved."""

    # Gives other audio, such as an audio codec's or an enhancer's, and its bits if it has any
    before: Callable[[Audio], tuple[Audio, float | None]] | None = None
    strategy: Stimulator | None = None
    # Gives the decoded pattern and its bits
    coder: Callable[[Pattern], tuple[Pattern, float]] | None = None


class Chain(Settings):
    """`denoise` is a flag, and like `codec` may be a shipped model's name or a model file."""

    format_version: int = Field(FORMAT_VERSION, ge=1, le=FORMAT_VERSION)
    map: Map = Field(default_factory=load_map)
    denoise: bool | str = False
    denoise_limit_db: float | None = Field(None, ge=0)
    codec: str | None = None
    link: Link = Link()
    vocoder: Vocoder = Vocoder()

    _plugins: Plugins = Plugins()

    def __str__(self) -> str:
        pinned = self.pinned()
        limit = "" if self.denoise_limit_db is None else f", by up to {self.denoise_limit_db:g} dB"
        stages = {
            "strategy": str(self.map).replace("\n", "\n" + 8 * " "),
            "denoise": pinned.denoise and f"{pinned.denoise}{limit}",
            "codec": pinned.codec,
            "link": not self.link.is_perfect and self.link,
            "vocoder": self.vocoder,
            "plug-ins": ", ".join(name for name, plugin in vars(self._plugins).items() if plugin),
        }
        return "\n".join(f"{name:<9} {stage}" for name, stage in stages.items() if stage)

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(str(self))

    def pinned(self) -> "Chain":
        """With the shipped models named that the defaults mean in this chain's format version."""
        defaults, denoise, codec = DEFAULTS_BY_VERSION[self.format_version], self.denoise, self.codec
        if denoise is True:
            denoise = defaults.denoisers.get(self.map.strategy, True)
        elif denoise is False and self.map.strategy == "cisf":
            denoise = defaults.cisf
        if str(codec).lower() == "default":
            codec = default_codec_name(self.map, defaults)
        return self.replace(denoise=denoise, codec=codec)

    @functools.cached_property
    def strategy(self) -> Strategy:
        return Strategy(self.map, self.pinned().denoise, self.denoise_limit_db)

    @functools.cached_property
    def loaded_codec(self) -> BaseCodec | None:
        if (source := self.pinned().codec) is None:
            if not self.link.is_perfect:
                raise CodecError("a lossy link needs a codec")
            return None
        codec = load_codec(source)
        codec = codec.for_stored(self.map) if self.format_version == 1 else codec.for_map(self.map)
        self.link.check(codec)
        return codec

    def stages(self, level_db: float = 0.0, limit: bool = True) -> list[Stage]:
        """From input to output. `level_db` takes the place of the map's `level`, which needs a whole recording."""
        self._refuse_plugins("run live")
        return self._own_stages(level_db, limit)

    def check(self) -> None:
        """Load every model now, so that parts which don't fit are refused before any work."""
        self._own_stages(0.0, True)

    def weights_hashes(self) -> list[str]:
        """Of all weights in use, which names alone do not fix."""
        model, codec = self.strategy.model, self.loaded_codec
        return [*([model.hash] if model else []), *([codec.weights_hash] if codec else [])]

    def identity(self) -> list[str]:
        """All that the patterns depend on, besides the link and any plug-ins."""
        denoising = self.strategy.denoising
        limit = [f"denoised by up to {denoising.limit_db:g} dB"] if denoising else []
        return [self.map.model_dump_json(), *self.weights_hashes(), *limit]

    def reseeded(self, seed: int) -> "Chain":
        """With other losses and other carrier noise. The loaded models are shared."""
        return self.model_copy(
            update={"link": self.link.replace(seed=seed), "vocoder": self.vocoder.replace(seed=seed)}
        )

    def with_plugins(self, **plugins: Any) -> "Chain":
        """A copy in which the given `Plugins` come before the strategy, or stand in for it or for the codec."""
        chain = self.model_copy()
        chain._plugins = replace(self._plugins, **plugins)
        return chain

    def process(self, audio: Audio, limit: bool = True) -> Audio:
        """For one ear or two."""
        check_audio(audio)
        if self._plugins != Plugins():
            return self.listen(self.transmit(audio), limit=limit)
        samples, level_db = levelled(audio.resampled().samples, self.map)
        pieces = run_whole(self.stages(level_db, limit), sound_pieces(samples))
        sides = joined((np.array([block.output for block in ears]) for ears in pieces), samples.shape[-1])
        return Audio(sides[0]) if len(sides) == 1 else Audio.from_ears(*map(Audio, sides))

    def transmit(self, audio: Audio, sent: Pattern | None = None) -> Transmission:
        """One ear's patterns. Give `sent` if the strategy has already made it of this audio."""
        check_audio(audio)
        before, strategy, coder = self._plugins.before, self._plugins.strategy or self.strategy, self._plugins.coder
        audio, bit_count = before(audio) if before else (audio, None)
        sent = sent or strategy.process(audio)
        if coder:
            return Transmission(audio, sent, *coder(sent))
        if (codec := self.loaded_codec) is None:
            return Transmission(audio, sent, sent, bit_count)
        received, words = PatternBuilder(sent.origin), []
        for (block,) in run_whole(self._radio(), frame_pieces(sent.magnitudes, sent.map.hop_samples)):
            received.add(block.received)
            words.append(block.bits)
        stream = codec.pack(np.concatenate(words), sent.origin)
        return Transmission(audio, sent, received.finish(), sum(map(len, words)), stream)

    def listen(self, transmission: Transmission, coded: bool = True, limit: bool = True) -> Audio:
        """The received pattern as sound, or the sent one if not `coded`."""
        pattern = transmission.received if coded else transmission.sent
        if pattern is transmission.sent and self.vocoder.needs_input and self._plugins.strategy is None:
            # Such a vocoder hears more than the pattern holds.
            return self.pinned().replace(codec=None, link=Link()).process(transmission.audio, limit)
        return vocode(pattern, self.vocoder, audio=transmission.audio, limit=limit)

    def save(self, path: PathLike) -> None:
        """As JSON, with every model named and its hash, so that no upgrade changes what the chain does."""
        self._refuse_plugins("be saved")
        settings = self.pinned().replace(format_version=FORMAT_VERSION).model_dump(mode="json")
        write_text(path, json.dumps(settings | {"weights": self._weights_by_source()}, indent=1))

    @classmethod
    def load(cls, path: PathLike) -> "Chain":
        with naming(path):
            try:
                settings = dict(json.loads(read_text(path, MAX_TOML_BYTES)))
                saved = dict(settings.pop("weights", {}))
            except (RecursionError, TypeError, ValueError) as error:
                raise TonotopeError(f"not a saved chain: {error!s:.80}") from None
            if isinstance(version := settings.get("format_version"), int) and version > FORMAT_VERSION:
                raise TonotopeError(f"chain format {version} is newer than this Tonotope; upgrade it")
            chain = cls(**settings).pinned()
            for source, found in chain._weights_by_source().items() if saved else ():
                if saved.get(source, found) != found:
                    raise ModelError(f"{source} holds other weights than when the chain was saved")
            return chain

    def _own_stages(self, level_db: float, limit: bool) -> list[Stage]:
        vocoding = VocoderStage(self.vocoder, self.map, self.strategy.delay_samples, limit)
        return [*self.strategy.stages(level_db), *self._radio(), vocoding]

    def _radio(self) -> list[Stage]:
        return radio_stages(self.loaded_codec, self.link) if self.loaded_codec else []

    def _weights_by_source(self) -> dict[str, str]:
        pinned = self.pinned()
        denoise = self.strategy.model and pinned.denoise
        sources = [source for source in (denoise, pinned.codec) if isinstance(source, str)]
        return dict(zip(sources, self.weights_hashes(), strict=True))

    def _refuse_plugins(self, action: str) -> None:
        if self._plugins != Plugins():
            raise TonotopeError(f"a chain with plug-ins cannot {action}")
