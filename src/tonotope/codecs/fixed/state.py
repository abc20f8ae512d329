"""The tables and the state of a `fixed-K` decoder, all integers. An encoder keeps the same, to know what is heard."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tonotope.codecs.fixed.layout import (
    BANDS,
    ECHO_SAMPLES,
    FORMS,
    KINDS,
    MOST_BLOCK_FRAMES,
    MOST_CLASSES,
    MOST_FEATURES,
    MOST_HEADS,
    MOST_HIDDEN,
    MOST_KNOTS,
    MOST_LAG,
    MOST_SHAPES,
    ROTATIONS,
    SHORTEST_HOP_SAMPLES,
    TERMS,
    TRAITS,
    Layout,
)
from tonotope.codecs.fixed.levels import MOST_LEVELS, scale_of
from tonotope.numerics.integer_rows import paired
from tonotope.numerics.records import Records, new_records, record_type

Tables = Mapping[str, NDArray[Any]]
# The fractional bits of: the network's weights, shapes and the classes' scales, and shares
WEIGHT_BITS, SHAPE_BITS, SHARE_BITS = 10, 8, 8
NOT_STIMULATED = -1
# Lowering the output gently changes the magnitudes by at most this RMS, in 4096ths.
_GENTLE_ERROR = 112
_PADDED_TERMS = TERMS + TERMS % 2
_ROW, _KNOT_ROWS = (np.int32, BANDS), (np.int32, (MOST_KNOTS, BANDS))

# Fixed for a link. The weights are in pairs, and the biases are those of the link's traits.
TABLE_FIELDS: dict[str, Any] = dict(
    hidden_weights=(np.int32, (MOST_HIDDEN, MOST_FEATURES // 2)), hidden_biases=(np.int32, (MOST_HIDDEN, BANDS)),
    head_weights=(np.int32, (MOST_HEADS, MOST_HIDDEN // 2)), head_biases=(np.int32, (MOST_HEADS, BANDS)),
    taps=(np.int32, (MOST_KNOTS, _PADDED_TERMS // 2)), traits=(np.int16, (TRAITS, BANDS)),
    means=(np.int16, (MOST_CLASSES, MOST_KNOTS, BANDS)), scales=(np.int16, (MOST_CLASSES, BANDS)),
    shapes=(np.int16, (KINDS, MOST_SHAPES, MOST_KNOTS)), magnitudes=(np.int16, MOST_LEVELS),
    is_band=_ROW, band_numbers=_ROW, slots=(np.uint8, BANDS),
    # For each group
    kinds=(np.uint8, BANDS), group_order=(np.uint8, BANDS), step_bits=(np.uint8, (len(FORMS), BANDS)),
    rotations=(np.uint8, (BANDS, ROTATIONS)),
    knot_frames=(np.uint8, MOST_KNOTS), next_knots=(np.uint8, MOST_BLOCK_FRAMES),
    knot_shares=(np.int32, MOST_BLOCK_FRAMES),
    **dict.fromkeys(("base_level", "saturation_level", "quick_rate", "slow_rate", "per_knot"), np.int32),
    **dict.fromkeys(
        ("band_count", "group_count", "group_bands", "maxima", "hop_samples", "block_frames", "knots", "block_bits",
         "class_bits", "shape_bits", "feature_count", "hidden_count", "first_lag", "last_lag", "echo_frames",
         "renewal_blocks", "warm_up_blocks", "gentle_repayment"),
        np.int64,
    ),
)  # fmt: skip
STATE = record_type(
    **TABLE_FIELDS,
    # Which of the two predictors makes the output, and in how many blocks the other takes over, if it runs
    has_started=np.int64, leader=np.int64, warm_up_left=np.int64, is_at_rest=np.int64,
    # The present block. Bit n of `empty_frames` is for frame n. `block_shape` includes the class's scale.
    chosen_class=np.int64, empty_frames=np.int64, renews=np.int64, is_lost=np.int64, form=np.int64,
    strength_code=np.int64, shape_indices=(np.uint8, BANDS),
    block_shape=_KNOT_ROWS, block_mean=_KNOT_ROWS,
    # Each frame's stimulated levels over the base level, and its magnitudes
    stimulated=(np.int32, (MOST_BLOCK_FRAMES, BANDS)), output=(np.int32, (MOST_BLOCK_FRAMES, BANDS)),
    # For concealment: the last frames that were decoded without a gap, in a ring, and how many have been lost since
    echo=(np.int32, (ECHO_SAMPLES // SHORTEST_HOP_SAMPLES, BANDS)), newest_echo=np.int64, lost_frames=np.int64,
    echo_count=np.int64, was_empty=np.int64,
    # The gain that the last stated strength called for, and concealment's excess in strength times samples
    gain=np.int64, gain_samples=np.int64, excess=np.int64, samples_since_gap=np.int64,
    # Working memory
    keys=_ROW, lag_weights=(np.int32, MOST_LAG + 1), weighted=_KNOT_ROWS, terms=(np.int32, (_PADDED_TERMS, BANDS)),
    hidden=(np.int32, (MOST_HIDDEN, BANDS)), heads=(np.int32, (MOST_HEADS, BANDS)),
    pairs=(np.int32, (MOST_FEATURES // 2, BANDS)),
)  # fmt: skip
PREDICTOR = record_type(
    # The last knot's levels before the latest block, then that block's
    levels=(np.int32, (MOST_KNOTS + 1, BANDS)),
    # From knot to knot, with the newest first. The first MOST_KNOTS rows are those that the pitch predicts.
    slopes=(np.int32, (2 * MOST_KNOTS + MOST_LAG, BANDS)),
    # The latest block's last innovation and mean shape's size, then running means
    innovation=_ROW, last_strain=_ROW, quick_level=_ROW, slow_level=_ROW, quick_surprise=_ROW, slow_surprise=_ROW,
    restlessness=_ROW, drift=_ROW, strain=_ROW, presence=_ROW, correlations=(np.int32, MOST_LAG + 8), doubt=np.int64,
    # For the next block
    features=(np.int32, (MOST_FEATURES, BANDS)), pitch_change=_KNOT_ROWS, nearby_pitch_change=_KNOT_ROWS,
    prediction=_KNOT_ROWS, scale=_KNOT_ROWS, common=_ROW,
)  # fmt: skip


def new_state(layout: Layout) -> Records:
    """An array of one record, which still needs its tables."""
    records, scale = new_records(STATE), scale_of(layout.map)
    s, mode, bands = records[0], layout.mode, layout.map.band_count
    s.magnitudes[: len(scale.magnitudes)], s.traits[:, :bands] = scale.magnitudes, layout.traits.T
    groups, s.band_numbers = layout.group_count, np.arange(BANDS)
    s.is_band[:bands], s.slots[:bands], s.kinds[:groups] = 1, layout.slots, layout.kinds[:: mode.group_bands]
    s.group_count, s.group_bands, s.group_order[:groups] = groups, mode.group_bands, layout.group_order
    s.step_bits[:, :groups], s.rotations[:groups] = [layout.step_bits(form) for form in FORMS], layout.rotations
    s.knot_frames[: mode.knots], before = layout.knot_frames, -1
    for knot, last in enumerate(layout.knot_frames):
        for frame in range(before + 1, last + 1):
            s.next_knots[frame], s.knot_shares[frame] = knot, ((frame - before) << SHARE_BITS) // (last - before)
        before = last
    s.band_count, s.maxima, s.hop_samples = bands, layout.map.maxima, layout.hop_samples
    s.block_frames, s.knots, s.block_bits = layout.block_frames, mode.knots, layout.block_bits
    s.class_bits, s.shape_bits, s.per_knot = layout.class_bits, mode.shape_bits, 256 // mode.knots
    s.feature_count, s.hidden_count = mode.features, mode.hidden
    s.first_lag, s.last_lag = layout.lags[0], layout.lags[-1]
    s.base_level, s.saturation_level = scale.base_level, scale.saturation_level
    s.quick_rate, s.slow_rate = layout.mean_rates
    s.renewal_blocks, s.warm_up_blocks = layout.renewal_blocks, layout.warm_up_blocks
    s.gentle_repayment, s.output[:, bands:] = math.isqrt(_GENTLE_ERROR**2 * bands), NOT_STIMULATED
    s.echo_frames, s.was_empty = ECHO_SAMPLES // layout.hop_samples, 1
    return records


def install_tables(states: Records, tables: Tables) -> None:
    """Into links of the tables' mode."""
    for field, name in (("hidden_weights", "hidden"), ("head_weights", "heads"), ("taps", "taps")):
        weights = paired(np.pad(tables[name], [(0, 0), (0, tables[name].shape[1] % 2)]))
        states[field][:, : len(weights), : weights.shape[1]] = weights
    states["shapes"][:, :, : tables["shapes"].shape[1], : tables["shapes"].shape[2]] = tables["shapes"]
    for field, name in (("hidden_biases", "hidden_traits"), ("head_biases", "head_traits")):
        states[field][:, : len(tables[name])] = tables[name].astype(np.int32) @ states["traits"]
    classes, knots, _ = tables["means"].shape
    states["means"][:, :classes, :knots] = np.moveaxis(tables["means"][..., states["slots"]], 2, 0)
    states["scales"][:, :classes] = np.moveaxis(tables["scales"][:, states["slots"]], 1, 0)


def copy_of(records: Records) -> Records:
    """Unlike NumPy's own copy, it starts on a cache line."""
    copy = new_records(records.dtype, len(records))
    copy.view(np.uint8)[:] = records.view(np.uint8)
    return copy
