"""A packet on the air, which docs/link.md specifies.

level bytes, if the codec needs them | codewords, filled with zeros to a whole byte | CRC-24 xor scrambled number

The packet's number takes no bytes of its own. A receiver computes the CRC, and is left with the number. A damaged or
foreign packet leaves a random one, which is almost never a number that the receiver is waiting for.
"""

import functools
import json
import zlib

import numpy as np
from numpy.typing import NDArray

from tonotope.link.levels import Levels, level_count
from tonotope.link.protocols import Bits, LinkCodec
from tonotope.numerics.compiling import in_place, inlined

Bytes = NDArray[np.uint8]
# A multiple of any codec's frames in a step, so that a packet's number also tells where the steps begin
NUMBER_COUNT = 4095 * 4096
CHECK_BYTES = 3
# Steps of one to four frames make the packets' lengths go round in a cycle that divides this.
_LONGEST_CYCLE = 12
_MASK = 0xFFFFFF
# Bluetooth Low Energy's polynomial, without its x^24
_POLYNOMIAL = 0x00065B
_MULTIPLIER = 0x9E3779
_INVERSE_MULTIPLIER = pow(_MULTIPLIER, -1, _MASK + 1)
_SCRAMBLING_ROUNDS = 3
# In a longer packet, heavy damage would too often pass for one wrong bit.
_MOST_REPAIRED_BYTES = 128


def _powers_of_x(count: int) -> list[int]:
    """The remainders of x^0, x^1 and so on, divided by the polynomial."""
    powers = [1]
    while len(powers) < count:
        powers.append(((powers[-1] << 1) & _MASK) ^ (_POLYNOMIAL * (powers[-1] >> 23)))
    return powers


_CRC_OF_BYTE = np.bitwise_xor.reduce(((np.arange(256)[:, None] >> np.arange(8)) & 1) * _powers_of_x(32)[24:], axis=1)


