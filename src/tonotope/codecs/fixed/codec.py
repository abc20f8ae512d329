"""`fixed-K` as a codec."""

import functools

import numpy as np
from numpy.typing import ArrayLike
from pydantic import JsonValue

from tonotope.audio import Floats
from tonotope.codecs.fixed.costs import Costs, new_targets
from tonotope.codecs.fixed.holding import HoldingDecoder, HoldingEncoder
from tonotope.codecs.fixed.layout import HIGHEST_KBPS, LOWEST_KBPS, MOST_BLOCK_FRAMES, Layout
from tonotope.codecs.fixed.packets import decode_frames, encode_frames
from tonotope.codecs.fixed.search import new_search
from tonotope.codecs.fixed.state import PREDICTOR, copy_of, install_tables, new_state
from tonotope.codecs.fixed.tables import checked_tables
from tonotope.codecs.fixed.workload import workload
from tonotope.codecs.interface import BlockDecoder, BlockEncoder, TrainedCodec, check_codable
from tonotope.codecs.slots import outside_range
from tonotope.errors import CodecError, MapError, ModelError
from tonotope.link.packet_format import CHECK_BYTES
from tonotope.link.protocols import Bits, FastOpen, FastSeal, Flags
from tonotope.link.settings import Link
from tonotope.maps import Map, load_map
from tonotope.models.model import Model
from tonotope.numerics.records import Records, new_records

FAMILY = "fixed"
_NO_PACKET = np.zeros(0, np.uint8)


class FixedCodec(TrainedCodec):
    """For one map and one packet size. `for_map` and `for_packets` give the codec for others."""

    survives_loss = True

    def __init__(
        self, model: Model, map: Map | None = None, packet_frames: int = 1, most_block_frames: int = MOST_BLOCK_FRAMES
    ) -> None:
        super().__init__(model)
        self.map = map or load_map()
        kbps, costs = (model.card.architecture.get(key) for key in ("kbps", "costs"))
        if not isinstance(kbps, int) or not LOWEST_KBPS <= kbps <= HIGHEST_KBPS or not isinstance(costs, dict):
            raise ModelError(f"a fixed codec needs its costs, and {LOWEST_KBPS} to {HIGHEST_KBPS} kbit/s")
        if reason := outside_range(self.map):
            raise MapError(f"{self.name} {reason}; use dpcm-2 or dpcm-3")
        self.layout, self.encoder_costs = Layout(self.map, kbps, packet_frames, most_block_frames), Costs(**costs)
        self.tables, self.packet_frames = checked_tables(model)[self.layout.mode], self.layout.block_frames

    def for_map(self, map: Map) -> "FixedCodec":
        check_codable(map, self.name)
        return self if map == self.map else FixedCodec(self.model, map, self.layout.packet_frames)

    def for_packets(self, packet_frames: int) -> "FixedCodec":
        size = Link(packet_frames=packet_frames).packet_frames
        if size == self.layout.packet_frames:
            return self
        return FixedCodec(self.model, self.map, size, self.layout.most_block_frames)

    def for_stored_blocks(self, frames: int) -> "FixedCodec":
        return FixedCodec(self.model, self.map, frames, frames)

    def decoder_facts(self) -> tuple[dict[str, JsonValue], dict[str, Floats]]:
        return {"kbps": self.layout.kbps}, dict(self.model.weights)

    def bit_count(self, first_frame: int, frame_count: int) -> int:
        return self.layout.bit_count(first_frame, frame_count)

    @functools.cached_property
    def first_state(self) -> Records:
        install_tables(state := new_state(self.layout), self.tables)
        return state

    def encoder(self) -> BlockEncoder:
        return HoldingEncoder(self.layout, FixedEncoder(self)) if self.layout.step_frames > 1 else FixedEncoder(self)

    def decoder(self) -> BlockDecoder:
        return HoldingDecoder(self.layout, FixedDecoder(self)) if self.layout.step_frames > 1 else FixedDecoder(self)

    def costs(self) -> dict[str, int]:
        work, frames = workload(self.layout), self.layout.block_frames * self.layout.step_frames
        return {
            "weights": self.model.weight_count,
            "encoder_multiply_adds": round(work.encoder_multiply_adds / frames),
            "decoder_multiply_adds": round(work.decoder_multiply_adds / frames),
        }


