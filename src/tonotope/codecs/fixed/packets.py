"""The two kernels that Python calls. Each can also handle the packet, since Python's calls would take a large share."""

from tonotope.audio import Floats
from tonotope.codecs.fixed.decoding import decode_block
from tonotope.codecs.fixed.encoding import encode_blocks
from tonotope.codecs.fixed.synthesis import start
from tonotope.link.packet_format import Bytes, is_intact, unpack_bits, write_packet
from tonotope.link.packets import are_as_checked
from tonotope.link.protocols import Bits, Flags
from tonotope.numerics.compiling import in_place
from tonotope.numerics.records import Records


@in_place
def encode_frames(
    states: Records, predictors: Records, targets: Records, searches: Records, magnitudes: Floats, bits: Bits,
    packet: Bytes, key: int, number: int,
) -> bool:  # fmt: skip
    """Fill `bits`, and `packet` unless it is empty. Only the last block may be short of frames.

    For a packet, it does nothing and gives False if the magnitudes need a closer check.
    """
    if len(packet) and not are_as_checked(magnitudes, states[0].maxima):
        return False
    start(states[0], predictors)
    encode_blocks(states[0], predictors, targets[0], searches[0], magnitudes, bits)
    if len(packet):
        write_packet(key, number, 0, bits, packet)
    return True


@in_place
def decode_frames(
    states: Records, predictors: Records, bits: Bits, lost: Flags, magnitudes: Floats, packet: Bytes, key: int,
    number: int,
) -> bool:  # fmt: skip
    """Fill `magnitudes` from `bits`, which are first taken from `packet` unless it is empty.

    `lost` has an entry for each frame. It does nothing and gives False for a packet that is damaged or not `number`.
    """
    if len(packet):
        if not is_intact(key, number, packet, len(bits)):
            return False
        unpack_bits(packet, 0, bits)
    s = states[0]
    start(s, predictors)
    for block in range(-(-len(lost) // s.block_frames)):
        decode_block(s, predictors, bits, block, lost[block * s.block_frames], magnitudes)
    return True