class PacketFormat:
    """One link's packets. The CRC starts from `key`, so that those of any other link seem damaged."""

    def __init__(self, codec: LinkCodec, packet_frames: int, link_id: int = 0) -> None:
        facts = json.dumps([codec.identity, codec.map.signature, packet_frames, link_id])
        self.key = zlib.crc32(facts.encode()) & _MASK
        self.level_count = level_count(packet_frames) if codec.needs_levels else 0
        self._codec, self._packet_frames = codec, packet_frames
        counts = {self._look_up_bit_count(number) for number in range(_LONGEST_CYCLE)}
        self._has_one_length, self._first_count = len(counts) == 1, self._look_up_bit_count(0)
        self._overhead_bytes = self.level_count + CHECK_BYTES
        self._size = (
            (self._first_count + 7) // 8 + self._overhead_bytes if self._has_one_length and self._first_count else 0
        )
        # A live link's time goes mostly on Python's own overhead, so arrays are made once where they can be.
        self._levels, self._bits = np.empty(self.level_count, np.uint8), np.empty(self._first_count or 0, np.uint8)
        self._viewed, self._view = b"", np.frombuffer(b"", np.uint8)

    def bit_count(self, number: int) -> int | None:
        """Of this packet's codewords, or None if it depends on the sound."""
        return self._first_count if self._has_one_length else self._look_up_bit_count(number)

    def _look_up_bit_count(self, number: int) -> int | None:
        return self._codec.bit_count(number * self._packet_frames, self._packet_frames)

    def seal(self, number: int, levels: Levels, bits: Bits) -> bytes:
        if self._first_count is None:
            bits = np.append(bits, np.uint8(1))
        packet = np.empty(self._overhead_bytes + (len(bits) + 7) // 8, np.uint8)
        _seal(self.key, number, levels, bits, packet)
        return packet.tobytes()

    def number_of(self, packet: bytes) -> int | None:
        """The number that the packet has if it is intact, or None if it cannot be one of this link's."""
        if len(packet) <= self._overhead_bytes:
            return None
        self._viewed, self._view = packet, np.frombuffer(packet, np.uint8)
        number = _read_number(self.key, self._view)
        return number if number < NUMBER_COUNT and (len(packet) == self._size or self.fits(packet, number)) else None

    def fits(self, packet: bytes, number: int) -> bool:
        """Whether the packet is as long as the one of this number."""
        count, size = self.bit_count(number), len(packet) - self._overhead_bytes
        return size > 0 if count is None else size == (count + 7) // 8

    def repaired(self, packet: bytes, number: int) -> bytes | None:
        """The intact packet of this number that differs from the given one in a single bit, if there is one."""
        if len(packet) > _MOST_REPAIRED_BYTES or not self.fits(packet, number):
            return None
        wrong_bit = _single_errors().get(_syndrome(self.key, number % NUMBER_COUNT, np.frombuffer(packet, np.uint8)))
        if wrong_bit is None or wrong_bit >= 8 * len(packet):
            return None
        return (int.from_bytes(packet) ^ 1 << wrong_bit).to_bytes(len(packet))

    def open(self, packet: bytes, number: int) -> tuple[Levels, Bits]:
        """The level bytes and the codewords of an intact packet. The next call overwrites them."""
        count = self._first_count if self._has_one_length else self._look_up_bit_count(number)
        if count is None:
            last = packet[-CHECK_BYTES - 1]
            count = 8 * (len(packet) - self._overhead_bytes) - (last & -last).bit_length()
        bits = self._bits if count == self._first_count else np.empty(count, np.uint8)
        _open(self._view if packet is self._viewed else np.frombuffer(packet, np.uint8), self._levels, bits)
        return self._levels, bits


def on_air_kbps(codec: LinkCodec, packet_frames: int, bitrate_kbps: float) -> float:
    """The rate of whole packets. `bitrate_kbps`, that of the codewords, serves where it depends on the sound."""
    packets_per_ms = codec.map.frame_rate_hz / packet_frames / 1000
    format = PacketFormat(codec.for_packets(packet_frames), packet_frames)
    counts = [format.bit_count(number) for number in range(_LONGEST_CYCLE)]
    overhead_bits = 8 * (format.level_count + CHECK_BYTES)
    if counts[0] is None:
        # The closing bit and the filling take half a byte and half a bit on average.
        return bitrate_kbps + (overhead_bits + 4.5) * packets_per_ms
    return (overhead_bits + 8 * float(np.ceil(np.array(counts) / 8).mean())) * packets_per_ms


@functools.cache
def _single_errors() -> dict[int, int]:
    """By its syndrome, how far from a packet's end a single wrong bit lies."""
    return {power: bit for bit, power in enumerate(_powers_of_x(8 * _MOST_REPAIRED_BYTES))}


@in_place
def _seal(key: int, number: int, levels: Levels, bits: Bits, packet: Bytes) -> None:
    for index in range(len(levels)):
        packet[index] = levels[index]
    write_packet(key, number, len(levels), bits, packet)


@inlined
def write_packet(key: int, number: int, level_count: int, bits: Bits, packet: Bytes) -> None:
    """All of it but the level bytes, which must be there already."""
    for index in range(level_count, len(packet)):
        packet[index] = 0
    for index in range(len(bits)):
        packet[level_count + (index >> 3)] |= bits[index] << (7 - (index & 7))
    check = _remainder(key, packet) ^ _scrambled(number % NUMBER_COUNT)
    for index in range(CHECK_BYTES):
        packet[len(packet) - 1 - index] = (check >> 8 * index) & 0xFF


@in_place
def _open(packet: Bytes, levels: Levels, bits: Bits) -> None:
    for index in range(len(levels)):
        levels[index] = packet[index]
    unpack_bits(packet, len(levels), bits)


@inlined
def unpack_bits(packet: Bytes, level_count: int, bits: Bits) -> None:
    for index in range(len(bits)):
        bits[index] = (packet[level_count + (index >> 3)] >> (7 - (index & 7))) & 1


@inlined
def is_intact(key: int, number: int, packet: Bytes, bit_count: int) -> bool:
    """Whether this is the packet of this number, on a link without level bytes."""
    size = (bit_count + 7) // 8 + CHECK_BYTES
    return len(packet) == size and _remainder(key, packet) == _scrambled(number % NUMBER_COUNT)


@in_place
def _read_number(key: int, packet: Bytes) -> int:
    value = _remainder(key, packet)
    for _ in range(_SCRAMBLING_ROUNDS):
        value = ((value ^ (value >> 12)) * _INVERSE_MULTIPLIER) & _MASK
    return value


@in_place
def _syndrome(key: int, number: int, packet: Bytes) -> int:
    """0 for the intact packet of this number."""
    return _remainder(key, packet) ^ _scrambled(number)


@inlined
def _remainder(key: int, packet: Bytes) -> int:
    """The CRC of all but the check bytes, xor the check bytes."""
    crc, body_size = key, len(packet) - CHECK_BYTES
    for index in range(body_size):
        crc = ((crc << 8) & _MASK) ^ int(_CRC_OF_BYTE[(crc >> 16) ^ int(packet[index])])
    for index in range(CHECK_BYTES):
        crc ^= int(packet[len(packet) - 1 - index]) << 8 * index
    return crc


@inlined
def _scrambled(number: int) -> int:
    """A CRC is linear, so without this a few wrong bits could turn a number into its neighbour."""
    for _ in range(_SCRAMBLING_ROUNDS):
        number = (number * _MULTIPLIER) & _MASK
        number ^= number >> 12
    return number
