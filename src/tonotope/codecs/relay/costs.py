"""What a `relay-K` encoder holds against an estimate. No decoder depends on any of this.

The cost is each band's weighted squared error, plus a price for being on the wrong side of the selection.
"""

import math

import numpy as np

from tonotope.codecs.relay.layout import Layout
from tonotope.codecs.relay.predictor import BANDS, rate_for
from tonotope.numerics.compiling import inlined
from tonotope.numerics.elementary import ONE, ZERO, log, maximum, minimum
from tonotope.numerics.records import Record, new_records, record_type
from tonotope.numerics.rows import dot, total
from tonotope.plumbing.settings import Settings


class Costs(Settings):
    """Chosen on the dev scenes. A model stores its own."""

    # On an envelope's squared error over: the envelope's own square, the band's recent power, all bands' recent
    # power, and a blend of the last two
    own_weight: float = 0.1
    band_weight: float = 0.5
    blend_weight: float = 0.4
    overall_weight: float = 0.05
    # All that is known of an unstimulated band is that it lies under the border.
    off_margin: float = 0.08
    undershoot_share: float = 0.01
    border_gap: float = 0.015
    border_width: float = 0.07
    # For a wrong selection: always, by the power that it adds or removes, and by the band level's squared error
    selection_price: float = 0.03
    power_price: float = 0.15
    level_price: float = 0.2
    # How much of a band's recent error in level the target makes up for
    level_feedback: float = 0.3
    level_memory_s: float = 0.01
    power_memory_s: float = 0.025


_ROW = (np.float32, BANDS)
AIMS = record_type(
    **dict.fromkeys(Costs.model_fields, np.float32), level_rate=np.float32, power_rate=np.float32,
    # Running means of squared envelopes: as sent, as received, and as sent with the border in place of the unknown
    sent_power=_ROW, received_power=_ROW, recent_power=_ROW,
    # The present frame. `wanted` drives are negative where unstimulated, and a positive price is on being stimulated.
    wanted=_ROW, target=_ROW, over_weight=_ROW, under_weight=_ROW, price=_ROW, row=_ROW, border=np.float32,
)  # fmt: skip


def new_aims(layout: Layout, costs: Costs) -> Record:
    aims, map = new_records(AIMS)[0], layout.map
    for name, value in costs:
        aims[name] = value
    aims.level_rate = rate_for(1 / map.frame_rate_hz, costs.level_memory_s)
    aims.power_rate = rate_for(layout.step_s, costs.power_memory_s)
    aims.recent_power = 1
    return aims


@inlined
def _power(drive: np.float32) -> np.float32:
    square = drive * drive
    return (square * square) * (square * square)


@inlined
def take_aim(aims: Record, predictor: Record) -> None:
    """Fill in the aims for the `wanted` drives."""
    a, base, count, weakest = aims, predictor.base_drive, 0, np.float32(np.inf)
    for band in range(predictor.band_count):
        count += a.wanted[band] >= 0
        weakest = minimum(a.wanted[band] if a.wanted[band] >= 0 else weakest, weakest)
    a.border = border = maximum(weakest - a.border_gap, base) if count >= predictor.maxima else base
    for band in range(BANDS):
        a.recent_power[band] += a.power_rate * (_power(maximum(a.wanted[band], border)) - a.recent_power[band])
    overall = dot(a.recent_power, predictor.is_band) / total(predictor.is_band)
    floor, kept, saturated = (
        np.float32(0.25) * _power(base),
        ONE - a.level_rate,
        np.float32(0.999) * predictor.saturation,
    )
    for band in range(BANDS):
        wanted, drive, recent = a.wanted[band], maximum(a.wanted[band], border), a.recent_power[band]
        is_on, power = wanted >= 0, _power(drive)
        blend = recent * math.sqrt(math.sqrt(overall / recent))
        relative = a.own_weight + power * (a.band_weight / recent + a.blend_weight / blend + a.overall_weight / overall)
        # An envelope's relative error is four times its drive's.
        weight = predictor.is_band[band] * relative * np.float32(16) / (drive * drive)

        sent = kept * a.sent_power[band] + (a.level_rate * power if is_on else ZERO) + floor
        without = kept * a.received_power[band] + floor
        error_off, error_on = log(without / sent), log((without + a.level_rate * power) / sent)
        price = a.selection_price + a.power_price * (relative - a.own_weight)
        price = (-price if is_on else price) + a.level_price * (error_on * error_on - error_off * error_off)

        correction = a.level_feedback * minimum(maximum(error_on, -0.5), 0.5) * np.float32(1 / 8)
        a.target[band] = wanted * (ONE - correction) if is_on else border - a.off_margin
        a.over_weight[band] = weight * (np.float32(0.05) if wanted > saturated else ONE)
        a.under_weight[band] = weight * (ONE if is_on else a.undershoot_share)
        a.price[band] = price * predictor.is_band[band]


@inlined
def note_frame(aims: Record, received: Record) -> None:
    """After each frame, with the drives that the decoder gives for it."""
    for band in range(BANDS):
        sent, heard = _power(maximum(aims.wanted[band], ZERO)), _power(maximum(received[band], ZERO))
        aims.sent_power[band] += aims.level_rate * (sent + np.float32(1e-6) - aims.sent_power[band])
        aims.received_power[band] += aims.level_rate * (heard + np.float32(1e-6) - aims.received_power[band])
