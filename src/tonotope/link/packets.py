"""The two ends of a real link, which give and take bytes."""

import logging
import math
from collections import deque

import numpy as np
from numpy.typing import ArrayLike

from tonotope.audio import Floats
from tonotope.errors import CodecError
from tonotope.link.levels import NO_LEVELS, Limiter, level_bytes
from tonotope.link.packet_format import PacketFormat
from tonotope.link.protocols import Bits, LinkCodec
from tonotope.link.sequencing import Delivery, Sequencer
from tonotope.link.settings import Link
from tonotope.numerics.compiling import in_place, inlined
from tonotope.signals.magnitudes import OFF, checked_magnitudes

# No codec stimulates once its codewords have been missing for this long.
SILENT_AFTER_S = 0.040
_ARRIVALS_BEFORE_WARNING = 50
_FLOAT32 = np.dtype(np.float32)
_LOSSY = Link(loss_rate=1)
_log = logging.getLogger(__name__)


class Sender:
    """The sending end of a link.

    `codec` comes from `tt.load_codec`, and each packet holds `packet_frames` frames. Links with the same codec, map
    and packet size that can hear each other, such as those of two ears, each need their own whole number `link_id`.
    """

    def __init__(self, codec: LinkCodec, packet_frames: int = 4, link_id: int = 0) -> None:
        codec, self._packet_frames = _checked(codec, packet_frames, link_id)
        self._map, self._encoder, self._sealer = codec.map, codec.encoder(), Sealer(codec, self._packet_frames, link_id)
        self._band_count, self._maxima = codec.map.band_count, codec.map.maxima
        self._waiting = self._none_waiting = np.zeros((0, self._band_count), np.float32)
        self._fast_seal = self._encoder.fast_seal(self._sealer.format.key)
        self._packet_shape = (self._packet_frames, self._band_count)

    def push(self, frames: ArrayLike) -> list[bytes]:
        """Take any number of (frames, bands) magnitudes, and give the packets that they complete."""
        is_one_packet = type(frames) is np.ndarray and frames.shape == self._packet_shape and frames.dtype is _FLOAT32
        if is_one_packet and self._fast_seal and not len(self._waiting):
            sealer = self._sealer
            if packet := self._fast_seal(frames, sealer.next_number):  # type: ignore[arg-type]
                sealer.next_number += 1
                return [packet]
        values = np.array(frames, ndmin=2, order="C")
        # The full check takes longer than coding a packet does.
        is_ready = values.dtype == np.float32 and values.shape[1:] == (self._band_count,)
        if not (is_ready and _are_as_checked(values, self._maxima)):
            values = checked_magnitudes(values, self._map)
        values = np.concatenate([self._waiting, values]) if len(self._waiting) else values
        size, packets = self._packet_frames, []
        if len(values) == size:
            self._waiting = self._none_waiting
            return [self._sealer.seal(self._encoder.push_frames(values), self._encoder.decoded)]
        for first in range(0, len(values) - size + 1, size):
            bits = self._encoder.push_frames(values[first : first + size])
            packets.append(self._sealer.seal(bits, self._encoder.decoded))
        self._waiting = values[size * len(packets) :]
        return packets

    def flush(self) -> list[bytes]:
        """Give the last packet, filled up with empty frames, if any frames are waiting for one."""
        return self.push(np.full((-len(self._waiting) % self._packet_frames, self._band_count), OFF))


class Sealer:
    """Makes each packet's codewords into bytes. For the level bytes, it decodes them as a loss-free receiver would."""

    def __init__(self, codec: LinkCodec, packet_frames: int, link_id: int = 0) -> None:
        self.format, self.next_number = PacketFormat(codec, packet_frames, link_id), 0
        self._decoder, self._none_lost = codec.decoder() if codec.needs_levels else None, np.zeros(packet_frames, bool)

    def seal(self, bits: Bits, decoded: Floats | None = None) -> bytes:
        """A caller that has the `decoded` frames gives them with every packet, which saves decoding."""
        levels = NO_LEVELS
        if self._decoder:
            levels = level_bytes(self._decoder.push_bits(bits, self._none_lost) if decoded is None else decoded)
        self.next_number += 1
        return self.format.seal(self.next_number - 1, levels, bits)


