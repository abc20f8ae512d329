"""What every codec offers, and the part that ours share."""

import functools
from abc import ABC, abstractmethod
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import JsonValue

from tonotope.audio import Floats
from tonotope.codecs.container import Stream, StreamHeader, parse_stream
from tonotope.codecs.link import Link
from tonotope.codecs.radio import OpenLink
from tonotope.codecs.words import Bits, Indices, bits_to_indices, checked_word, indices_to_bits
from tonotope.errors import CodecError
from tonotope.maps import Map, check_same_analysis
from tonotope.models.model import Model, digest
from tonotope.models.shipped import shipped_model_with_hash
from tonotope.pattern import Origin, Pattern, checked_magnitudes
from tonotope.stages import BLOCK_FRAMES

Flags = NDArray[np.bool_]


class Encoder(Protocol):
    def push(self, frame: ArrayLike) -> Bits:
        """This frame's word, complete."""


class Decoder(Protocol):
    def push(self, word: ArrayLike | None) -> Floats:
        """This frame's magnitudes. None says that the word was lost."""


@runtime_checkable
class Codec(Protocol):
    """Any object with these methods. It may also have `name`, `map` and `survives_loss`."""

    def encode(self, pattern: Pattern) -> bytes: ...

    def decode(self, data: bytes) -> Pattern: ...

    def encoder(self) -> Encoder: ...

    def decoder(self) -> Decoder: ...


class BlockEncoder(ABC):
    """One link's sending end, for which a single frame is a block of one."""

    map: Map

    @abstractmethod
    def push_frames(self, magnitudes: Floats) -> Bits:
        """The words of valid (frames, bands) magnitudes, back to back."""

    def push(self, frame: ArrayLike) -> Bits:
        return self.push_frames(checked_magnitudes(np.asarray(frame)[None], self.map))


class BlockDecoder(ABC):
    """One link's receiving end."""

    @abstractmethod
    def push_bits(self, bits: Bits, lost: Flags) -> Floats:
        """Decode one word for each entry of `lost`, and conceal those that it marks."""

    @abstractmethod
    def push_lost(self) -> Floats: ...

    def push(self, word: ArrayLike | None) -> Floats:
        frames = self.push_lost() if word is None else self.push_bits(checked_word(word), np.zeros(1, bool))
        return frames[0]  # type: ignore[no-any-return]


class BaseCodec(ABC):
    """Makes and reads .tnt streams with a subclass's live objects, so files and links cannot differ."""

    name: str
    map: Map
    # Of all the weights, the encoder's too
    weights_hash: str
    survives_loss: bool

    @property
    def identity(self) -> str:
        """What a stream names, and needs in order to be decoded."""
        return self.weights_hash

    def reads(self, stream_hash: str) -> bool:
        return stream_hash == self.identity

    @abstractmethod
    def encoder(self) -> BlockEncoder: ...

    @abstractmethod
    def decoder(self) -> BlockDecoder: ...

    @abstractmethod
    def for_map(self, map: Map) -> "BaseCodec":
        """The codec to use on patterns of this map, or an error that says what to do."""

    @abstractmethod
    def costs(self) -> dict[str, int]:
        """`weights`, and the `encoder_multiply_adds` and `decoder_multiply_adds` of one frame."""

    def encode(self, pattern: Pattern) -> bytes:
        encoder = self.for_map(pattern.map).encoder()
        starts = range(0, len(pattern.magnitudes), BLOCK_FRAMES)
        bits = np.concatenate([encoder.push_frames(pattern.magnitudes[s : s + BLOCK_FRAMES]) for s in starts])
        return self.pack(bits, pattern.origin)

    def pack(self, bits: Bits, origin: Origin) -> bytes:
        """The .tnt stream of a whole pattern's words."""
        header = StreamHeader(codec=self.name, weights_hash=self.identity, bit_count=len(bits), origin=origin)
        return Stream(header, bits).to_bytes()

    def decode(self, data: bytes, link: Link | None = None) -> Pattern:
        """`link` loses frames on the way, as a radio would."""
        stream = parse_stream(data)
        header = stream.header
        if not self.reads(header.weights_hash):
            raise CodecError(
                f"the stream is from other weights ({header.codec!r:.60}, {header.weights_hash!r:.20}) than "
                f"{self.name} ({self.identity}); give the model file that made it with --codec"
            )
        codec, link = self.for_map(header.origin.map), link or Link()
        link.check(codec)
        lost = OpenLink(link).lost(header.origin.frame_count)
        return Pattern.adopt(codec.decoder().push_bits(stream.bits, lost), header.origin)


class TrainedCodec(BaseCodec):
    """A model that spends the same number of bits on every frame."""

    word_bits: int

    def __init__(self, model: Model) -> None:
        self.model = model
        self.name = model.card.name
        self.map = model.card.map
        self.weights_hash = model.hash

    @abstractmethod
    def decoder_facts(self) -> tuple[dict[str, JsonValue], dict[str, Floats]]:
        """The settings and the weights that decoding depends on. Stored streams depend on this choice."""

    @functools.cached_property
    def identity(self) -> str:
        """Covers the decoder and the map that it needs, so that a better encoder still makes the same streams."""
        settings, weights = self.decoder_facts()
        return digest([self.model.card.family, settings, self.map.signature], weights)

    def reads(self, stream_hash: str) -> bool:
        # Streams of format 1 name the hash of all the weights.
        if stream_hash in (self.identity, self.weights_hash):
            return True
        maker = shipped_model_with_hash(stream_hash, self.name)
        return (
            maker is not None
            and maker.card.family == self.model.card.family
            and type(self)(maker).identity == self.identity
        )

    def for_map(self, map: Map) -> "TrainedCodec":
        remedy = (
            "stimulate with the map that it was trained on, use dpcm-2 or dpcm-3, "
            "or train a codec for this one with `tonotope train --map`"
        )
        check_same_analysis(self.map, map, self.name, remedy)
        return self


class IndexEncoder(BlockEncoder):
    """For fixed-size words, which are numbers."""

    def __init__(self, codec: TrainedCodec) -> None:
        self.map = codec.map
        self._word_bits = codec.word_bits

    @abstractmethod
    def indices(self, magnitudes: Floats) -> Indices: ...

    def push_frames(self, magnitudes: Floats) -> Bits:
        return indices_to_bits(self.indices(magnitudes), self._word_bits)


class IndexDecoder(BlockDecoder):
    def __init__(self, codec: TrainedCodec) -> None:
        self._word_bits, self._band_count = codec.word_bits, codec.map.band_count

    @abstractmethod
    def frames(self, indices: Indices) -> Floats:
        """An index of -1 is a lost word."""

    def push_bits(self, bits: Bits, lost: Flags) -> Floats:
        indices = bits_to_indices(bits, self._word_bits, len(lost))
        indices[lost] = -1
        if len(lost) <= BLOCK_FRAMES:
            return self.frames(indices)
        frames = np.empty((len(lost), self._band_count), np.float32)
        for start in range(0, len(lost), BLOCK_FRAMES):
            frames[start : start + BLOCK_FRAMES] = self.frames(indices[start : start + BLOCK_FRAMES])
        return frames

    def push_lost(self) -> Floats:
        return self.frames(np.array([-1]))
