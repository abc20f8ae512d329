"""What a `fixed-K` encoder holds against a block's levels. No decoder depends on any of this.

A band's cost has three parts: the weighted squared error of its levels, a price for each frame in which it is on the
wrong side of the selection, and the error in its power over the last 10 ms or so. That last part lets a block make up
for the errors of those before it. Levels are counted here in units of the reference level.
"""

import math

import numpy as np
from pydantic import Field

from tonotope.audio import SAMPLE_RATE_HZ, Floats
from tonotope.codecs.fixed.layout import BANDS, MOST_BLOCK_FRAMES, MOST_KNOTS, Layout
from tonotope.codecs.fixed.levels import FULL_MAGNITUDE, UNIT_LEVEL, scale_of
from tonotope.numerics.compiling import inlined
from tonotope.numerics.elementary import ONE, ZERO, Single, clip, exp, log, maximum, minimum
from tonotope.numerics.records import Record, Records, new_records, record_type
from tonotope.plumbing.settings import Settings
from tonotope.strategies.loudness import loudness_growth


class Costs(Settings):
    """Chosen on the dev scenes. A model stores its own."""

    # On an envelope's squared error over: the envelope's own square, the band's recent power, all bands' recent
    # power, and a blend of the last two
    own_weight: float = 0.25
    band_weight: float = 0.6
    blend_weight: float = 0.32
    overall_weight: float = 0.15
    power_memory_s: float = 0.008
    # The next block is predicted mostly from the last knot.
    last_knot_weight: float = 1.3
    # All that is known of an unstimulated band is that it lies under the border of the selection. Falling far below
    # costs a small share of its weight, and more if it was stimulated lately and may have to come back.
    off_margin: float = 0.1
    undershoot_share: float = 0.01
    lately_on_share: float = 0.04
    # The share that lying too high costs in an empty frame
    empty_share: float = 0.05
    # A band that has long been silent is kept lower still, so that a lost packet does not lift it over the base level.
    absent_margin: float = 0.16
    border_gap: float = 0.012
    border_width: float = Field(0.07, ge=0.001)
    # The decoder's border lies higher than the sender's, so a band that is seldom selected must clear it by this much.
    rare_margin: float = 0.03
    # For a wrong selection: always, and by the power that it adds or removes
    selection_price: float = 0.2
    power_price: float = 0.25
    # Where fewer bands than the maxima are stimulated, the border is the base level itself. It is then sharp, and a
    # wrong selection costs this much more, shared among the stimulated bands.
    base_width: float = Field(0.01, ge=0.001)
    sparse_price: float = 1.5
    # On the squared log of a band's recent power as received over as sent, each plus a share of the border's
    level_price: float = Field(1.3, gt=0)
    level_feedback: float = 1.15
    level_floor: float = 0.05
    level_memory_s: float = 0.01
    # The target for a saturated band lies past the saturation level, which clips only the errors above it.
    overshoot: float = 0.06
    # The closest shape mostly falls short, so the target lies further from the prediction by this share.
    lead: float = 0.12
    # For choosing a class: the weighted squared error that the shapes are expected to leave in a knot, the price of a
    # scale that is wider than that, and the share of an unstimulated band's weight that counts in this price
    class_noise: float = 0.05
    class_price: float = 0.55
    off_scale_share: float = 0.2
    # Summed magnitudes may exceed the input's by this share, and for a short while by more. Past that, a block is sent
    # as empty. This happens only where the bits are far too few for the sound.
    most_excess: float = 0.05
    # A block states its strength if its frames' summed magnitudes or their numbers of stimulated bands are under these.
    stated_sum: float = 0.8
    stated_bands: float = 4.5
    # It also does if the bands' means over 20 and 150 ms differ by less than this share.
    steady_share: float = 0.07
    # Under this sum, the least error in level multiplies the magnitudes. So the block states the input's strength if
    # its own is higher by more than the share, and the decoder scales it down.
    faint_sum: float = 0.25
    faint_excess: float = 0.12