class Receiver:
    """The receiving end of a link, which needs the same arguments as its `Sender`.

    Over time it gives exactly as many frames as the sender took, whatever happens to the packets.
    """

    def __init__(self, codec: LinkCodec, packet_frames: int = 4, link_id: int = 0) -> None:
        self._codec, self._packet_frames = codec, size = _checked(codec, packet_frames, link_id)
        self._format, packet_s = PacketFormat(codec, size, link_id), size / codec.map.frame_rate_hz
        self._sequencer, self._decoder = Sequencer(self._format, packet_s), codec.decoder()
        self._limiter = Limiter(codec.map.frame_rate_hz) if codec.needs_limiter else None
        self._none_lost, self._all_lost = np.zeros(size, bool), np.ones(size, bool)
        self._most_concealed = math.ceil(SILENT_AFTER_S / packet_s)
        # The packet that the decoder takes next, and how many it has concealed in a row
        self._position = self._concealed = 0
        # What was heard in the last few packets' time
        self._recent: deque[Floats] = deque(maxlen=self._most_concealed)
        self._silence = self._empty(1)
        # The frames of a packet that may not start stimulation by itself
        self._held: Floats | None = None
        self._is_unconfirmed, self._unused_at_start = False, 0
        # The decoder's shortcut, and whether the link is clean and its last packet was the one due
        self._fast_open, self._is_in_step = self._decoder.fast_open(self._format.key), False

    def push(self, packet: bytes | None) -> Floats:
        """Take a packet, and give the (frames, bands) magnitudes that are due with it.

        These include concealed frames for any packets that are missing before it. A late, repeated, foreign or
        hopelessly damaged packet gives no frames. None says that a packet's time has passed without any frames,
        and always gives one packet's worth.
        """
        is_usual = self._is_in_step and type(packet) is bytes
        if is_usual and self._fast_open and (frames := self._fast_open(packet, self._position)) is not None:  # type: ignore[arg-type]
            self._position = self._sequencer.step_on()
            self._recent.append(frames)
            return frames
        self._is_in_step = False
        if packet is None:
            return self._miss()
        if type(packet) is not bytes:
            if not isinstance(packet, bytes | bytearray | memoryview):
                raise CodecError(f"a packet must be bytes or None, not {type(packet).__name__}")
            packet = bytes(packet)
        delivery = self._sequencer.take(packet)
        if delivery is None:
            self._note_unused()
            return self._empty(0)
        (number, packet), is_new_start = delivery.packets[-1], delivery.is_new_start
        is_next = number == self._position and not (is_new_start or self._is_unconfirmed)
        if is_next and (not self._sequencer.doubt or self._was_stimulating()):
            self._is_in_step = not self._sequencer.doubt and self._sequencer.due == number + 1
            return self._decode(number, packet)
        return self._deliver(delivery)

    def _miss(self) -> Floats:
        if self._held is not None:
            self._held = None
            return self._empty(1)
        due = self._sequencer.due
        is_decoding = self._sequencer.newest is not None and self._position == due
        frames = self._conceal(1) if is_decoding else self._empty(1)
        self._sequencer.miss()
        return frames

    def _deliver(self, delivery: Delivery) -> Floats:
        packets, due, is_new_start = delivery
        if is_new_start or self._position == 0:
            self._start_at(packets[0][0])
        pieces, is_sure = [self._empty(max(self._position - due, 0))], len(packets) > 1 or not self._sequencer.doubt
        for number, packet in packets:
            if number >= self._position:
                skipped = max(due - self._position, 0)
                gap = self._conceal(number - self._position)[skipped * self._packet_frames :]
                is_sure = is_sure or self._was_stimulating()
                frames = self._decode(number, packet)
                pieces += [gap, frames] if number >= due else []
        return self._confirmed(pieces, is_sure)

    def _was_stimulating(self) -> bool:
        return any(map(_is_stimulating, reversed(self._recent)))

    def _confirmed(self, pieces: list[Floats], is_sure: bool) -> Floats:
        """On a noisy link, a packet that ends a silence waits for the next one, which must stimulate too."""
        is_stimulating = _is_stimulating(pieces[-1])
        if self._held is not None:
            pieces.insert(0, self._held if is_stimulating and is_sure else self._empty(1))
        if self._is_unconfirmed and not is_stimulating:
            self._recent.clear()
        self._is_unconfirmed = is_stimulating and not is_sure
        self._held = pieces.pop() if self._is_unconfirmed else None
        return np.concatenate(pieces)

    def _start_at(self, number: int) -> None:
        if number:
            self._refuse_without_concealment()
        self._decoder, self._position, self._concealed = self._codec.decoder(), number, 0
        self._fast_open = self._decoder.fast_open(self._format.key)
        self._decoder.join_at(number * self._packet_frames)
        self._recent.clear()

    def _decode(self, number: int, packet: bytes) -> Floats:
        if self._concealed:
            self._decoder.join_at(number * self._packet_frames)
        levels, bits = self._format.open(packet, number)
        frames = self._decoder.push_bits(bits, self._none_lost)
        if self._limiter:
            self._limiter.limit_decoded(frames, levels)
        self._position, self._concealed = number + 1, 0
        self._recent.append(frames)
        return frames

    def _conceal(self, packet_count: int) -> Floats:
        if packet_count:
            self._refuse_without_concealment()
        frames, size = self._empty(packet_count), self._packet_frames
        for index in range(min(packet_count, self._most_concealed - self._concealed)):
            bits = np.zeros(self._format.bit_count(self._position + index) or 0, np.uint8)
            concealed = self._decoder.push_bits(bits, self._all_lost)
            if self._limiter:
                self._limiter.limit_concealed(concealed)
            if not self._is_unconfirmed:
                frames[index * size : (index + 1) * size] = concealed
            self._recent.append(self._silence)
        self._position, self._concealed = self._position + packet_count, self._concealed + packet_count
        return frames

    def _note_unused(self) -> None:
        if self._sequencer.newest is None:
            self._unused_at_start += 1
            if self._unused_at_start == _ARRIVALS_BEFORE_WARNING:
                _log.warning("no packet has been intact; do both ends have the same codec, map, packet size and id?")

    def _refuse_without_concealment(self) -> None:
        _LOSSY.check(self._codec)

    def _empty(self, packet_count: int) -> Floats:
        return np.full((packet_count * self._packet_frames, self._codec.map.band_count), OFF, np.float32)


