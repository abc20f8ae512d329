"""How a `relay-K` encoder picks a step's codewords: a beam search, stage by stage.

The stages cost every code vector against the sent pattern's border. The last few survivors are then costed by what
the decoder would really select.
"""

import math

import numpy as np

from tonotope.audio import Floats
from tonotope.codecs.superseded.relay.layout import COMMON_ROW, GAIN_ROW, MOST_CODEWORDS, MOST_STAGES
from tonotope.codecs.superseded.relay.predictor import BANDS, EMPTY_CODEWORD
from tonotope.numerics import candidates
from tonotope.numerics.compiling import inlined
from tonotope.numerics.elementary import ONE, ZERO, multiply_add
from tonotope.numerics.records import Record, record_type
from tonotope.numerics.rows import ROW_STEP, index_of_least

# The best candidate at each place in a vector survives, which needs no sorting.
_SURVIVORS = ROW_STEP
# For each stage after the first
CANDIDATES = 512
_INFINITE = np.float32(np.inf)

SEARCH = record_type(
    # The paths so far, and those of the stage before
    estimates=(np.float32, (2, _SURVIVORS, BANDS)), gains=(np.float32, (2, _SURVIVORS)),
    changes=(np.float32, (BANDS, MOST_CODEWORDS)), costs=(np.float32, MOST_CODEWORDS), shares=(np.float32, BANDS),
    by_band=(np.float32, (BANDS, _SURVIVORS)), terms=(np.float32, (candidates.TERM_COUNT, BANDS)),
    best_costs=(np.float32, _SURVIVORS), labels=(np.float32, _SURVIVORS), beam=(np.int32, _SURVIVORS),
    codewords=(np.int32, (MOST_STAGES, _SURVIVORS)), parents=(np.int32, (MOST_STAGES, _SURVIVORS)),
)  # fmt: skip


@inlined
def choose_codewords(search: Record, targets: Record, predictor: Record, table: Floats) -> None:
    """Into `predictor.codewords`."""
    s, p, beam_size = search, predictor, 1
    for band in range(BANDS):
        s.estimates[1, 0, band], s.shares[band] = p.next_mean[band], 1
        s.terms[candidates.ABOVE, band] = math.sqrt(targets.over_weight[band])
        s.terms[candidates.BELOW, band] = -math.sqrt(targets.under_weight[band])
        s.terms[candidates.RAMP_PRICE, band] = targets.price[band]
    s.beam[0], s.gains[1, 0] = 0, 1
    for stage in range(p.stage_count):
        if stage > 0:
            beam_size = min(CANDIDATES >> p.stage_bits[stage], (1 << p.stage_bits[stage - 1]) - 1, _SURVIVORS)
            for place in range(beam_size):
                s.beam[place] = index_of_least(s.best_costs)
                s.best_costs[s.beam[place]] = _INFINITE
        _extend(s, targets, p, table, stage, beam_size)
    _cost_selections(s, targets, p, (p.stage_count - 1) % 2)
    path = index_of_least(s.best_costs)
    for stage in range(p.stage_count - 1, -1, -1):
        p.codewords[stage], path = s.codewords[stage, path], s.parents[stage, path]


@inlined
def _extend(s: Record, targets: Record, p: Record, table: Floats, stage: int, beam_size: int) -> None:
    """Try every codeword of a stage on each path of the beam."""
    now, before, count = stage % 2, 1 - stage % 2, 1 << p.stage_bits[stage]
    padded, first = max(count, 2 * _SURVIVORS), p.first_codewords[stage]
    commons = table[COMMON_ROW, first:]
    for band in range(p.band_count):
        vectors = table[p.table_rows[stage, band], first:]
        scale, common = s.shares[band] * p.scale[band], s.shares[band] * p.common[band]
        for codeword in range(padded):
            s.changes[band, codeword] = multiply_add(scale, vectors[codeword], common * commons[codeword])
        s.shares[band] *= p.decay[band]
    # Where stages are still to come, the side of the border is less settled.
    slope = np.float32(0.5) / (targets.border_width * (ONE if stage == p.stage_count - 1 else np.float32(1.5)))
    for band in range(BANDS):
        s.terms[candidates.RAMP_SLOPE, band] = slope
        s.terms[candidates.RAMP_OFFSET, band] = (targets.target[band] - targets.border) * slope + np.float32(0.5)
    for place in range(_SURVIVORS):
        s.best_costs[place], s.labels[place] = _INFINITE, s.beam[0] * MOST_CODEWORDS + 1
    for path in s.beam[:beam_size]:
        for band in range(BANDS):
            s.terms[candidates.OFFSET, band] = s.estimates[before, path, band] - targets.target[band]
        candidates.hinged_costs(s.changes, s.gains[before, path], s.terms, p.band_count, padded, s.costs)
        for codeword in range(count, _SURVIVORS):
            s.costs[codeword] = _INFINITE
        if stage == 0:
            s.costs[EMPTY_CODEWORD] = _INFINITE
        candidates.keep_cheaper(s.costs, count, path * MOST_CODEWORDS, s.best_costs, s.labels)
    for place in range(_SURVIVORS):
        label = np.uintp(s.labels[place])
        kept, path = label % np.uintp(MOST_CODEWORDS), label // np.uintp(MOST_CODEWORDS)
        s.codewords[stage, place], s.parents[stage, place], gain = kept, path, s.gains[before, path]
        s.gains[now, place] = table[GAIN_ROW, first + np.intp(kept)] if stage == 0 else gain
        for band in range(p.band_count):
            s.estimates[now, place, band] = multiply_add(gain, s.changes[band, kept], s.estimates[before, path, band])


@inlined
def _cost_selections(s: Record, targets: Record, p: Record, side: int) -> None:
    estimates = s.by_band
    for place in range(_SURVIVORS):
        for band in range(p.band_count):
            estimates[band, place] = s.estimates[side, place, band]
        s.best_costs[place] = ZERO if s.best_costs[place] < _INFINITE else _INFINITE
    for band in range(p.band_count):
        target, over, under = targets.target[band], targets.over_weight[band], targets.under_weight[band]
        for place in range(_SURVIVORS):
            error = estimates[band, place] - target
            s.best_costs[place] += error * error * (over if error > 0 else under)
    candidates.add_prices_of_largest(estimates, p.band_count, p.maxima, p.base_drive, targets.price, s.best_costs)