class FixedEncoder(BlockEncoder):
    def __init__(self, codec: FixedCodec) -> None:
        self.map, self._block_frames, self._block_bits = codec.map, codec.layout.block_frames, codec.layout.block_bits
        state = copy_of(codec.first_state)
        self._packet_frames = codec.layout.packet_frames
        self._records = (
            state,
            new_records(PREDICTOR, 2),
            new_targets(codec.layout, codec.encoder_costs),
            new_search(state),
        )

    def push_frames(self, magnitudes: Floats) -> Bits:
        bits = np.empty(-(-len(magnitudes) // self._block_frames) * self._block_bits, np.uint8)
        # A copy, since Numba would compile the kernel again for an array that is read-only
        encode_frames(*self._records, np.array(magnitudes, np.float32, order="C"), bits, _NO_PACKET, 0, 0)
        return bits

    def fast_seal(self, key: int) -> FastSeal:
        records, frames = self._records, np.empty((self._packet_frames, self.map.band_count), np.float32)
        bits = np.empty(self._packet_frames // self._block_frames * self._block_bits, np.uint8)
        packet = np.empty(-(-len(bits) // 8) + CHECK_BYTES, np.uint8)

        def seal(magnitudes: Floats, number: int) -> bytes | None:
            frames[...] = magnitudes
            return packet.tobytes() if encode_frames(*records, frames, bits, packet, key, number) else None

        return seal

    def push(self, frame: ArrayLike) -> Bits:
        _require_single_frames(self._block_frames, "tt.Sender")
        return super().push(frame)


class FixedDecoder(BlockDecoder):
    def __init__(self, codec: FixedCodec) -> None:
        self._records, self._band_count = (copy_of(codec.first_state), new_records(PREDICTOR, 2)), codec.map.band_count
        self._block_frames, self._block_bits = codec.layout.block_frames, codec.layout.block_bits
        self._packet_frames = codec.layout.packet_frames

    def push_bits(self, bits: Bits, lost: Flags) -> Floats:
        if len(bits) != -(-len(lost) // self._block_frames) * self._block_bits:
            raise CodecError(f"{len(bits)} bits are not the codewords of {len(lost)} frame(s) for this codec and map")
        magnitudes = np.empty((len(lost), self._band_count), np.float32)
        decode_frames(*self._records, bits, lost, magnitudes, b"", 0, 0)  # type: ignore[arg-type]
        return magnitudes

    def fast_open(self, key: int) -> FastOpen:
        records, shape, lost = (
            self._records,
            (self._packet_frames, self._band_count),
            np.zeros(self._packet_frames, bool),
        )
        bits = np.empty(self._packet_frames // self._block_frames * self._block_bits, np.uint8)

        def open_packet(packet: bytes, number: int) -> Floats | None:
            frames = np.empty(shape, np.float32)
            return frames if packet and decode_frames(*records, bits, lost, frames, packet, key, number) else None  # type: ignore[arg-type]

        return open_packet

    def push_lost(self) -> Floats:
        return self.push_bits(np.zeros(self._block_bits, np.uint8), np.ones(self._block_frames, bool))

    def push(self, codeword: ArrayLike | None) -> Floats:
        _require_single_frames(self._block_frames, "tt.Receiver")
        return super().push(codeword)


def _require_single_frames(block_frames: int, remedy: str) -> None:
    if block_frames > 1:
        raise CodecError(f"this codec codes {block_frames} frames together; use {remedy}, or leave out `for_packets`")
