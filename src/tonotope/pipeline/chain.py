"""audio -> strategy (and denoiser) -> encoder -> link -> decoder -> vocoder -> audio"""

import functools
from dataclasses import dataclass

from pydantic import Field, ValidationError

from tonotope.audio import Audio
from tonotope.codecs.container import parse_stream
from tonotope.codecs.interface import BaseCodec
from tonotope.codecs.link import Link
from tonotope.codecs.registry import load_codec
from tonotope.errors import CodecError, TonotopeError, explain_invalid, naming
from tonotope.maps import Map, load_map
from tonotope.pattern import Pattern
from tonotope.plumbing.files import MAX_TOML_BYTES, PathLike, read_text, write_text
from tonotope.plumbing.settings import Settings
from tonotope.strategies.registry import make_strategy
from tonotope.strategies.strategy import Strategy
from tonotope.vocoders.cochlea import Cochlea
from tonotope.vocoders.settings import Vocoder
from tonotope.vocoders.vocoding import vocode

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Transmission:
    """What each stage made of one recording. Without a codec, `received` is `sent`."""

    audio: Audio
    sent: Pattern
    stream: bytes | None
    received: Pattern

    @property
    def bitrate_kbps(self) -> float | None:
        return None if self.stream is None else parse_stream(self.stream).header.bitrate_kbps


class Chain(Settings):
    """`denoise` is a flag or a model file, and `codec` a name or a model file."""

    format_version: int = Field(FORMAT_VERSION, le=FORMAT_VERSION)
    map: Map = Field(default_factory=load_map)
    denoise: bool | str = False
    codec: str | None = None
    link: Link = Link()
    vocoder: Vocoder = Vocoder()

    @functools.cached_property
    def strategy(self) -> Strategy:
        return make_strategy(self.map, self.denoise)

    @functools.cached_property
    def loaded_codec(self) -> BaseCodec | None:
        if self.codec is None:
            if self.link.loss_rate:
                raise CodecError("a lossy link needs a codec")
            return None
        codec = load_codec(self.codec).for_map(self.map)
        self.link.check(codec)
        return codec

    def check(self) -> None:
        """Load every model now, so that parts which don't fit are refused before any work."""
        _ = self.strategy, self.loaded_codec, Cochlea(self.map, self.vocoder)

    def identity(self) -> list[str]:
        """The map and the hashes of all weights in use, which names alone do not fix."""
        codec = self.loaded_codec
        return [*self.strategy.identity(), *([codec.weights_hash] if codec else [])]

    def reseeded(self, seed: int) -> "Chain":
        """With other losses and other carrier noise. The loaded models are shared."""
        return self.model_copy(
            update={"link": self.link.replace(seed=seed), "vocoder": self.vocoder.replace(seed=seed)}
        )

    def transmit(self, audio: Audio) -> Transmission:
        sent, codec = self.strategy.process(audio), self.loaded_codec
        if codec is None:
            return Transmission(audio, sent, None, sent)
        stream = codec.encode(sent)
        return Transmission(audio, sent, stream, codec.decode(stream, self.link))

    def listen(self, transmission: Transmission, coded: bool = True, limit: bool = True) -> Audio:
        """The received pattern as sound, or the sent one if not `coded`."""
        pattern = transmission.received if coded else transmission.sent
        is_plain_cis = pattern is transmission.sent and self.map.strategy != "ace"
        amplitudes = (
            self.strategy.envelopes(transmission.audio) if is_plain_cis and self.vocoder.name == "asci" else None
        )
        return vocode(pattern, self.vocoder, audio=transmission.audio, amplitudes=amplitudes, limit=limit)

    def process(self, audio: Audio, limit: bool = True) -> Audio:
        return self.listen(self.transmit(audio), limit=limit)

    def save(self, path: PathLike) -> None:
        """As JSON, with the codec that `default` means today."""
        is_default = self.loaded_codec is not None and str(self.codec).lower() == "default"
        chain = self.replace(codec=self.loaded_codec.name) if self.loaded_codec and is_default else self
        write_text(path, chain.model_dump_json(indent=1))

    @classmethod
    def load(cls, path: PathLike) -> "Chain":
        with naming(path):
            try:
                return cls.model_validate_json(read_text(path, MAX_TOML_BYTES))
            except ValidationError as error:
                raise TonotopeError(f"not a saved chain: {explain_invalid(error)}") from None