def _checked(codec: LinkCodec, packet_frames: int, link_id: int) -> tuple[LinkCodec, int]:
    """The codec that really codes such packets, and their size."""
    if not hasattr(codec, "for_packets"):
        raise CodecError("packets need a codec from `tt.load_codec`")
    if type(link_id) is not int:
        raise CodecError(f"link_id must be a whole number, not {link_id!r:.40}")
    size = Link(packet_frames=packet_frames).packet_frames
    return codec.for_map(codec.map).for_packets(size), size


@in_place
def _is_stimulating(frames: Floats) -> bool:
    stimulated = 0
    for frame in range(frames.shape[0]):
        for band in range(frames.shape[1]):
            stimulated += frames[frame, band] >= 0
    return stimulated > 0


@in_place
def _are_as_checked(frames: Floats, maxima: int) -> bool:
    return are_as_checked(frames, maxima)


@inlined
def are_as_checked(frames: Floats, maxima: int) -> bool:
    """Whether `checked_magnitudes` would neither refuse nor change them."""
    for frame in range(frames.shape[0]):
        stimulated = valid = 0
        for band in range(frames.shape[1]):
            stimulated += frames[frame, band] >= 0
            valid += (0 <= frames[frame, band] <= 1) | (frames[frame, band] == OFF)
        if stimulated > maxima or valid < frames.shape[1]:
            return False
    return True
