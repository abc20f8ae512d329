"""From a block's class and shapes to its stimulated levels, in integers alone. Both ends of a link run this.

level = prediction + the band's share * the class's mean + the band's scale * the class's scale * the band's shape
"""

from typing import Any

import numpy as np

from tonotope.codecs.fixed.features import ranks
from tonotope.codecs.fixed.layout import EMPTY_CLASS, MOST_KNOTS
from tonotope.codecs.fixed.prediction import AFTER_SILENCE, IN_MIDSTREAM, restart, take_block
from tonotope.codecs.fixed.state import NOT_STIMULATED, SHAPE_BITS, SHARE_BITS
from tonotope.numerics.compiling import inlined, subroutine
from tonotope.numerics.integer_rows import load, minimum, rounded, store, where_less, within
from tonotope.numerics.records import Record, Records

LARGEST_SHAPE = 4095


@inlined
def shape_index(s: Record, place: Any, window: int) -> Any:
    """What a window of the trellis gives for the group at this place of `group_order`."""
    rotation = s.rotations[place, np.uintp(window >> s.shape_bits)]
    return np.uintp((window + rotation) & ((1 << s.shape_bits) - 1))


@inlined
def look_up_block(s: Record) -> None:
    """The shapes and means of `chosen_class` and `shape_indices`."""
    knots = s.knots
    for group in range(s.group_count):
        kind, index = s.kinds[group], s.shape_indices[group]
        for member in range(s.group_bands):
            band, first = np.uintp(group * s.group_bands + member), np.uintp(member * knots)
            for knot in range(knots):
                s.block_shape[knot, band] = s.shapes[kind, index, first + np.uintp(knot)]
    for knot in range(knots):
        shape = rounded(load(s.scales, s.chosen_class) * load(s.block_shape, knot), SHAPE_BITS)
        store(s.block_shape, knot, within(shape, -LARGEST_SHAPE, LARGEST_SHAPE))
        store(s.block_mean, knot, load(s.means, s.chosen_class * MOST_KNOTS + knot))


@inlined
def pass_over_block(s: Record, is_silent: bool) -> None:
    """In place of `look_up_block`, for a lost one. It follows the prediction, or counts as empty."""
    s.chosen_class, s.empty_frames, s.renews, s.is_lost = EMPTY_CLASS if is_silent else EMPTY_CLASS + 1, 0, 0, 1
    for knot in range(s.knots):
        store(s.block_shape, knot, 0)
        store(s.block_mean, knot, 0)


@inlined
def start(s: Record, predictors: Records) -> None:
    """A new link begins as after an empty block."""
    if not s.has_started:
        restart(s, predictors[s.leader], AFTER_SILENCE)
        s.has_started = 1


@subroutine
def synthesise(s: Record, predictors: Records) -> None:
    """Fill in `stimulated` from the present block, and predict the next."""
    is_empty = s.chosen_class == EMPTY_CLASS
    if is_empty:
        if not s.is_at_rest:
            restart(s, predictors[s.leader], AFTER_SILENCE)
        s.warm_up_left = 0
        for frame in range(s.block_frames):
            store(s.stimulated, frame, NOT_STIMULATED)
    else:
        take_block(s, predictors[s.leader])
        for frame in range(s.block_frames):
            _select(s, predictors[s.leader], frame)
        if s.warm_up_left:
            take_block(s, predictors[1 - s.leader])
            s.warm_up_left -= 1
            s.leader ^= s.warm_up_left == 0
        if s.renews:
            restart(s, predictors[1 - s.leader], IN_MIDSTREAM)
            s.warm_up_left = s.warm_up_blocks
    s.is_at_rest = is_empty


@inlined
def _select(s: Record, p: Record, frame: int) -> None:
    """The `maxima` highest levels of a frame that reach the base level."""
    knot, maxima = s.next_knots[frame], 0 if s.empty_frames >> frame & 1 else s.maxima
    before, after = load(p.levels, knot), load(p.levels, knot + 1)
    level = before + rounded(s.knot_shares[frame] * (after - before), SHARE_BITS) - s.base_level
    audible = where_less(level, 0, NOT_STIMULATED, minimum(level, s.saturation_level - s.base_level))
    selected = where_less(ranks(s, level), maxima * load(s.is_band, 0), audible, NOT_STIMULATED)
    store(s.stimulated, frame, selected)
