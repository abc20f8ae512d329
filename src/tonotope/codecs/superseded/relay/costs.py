"""What a `relay-K` encoder holds against an estimate. No decoder depends on any of this.

The cost is each band's weighted squared error, plus a price for being on the wrong side of the selection. Both also
count the error in the band's recent level, so a step makes up for the errors of those before it.

The closest code vector mostly falls short, which would lower a spectrum's peaks and fill its valleys. So the encoder
scales up the residual to compensate.
"""

import math

import numpy as np

from tonotope.codecs.superseded.relay.layout import Layout
from tonotope.codecs.superseded.relay.predictor import BANDS, rate_for
from tonotope.numerics.compiling import inlined
from tonotope.numerics.elementary import ONE, ZERO, clip, log, maximum, minimum
from tonotope.numerics.records import Record, new_records, record_type
from tonotope.numerics.rows import dot, total
from tonotope.plumbing.settings import Settings


class Costs(Settings):
    """Chosen on the dev scenes. A model stores its own."""

    # On an envelope's squared error over: the envelope's own square, the band's recent power, all bands' recent
    # power, and a blend of the last two
    own_weight: float = 0.15
    band_weight: float = 0.6
    blend_weight: float = 0.32
    overall_weight: float = 0.03
    # All that is known of an unstimulated band is that it lies under the border.
    off_margin: float = 0.08
    undershoot_share: float = 0.01
    border_gap: float = 0.015
    border_width: float = 0.07
    # For a wrong selection: always, and by the power that it adds or removes
    selection_price: float = 0.03
    power_price: float = 0.15
    # On the squared log of a band's recent power as received over as sent, each plus a share of the border's
    level_price: float = 2.2
    level_floor: float = 0.05
    level_memory_s: float = 0.01
    # An error in level lasts, so the target makes up for more of it than one step's cost would.
    level_feedback: float = 1.5
    power_memory_s: float = 0.008
    # The target also moves: against the lasting error in level, away from the prediction, with the band's log power
    # over all bands', and past the saturation level, which would otherwise clip only the errors above it
    drift_feedback: float = 3
    drift_memory_s: float = 0.05
    lead: float = 0.2
    contrast: float = 0.08
    overshoot: float = 0.06


_ROW = (np.float32, BANDS)
TARGETS = record_type(
    **dict.fromkeys(Costs.model_fields, np.float32), level_rate=np.float32, power_rate=np.float32,
    drift_rate=np.float32,
    # Running means of squared envelopes: as sent, as received, and as sent with the border in place of the unknown
    sent_power=_ROW, received_power=_ROW, recent_power=_ROW,
    # The running mean of the log of the second over the first
    drift=_ROW,
    # The present frame. `wanted` drives are negative where unstimulated, and a positive price is on being stimulated.
    wanted=_ROW, target=_ROW, over_weight=_ROW, under_weight=_ROW, price=_ROW, row=_ROW, border=np.float32,
)  # fmt: skip


def new_targets(layout: Layout, costs: Costs) -> Record:
    targets, map = new_records(TARGETS)[0], layout.map
    for name, value in costs:
        targets[name] = value
    targets.level_rate = rate_for(1 / map.frame_rate_hz, costs.level_memory_s)
    targets.power_rate = rate_for(layout.step_s, costs.power_memory_s)
    targets.drift_rate = rate_for(layout.step_s, costs.drift_memory_s)
    targets.recent_power = 1
    return targets


@inlined
def _power(drive: np.float32) -> np.float32:
    square = drive * drive
    return (square * square) * (square * square)


