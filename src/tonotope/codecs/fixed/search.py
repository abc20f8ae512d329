"""How a `fixed-K` encoder picks a block's class, and then all bands' shapes together by the Viterbi algorithm."""

from typing import Any

import numpy as np

from tonotope.audio import Floats
from tonotope.codecs.fixed.costs import power_of
from tonotope.codecs.fixed.layout import (
    BANDS,
    KINDS,
    MOST_CLASSES,
    MOST_KNOTS,
    MOST_SHAPES,
    PLAIN_FORM,
    RENEWING_EVERY,
    ROTATION_BITS,
    ROTATIONS,
    STATING_EVERY,
)
from tonotope.codecs.fixed.state import SHAPE_BITS
from tonotope.codecs.fixed.synthesis import shape_index
from tonotope.numerics.compiling import inlined
from tonotope.numerics.elementary import ONE, ZERO, clip, maximum, minimum, multiply_add
from tonotope.numerics.records import Record, Records, new_records, record_type
from tonotope.numerics.rows import ROW_STEP, index_of_least

_WINDOWS = ROTATIONS * MOST_SHAPES
# The bits of a float32, read as an integer, are nearly a straight function of its log.
_LOG_PER_BIT, _BITS_OF_ONE = np.float32(np.log(2) / 2**23), 127 << 23
_INFINITE, _HUGE, _HALF = np.float32(np.inf), np.float32(1e30), np.float32(0.5)
SEARCH = record_type(
    # The tables again, with the candidates along the last axis
    class_means=(np.float32, (BANDS, MOST_KNOTS, MOST_CLASSES)), class_scales=(np.float32, (BANDS, MOST_CLASSES)),
    class_variances=(np.float32, (BANDS, MOST_CLASSES)), shapes=(np.float32, (KINDS, MOST_KNOTS, MOST_SHAPES)),
    class_costs=(np.float32, MOST_CLASSES), errors=(np.float32, MOST_SHAPES), powers=(np.float32, MOST_SHAPES),
    # For each band: each shape's cost, twice over so that a rotation is a slice, and the best path to each state
    shape_costs=(np.float32, (BANDS, 2 * MOST_SHAPES)), survivors=(np.float32, (BANDS, _WINDOWS)),
    paths=(np.float32, _WINDOWS), halved=(np.float32, _WINDOWS),
    # The bits that enter the window before each band
    new_bits=(np.uint16, BANDS),
)  # fmt: skip


def new_search(states: Records) -> Records:
    records = new_records(SEARCH, len(states))
    copy_tables(states, records)
    return records


def copy_tables(states: Records, searches: Records) -> None:
    searches["class_means"] = states["means"].transpose(0, 3, 2, 1)
    searches["class_scales"] = states["scales"].transpose(0, 2, 1) * np.float32(1 / 2**SHAPE_BITS)
    searches["class_variances"] = np.square(searches["class_scales"])
    searches["shapes"] = states["shapes"].transpose(0, 1, 3, 2) * np.float32(1 / 2**SHAPE_BITS)


@inlined
def choose_class(search: Record, t: Record, s: Record) -> int:
    """The class under which the targets are likeliest, if its shapes were Gaussian and left some noise."""
    # Costs count in the price of a class's spread, which saves a product for each band and class.
    count, price = max(1 << s.class_bits, ROW_STEP), t.class_price * _LOG_PER_BIT
    per_price = ONE / (t.class_noise * np.float32(s.knots) * price)
    for index in range(count):
        search.class_costs[index] = search.errors[index] = 0
    for band in range(s.band_count):
        total_weight, common = ZERO, t.common[band]
        for knot in range(s.knots):
            over, under = per_price * t.over_weight[knot, band], per_price * t.under_weight[knot, band]
            offset = t.predicted[knot, band] - t.target[knot, band]
            total_weight += maximum(under, t.off_scale_share * over) * t.scale[knot, band] * t.scale[knot, band]
            for index in range(count):
                error = multiply_add(common, search.class_means[band, knot, index], offset)
                search.errors[index] = multiply_add(error, error * (over if error > 0 else under), search.errors[index])
        total_weight *= price
        for index in range(count):
            spread = multiply_add(total_weight, search.class_variances[band, index], ONE)
            log_spread = np.float32(np.int32(np.float32(spread).view(np.int32) - _BITS_OF_ONE))
            search.class_costs[index] += log_spread + search.errors[index] / spread
            search.errors[index] = 0
    first, end, states, renews = 1 + (s.block_frames > 1), 1 << s.class_bits, s.form != PLAIN_FORM, s.renews != 0
    for index in range(count):
        fits_form = (index % STATING_EVERY == STATING_EVERY - 1) == states
        is_allowed = (first <= index) & (index < end) & fits_form
        is_allowed &= (index % RENEWING_EVERY == RENEWING_EVERY - 1) == renews
        search.class_costs[index] = minimum(search.class_costs[index], _HUGE) if is_allowed else _INFINITE
    return index_of_least(search.class_costs[:count])