_ROW, _KNOT_ROWS = (np.float32, BANDS), (np.float32, (MOST_KNOTS, BANDS))
_TINY, _UNREACHED_LEVEL = np.float32(1e-6), np.float32(10)
# The excess that is allowed is the present sound for so long, and a little more for the onset of a weak one.
_EXCESS_S, _LEAST_EXCESS, _EXCESS_MEMORY_S = np.float32(0.015), np.float32(0.01), 0.5
_STEADY_MEMORIES_S = (0.02, 0.15)
TARGETS = record_type(
    **dict.fromkeys(Costs.model_fields, np.float32), level_rate=np.float32, power_rate=np.float32,
    # envelope / reference = base_envelope + span * (exp(exponent * magnitude) - 1)
    base_envelope=np.float32, span=np.float32, exponent=np.float32, base_level=np.float32, saturated=np.float32,
    # Running means of squared envelopes: as sent, as received, and as sent with the border in place of the unknown
    sent_power=_ROW, received_power=_ROW, recent_power=_ROW,
    # Of magnitudes summed over bands and seconds: what was received beyond `most_excess`, and this block's as sent
    excess=np.float32, sent_sum=np.float32, frame_s=np.float32, excess_rate=np.float32,
    # This block's stimulated cells, the blocks since the last empty one, and the time since a strength was stated
    quick_magnitudes=_ROW, slow_magnitudes=_ROW, quick_rate=np.float32, slow_rate=np.float32, is_steady=np.int64,
    sent_count=np.float32, age_blocks=np.int64, unstated_samples=np.int64, is_scaled_down=np.int64,
    # The present block. `wanted` is 0 where unstimulated, and a positive price is on being stimulated.
    wanted=(np.float32, (MOST_BLOCK_FRAMES, BANDS)), borders=(np.float32, MOST_KNOTS),
    ramp_width=np.float32, selection_prices=(np.float32, MOST_KNOTS), predicted=_KNOT_ROWS,
    scale=_KNOT_ROWS, common=_ROW,
    target=_KNOT_ROWS, over_weight=_KNOT_ROWS, under_weight=_KNOT_ROWS, price=_KNOT_ROWS,
    # received over sent power, after the block = kept_share + power_share * the sum of its knots' powers
    kept_share=_ROW, power_share=_ROW, margin=_ROW,
    is_band=_ROW, row=_ROW, sums=_ROW, depth=_ROW, relative_weight=_ROW,
)  # fmt: skip


def new_targets(layout: Layout, costs: Costs) -> Records:
    records, scale = new_records(TARGETS), scale_of(layout.map)
    base, saturation, steepness = loudness_growth(layout.map)
    t, block_s = records[0], layout.block_samples / SAMPLE_RATE_HZ
    for name, value in costs:
        t[name] = value
    t.level_rate, t.power_rate, t.excess_rate = (
        -math.expm1(-block_s / memory_s) for memory_s in (costs.level_memory_s, costs.power_memory_s, _EXCESS_MEMORY_S)
    )
    t.base_envelope, t.span = base / scale.reference, (saturation - base) / steepness / scale.reference
    t.exponent, t.base_level = math.log1p(steepness), scale.base_level / UNIT_LEVEL
    t.saturated = (scale.saturation_level - 2) / UNIT_LEVEL
    t.quick_rate, t.slow_rate = (-math.expm1(-block_s / memory_s) for memory_s in _STEADY_MEMORIES_S)
    t.frame_s = layout.hop_samples / SAMPLE_RATE_HZ
    t.recent_power, t.is_band[: layout.map.band_count] = 1, 1
    return records


@inlined
def power_of(level: Single) -> Single:
    level = level * level
    level = level * level
    return level * level


@inlined
def read_frames(t: Record, s: Record, magnitudes: Floats, first: int) -> None:
    """Fill in `wanted`, `empty_frames` and the sums of what is sent. Frames past the end repeat the last one."""
    s.empty_frames, base_envelope, span, exponent = 0, t.base_envelope, t.span, t.exponent
    t.sent_count = ZERO
    for band in range(BANDS):
        t.sums[band] = 0
    for frame in range(s.block_frames):
        source, count = np.uintp(min(first + frame, len(magnitudes) - 1)), np.int32(0)
        for band in range(s.band_count):
            t.row[band] = magnitudes[source, band]
        for band in range(BANDS):
            is_on = (t.row[band] >= 0) & (t.is_band[band] > 0)
            envelope = base_envelope + span * (exp(exponent * maximum(t.row[band], ZERO)) - ONE) + _TINY
            t.wanted[frame, band] = math.sqrt(math.sqrt(envelope)) if is_on else ZERO
            t.sums[band] += t.row[band] if is_on else ZERO
            count = np.int32(count + np.int32(is_on))
        s.empty_frames |= (count == 0) << frame
        t.sent_count += np.float32(count)
    for band in range(BANDS):
        t.quick_magnitudes[band] += t.quick_rate * (t.sums[band] + _TINY - t.quick_magnitudes[band])
        t.slow_magnitudes[band] += t.slow_rate * (t.sums[band] + _TINY - t.slow_magnitudes[band])
        t.row[band] = abs(t.quick_magnitudes[band] - t.slow_magnitudes[band]) - t.steady_share * t.slow_magnitudes[band]
    t.sent_sum = unsteadiness = ZERO
    for band in range(s.band_count):
        t.sent_sum, unsteadiness = t.sent_sum + t.sums[band], unsteadiness + t.row[band]
    t.is_steady = unsteadiness < 0


