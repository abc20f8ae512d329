"""A predictor: from the blocks so far, each band's next levels and how far they may be off, in integers alone.

levels and innovations -> features -> a small network, the same for all bands -> predictions and scales
"""

from tonotope.codecs.fixed.features import NEWEST, border_of, describe, limited, presence_of, ranks
from tonotope.codecs.fixed.layout import (
    COMMON_HEAD,
    FIRST_SCALE_HEAD,
    GATED_FEATURES,
    MOST_LAG,
    NEARBY_PITCH_HEAD,
    OFFSET_HEAD,
    PITCH_HEAD,
    SIGNED_FEATURES,
)
from tonotope.codecs.fixed.state import WEIGHT_BITS
from tonotope.numerics.compiling import inlined, subroutine
from tonotope.numerics.integer_rows import Row, load, rounded, size_of, store, weigh_rows, within
from tonotope.numerics.records import Record

# A predictor's doubt, which tells the network how it came by its past
AFTER_SILENCE, IN_MIDSTREAM, _AFTER_LOSS, _IN_LOSS = -256, 512, 192, 320
# How far a level may lie under the base level and above saturation, and where it lies at rest
ROOM_UNDER, ROOM_ABOVE, _REST_UNDER = 600, 500, 60
LARGEST_HIDDEN, LARGEST_HEAD = 2047, 2047
# A scale is about 2 to the power of its head plus this, in 16ths of a level.
SCALE_OFFSET, LEAST_SCALE_HEAD, MOST_SCALE_HEAD = 9, -1280, 1023


@subroutine
def restart(s: Record, p: Record, doubt: int) -> None:
    """Forget everything."""
    p.doubt, level = doubt, s.base_level - _REST_UNDER
    store(p.levels, s.knots, level)
    for rows in (p.quick_level, p.slow_level):
        store(rows, 0, level)
    for rows in (p.innovation, p.quick_surprise, p.slow_surprise, p.restlessness):
        store(rows, 0, 0)
    for rows in (p.last_strain, p.strain, p.drift, p.presence):
        store(rows, 0, 0)
    for row in range(len(p.slopes)):
        store(p.slopes, row, 0)
    for lag in range(MOST_LAG + 1):
        p.correlations[lag] = 0
    _predict(s, p, s.base_level)


@subroutine
def take_block(s: Record, p: Record) -> None:
    """Make the `levels` of the present block, and predict the next."""
    knots, level = s.knots, load(p.levels, s.knots)
    for row in range(NEWEST + s.last_lag + knots - 1, NEWEST + knots - 1, -1):
        store(p.slopes, row, load(p.slopes, row - knots))
    store(p.levels, 0, level)
    levels = surprises = changes = shapes = strains = level & 0
    for knot in range(knots):
        shape, earlier = load(s.block_shape, knot), level
        innovation = rounded(load(p.scale, knot) * shape + (load(p.common, 0) * load(s.block_mean, knot) << 4), 12)
        level = _in_range(s, load(p.prediction, knot) + innovation)
        slope = limited(level - earlier) * load(s.is_band, 0)
        store(p.levels, knot + 1, level)
        store(p.slopes, NEWEST + knots - 1 - knot, slope)
        store(p.innovation, 0, limited(innovation))
        levels, surprises, changes = levels + level, surprises + size_of(limited(innovation)), changes + size_of(slope)
        shapes, strains = shapes + shape, strains + size_of(shape)
    border, quick, slow, per_knot = border_of(s, level, ranks(s, level)), s.quick_rate, s.slow_rate, s.per_knot
    _follow(p.quick_level, rounded(levels * per_knot, 8), quick)
    _follow(p.slow_level, rounded(levels * per_knot, 8), slow)
    _follow(p.drift, rounded(shapes * per_knot, 8), quick)
    _follow(p.presence, presence_of(s, level, border), slow)
    store(p.last_strain, 0, rounded(strains * per_knot, 8))
    # A lost block says nothing of how surprising the sound is.
    if s.is_lost:
        p.doubt = _IN_LOSS
    else:
        _follow(p.quick_surprise, rounded(surprises * per_knot, 4), quick)
        _follow(p.slow_surprise, rounded(surprises * per_knot, 4), slow)
        _follow(p.restlessness, rounded(changes * per_knot, 4), slow)
        _follow(p.strain, load(p.last_strain, 0), quick)
        size = abs(_AFTER_LOSS if p.doubt == _IN_LOSS else p.doubt) * (256 - slow) >> 8
        p.doubt = -size if p.doubt < 0 else size
    _predict(s, p, border)


@inlined
def _in_range(s: Record, levels: Row) -> Row:
    return within(levels, s.base_level - ROOM_UNDER, s.saturation_level + ROOM_ABOVE)


@inlined
def _follow(means: Row, values: Row, rate: int) -> None:
    store(means, 0, load(means, 0) + rounded(rate * (values - load(means, 0)), 8))


@subroutine
def _predict(s: Record, p: Record, border: int) -> None:
    describe(s, p, border)
    hidden, heads, terms, head_count = s.hidden, s.heads, s.terms, (FIRST_SCALE_HEAD + s.knots + 1) // 2 * 2
    weigh_rows(s.hidden_weights, s.hidden_biases, p.features, s.feature_count, s.pairs, hidden, s.hidden_count)
    for unit in range(s.hidden_count):
        store(hidden, unit, within(rounded(load(hidden, unit), WEIGHT_BITS), 0, LARGEST_HIDDEN))
    weigh_rows(s.head_weights, s.head_biases, hidden, s.hidden_count, s.pairs, heads, head_count)
    for head in range(head_count):
        store(heads, head, within(rounded(load(heads, head), WEIGHT_BITS), -LARGEST_HEAD, LARGEST_HEAD))
    for feature in range(SIGNED_FEATURES):
        store(terms, feature, load(p.features, feature))
    for head, feature in enumerate(GATED_FEATURES):
        store(terms, SIGNED_FEATURES + head, rounded(load(heads, head) * load(p.features, feature), 8))
    store(terms, SIGNED_FEATURES + OFFSET_HEAD, load(heads, OFFSET_HEAD))
    store(p.common, 0, load(heads, COMMON_HEAD))
    for knot in range(s.knots):
        own = load(heads, PITCH_HEAD) * load(p.pitch_change, knot)
        nearby = load(heads, NEARBY_PITCH_HEAD) * load(p.nearby_pitch_change, knot)
        store(p.prediction, knot, own + nearby << WEIGHT_BITS - 8)
    weigh_rows(s.taps, p.prediction, terms, len(terms), s.pairs, p.prediction, (s.knots + 1) // 2 * 2)
    for knot in range(s.knots):
        change = rounded(load(p.prediction, knot), WEIGHT_BITS)
        store(p.prediction, knot, _in_range(s, load(p.levels, s.knots) + change))
        power = within(load(heads, FIRST_SCALE_HEAD + knot), LEAST_SCALE_HEAD, MOST_SCALE_HEAD)
        store(p.scale, knot, (power & 255) + 256 << (power >> 8) + SCALE_OFFSET >> 8)
