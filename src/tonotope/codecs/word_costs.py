"""What a `stream-B` encoder holds against a word.

The cost is the squared error, weighted by how much STOI would notice, plus a price for each band that lands on
the wrong side of the selection's border.
"""

from typing import NamedTuple

import numpy as np

from tonotope.audio import Floats
from tonotope.codecs.predictor import BANDS
from tonotope.numerics.compiling import inlined
from tonotope.numerics.lanes import WIDTH, Lanes, least, load, maximum, minimum, multiply_add, sqrt, store, where_less
from tonotope.strategies.maxima import count_on

OFF_DRIVE = -1.0
# An encoder's aims are one flat array with a value for each band in each of these parts. Two carry over between frames.
WANTED, TARGET, OVER_WEIGHT, UNDER_WEIGHT, PRICE, WRONG_SIDE, _ENERGY, _ERROR, AIMS_SIZE = range(0, 9 * BANDS, BANDS)


class Costs(NamedTuple):
    """A model stores these as its `costs` weights, in this order."""

    flat_weight: float
    relative_weight: float  # on a band's envelope over its recent RMS
    stoi_weight: float  # on a band's envelope over its recent mean square, as STOI weighs it
    undershoot_share: float  # of the weight, where an unstimulated band lies under its target
    off_margin: float  # how far under the border an unstimulated band's target lies
    selection_price: float
    stoi_price: float  # on the energy that a wrong selection adds or removes, over the recent energy
    full_frame_price: float  # a factor on the price where all maxima are taken
    border_gap: float  # how far under the least of the maxima the border lies
    border_width: float
    memory_rate: float  # of the recent energy, per frame
    error_feedback: float  # pushes the error to modulation rates that STOI and listeners hardly notice
    error_decay: float
    trial_price: float  # a factor on the price, for the decoder's own selection
    trial_width: float
    trial_drive_weight: float  # a factor on the weight, for the decoder's own drives


@inlined
def take_aim(aims: Floats, costs: Costs, importance: Floats, maxima: int, drive_offset: float) -> float:
    """Fill in the aims from the WANTED drives, and give the border. Lanes without importance count for nothing."""
    low, high = load(aims, WANTED), load(aims, WANTED + WIDTH)
    is_full = count_on(low, high) >= maxima
    ceiling = least(minimum(where_less(low, 0, np.inf, low), where_less(high, 0, np.inf, high))) if is_full else 0.0
    border = float(max(ceiling - costs.border_gap, 0.0))
    for lane in (0, WIDTH):
        wanted, share, energy = load(aims, WANTED + lane), load(importance, lane), load(aims, _ENERGY + lane)
        target = where_less(wanted, 0, ceiling - costs.off_margin, wanted)
        root = maximum(target, border) + drive_offset
        envelope = root * root
        power = envelope * envelope
        energy += costs.memory_rate * (where_less(wanted, 0, 0, power) + 1e-6 - energy)
        recent = energy + 0.05 * power
        weight = share * (
            costs.flat_weight + envelope * (costs.relative_weight / sqrt(recent) + costs.stoi_weight / recent)
        )
        price = costs.selection_price + costs.stoi_price * share * power / recent
        store(aims, _ENERGY + lane, energy)
        store(aims, TARGET + lane, target + where_less(wanted, 0, 0, costs.error_feedback * load(aims, _ERROR + lane)))
        store(aims, OVER_WEIGHT + lane, weight)
        store(aims, UNDER_WEIGHT + lane, weight * where_less(wanted, 0, costs.undershoot_share, 1))
        store(aims, PRICE + lane, price * where_less(0, share, costs.full_frame_price if is_full else 1.0, 0))
        store(aims, WRONG_SIDE + lane, where_less(wanted, 0, 1, -1))
    return border


@inlined
def wrongness(values: Lanes, border: float, slope: Lanes) -> Lanes:
    """From -1/2 well on the right side of the border to 1/2 well on the wrong one."""
    return minimum(maximum((values - border) * slope, -0.5), 0.5)


@inlined
def carry_error(aims: Floats, costs: Costs, states: Floats, estimates_offset: int) -> None:
    for lane in (0, WIDTH):
        wanted = load(aims, WANTED + lane)
        error = wanted - load(states, estimates_offset + lane)
        store(
            aims,
            _ERROR + lane,
            where_less(wanted, 0, 0, multiply_add(costs.error_decay, load(aims, _ERROR + lane), error)),
        )
