"""What every codec offers, and the part that ours share."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike
from pydantic import JsonValue

from tonotope.audio import Floats
from tonotope.codecs.codewords import Indices, bits_to_indices, checked_codeword, indices_to_bits
from tonotope.codecs.container import Stream, StreamHeader, parse_stream
from tonotope.errors import CodecError
from tonotope.link.protocols import Bits as Bits
from tonotope.link.protocols import FastOpen, FastSeal
from tonotope.link.protocols import Flags as Flags
from tonotope.link.settings import Link
from tonotope.link.simulation import SimulatedLink
from tonotope.maps import Map, check_same_analysis, check_same_front_end
from tonotope.maps.map import check_map, refuse_fine_structure
from tonotope.models.model import Model, digest
from tonotope.models.shipped import shipped_model_with_hash
from tonotope.plumbing.long_arrays import LongArray
from tonotope.signals.magnitudes import checked_magnitudes
from tonotope.signals.origin import Origin
from tonotope.signals.pattern import LazyPattern, Pattern, PatternSource, check_pattern
from tonotope.stages.protocol import BLOCK_FRAMES

_OTHER_CODECS = "use the codec `default` or a fixed-K, which take any map"


class Encoder(Protocol):
    def push(self, frame: ArrayLike) -> Bits:
        """This frame's codeword, complete."""


class Decoder(Protocol):
    def push(self, codeword: ArrayLike | None) -> Floats:
        """This frame's magnitudes. None says that the codeword was lost."""


@runtime_checkable
class Codec(Protocol):
    """What a codec must offer: any object with these four methods is one, and `check_codec` tests it.

    It may also have the attributes `name`, `map` and `survives_loss`.
    """

    def encode(self, pattern: Pattern) -> bytes:
        """Compress a whole `pattern`, and return the bytes of a stream file."""
        ...

    def decode(self, data: bytes) -> Pattern:
        """Turn the bytes that `encode` gave back into a pattern."""
        ...

    def encoder(self) -> Encoder:
        """Start a live encoder, whose `push` takes one frame's magnitudes and returns its codeword as bits."""
        ...

    def decoder(self) -> Decoder:
        """Start a live decoder, whose `push` takes one codeword and returns that frame's magnitudes."""
        ...


class BlockEncoder(ABC):
    """One link's sending end, for which a single frame is a block of one."""

    map: Map
    # What a loss-free decoder gives for the last block, if the encoder has worked that out anyway
    decoded: Floats | None = None

    @abstractmethod
    def push_frames(self, magnitudes: Floats) -> Bits:
        """The codewords of valid (frames, bands) magnitudes, back to back."""

    def fast_seal(self, key: int) -> FastSeal | None:
        """A quicker way than `push_frames` to whole packets whose CRC starts from `key`, if this codec has one."""
        return None

    def push(self, frame: ArrayLike) -> Bits:
        return self.push_frames(checked_magnitudes(np.asarray(frame)[None], self.map))


class BlockDecoder(ABC):
    """One link's receiving end. Only `push` is safe by itself after a loss; a `Receiver` guards `push_bits`."""

    @abstractmethod
    def push_bits(self, bits: Bits, lost: Flags) -> Floats:
        """Decode one codeword for each entry of `lost`, and conceal those that it marks."""

    @abstractmethod
    def push_lost(self) -> Floats: ...

    def join_at(self, frame: int) -> None:  # noqa: B027
        """Hear which of the sender's frames comes next, which only matters where codewords differ by their place."""

    def fast_open(self, key: int) -> FastOpen | None:
        """A quicker way than `push_bits` from whole packets whose CRC starts from `key`, if this codec has one."""
        return None

    def push(self, codeword: ArrayLike | None) -> Floats:
        frames = self.push_lost() if codeword is None else self.push_bits(checked_codeword(codeword), np.zeros(1, bool))
        return frames[0]  # type: ignore[no-any-return]


