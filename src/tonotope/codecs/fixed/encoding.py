"""Magnitudes to bits."""

import numpy as np

from tonotope.audio import Floats
from tonotope.codecs.fixed.costs import is_too_strong, note_received, read_frames, set_targets
from tonotope.codecs.fixed.layout import (
    EMPTY_CLASS,
    PARTLY_EMPTY_CLASS,
    PARTLY_EMPTY_FORM,
    PLAIN_FORM,
    STATING_FORM,
    STRENGTH_BITS,
)
from tonotope.codecs.fixed.levels import FULL_MAGNITUDE
from tonotope.codecs.fixed.output import code_of, look_up_magnitudes
from tonotope.codecs.fixed.search import choose_class, choose_shapes
from tonotope.codecs.fixed.synthesis import look_up_block, synthesise
from tonotope.link.protocols import Bits
from tonotope.numerics.compiling import inlined
from tonotope.numerics.records import Record, Records

# Short blocks state their strength only this often.
_STATING_SAMPLES = 48


@inlined
def encode_blocks(s: Record, predictors: Records, t: Record, search: Record, magnitudes: Floats, bits: Bits) -> None:
    start = 0
    for first in range(0, len(magnitudes), s.block_frames):
        choose_block(s, predictors, t, search, magnitudes, first)
        follow_decoder(s, predictors, t)
        _write_block(s, search, bits, start)
        start += s.block_bits


@inlined
def choose_block(s: Record, predictors: Records, t: Record, search: Record, magnitudes: Floats, first: int) -> None:
    """Pick the class and the shapes for the block that starts at frame `first`."""
    read_frames(t, s, magnitudes, first)
    set_targets(t, s, predictors[s.leader])
    if s.empty_frames == (1 << s.block_frames) - 1 or is_too_strong(t, s):
        s.chosen_class, t.age_blocks = EMPTY_CLASS, 0
    else:
        t.age_blocks += 1
        s.renews = t.age_blocks % s.renewal_blocks == 0
        s.form = PARTLY_EMPTY_FORM if s.empty_frames else STATING_FORM if s.renews or _is_at_risk(s, t) else PLAIN_FORM
        t.unstated_samples = t.unstated_samples + s.block_frames * s.hop_samples if s.form == PLAIN_FORM else 0
        s.chosen_class = choose_class(search, t, s)
        choose_shapes(search, t, s)
        look_up_block(s)


@inlined
def _is_at_risk(s: Record, t: Record) -> bool:
    """Whether a receiver that is out of step could add much. Weak, sparse and steady sounds have bits to spare."""
    frames = np.float32(s.block_frames)
    is_slight = t.sent_sum < t.stated_sum * frames or t.sent_count < t.stated_bands * frames
    is_due = t.unstated_samples + s.block_frames * s.hop_samples >= _STATING_SAMPLES
    # A decoder keeps a gain for a while, unless the next block states its strength too.
    return bool(((is_slight or t.is_steady) and is_due) or _is_faint(s, t) or t.is_scaled_down)


@inlined
def _is_faint(s: Record, t: Record) -> bool:
    return bool(t.sent_sum < t.faint_sum * np.float32(s.block_frames))


@inlined
def follow_decoder(s: Record, predictors: Records, t: Record) -> None:
    """Do with the chosen block what a decoder will."""
    synthesise(s, predictors)
    strength = look_up_magnitudes(s)
    wanted = t.sent_sum * np.float32(FULL_MAGNITUDE / s.block_frames)
    if s.chosen_class != EMPTY_CLASS:
        t.is_scaled_down = _is_faint(s, t) and strength > wanted * (1 + t.faint_excess)
        strength = int(wanted) if t.is_scaled_down else strength
    s.strength_code = code_of(strength)
    note_received(t, s, strength)


@inlined
def _write(bits: Bits, start: int, count: int, value: int) -> int:
    for index in range(count):
        bits[np.uintp(start + index)] = value >> (count - 1 - index) & 1
    return start + count


@inlined
def _write_block(s: Record, search: Record, bits: Bits, start: int) -> None:
    if s.chosen_class == EMPTY_CLASS:
        for index in range(start, start + s.block_bits):
            bits[np.uintp(index)] = 0
    else:
        at = start
        if s.empty_frames:
            at = _write(bits, at, s.class_bits, PARTLY_EMPTY_CLASS)
            for frame in range(s.block_frames):
                at = _write(bits, at, 1, s.empty_frames >> frame)
        at = _write(bits, at, s.class_bits, s.chosen_class)
        at = _write(bits, at, STRENGTH_BITS * (s.form != PLAIN_FORM), s.strength_code)
        for place in range(s.group_count):
            at = _write(bits, at, s.step_bits[s.form, place], search.new_bits[place])
