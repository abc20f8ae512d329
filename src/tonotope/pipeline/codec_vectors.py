"""The tables and test vectors of `fixed-K`, as plain text. docs/fixed-specification.md describes the files."""

import json
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import SAMPLE_RATE_HZ, Audio
from tonotope.codecs.fixed.codec import FixedCodec
from tonotope.codecs.fixed.layout import Layout
from tonotope.codecs.fixed.levels import FULL_MAGNITUDE, scale_of
from tonotope.codecs.fixed.link_costs import in_usual_packets
from tonotope.codecs.fixed.output import CEILINGS
from tonotope.codecs.fixed.tables import checked_tables
from tonotope.codecs.interface import BaseCodec
from tonotope.codecs.registry import load_codec
from tonotope.link.levels import NO_LEVELS
from tonotope.link.packet_format import PacketFormat
from tonotope.maps import load_map
from tonotope.pipeline.plain import plain_strategy

# The preset, its frames a second, the codec and the frames in a packet. Together they use every mode and kind of band.
_LINKS = (
    ("research", 900, "fixed-12", 4),
    ("research", 900, "fixed-15", 1),
    ("clinical", 1000, "fixed-16", 4),
    ("clinical", 1000, "fixed-20", 1),
    ("clinical", 1000, "fixed-12", 8),
    ("clinical", 720, "fixed-12", 3),
    ("clinical", 1800, "fixed-16", 7),
    ("clinical", 1800, "fixed-16", 4),
    ("clinical", 1800, "fixed-8", 2),
    ("clinical", 3200, "fixed-24", 3),
    ("clinical", 500, "fixed-8", 2),
    ("cis", 250, "fixed-24", 1),
)
_SPEECH_S, _CHORD_S, _FAINT_S = 1.2, 0.2, 1.1
# The gaps' lengths by their starts. The last one hides the chord's end, and no packet is lost for over a second after
# it, so that making up for it runs its whole course.
_GAPS_S = {0: 0.01, 0.45: 0.035, 0.7: 0.06, _SPEECH_S + _CHORD_S - 0.005: 0.025}
_LOST_SHARE, _DAMAGED_SHARE, _RANDOM_PACKETS = 0.05, 0.02, 100


def vector_files(speech: Audio, codec: BaseCodec | None = None) -> dict[str, str]:
    """The text of each file, by its relative path. With a `codec`, the links are those of its map."""
    links = dict(_links_of(codec) if codec else _standard_links())
    tables = checked_tables(next(iter(links.values())).model)
    files = {f"tables/{mode.name}/{name}.csv": _csv(table) for mode in tables for name, table in tables[mode].items()}
    files["tables/ceiling.csv"] = _csv(CEILINGS[:, None])
    for folder, linked in links.items():
        files |= {f"{folder}/{name}": text for name, text in _link_files(linked, speech).items()}
    return files


def _standard_links() -> Iterator[tuple[str, FixedCodec]]:
    for preset, rate_hz, name, packet_frames in _LINKS:
        codec = load_codec(name).for_map(load_map(preset).replace(rate_hz=rate_hz)).for_packets(packet_frames)
        assert isinstance(codec, FixedCodec)
        yield f"{preset}-{rate_hz}hz-{name}-packets-of-{packet_frames}", codec


def _links_of(codec: BaseCodec) -> Iterator[tuple[str, FixedCodec]]:
    for own in in_usual_packets(codec):
        yield f"{own.name}-packets-of-{own.layout.packet_frames}", own


