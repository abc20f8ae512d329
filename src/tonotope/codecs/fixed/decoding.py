"""Bits to magnitudes. All is integer until the last step, which divides by 4096."""

import numpy as np

from tonotope.audio import Floats
from tonotope.codecs.fixed.layout import (
    EMPTY_CLASS,
    PARTLY_EMPTY_CLASS,
    PARTLY_EMPTY_FORM,
    PLAIN_FORM,
    RENEWING_EVERY,
    ROTATION_BITS,
    SILENT_AFTER_SAMPLES,
    STATING_EVERY,
    STATING_FORM,
    STRENGTH_BITS,
)
from tonotope.codecs.fixed.levels import FULL_MAGNITUDE
from tonotope.codecs.fixed.output import NO_STRENGTH, conceal_block, give_received_block
from tonotope.codecs.fixed.synthesis import look_up_block, pass_over_block, shape_index, synthesise
from tonotope.link.protocols import Bits
from tonotope.numerics.compiling import inlined
from tonotope.numerics.records import Record, Records
from tonotope.signals.magnitudes import OFF

_OFF, _UNIT = np.float32(OFF), np.float32(1 / FULL_MAGNITUDE)


@inlined
def decode_block(s: Record, predictors: Records, bits: Bits, block: int, is_lost: bool, magnitudes: Floats) -> None:
    """From its place in `bits` to its place in `magnitudes`."""
    if is_lost:
        # A lost block counts as an empty one after an empty frame, and once the gap has fallen silent.
        s.was_empty |= (s.lost_frames + s.block_frames) * s.hop_samples >= SILENT_AFTER_SAMPLES
        pass_over_block(s, s.was_empty != 0)
    else:
        _read_block(s, bits, block * s.block_bits)
    synthesise(s, predictors)
    if is_lost:
        conceal_block(s)
    else:
        give_received_block(s)
    first = block * s.block_frames
    for frame in range(min(s.block_frames, len(magnitudes) - first)):
        for band in range(s.band_count):
            magnitude = s.output[frame, band]
            magnitudes[np.uintp(first + frame), band] = _UNIT * np.float32(magnitude) if magnitude >= 0 else _OFF


@inlined
def _read(bits: Bits, start: int, count: int) -> int:
    value = 0
    for index in range(count):
        value = 2 * value + (int(bits[np.uintp(start + index)]) & 1)
    return value


@inlined
def _read_block(s: Record, bits: Bits, start: int) -> None:
    s.chosen_class, s.empty_frames, s.is_lost, at = _read(bits, start, s.class_bits), 0, 0, start + s.class_bits
    is_empty, is_partly_empty = (
        s.chosen_class == EMPTY_CLASS,
        s.chosen_class == PARTLY_EMPTY_CLASS and s.block_frames > 1,
    )
    if is_partly_empty:
        for frame in range(s.block_frames):
            s.empty_frames |= _read(bits, at + frame, 1) << frame
        s.chosen_class, at = _read(bits, at + s.block_frames, s.class_bits), at + s.block_frames + s.class_bits
        is_empty = s.chosen_class == EMPTY_CLASS
    s.renews = s.chosen_class % RENEWING_EVERY == RENEWING_EVERY - 1
    states = s.chosen_class % STATING_EVERY == STATING_EVERY - 1
    s.form = (
        PLAIN_FORM if is_empty else PARTLY_EMPTY_FORM if is_partly_empty else STATING_FORM if states else PLAIN_FORM
    )
    s.strength_code = NO_STRENGTH
    if s.form != PLAIN_FORM:
        s.strength_code, at = _read(bits, at, STRENGTH_BITS), at + STRENGTH_BITS
    if is_empty:
        s.empty_frames = (1 << s.block_frames) - 1
    else:
        window, window_bits = 0, s.shape_bits + ROTATION_BITS
        for place in range(s.group_count):
            count = s.step_bits[s.form, place]
            window, at = (window >> count) | (_read(bits, at, count) << (window_bits - count)), at + count
            s.shape_indices[s.group_order[place]] = shape_index(s, place, window)
        look_up_block(s)
