"""How a `relay-K` encoder picks a step's words: a beam search, stage by stage.

The stages cost every codeword against the sent pattern's border. The last few survivors are then costed by what
the decoder would really select.
"""

import numpy as np

from tonotope.audio import Floats
from tonotope.codecs.relay.layout import COMMON_ROW, GAIN_ROW, MOST_STAGES, MOST_WORDS
from tonotope.codecs.relay.predictor import BANDS, EMPTY_WORD
from tonotope.numerics.compiling import inlined
from tonotope.numerics.elementary import ONE, ZERO, Single, clip, multiply_add
from tonotope.numerics.records import Record, record_type
from tonotope.numerics.rows import ROW_STEP, index_of_least

# The best candidate at each place in a vector survives, which needs no sorting.
_SURVIVORS = ROW_STEP
# For each stage after the first
CANDIDATES = 512
_INFINITE = np.float32(np.inf)

SEARCH = record_type(
    # The paths so far, and those of the stage before
    estimates=(np.float32, (2, BANDS, _SURVIVORS)), gains=(np.float32, (2, _SURVIVORS)),
    changes=(np.float32, (BANDS, MOST_WORDS)), costs=(np.float32, MOST_WORDS), shares=(np.float32, BANDS),
    best_costs=(np.float32, _SURVIVORS), ranks=(np.float32, _SURVIVORS), beam=(np.int32, _SURVIVORS),
    words=(np.int32, (MOST_STAGES, _SURVIVORS)), parents=(np.int32, (MOST_STAGES, _SURVIVORS)),
)  # fmt: skip


@inlined
def choose_words(search: Record, aims: Record, predictor: Record, table: Floats) -> None:
    """Into `predictor.words`."""
    s, p, beam_size = search, predictor, 1
    for band in range(BANDS):
        s.estimates[1, band, 0], s.shares[band] = p.next_mean[band], 1
    s.beam[0], s.gains[1, 0] = 0, 1
    for stage in range(p.stage_count):
        if stage > 0:
            beam_size = min(CANDIDATES >> p.stage_bits[stage], (1 << p.stage_bits[stage - 1]) - 1, _SURVIVORS)
            for place in range(beam_size):
                s.beam[place] = index_of_least(s.best_costs)
                s.best_costs[s.beam[place]] = _INFINITE
        _extend(s, aims, p, table, stage, beam_size)
    _cost_selections(s, aims, p, (p.stage_count - 1) % 2)
    path = index_of_least(s.best_costs)
    for stage in range(p.stage_count - 1, -1, -1):
        p.words[stage], path = s.words[stage, path], s.parents[stage, path]


@inlined
def _squared_error(aims: Record, band: int, estimate: Single) -> Single:
    error = estimate - aims.target[band]
    return error * error * (aims.over_weight[band] if error > 0 else aims.under_weight[band])


@inlined
def _extend(s: Record, aims: Record, p: Record, table: Floats, stage: int, beam_size: int) -> None:
    """Try every word of a stage on each path of the beam."""
    now, before, count = stage % 2, 1 - stage % 2, 1 << p.stage_bits[stage]
    padded, first = max(count, _SURVIVORS), p.first_words[stage]
    commons = table[COMMON_ROW, first:]
    for band in range(p.band_count):
        codewords = table[p.table_rows[stage, band], first:]
        scale, common = s.shares[band] * p.scale[band], s.shares[band] * p.common[band]
        for word in range(padded):
            s.changes[band, word] = multiply_add(scale, codewords[word], common * commons[word])
        s.shares[band] *= p.decay[band]
    # Where stages are still to come, the side of the border is less settled.
    slope = np.float32(0.5) / (aims.border_width * (ONE if stage == p.stage_count - 1 else np.float32(1.5)))
    for place in range(_SURVIVORS):
        s.best_costs[place], s.words[stage, place], s.parents[stage, place] = _INFINITE, 1, s.beam[0]
    for path in s.beam[:beam_size]:
        gain = s.gains[before, path]
        for word in range(padded):
            s.costs[word] = ZERO if word < count and (stage > 0 or word != EMPTY_WORD) else _INFINITE
        for band in range(p.band_count):
            error_so_far = s.estimates[before, band, path] - aims.target[band]
            over, under, price = aims.over_weight[band], aims.under_weight[band], aims.price[band]
            side_at_target = (aims.target[band] - aims.border) * slope
            for word in range(padded):
                error = multiply_add(gain, s.changes[band, word], error_so_far)
                side = clip(multiply_add(error, slope, side_at_target), -0.5, 0.5)
                cost = multiply_add(error * (over if error > 0 else under), error, s.costs[word])
                s.costs[word] = multiply_add(price, side, cost)
        for group in range(0, padded, _SURVIVORS):
            costs = s.costs[group:]
            for place in range(_SURVIVORS):
                is_better = costs[place] < s.best_costs[place]
                s.words[stage, place] = group + place if is_better else s.words[stage, place]
                s.parents[stage, place] = path if is_better else s.parents[stage, place]
                s.best_costs[place] = costs[place] if is_better else s.best_costs[place]
    for place in range(_SURVIVORS):
        kept, path = np.uintp(s.words[stage, place]), np.uintp(s.parents[stage, place])
        gain = s.gains[before, path]
        s.gains[now, place] = table[GAIN_ROW, first + np.intp(kept)] if stage == 0 else gain
        for band in range(p.band_count):
            s.estimates[now, band, place] = multiply_add(gain, s.changes[band, kept], s.estimates[before, band, path])


@inlined
def _cost_selections(s: Record, aims: Record, p: Record, side: int) -> None:
    estimates, maxima = s.estimates[side], np.float32(p.maxima)
    for place in range(_SURVIVORS):
        s.best_costs[place] = ZERO if s.best_costs[place] < _INFINITE else _INFINITE
    for band in range(p.band_count):
        for place in range(_SURVIVORS):
            s.ranks[place] = ZERO if estimates[band, place] >= p.base_drive else maxima
        for rival in range(p.band_count):
            for place in range(_SURVIVORS):
                s.ranks[place] += ONE if estimates[rival, place] > estimates[band, place] else ZERO
        for place in range(_SURVIVORS):
            price = aims.price[band] if s.ranks[place] < maxima else ZERO
            s.best_costs[place] += _squared_error(aims, band, estimates[band, place]) + price
