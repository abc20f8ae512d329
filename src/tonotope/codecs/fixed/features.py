"""What a `fixed-K` predictor knows of each band: its latest levels, running means of them, and the pitch.

Features count in 256ths, and the running means of sizes in 16ths of a level. Stored streams depend on every constant.
"""

from tonotope.codecs.fixed.layout import BANDS, MOST_KNOTS
from tonotope.numerics.compiling import inlined
from tonotope.numerics.integer_rows import (
    Row,
    greatest,
    load,
    maximum,
    minimum,
    rolled_down,
    rolled_up,
    rounded,
    store,
    total,
    where_less,
    within,
)
from tonotope.numerics.records import Record

LARGEST_FEATURE = 1023
# The row of `slopes` that is the latest one. Those before it are predicted.
NEWEST = MOST_KNOTS
_BAND_BITS = 5
# Added to the sum of the lags' squared fits, so that where no lag fits at all, none gets much weight
_NO_PITCH_WEIGHT = 256
# Slopes with less energy than this in a knot count as noise.
_LEAST_PITCH_ENERGY = 1000


@inlined
def limited(row: Row) -> Row:
    return within(row, -LARGEST_FEATURE, LARGEST_FEATURE)


@inlined
def ranks(s: Record, levels: Row) -> Row:
    """How many bands are higher than each. In a tie the higher band wins. Unlike a sort, this has no branches."""
    keys = where_less(0, load(s.is_band, 0), (levels << _BAND_BITS) + load(s.band_numbers, 0), -(2**30))
    store(s.keys, 0, keys)
    counts = keys & 0
    for rival in range(BANDS):
        counts = counts - where_less(keys, s.keys[rival], -1, 0)
    return counts


@inlined
def border_of(s: Record, levels: Row, band_ranks: Row) -> int:
    """The level that a band must pass to be stimulated."""
    return greatest(maximum(where_less(band_ranks, s.maxima, 0, levels * load(s.is_band, 0)), s.base_level))


@inlined
def presence_of(s: Record, levels: Row, border: int) -> Row:
    """From 4 for a band that lies far under the border, to 256."""
    return within(levels + (128 - border), 4, 256) * load(s.is_band, 0)


@inlined
def _below(s: Record, row: Row) -> Row:
    """The first and the last band stand in for their missing neighbours."""
    return where_less(0, load(s.band_numbers, 0), rolled_up(row), row)


@inlined
def _above(s: Record, row: Row) -> Row:
    return where_less(load(s.band_numbers, 0), s.band_count - 1, rolled_down(row), row)


@inlined
def _nearby(s: Record, row: Row) -> Row:
    return (_below(s, row) + _above(s, row)) >> 1


@inlined
def _compressed(size: Row) -> Row:
    """Nearly as by a logarithm."""
    return minimum(minimum(size, (size >> 2) + 120), minimum((size >> 4) + 270, (size >> 6) + 420)) - 320


@inlined
def _correlate(s: Record, p: Record, lag: int) -> int:
    products = load(s.weighted, 0) * load(p.slopes, NEWEST + lag)
    for knot in range(1, s.knots):
        products = products + load(s.weighted, knot) * load(p.slopes, NEWEST + knot + lag)
    correlation = int(p.correlations[lag])
    p.correlations[lag] = correlation = correlation + ((total(products) - correlation) * s.slow_rate >> 8)
    return max(correlation, 0)


@inlined
def _weigh_lags(s: Record, p: Record, presence: Row) -> int:
    """Each lag gets a share by how well it has fitted. Gives how well the best ones do."""
    for knot in range(s.knots):
        store(s.weighted, knot, rounded(load(p.slopes, NEWEST + knot) * presence, 8))
    unit, squares, cubes = (1 << 40) // (_correlate(s, p, 0) + _LEAST_PITCH_ENERGY * s.knots), _NO_PITCH_WEIGHT, 0
    for lag in range(s.first_lag, s.last_lag + 1):
        fit = min(_correlate(s, p, lag) * unit >> 32, 256)
        s.lag_weights[lag], squares, cubes = fit * fit, squares + fit * fit, cubes + fit * fit * fit
    unit = (1 << 30) // squares
    for lag in range(s.first_lag, s.last_lag + 1):
        s.lag_weights[lag] = int(s.lag_weights[lag]) * unit >> 22
    return cubes * unit >> 30


@inlined
def _slope_by_pitch(s: Record, p: Record, ahead: int) -> Row:
    slope = load(s.is_band, 0) & 0
    for lag in range(s.first_lag, s.last_lag + 1):
        slope = slope + s.lag_weights[lag] * load(p.slopes, NEWEST - ahead + lag)
    return rounded(slope, 8)


@inlined
def describe(s: Record, p: Record, border: int) -> None:
    """Fill in the features, and the changes of level that the pitch predicts."""
    level, slope, features = load(p.levels, s.knots), load(p.slopes, NEWEST), p.features
    presence, change = presence_of(s, level, border), level & 0
    periodicity = _weigh_lags(s, p, presence)
    for knot in range(s.knots):
        store(p.slopes, NEWEST - 1 - knot, _slope_by_pitch(s, p, knot + 1))
        change = limited(change + load(p.slopes, NEWEST - 1 - knot))
        store(p.pitch_change, knot, change)
        store(p.nearby_pitch_change, knot, _nearby(s, change))
    rise, surprise, innovation = level - load(p.quick_level, 0), load(p.quick_surprise, 0), load(p.innovation, 0)
    # For means over the bands, weighted by their presence
    unit = (1 << 24) // (total(presence) + 64)
    store(features, 0, slope)
    store(features, 1, load(p.slopes, NEWEST + 1))
    store(features, 2, load(p.slopes, NEWEST + 2))
    store(features, 3, limited(rise))
    store(features, 4, limited(load(p.quick_level, 0) - load(p.slow_level, 0)))
    store(features, 5, innovation)
    store(features, 6, _nearby(s, slope))
    store(features, 7, total(presence * slope) * unit >> 24)
    store(features, 8, change)
    store(features, 9, _slope_by_pitch(s, p, 0))
    store(features, 10, limited(load(p.drift, 0) >> 1))
    store(features, 11, limited((level - s.base_level >> 2) - 128))
    store(features, 12, limited(level - border >> 1))
    store(features, 13, limited(_nearby(s, level) - level >> 1))
    store(features, 14, _compressed(surprise))
    store(features, 15, _compressed(load(p.slow_surprise, 0)))
    store(features, 16, _compressed(load(p.restlessness, 0)))
    store(features, 17, limited(load(p.last_strain, 0) - 256))
    store(features, 18, limited(load(p.strain, 0) - 256))
    store(features, 19, 2 * load(p.presence, 0) - 256)
    store(features, 20, _compressed((level & 0) + (total(presence * surprise) * unit >> 24)))
    store(features, 21, 4 * periodicity - 256)
    store(features, 22, p.doubt)
    store(features, 23, limited(total(presence * rise) * unit >> 24))
    # The smallest network stops here.
    store(features, 24, load(p.slopes, NEWEST + 3))
    store(features, 25, load(p.nearby_pitch_change, s.knots // 2))
    store(features, 26, load(p.pitch_change, 0))
    store(features, 27, load(p.pitch_change, s.knots // 2))
    store(features, 28, _compressed(_nearby(s, surprise)))
    store(features, 29, limited(border - s.base_level >> 1))
    store(features, 30, total(presence * innovation) * unit >> 24)
    store(features, 31, limited(_above(s, level) - _below(s, level) >> 2))
