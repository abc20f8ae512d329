"""What both ends of a link run, on the codewords alone.

    mean + gain * sum over stages of decay^stage * (scale * code vector + common * its share)  =  estimate
      ^                                                                                             |
      +------- network <------- features of each band's past, its neighbours' and all bands' <------+

The state depends only on arithmetic that IEEE 754 fixes, in a fixed order and never fused, so every processor
keeps the very same bits. Released weights depend on every constant.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from tonotope.audio import Floats
from tonotope.codecs.superseded.relay.layout import COMMON_ROW, GAIN_ROW, MOST_STAGES, SLOTS, Layout
from tonotope.codecs.superseded.relay.network import (
    COMMON_HEAD,
    DECAY_HEAD,
    FEATURES,
    FIRST_SIZE,
    HEADS,
    OFFSET_HEAD,
    SCALE_HEAD,
    SECOND_SIZE,
    TAPS,
    specialise,
    traits,
)
from tonotope.numerics.compiling import inlined, subroutine
from tonotope.numerics.elementary import ONE, ZERO, Single, clip, maximum, minimum
from tonotope.numerics.ranking import border_of_largest
from tonotope.numerics.records import Record, new_records, record_type
from tonotope.numerics.rows import dot, mix_rows, padded_size, total

BANDS = padded_size(SLOTS)
# In place of the first stage's codeword
EMPTY_CODEWORD, LOST_CODEWORD = 0, -1
# How far an estimate may lie under the base level, and above saturation
ROOM_UNDER, ROOM_ABOVE = np.float32(0.6), np.float32(0.5)
TAP_GAIN, UNIT_SCALE, UNIT_DECAY = np.float32(0.25), np.float32(0.05), np.float32(0.75)
EMPTY_MARGIN = np.float32(0.04)
# A receiver that has just missed codewords is told so for a while, and may then hold less to its past.
FIRST_DOUBT = np.float32(0.6)
_QUICK_S, _SLOW_S, _PITCH_S = 0.004, 0.012, 0.012
_SHORTEST_PERIOD_S, _LONGEST_PERIOD_S = 0.0025, 0.014
LAGS = 16
_ROW, _HALF, _FOUR = (np.float32, BANDS), np.float32(0.5), np.float32(4)

PREDICTOR = record_type(
    # Fixed for a link
    first_weights=(np.float32, (FIRST_SIZE, FEATURES)), first_biases=(np.float32, (FIRST_SIZE, BANDS)),
    second_weights=(np.float32, (SECOND_SIZE, FIRST_SIZE)), second_biases=(np.float32, (SECOND_SIZE, BANDS)),
    head_weights=(np.float32, (HEADS, SECOND_SIZE)), head_biases=(np.float32, (HEADS, BANDS)),
    is_band=_ROW, is_period=(np.float32, LAGS),
    table_rows=(np.int32, (MOST_STAGES, BANDS)),
    first_codewords=(np.int64, MOST_STAGES), stage_bits=(np.int64, MOST_STAGES),
    stage_count=np.int64, band_count=np.int64, maxima=np.int64, step_frames=np.int64,
    base_drive=np.float32, saturation=np.float32,
    quick_rate=np.float32, slow_rate=np.float32, pitch_rate=np.float32,
    # The present step. `unit_innovation` is the innovation over the scale.
    codewords=(np.int64, MOST_STAGES), estimate=_ROW, innovation=_ROW, unit_innovation=_ROW,
    # The past: running means, and each step's change with the newest first
    earlier_innovation=_ROW, quick_mean=_ROW, slow_mean=_ROW, quick_surprise=_ROW, slow_surprise=_ROW,
    restlessness=_ROW, drift=_ROW, strain=_ROW, presence=_ROW, slopes=(np.float32, (LAGS + 1, BANDS)),
    correlations=(np.float32, LAGS + 1), doubt=np.float32,
    # The next step
    next_mean=_ROW, scale=_ROW, decay=_ROW, common=_ROW,
    # Working memory
    features=(np.float32, (FEATURES, BANDS)), first=(np.float32, (FIRST_SIZE, BANDS)),
    second=(np.float32, (SECOND_SIZE, BANDS)), heads=(np.float32, (HEADS, BANDS)), row=_ROW, shares=_ROW,
    next_slope=_ROW, present_slope=_ROW, bordered=(np.float32, (4, BANDS + 16)),
)  # fmt: skip
LAYER_FIELDS = (("first_weights", "first_biases"), ("second_weights", "second_biases"), ("head_weights", "head_biases"))


def new_predictor(layout: Layout, weights: Mapping[str, Floats]) -> Record:
    """It still needs a `reset`."""
    predictor, map = new_records(PREDICTOR)[0], layout.map
    # In float64, so that differences between processors vanish in the rounding
    layers = specialise(weights, traits(layout))
    for names, (matrix, biases) in zip(LAYER_FIELDS, layers, strict=False):
        predictor[names[0]], predictor[names[1]][:, :SLOTS] = matrix, biases
    for index, stage in enumerate(stages := layout.stages):
        predictor.stage_bits[index], predictor.first_codewords[index] = stage.bits, stage.first_codeword
        predictor.table_rows[index, : map.band_count] = stage.rows
    predictor.stage_count, predictor.step_frames = len(stages), layout.step_frames
    predictor.band_count, predictor.maxima, predictor.is_band[: map.band_count] = map.band_count, map.maxima, 1
    predictor.base_drive = layout.drive(map.loudness.base_level)
    predictor.saturation = layout.drive(map.loudness.saturation_level)
    predictor.quick_rate, predictor.slow_rate, predictor.pitch_rate = (
        rate_for(layout.step_s, memory_s) for memory_s in (_QUICK_S, _SLOW_S, _PITCH_S)
    )
    periods_s = np.arange(1, LAGS + 1) * layout.step_s
    predictor.is_period = (periods_s > max(_SHORTEST_PERIOD_S, layout.step_s)) & (periods_s < _LONGEST_PERIOD_S)
    return predictor


def rate_for(step_s: float, memory_s: float) -> float:
    """The share of each step in a running mean."""
    return step_s / (memory_s + step_s / 2)


@subroutine
def reset(predictor: Record) -> None:
    """As after a long silence."""
    p = predictor
    p.doubt = FIRST_DOUBT
    for band in range(BANDS):
        p.estimate[band] = p.quick_mean[band] = p.slow_mean[band] = p.next_mean[band] = p.base_drive - EMPTY_MARGIN
        p.innovation[band] = p.quick_surprise[band] = p.slow_surprise[band] = p.restlessness[band] = 0
        p.drift[band] = p.strain[band] = p.presence[band] = 0
    for lag in range(LAGS + 1):
        p.correlations[lag] = 0
        for band in range(BANDS):
            p.slopes[lag, band] = 0


@inlined
def growth(value: Any) -> Any:
    """Nearly exp(value), for values from -6 to 3, by multiplication alone."""
    value = ONE + value * np.float32(1 / 16)
    value = value * value
    value = value * value
    value = value * value
    return value * value


@subroutine
def take_codewords(predictor: Record, table: Floats) -> None:
    """Make the estimate of `predictor.codewords`, and predict the next step."""
    p = predictor
    is_coded, gain = p.codewords[0] > EMPTY_CODEWORD, ONE
    for band in range(BANDS):
        p.earlier_innovation[band], p.innovation[band], p.unit_innovation[band], p.shares[band] = (
            p.innovation[band],
            0,
            0,
            1,
        )
    for stage in range(p.stage_count if is_coded else 0):
        codeword = p.first_codewords[stage] + p.codewords[stage]
        for band in range(p.band_count):
            p.row[band] = table[p.table_rows[stage, band], codeword]
        common = table[COMMON_ROW, codeword]
        for band in range(BANDS):
            share = gain * p.shares[band] * p.is_band[band]
            p.unit_innovation[band] += share * p.row[band]
            p.innovation[band] += share * (p.scale[band] * p.row[band] + p.common[band] * common)
            p.shares[band] *= p.decay[band]
        gain = table[GAIN_ROW, codeword] if stage == 0 else gain
    highest = p.base_drive - EMPTY_MARGIN if p.codewords[0] == EMPTY_CODEWORD else p.saturation + ROOM_ABOVE
    for lag in range(LAGS, 0, -1):
        for band in range(BANDS):
            p.slopes[lag, band] = p.slopes[lag - 1, band]
    for band in range(BANDS):
        estimate = clip(p.next_mean[band] + p.innovation[band], p.base_drive - ROOM_UNDER, highest)
        p.slopes[0, band], p.estimate[band] = (estimate - p.estimate[band]) * p.is_band[band], estimate
    _describe(p, _remember(p))
    _predict(p)


@inlined
def _remember(p: Record) -> Single:
    """Update the running means, and give the border of the selection."""
    for band in range(BANDS):
        p.row[band] = p.estimate[band] if p.is_band[band] > 0 else -ONE
    kept, dropped = border_of_largest(p.row, p.band_count, p.maxima)
    border = maximum(_HALF * (kept + dropped), p.base_drive) if p.maxima < p.band_count else p.base_drive
    # A lost codeword says nothing of how surprising the sound is.
    heard = ZERO if p.codewords[0] == LOST_CODEWORD else ONE
    quick, slow = p.quick_rate, p.slow_rate
    p.doubt = maximum(p.doubt - slow * (p.doubt + np.float32(0.01)), ZERO) if heard else FIRST_DOUBT
    for band in range(BANDS):
        p.quick_mean[band] += quick * (p.estimate[band] - p.quick_mean[band])
        p.slow_mean[band] += slow * (p.estimate[band] - p.slow_mean[band])
        # The small offsets keep a long silence from decaying into slow subnormal numbers.
        surprise = abs(p.innovation[band]) + np.float32(1e-6)
        p.quick_surprise[band] += heard * quick * (surprise - p.quick_surprise[band])
        p.slow_surprise[band] += heard * slow * (surprise - p.slow_surprise[band])
        p.restlessness[band] += heard * slow * (abs(p.slopes[0, band]) + np.float32(1e-6) - p.restlessness[band])
        p.drift[band] += quick * (p.unit_innovation[band] + np.float32(1e-6) - p.drift[band])
        p.strain[band] += heard * quick * (abs(p.unit_innovation[band]) + np.float32(1e-6) - p.strain[band])
        is_on = clip(_HALF + np.float32(3) * (p.estimate[band] - border), np.float32(0.02), ONE) * p.is_band[band]
        p.presence[band] += slow * (is_on - p.presence[band])
        p.shares[band] = is_on
    return border


@inlined
def _follow_pitch(p: Record) -> Single:
    """Predict slopes from those a period ago, over all the periods that fit. Gives how well the best ones do."""
    for band in range(BANDS):
        p.row[band] = p.slopes[0, band] * p.shares[band]
        p.next_slope[band] = p.present_slope[band] = 0
    for lag in range(LAGS + 1):
        p.correlations[lag] += p.pitch_rate * (dot(p.row, p.slopes[lag]) + np.float32(1e-12) - p.correlations[lag])
    weight_sum, fit_sum, unit = np.float32(2e-3), ZERO, ONE / (p.correlations[0] + np.float32(1e-3))
    for lag in range(1, LAGS + 1):
        fit = clip(p.correlations[lag] * unit, np.float32(1e-3), ONE) * p.is_period[lag - 1]
        weight = fit * fit
        weight_sum, fit_sum = weight_sum + weight, fit_sum + weight * fit
        for band in range(BANDS):
            p.next_slope[band] += weight * p.slopes[lag - 1, band]
            p.present_slope[band] += weight * p.slopes[lag, band]
    for band in range(BANDS):
        p.next_slope[band] /= weight_sum
        p.present_slope[band] /= weight_sum
    return fit_sum / weight_sum


@inlined
def _describe(p: Record, border: Single) -> None:
    """Fill in the features, each scaled to about 1."""
    periodicity = _follow_pitch(p)
    unit = _FOUR / (total(p.shares) + ONE)
    slope, innovation = unit * dot(p.shares, p.slopes[0]), unit * dot(p.shares, p.innovation)
    rise = unit * (dot(p.shares, p.estimate) - dot(p.shares, p.quick_mean))
    quick_surprise = math.sqrt(unit * dot(p.shares, p.quick_surprise) + np.float32(0.01))
    slow_surprise = math.sqrt(unit * dot(p.shares, p.slow_surprise) + np.float32(0.01))
    level = dot(p.is_band, p.estimate) / np.float32(p.band_count)
    kind = ONE if p.codewords[0] == LOST_CODEWORD else -ONE if p.codewords[0] == EMPTY_CODEWORD else p.doubt

    # With one more band at each end, which repeats the last
    estimates, slopes, next_slopes, surprises = p.bordered[0], p.bordered[1], p.bordered[2], p.bordered[3]
    for band in range(BANDS):
        estimates[band + 1], slopes[band + 1] = p.estimate[band], p.slopes[0, band]
        next_slopes[band + 1], surprises[band + 1] = p.next_slope[band], p.quick_surprise[band]
    for row in range(len(p.bordered)):
        p.bordered[row, 0], p.bordered[row, p.band_count + 1] = p.bordered[row, 1], p.bordered[row, p.band_count]

    two, features = np.float32(2), p.features
    for band in range(BANDS):
        estimate = p.estimate[band]
        features[0, band] = _FOUR * p.slopes[0, band]
        features[1, band] = _FOUR * p.slopes[1, band]
        features[2, band] = _FOUR * p.slopes[2, band]
        features[3, band] = _FOUR * (estimate - p.quick_mean[band])
        features[4, band] = _FOUR * (p.quick_mean[band] - p.slow_mean[band])
        features[5, band] = _FOUR * p.next_slope[band]
        features[6, band] = _FOUR * p.present_slope[band]
        features[7, band] = _FOUR * p.innovation[band]
        features[8, band] = two * (slopes[band] + slopes[band + 2])
        features[9, band] = two * (next_slopes[band] + next_slopes[band + 2])
        features[10, band] = slope
        features[11, band] = _HALF * p.drift[band]
        features[12, band] = estimate - p.base_drive - _HALF
        features[13, band] = two * (estimate - border)
        features[14, band] = two * (estimates[band] - estimate)
        features[15, band] = two * (estimates[band + 2] - estimate)
        features[16, band] = _root(p.quick_surprise[band])
        features[17, band] = _root(p.slow_surprise[band])
        features[18, band] = _root(p.restlessness[band])
        features[19, band] = _root(_HALF * (surprises[band] + surprises[band + 2]))
        features[20, band] = _HALF * minimum(abs(p.unit_innovation[band]), np.float32(8))
        features[21, band] = p.strain[band] - ONE
        features[22, band] = two * p.presence[band] - ONE
        features[23, band] = _FOUR * p.earlier_innovation[band]
        features[24, band] = rise
        features[25, band] = innovation
        features[26, band] = two * quick_surprise - ONE
        features[27, band] = two * slow_surprise - ONE
        features[28, band] = two * (border - p.base_drive)
        features[29, band] = _FOUR * periodicity - ONE
        features[30, band] = level - p.base_drive
        features[31, band] = kind


@inlined
def _root(size: Single) -> Single:
    return np.float32(6) * math.sqrt(size + np.float32(0.002)) - np.float32(1.3)


@inlined
def _predict(p: Record) -> None:
    mix_rows(p.first_weights, p.first_biases, p.features, p.first, p.band_count, ZERO)
    mix_rows(p.second_weights, p.second_biases, p.first, p.second, p.band_count, ZERO)
    mix_rows(p.head_weights, p.head_biases, p.second, p.heads, p.band_count, np.float32(-np.inf))
    for band in range(BANDS):
        p.row[band] = p.heads[OFFSET_HEAD, band]
    for tap in range(TAPS):
        for band in range(BANDS):
            p.row[band] += p.heads[tap, band] * p.features[tap, band]
    for band in range(BANDS):
        p.next_mean[band] = clip(
            p.estimate[band] + TAP_GAIN * p.row[band], p.base_drive - ROOM_UNDER, p.saturation + ROOM_ABOVE
        )
        p.scale[band] = UNIT_SCALE * growth(clip(p.heads[SCALE_HEAD, band], -5, 2.5))
        p.decay[band] = UNIT_DECAY * growth(clip(_HALF * p.heads[DECAY_HEAD, band], -1.5, 0.4))
        p.common[band] = UNIT_SCALE * clip(p.heads[COMMON_HEAD, band], -10, 10)