def _link_files(codec: FixedCodec, speech: Audio) -> dict[str, str]:
    size, format = codec.layout.packet_frames, PacketFormat(codec, codec.layout.packet_frames)
    rng, packet_s = np.random.default_rng(0), size / codec.map.frame_rate_hz
    sent = plain_strategy(codec.map).process(_test_sound(speech)).magnitudes
    encoder, decoder = codec.encoder(), codec.decoder()
    codewords = [encoder.push_frames(sent[first : first + size]) for first in range(0, len(sent) - size + 1, size)]
    for number in range(len(codewords), len(codewords) + _RANDOM_PACKETS):
        codewords.append(rng.integers(0, 2, codec.bit_count(number * size, size), np.uint8))
    draws = rng.random(len(codewords))
    faint_from_s = _SPEECH_S + _CHORD_S
    draws[round(faint_from_s / packet_s) : round((faint_from_s + _FAINT_S) / packet_s)] = 1
    for start_s, length_s in _GAPS_S.items():
        draws[round(start_s / packet_s) : round((start_s + length_s) / packet_s)] = 0
    lines = []
    for number, (bits, draw) in enumerate(zip(codewords, draws, strict=True)):
        seal = _damaged if draw < _LOST_SHARE + _DAMAGED_SHARE else _whole
        lines.append("lost" if draw < _LOST_SHARE else seal(format, number, bits).hex())
    frames = decoder.push_bits(np.concatenate(codewords), np.repeat(draws < _LOST_SHARE + _DAMAGED_SHARE, size))
    return {
        "link.json": json.dumps(link_constants(codec.layout) | {"key": format.key}, indent=1) + "\n",
        "magnitudes.csv": _csv(scale_of(codec.map).magnitudes[:, None]),
        "packets.txt": "\n".join(lines) + "\n",
        "frames.csv": _csv(np.where(frames < 0, -1, FULL_MAGNITUDE * frames).astype(np.int16)),
    }


def _whole(format: PacketFormat, number: int, bits: NDArray[np.uint8]) -> bytes:
    return format.seal(number, NO_LEVELS, bits)


def _damaged(format: PacketFormat, number: int, bits: NDArray[np.uint8]) -> bytes:
    """In turn a byte too long, a byte too short, and with two wrong bits, which no receiver repairs."""
    if number % 3 < 2:
        return _whole(format, number, bits[:-8] if number % 3 else np.pad(bits, (0, 8)))
    packet = bytearray(_whole(format, number, bits))
    packet[number % len(packet)] ^= 0x11
    return bytes(packet)


def _test_sound(speech: Audio) -> Audio:
    """Speech, a chord that gives way to a faint tone during a gap, and a tone that silence interrupts."""
    samples = speech.resampled().samples[: round(_SPEECH_S * SAMPLE_RATE_HZ)]
    tone = np.abs(samples).max() * np.sin(2 * np.pi * 1000 * np.arange(1000) / SAMPLE_RATE_HZ)
    chord_samples, faint_samples = (round(seconds * SAMPLE_RATE_HZ) for seconds in (_CHORD_S, _FAINT_S))
    chord = sum(np.resize(tone[: 16 * harmonic : harmonic], chord_samples) for harmonic in range(1, 8)) / 5
    falling = np.concatenate([chord, np.geomspace(0.004, 0.0018, faint_samples) * np.resize(tone[:16], faint_samples)])
    return Audio(np.concatenate([samples, falling, np.tile(np.pad(tone, (0, 731)), 3)]))


def link_constants(layout: Layout) -> dict[str, object]:
    map = layout.map
    derived = {
        "mode": layout.mode.name, "block_frames": layout.block_frames, "knot_frames": layout.knot_frames,
        "class_bits": layout.class_bits, "block_bits": layout.block_bits, "group_order": layout.group_order,
        "step_frames": layout.step_frames, "first_lag": layout.lags[0], "last_lag": layout.lags[-1],
    }  # fmt: skip
    return {
        "bands": map.band_count, "maxima": map.maxima, "hop_samples": map.hop_samples, "kbps": layout.kbps,
        "packet_frames": layout.packet_frames, "base_level": scale_of(map).base_level, "slots": layout.slots.tolist(),
        "kinds": layout.kinds, "traits": layout.traits.tolist(), "derived": derived,
    }  # fmt: skip


def _csv(table: NDArray[np.integer]) -> str:
    return "".join(",".join(map(str, row)) + "\n" for row in table.reshape(-1, table.shape[-1]).tolist())
