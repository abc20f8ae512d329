"""What a link with `fixed-K` costs in delay, bits, operations and memory, for the usual sizes of packet."""

from typing import Any

from tonotope.audio import SAMPLE_RATE_HZ
from tonotope.codecs.fixed.codec import FixedCodec
from tonotope.codecs.fixed.output import GAIN_SAMPLES
from tonotope.codecs.fixed.workload import DECODER_STATE_BYTES, DECODER_TABLE_BYTES, ENCODER_BYTES, workload
from tonotope.codecs.interface import BaseCodec
from tonotope.link.packet_format import CHECK_BYTES, on_air_kbps
from tonotope.maps import Map


def frames_in_4_ms(map: Map) -> int:
    return max(1, round(0.004 * map.frame_rate_hz))


def packet_sizes(map: Map) -> list[int]:
    """The usual numbers of frames in a packet, with those that last about 4 and 8 ms."""
    return sorted({1, 2, 4, frames_in_4_ms(map), 2 * frames_in_4_ms(map)})


def in_usual_packets(codec: BaseCodec) -> list[FixedCodec]:
    return [own for own in map(codec.for_packets, packet_sizes(codec.map)) if isinstance(own, FixedCodec)]


def link_costs(codec: BaseCodec) -> list[dict[str, Any]]:
    """A row for each size of packet for which `codec` is a `fixed-K`. The keys carry their units."""
    return [_costs(own) for own in in_usual_packets(codec)]


def _costs(codec: FixedCodec) -> dict[str, Any]:
    layout, frame_ms = codec.layout, 1000 / codec.map.frame_rate_hz
    block_ms, work = layout.block_frames * layout.step_frames * frame_ms, workload(layout)
    payload_kbps = (layout.block_bits + layout.step_frames - 1) / block_ms
    return {
        "codec": codec.name,
        "packet_frames": layout.packet_frames,
        "frames_coded_together": layout.block_frames,
        "added_delay_ms": (layout.packet_frames - 1) * frame_ms,
        "payload_kbps": payload_kbps,
        "on_air_kbps": on_air_kbps(codec, layout.packet_frames, payload_kbps),
        "packet_bytes": -(-layout.bit_count(0, layout.packet_frames) // 8) + CHECK_BYTES,
        **{f"{name}_per_s": round(1000 * count / block_ms) for name, count in work._asdict().items()},
        "decoder_table_bytes": DECODER_TABLE_BYTES,
        "decoder_state_bytes": DECODER_STATE_BYTES,
        "encoder_bytes": ENCODER_BYTES,
        "recovery_ms": 1000 * (layout.recovery_samples + GAIN_SAMPLES) / SAMPLE_RATE_HZ,
    }