@inlined
def set_targets(targets: Record, predictor: Record) -> None:
    """Fill in the targets for the `wanted` drives."""
    a, base, count, weakest = targets, predictor.base_drive, 0, np.float32(np.inf)
    for band in range(predictor.band_count):
        count += a.wanted[band] >= 0
        weakest = minimum(a.wanted[band] if a.wanted[band] >= 0 else weakest, weakest)
    a.border = border = maximum(weakest - a.border_gap, base) if count >= predictor.maxima else base
    for band in range(BANDS):
        a.recent_power[band] += a.power_rate * (_power(maximum(a.wanted[band], border)) - a.recent_power[band])
    overall = dot(a.recent_power, predictor.is_band) / total(predictor.is_band)
    floor, kept, saturated = (
        np.float32(0.25) * _power(base) + a.level_floor * _power(border),
        ONE - a.level_rate,
        np.float32(0.999) * predictor.saturation,
    )
    # A field that is read in one branch alone would keep the loop from being vectorised.
    level_rate, level_price, off_target, undershoot = (
        a.level_rate,
        a.level_price,
        border - a.off_margin,
        a.undershoot_share,
    )
    feedback = level_price * a.level_feedback
    _compensate_shrinkage(a, predictor, overall, floor, saturated)
    for band in range(BANDS):
        wanted, drive, recent = a.wanted[band], maximum(a.wanted[band], border), a.recent_power[band]
        is_on, power = wanted >= 0, _power(drive)
        blend = recent * math.sqrt(math.sqrt(overall / recent))
        relative = a.own_weight + power * (a.band_weight / recent + a.blend_weight / blend + a.overall_weight / overall)
        # An envelope's relative error is four times its drive's.
        weight = relative * np.float32(16) / (drive * drive)

        sent = kept * a.sent_power[band] + (level_rate * power if is_on else ZERO) + floor
        without = kept * a.received_power[band] + floor
        error_off, error_on = log(without / sent), log((without + a.level_rate * power) / sent)
        price = a.selection_price + a.power_price * (relative - a.own_weight)
        price = (-price if is_on else price) + a.level_price * (error_on * error_on - error_off * error_off)

        # Near the wanted drive, the level's error is a straight line.
        slope = np.float32(8) * a.level_rate * power / ((without + a.level_rate * power) * drive)
        weight += level_price * slope * slope if is_on else ZERO
        shift = feedback * clip(error_on, -1, 1) * slope / weight
        beyond = a.target[band]
        a.target[band] = beyond - shift if is_on else off_target
        a.over_weight[band] = predictor.is_band[band] * weight * (np.float32(0.05) if wanted > saturated else ONE)
        a.under_weight[band] = predictor.is_band[band] * weight * (ONE if is_on else undershoot)
        a.price[band] = predictor.is_band[band] * price


@inlined
def _compensate_shrinkage(
    a: Record, predictor: Record, overall: np.float32, floor: np.float32, saturated: np.float32
) -> None:
    """Into `target`, for the bands that are stimulated."""
    border, overshoot = a.border, a.overshoot
    for band in range(BANDS):
        error = log((a.received_power[band] + floor) / (a.sent_power[band] + floor))
        a.drift[band] += a.drift_rate * (clip(error, -1, 1) - a.drift[band])
        # A typical band has 1/e of the mean power.
        standing = clip(log(a.recent_power[band] / overall) + ONE, -4, 2)
        # A power's relative change is eight times its drive's.
        wanted, rise = a.wanted[band], (a.contrast * standing - a.drift_feedback * a.drift[band]) / np.float32(8)
        rise += overshoot if wanted > saturated else ZERO
        a.target[band] = wanted * (ONE + rise) + a.lead * (wanted - maximum(predictor.next_mean[band], border))


@inlined
def note_frame(targets: Record, received: Record) -> None:
    """After each frame, with the drives that the decoder gives for it."""
    for band in range(BANDS):
        sent, heard = _power(maximum(targets.wanted[band], ZERO)), _power(maximum(received[band], ZERO))
        targets.sent_power[band] += targets.level_rate * (sent + np.float32(1e-6) - targets.sent_power[band])
        targets.received_power[band] += targets.level_rate * (heard + np.float32(1e-6) - targets.received_power[band])