@inlined
def is_too_strong(t: Record, s: Record) -> bool:
    """Whether the output so far has exceeded the input by more than is allowed."""
    return bool(t.excess > _LEAST_EXCESS + _EXCESS_S * t.sent_sum / np.float32(s.block_frames))


@inlined
def set_targets(t: Record, s: Record, p: Record) -> None:
    overall, lead = _follow_powers(t, s), t.lead
    own_weight, undershoot, overshoot, saturated = t.own_weight, t.undershoot_share, t.overshoot, t.saturated
    power_price, lately_on_share = t.power_price, t.lately_on_share
    absent_margin, absent_power = t.absent_margin, np.float32(1e-4) * power_of(t.base_level) + _TINY + _TINY
    for band in range(BANDS):
        recent = t.recent_power[band]
        blend = recent * math.sqrt(math.sqrt(overall / recent))
        t.relative_weight[band] = t.band_weight / recent + t.blend_weight / blend + t.overall_weight / overall
        t.common[band] = np.float32(p.common[band]) * np.float32(1 / (256 * UNIT_LEVEL))
        t.depth[band] = absent_margin if t.sent_power[band] < absent_power else ZERO
        t.row[band] = undershoot + lately_on_share * minimum(np.float32(10) * t.sent_power[band] / recent, ONE)
    for knot in range(s.knots):
        frame, border, selection_price = s.knot_frames[knot], t.borders[knot], t.selection_prices[knot]
        uncontested = ONE if border <= t.base_level else ZERO
        emphasis, off_target = t.last_knot_weight if 0 < knot == s.knots - 1 else ONE, border - t.off_margin
        for band in range(BANDS):
            wanted, predicted = t.wanted[frame, band], np.float32(p.prediction[knot, band]) * np.float32(1 / UNIT_LEVEL)
            is_on, level = wanted > 0, maximum(wanted, border)
            depth = t.depth[band] * uncontested
            by_power = power_of(level) * t.relative_weight[band]
            # An envelope's relative error is four times its level's.
            weight = t.is_band[band] * emphasis * (own_weight + by_power) * np.float32(16) / (level * level)
            beyond, off_share = wanted * (ONE + overshoot) if wanted > saturated else wanted, t.row[band]
            beyond = beyond + lead * (wanted - maximum(predicted, border))
            t.scale[knot, band] = np.float32(p.scale[knot, band]) * np.float32(1 / (16 * UNIT_LEVEL))
            price = selection_price + power_price * by_power
            t.predicted[knot, band], t.target[knot, band] = predicted, beyond if is_on else off_target - depth
            t.over_weight[knot, band] = weight * (np.float32(0.05) if wanted > saturated else ONE)
            t.under_weight[knot, band] = weight * (ONE if is_on else off_share)
            t.price[knot, band] = -price if is_on else price
        if s.empty_frames >> frame & 1:
            _disregard_knot(t, knot)
    if s.knots == 1:
        _fold_in_powers(t)


@inlined
def _disregard_knot(t: Record, knot: int) -> None:
    """A frame that is marked as empty stays so at any level, which then matters only for the next prediction."""
    t.borders[knot] = _UNREACHED_LEVEL
    for band in range(BANDS):
        t.over_weight[knot, band] *= t.empty_share
        t.price[knot, band] = ZERO


