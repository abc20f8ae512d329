"""What every codec offers, and the part that ours share."""

from abc import ABC, abstractmethod
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonotope.audio import Floats
from tonotope.codecs.container import Stream, StreamHeader, parse_stream
from tonotope.codecs.link import Link
from tonotope.codecs.words import Bits, Indices, bits_to_indices, checked_word, indices_to_bits
from tonotope.errors import CodecError
from tonotope.maps import Map, check_same_analysis
from tonotope.models.model import Model
from tonotope.pattern import Pattern, checked_magnitudes

Flags = NDArray[np.bool_]
# Offline coding goes through the live objects in blocks of this size, which bounds its memory.
BLOCK_FRAMES = 4096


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
    weights_hash: str
    survives_loss: bool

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
        header = StreamHeader(
            codec=self.name, weights_hash=self.weights_hash, bit_count=len(bits), origin=pattern.origin
        )
        return Stream(header, bits).to_bytes()

    def decode(self, data: bytes, link: Link | None = None) -> Pattern:
        """`link` loses frames on the way, as a radio would."""
        stream = parse_stream(data)
        header = stream.header
        if header.weights_hash != self.weights_hash:
            raise CodecError(
                f"the stream is from other weights ({header.codec!r:.60}, {header.weights_hash!r:.20}) than "
                f"{self.name} ({self.weights_hash}); give the model file that made it with --codec"
            )
        codec = self.for_map(header.origin.map)
        lost = (link or Link()).open(codec).lost(header.origin.frame_count)
        return Pattern(codec.decoder().push_bits(stream.bits, lost), header.origin)


class TrainedCodec(BaseCodec):
    """A model that spends the same number of bits on every frame."""

    word_bits: int

    def __init__(self, model: Model) -> None:
        self.model = model
        self.name = model.card.name
        self.map = model.card.map
        self.weights_hash = model.hash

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
        self._word_bits = codec.word_bits

    @abstractmethod
    def frames(self, indices: Indices) -> Floats:
        """An index of -1 is a lost word."""

    def push_bits(self, bits: Bits, lost: Flags) -> Floats:
        indices = bits_to_indices(bits, self._word_bits, len(lost))
        indices[lost] = -1
        if len(lost) <= BLOCK_FRAMES:
            return self.frames(indices)
        return np.concatenate([self.frames(indices[s : s + BLOCK_FRAMES]) for s in range(0, len(lost), BLOCK_FRAMES)])

    def push_lost(self) -> Floats:
        return self.frames(np.array([-1]))