@inlined
def choose_shapes(search: Record, t: Record, s: Record) -> None:
    """Into `s.shape_indices` and `search.new_bits`."""
    shapes, schedule = 1 << s.shape_bits, np.uintp(s.form)
    windows = ROTATIONS * shapes
    for window in range(windows):
        search.paths[window] = _INFINITE
    search.paths[0] = 0
    for place in range(s.group_count):
        _cost_shapes(search, t, s, place)
        _extend_paths(search, s, place, s.step_bits[schedule, place])
    window = index_of_least(search.paths[:windows])
    for place in range(s.group_count - 1, -1, -1):
        kept_bits = s.shape_bits + ROTATION_BITS - s.step_bits[schedule, place]
        s.shape_indices[s.group_order[place]] = shape_index(s, place, window)
        search.new_bits[place] = window >> kept_bits
        if place:
            window = _best_earlier_window(search, s, place, schedule, window & ((1 << kept_bits) - 1))


@inlined
def _cost_shapes(search: Record, t: Record, s: Record, place: int) -> None:
    group, count = s.group_order[place], 1 << s.shape_bits
    for index in range(count):
        search.errors[index] = search.powers[index] = 0
    if s.knots == 1:
        for member in range(min(s.group_bands, s.band_count - group * s.group_bands)):
            _add_knot_costs(search, t, s, group, member, 0, False)
    else:
        for knot in range(s.knots):
            _add_knot_costs(search, t, s, group, 0, knot, True)
        kept, share = t.kept_share[group], t.power_share[group] * power_of(t.ramp_width + t.ramp_width)
        for index in range(count):
            # Twice this is nearly the log of the ratio.
            ratio = multiply_add(share, search.powers[index], kept)
            error = (ratio - ONE) / (ratio + ONE)
            search.errors[index] = multiply_add(error, error, search.errors[index])
    for index in range(count):
        search.shape_costs[place, index] = search.errors[index]
    for index in range(count):
        search.shape_costs[place, np.uintp(count + index)] = search.errors[index]


@inlined
def _add_knot_costs(search: Record, t: Record, s: Record, group: int, member: int, knot: int, has_power: bool) -> None:
    """To save products, levels count here in widths of the selection's ramp, and costs in the price of power."""
    band, column, chosen = np.uintp(group * s.group_bands + member), np.uintp(member + knot), np.uintp(s.chosen_class)
    # An error in power outlasts a short block, so its price grows less than the block does.
    per_level, per_cost = _HALF / t.ramp_width, ONE / (np.float32(8 + 2 * s.knots) * t.level_price)
    kind, saturated, target = s.kinds[group], per_level * t.saturated, per_level * t.target[knot, band]
    offset = per_level * (t.predicted[knot, band] + t.common[band] * search.class_means[band, knot, chosen]) - target
    scale, price = per_level * search.class_scales[band, chosen] * t.scale[knot, band], per_cost * t.price[knot, band]
    per_weight = per_cost / (per_level * per_level)
    over, under = per_weight * t.over_weight[knot, band], per_weight * t.under_weight[knot, band]
    ramp_offset = _HALF + target - per_level * (t.borders[knot] + t.margin[band])
    for index in range(1 << s.shape_bits):
        error = multiply_add(scale, search.shapes[kind, column, index], offset)
        is_on = clip(error + ramp_offset, 0, 1)
        cost = multiply_add(error, error * (over if error > 0 else under), search.errors[index])
        search.errors[index] = multiply_add(price, is_on, cost)
        if has_power:
            power = power_of(clip(error + target, 0, saturated))
            search.powers[index] = multiply_add(is_on, power, search.powers[index])


@inlined
def _extend_paths(search: Record, s: Record, place: int, step_bits: int) -> None:
    """The oldest bits are a window's lowest, so the paths that merge are neighbours."""
    shapes = 1 << s.shape_bits
    states = ROTATIONS * shapes
    if step_bits == 0:
        for state in range(states):
            search.survivors[place, state] = search.paths[state]
    for step in range(step_bits - 1):
        states >>= 1
        if step & 1:
            _halve(search.halved, search.paths, states)
        else:
            _halve(search.paths, search.halved, states)
    if step_bits:
        states >>= 1
        _halve(search.paths if step_bits & 1 else search.halved, search.survivors[place], states)
    for state in range(states, shapes):
        search.survivors[place, np.uintp(state)] = search.survivors[place, np.uintp(state - states)]
    for newest in range(ROTATIONS):
        first, rotation = np.uintp(newest * shapes), np.uintp(s.rotations[place, newest])
        kept = first & np.uintp(states - 1)
        for index in range(shapes):
            at = np.uintp(index)
            search.paths[first + at] = search.survivors[place, kept + at] + search.shape_costs[place, rotation + at]


@inlined
def _halve(paths: Floats, survivors: Floats, count: int) -> None:
    for state in range(count):
        survivors[state] = minimum(paths[2 * state], paths[2 * state + 1])


@inlined
def _best_earlier_window(search: Record, s: Record, place: int, schedule: Any, state: int) -> int:
    step_bits, before = s.step_bits[schedule, place], np.uintp(place - 1)
    earlier_states = ROTATIONS << s.shape_bits >> s.step_bits[schedule, before]
    best, least = 0, _INFINITE
    for dropped in range(1 << step_bits):
        window = (state << step_bits) + dropped
        cost = search.survivors[before, np.uintp(window & (earlier_states - 1))]
        cost += search.shape_costs[before, shape_index(s, before, window)]
        best, least = window if cost < least else best, minimum(cost, least)
    return best