class BaseCodec(ABC):
    """Makes and reads .tnt streams with a subclass's live objects, so files and links cannot differ."""

    name: str
    map: Map
    # Of all the weights, the encoder's too
    weights_hash: str
    survives_loss: bool
    # Whether a loss can leave the decoder out of step for good, so that packets must state their level
    needs_levels = False
    # Whether a receiver must hold the decoder's frames to those levels, and its concealment to the last level
    needs_limiter = False
    # The frames that are coded together
    packet_frames = 1

    def __repr__(self) -> str:
        return f"<Codec {self.name}: {self.map.summary}>"

    @property
    def identity(self) -> str:
        """What a stream names, and needs in order to be decoded."""
        return self.weights_hash

    def reads(self, stream_hash: str) -> bool:
        return stream_hash == self.identity

    def bit_count(self, first_frame: int, frame_count: int) -> int | None:
        """Of so many frames' codewords, or None if it depends on the sound."""
        return None

    @abstractmethod
    def encoder(self) -> BlockEncoder: ...

    @abstractmethod
    def decoder(self) -> BlockDecoder: ...

    @abstractmethod
    def for_map(self, map: Map) -> "BaseCodec":
        """The codec to use on patterns of this map, or an error that says what to do."""

    def for_packets(self, packet_frames: int) -> "BaseCodec":
        """The codec to use where a link gathers so many frames into a packet."""
        return self

    def for_stored_blocks(self, frames: int) -> "BaseCodec":
        """The codec that reads a stream whose frames were coded so many at a time, in packets of any multiple."""
        return self

    def for_stored(self, map: Map) -> "BaseCodec":
        """Like `for_map`, but refuses only what cannot work, since the stream or chain exists already."""
        return self.for_map(map)

    @abstractmethod
    def costs(self) -> dict[str, int]:
        """`weights`, and the `encoder_multiply_adds` and `decoder_multiply_adds` of one frame."""

    def encode(self, pattern: Pattern) -> bytes:
        check_pattern(pattern)
        codec = self.for_map(pattern.map)
        encoder = codec.encoder()
        size = BLOCK_FRAMES - BLOCK_FRAMES % codec.packet_frames
        starts = range(0, len(pattern.magnitudes), size)
        bits = np.concatenate([encoder.push_frames(pattern.magnitudes[start : start + size]) for start in starts])
        return codec.pack(bits, pattern.origin)

    def stream(self, bits: LongArray, origin: Origin) -> Stream:
        """The stream of a whole pattern's codewords."""
        header = StreamHeader(
            codec=self.name,
            weights_hash=self.identity,
            bit_count=len(bits),
            origin=origin,
            packet_frames=self.packet_frames,
        )
        return Stream(header, bits)

    def pack(self, bits: Bits, origin: Origin) -> bytes:
        """Like `stream`, as the content of a .tnt file."""
        return self.stream(bits, origin).to_bytes()

    def decode(self, data: bytes, link: Link | None = None) -> Pattern:
        """The pattern in a .tnt file's content. `link` harms its packets on the way, as a radio would."""
        return self.decoded(parse_stream(data), link).whole()

    def decoded(self, stream: Stream, link: Link | None = None) -> PatternSource:
        """Like `decode`, but a block at a time, whenever the frames are asked for."""
        header = stream.header
        if not self.reads(header.weights_hash):
            raise CodecError(
                f"the stream is from other weights ({header.codec!r:.60}, {header.weights_hash!r:.20}) than "
                f"{self.name} ({self.identity}); give the model file that made it with --codec"
            )
        codec, link = self.for_stored(header.origin.map).for_stored_blocks(header.packet_frames), link or Link()
        link.check(codec)
        if not link.is_perfect:
            link = _link_for_stream(codec, link)
        if codec.bit_count(0, frame_count := header.origin.frame_count) not in (None, len(stream.bits)):
            raise CodecError(f"the stream is damaged: {len(stream.bits)} bits are not {frame_count} frames' codewords")
        return LazyPattern(header.origin, functools.partial(codec._decoded_blocks, stream.bits, frame_count, link))

    def _decoded_blocks(self, bits: LongArray, frame_count: int, link: Link) -> Iterator[Floats]:
        """A codec whose `bit_count` depends on the sound must replace this."""
        simulated, start = SimulatedLink(self, link), 0
        packet_frames = math.lcm(link.packet_frames, self.packet_frames)
        block_frames = packet_frames * math.ceil(BLOCK_FRAMES / packet_frames)
        for first in range(0, frame_count, block_frames):
            count = min(block_frames, frame_count - first)
            bit_count = self.bit_count(first, count)
            assert bit_count is not None
            yield simulated.push(bits[start : start + bit_count], count)[0]
            start += bit_count


def check_codable(map: Map, codec_name: str) -> None:
    """Refuse what is not a map, and a strategy that needs more than magnitudes."""
    check_map(map)
    refuse_fine_structure(map, f"the codec {codec_name}", "run it without a codec")


def _link_for_stream(codec: BaseCodec, link: Link) -> Link:
    """Frames that were coded together can only be lost together. The default size of packet gives way to that."""
    if link.packet_frames % codec.packet_frames == 0:
        return link
    if link.packet_frames == Link().packet_frames:
        return link.replace(packet_frames=codec.packet_frames)
    raise CodecError(
        f"this stream's frames were coded {codec.packet_frames} at a time, so its packets cannot hold "
        f"{link.packet_frames}; give a multiple of {codec.packet_frames}, or encode it again with this packet size"
    )


class TrainedCodec(BaseCodec):
    """A codec that is a model file."""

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
        return digest([self.model.card.family, settings, self.model.card.map.signature], weights)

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


class OneMapCodec(TrainedCodec):
    """A model for the one map that it was trained on, which spends the same number of bits on every frame."""

    codeword_bits: int

    def bit_count(self, first_frame: int, frame_count: int) -> int:
        return frame_count * self.codeword_bits

    def for_stored(self, map: Map) -> "OneMapCodec":
        check_same_analysis(self.map, map, self.name, _OTHER_CODECS)
        return self

    def for_map(self, map: Map) -> "OneMapCodec":
        check_codable(map, self.name)
        self.for_stored(map)
        check_same_front_end(self.map, map, self.name, _OTHER_CODECS)
        return self


class IndexEncoder(BlockEncoder):
    """For fixed-size codewords, which are numbers."""

    def __init__(self, codec: OneMapCodec) -> None:
        self.map = codec.map
        self._codeword_bits = codec.codeword_bits

    @abstractmethod
    def indices(self, magnitudes: Floats) -> Indices: ...

    def push_frames(self, magnitudes: Floats) -> Bits:
        return indices_to_bits(self.indices(magnitudes), self._codeword_bits)


class IndexDecoder(BlockDecoder):
    def __init__(self, codec: OneMapCodec) -> None:
        self._codeword_bits, self._band_count = codec.codeword_bits, codec.map.band_count

    @abstractmethod
    def frames(self, indices: Indices) -> Floats:
        """An index of -1 is a lost codeword."""

    def push_bits(self, bits: Bits, lost: Flags) -> Floats:
        indices = bits_to_indices(bits, self._codeword_bits, len(lost))
        indices[lost] = -1
        if len(lost) <= BLOCK_FRAMES:
            return self.frames(indices)
        frames = np.empty((len(lost), self._band_count), np.float32)
        for start in range(0, len(lost), BLOCK_FRAMES):
            frames[start : start + BLOCK_FRAMES] = self.frames(indices[start : start + BLOCK_FRAMES])
        return frames

    def push_lost(self) -> Floats:
        return self.frames(np.array([-1]))
