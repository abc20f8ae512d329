"""What `fixed-K` is trained to do: lower its own encoder's cost, and bring a follower back into step.

The search has no gradient, and an encoder makes up for the errors of earlier blocks. So each block is learnt by itself,
from the features and the codeword that it really had.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient
from jax.typing import ArrayLike

from tonotope.audio import Floats
from tonotope.codecs.fixed.layout import EMPTY_CLASS
from tonotope.codecs.fixed.levels import UNIT_LEVEL
from tonotope.training.fixed.excerpts import LEVEL_SAMPLES
from tonotope.training.fixed.links import Setup, Tape
from tonotope.training.fixed.settings import FixedSettings
from tonotope.training.fixed.twin import decode
from tonotope.training.networks import Parameters, sigmoid

_USUAL_COST, _NEGLIGIBLE_COST, _NEGLIGIBLE_DISTANCE = 0.135, 0.01, 0.03
# In units of the reference level
_SELECTION_WIDTH, _NEAR_BORDER = 0.025, 0.1


def fixed_loss(
    parameters: Parameters, settings: FixedSettings, setup: Setup, tape: Tape
) -> tuple[Array, dict[str, Array]]:
    """Also gives its terms."""
    block = decode(parameters, setup, tape)
    counts = (setup.is_band[:, None] * (tape.chosen_class != EMPTY_CLASS)[..., None])[:, :, None]
    saturation = setup.saturation_level[:, None, None, None] / np.float32(UNIT_LEVEL)
    link_costs = _link_costs(settings, block.prediction[0], block.levels[0], counts, saturation, tape)
    # By the logarithm, so that all maps and rates count alike
    coding = jnp.log(link_costs) + settings.prediction_weight * jnp.log(
        _mean(_squared_error(block.prediction[0], tape), counts) + 2 * _NEGLIGIBLE_COST
    )
    # A link that is coded well has more to spare for losses.
    slack = stop_gradient(jnp.sqrt(jnp.clip(_USUAL_COST / link_costs, 0.1, 3)))
    terms = {
        "coding": jnp.mean(counts.max((2, 3)).mean(1) * coding),
        "lossy": jnp.mean(slack[::2] * _level_errors(block.levels, counts, saturation, setup, tape)),
        "distance": _distance(block.levels, counts, tape),
    }
    follower = settings.lossy_weight * terms["lossy"] + settings.distance_weight * terms["distance"]
    return terms["coding"] + follower, terms


def _mean(values: Array, counts: Array) -> Array:
    """For each link."""
    return (values * counts).sum((1, 2, 3)) / (values.shape[2] * counts.sum((1, 2, 3)) + 1)


def _squared_error(levels: Array, tape: Tape) -> Array:
    errors = levels - tape.target
    return jnp.square(errors) * jnp.where(errors > 0, tape.over_weight, tape.under_weight)


def _link_costs(
    settings: FixedSettings, prediction: Array, levels: Array, counts: Array, saturation: Floats, tape: Tape
) -> Array:
    costs, knots, borders = settings.costs, levels.shape[2], tape.borders[..., None]
    is_on = sigmoid((levels - borders - tape.margin[:, :, None]) / _SELECTION_WIDTH)
    wrongness = jnp.maximum(-tape.price, 0) + tape.price * is_on
    ratios = tape.kept_share + tape.power_share * (is_on * jnp.minimum(levels, saturation) ** 8).sum(2)
    level_cost = (8 + 2 * knots) / knots * costs.level_price * jnp.square((ratios - 1) / (ratios + 1))[:, :, None]

    # Squared error alone would make the envelopes too smooth, so their fluctuation is matched as well.
    is_wanted = tape.target > borders
    both = jnp.stack([levels, jnp.where(is_wanted, tape.target, jnp.minimum(stop_gradient(levels), borders))])
    weights = counts * (is_wanted | (levels > borders)) * tape.over_weight
    dullness = settings.liveliness_weight * _size_error(both - stop_gradient(prediction), weights)
    if knots > 1:
        # Where the input is unknown, so is its bend.
        joined = jnp.concatenate(
            [jnp.broadcast_to(tape.last_level[0, :, :, None] / UNIT_LEVEL, both[..., :1, :].shape), both], 3
        )
        is_known = (
            is_wanted[:, :, 1:] & is_wanted[:, :, :-1] & jnp.concatenate([is_wanted[:, :, :1], is_wanted[:, :, :-2]], 2)
        )
        dullness += settings.roughness_weight * _size_error(jnp.diff(joined, 2, 3), is_known * weights[:, :, :-1])
    dullness /= knots * counts.sum((1, 2, 3)) + 1
    return _mean(_squared_error(levels, tape) + wrongness + level_cost, counts) + dullness + _NEGLIGIBLE_COST


def _size_error(both: Array, weights: ArrayLike) -> Array:
    """For each link, how much two sets of values differ in each band's weighted norm."""
    coded, wanted = jnp.sqrt((weights * jnp.square(both)).sum((2, 3)) + 1e-4)
    return jnp.square(coded - wanted).sum(1)


def _level_errors(levels: Array, counts: Array, saturation: Floats, setup: Setup, tape: Tape) -> Array:
    """For each lossy link: how far the receiver's band levels lie from the sender's, against how much they swing."""
    sent, apart = stop_gradient(levels[0, ::2]), levels[1, ::2] - levels[0, ::2]
    # Only the difference has a gradient. Otherwise the network learns to hide errors by keeping bands under the border.
    levels, blocks, border = jnp.stack([sent, sent + apart]), jnp.arange(levels.shape[2]), tape.borders[::2, ..., None]
    # Where the maxima are contested, the receiver's border moves with the bands near it.
    nearness = counts[::2] * jnp.exp(-jnp.square((sent - border) / _NEAR_BORDER))
    is_contested = border > (setup.base_level[::2] / UNIT_LEVEL)[:, None, None, None] + 0.001
    shift = is_contested * (nearness * apart).sum(-1, keepdims=True) / (nearness.sum(-1, keepdims=True) + 0.3)
    kept, ages = jnp.exp(-2 * setup.block_samples[::2] / LEVEL_SAMPLES)[:, None, None], blocks[:, None] - blocks
    is_on = counts[::2] * sigmoid((levels - jnp.stack([border, border + shift])) / _SELECTION_WIDTH)
    powers = ((1 - kept) * kept ** jnp.abs(ages) * (ages >= 0)) @ (
        is_on * jnp.minimum(levels, saturation[::2]) ** 8
    ).mean(3)
    errors = setup.sensitivities[::2] * jnp.square(jnp.diff(jnp.sqrt(powers + 0.01), axis=0)[0]).mean(1)
    # Cap the error, since a band that is this far off is lost anyway.
    return jnp.asarray(4 * jnp.log1p(errors / 4).sum(1) / setup.is_band[::2].sum(1))


def _distance(levels: Array, counts: Array, tape: Tape) -> Array:
    """By the logarithm, which rewards a quick decay of any size of error."""
    apart = (counts * jnp.square(levels[1] - levels[0])).mean(2).sum(2) / (counts.sum((2, 3)) + 1)
    return jnp.asarray((tape.is_followed * jnp.log1p(apart / _NEGLIGIBLE_DISTANCE**2)).mean())