@inlined
def _fold_in_powers(t: Record) -> None:
    """With one knot, the error in power is nearly a straight function of the level's, which saves the search much."""
    price, feedback, border = np.float32(2.5) * t.level_price, t.level_feedback, t.borders[0]
    for band in range(BANDS):
        is_on, level, kept = t.price[0, band] < 0, maximum(t.target[0, band], border), t.kept_share[band]
        added = t.power_share[band] * power_of(minimum(level, t.saturated))
        error_off, error_on = log(kept), log(kept + added)
        slope = np.float32(8) * added / ((kept + added) * level) if is_on else ZERO
        t.price[0, band] += price * (error_on * error_on - error_off * error_off)
        t.over_weight[0, band] += price * slope * slope
        t.under_weight[0, band] += price * slope * slope
        t.target[0, band] -= feedback * price * clip(error_on, -1, 1) * slope / (t.under_weight[0, band] + _TINY)
        t.kept_share[band], t.power_share[band] = ONE, ZERO


@inlined
def _follow_powers(t: Record, s: Record) -> Single:
    """Find the borders and bring the running powers up to date. Gives the mean of the bands' recent powers."""
    knots, mean_border = s.knots, ZERO
    for band in range(BANDS):
        t.row[band] = 0
    for knot in range(knots):
        frame, count, weakest = s.knot_frames[knot], 0, np.float32(np.inf)
        for band in range(s.band_count):
            wanted = t.wanted[frame, band]
            count, weakest = count + (wanted > 0), minimum(wanted if wanted > 0 else np.float32(np.inf), weakest)
        is_contested = s.maxima <= count < s.band_count
        t.borders[knot] = border = maximum(weakest - t.border_gap, t.base_level) if is_contested else t.base_level
        t.selection_prices[knot] = t.selection_price + (
            ZERO if is_contested else t.sparse_price / np.float32(count + 1)
        )
        mean_border += border / np.float32(knots)
        for band in range(BANDS):
            t.row[band] += power_of(maximum(t.wanted[frame, band], border))
    per_knot, overall = ONE / np.float32(knots), _TINY
    for band in range(BANDS):
        t.recent_power[band] += t.power_rate * (per_knot * t.row[band] + _TINY - t.recent_power[band])
        t.row[band] = 0
    for band in range(s.band_count):
        overall += t.recent_power[band]
    overall /= np.float32(s.band_count)
    for frame in range(s.block_frames):
        for band in range(BANDS):
            t.row[band] += power_of(t.wanted[frame, band])
    floor = np.float32(0.25) * power_of(t.base_level) + t.level_floor * power_of(mean_border) + _TINY
    rate, per_frame = t.level_rate, ONE / np.float32(s.block_frames)
    is_contested = mean_border > t.base_level + np.float32(0.001)
    margin, t.ramp_width = (t.rare_margin, t.border_width) if is_contested else (ZERO, t.base_width)
    for band in range(BANDS):
        t.sent_power[band] += rate * (per_frame * t.row[band] + _TINY - t.sent_power[band])
        unit = ONE / (t.sent_power[band] + floor)
        t.kept_share[band] = ((ONE - rate) * t.received_power[band] + floor) * unit
        t.power_share[band] = rate * per_knot * unit
        rarity = maximum(ONE - t.received_power[band] / t.recent_power[band], ZERO)
        needs_power = t.kept_share[band] < np.float32(0.85)
        t.margin[band] = margin * rarity if needs_power else ZERO
    return overall


@inlined
def note_received(t: Record, s: Record, strength: int) -> None:
    """After each block, with what the decoder gives for it."""
    base, unit = s.base_level, np.float32(1 / UNIT_LEVEL)
    for band in range(BANDS):
        t.row[band] = 0
    for frame in range(s.block_frames):
        for band in range(BANDS):
            level = s.stimulated[frame, band]
            t.row[band] += power_of(unit * np.float32(np.int32(level + base))) if level >= 0 else ZERO
    excess = np.float32(strength * s.block_frames / FULL_MAGNITUDE) - (ONE + t.most_excess) * t.sent_sum
    t.excess = maximum((ONE - t.excess_rate) * t.excess + t.frame_s * excess, ZERO)
    rate, per_frame = t.level_rate, ONE / np.float32(s.block_frames)
    for band in range(BANDS):
        t.received_power[band] += rate * (per_frame * t.row[band] + _TINY - t.received_power[band])
