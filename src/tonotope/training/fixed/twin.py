"""One block of `fixed-K` in JAX and real numbers, from recorded features to levels in units of the reference level."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient
from jax.typing import ArrayLike

from tonotope.codecs.fixed.layout import (
    BANDS,
    COMMON_HEAD,
    FIRST_SCALE_HEAD,
    GATED_FEATURES,
    KINDS,
    NEARBY_PITCH_HEAD,
    OFFSET_HEAD,
    PITCH_HEAD,
    SIGNED_FEATURES,
    Mode,
    table_shapes,
)
from tonotope.codecs.fixed.levels import UNIT_LEVEL
from tonotope.codecs.fixed.prediction import (
    LEAST_SCALE_HEAD,
    MOST_SCALE_HEAD,
    ROOM_ABOVE,
    ROOM_UNDER,
    SCALE_OFFSET,
)
from tonotope.codecs.fixed.state import SHAPE_BITS, WEIGHT_BITS, Tables
from tonotope.codecs.fixed.tables import LARGEST
from tonotope.codecs.slots import SLOTS
from tonotope.training.fixed.links import Setup, Tape
from tonotope.training.networks import Parameters

# Each table's integer for a parameter of 1. The classes' scales are learnt as logarithms.
_MEAN_UNIT = 48
_UNITS = {"means": _MEAN_UNIT, "scales": 2**SHAPE_BITS, "shapes": 2**SHAPE_BITS}
_FEATURE_UNIT = 256


class Block(NamedTuple):
    """(sender and follower, links, blocks, knots, bands)"""

    prediction: Array
    levels: Array


def initial_parameters(mode: Mode, rng: np.random.Generator) -> Parameters:
    """Random classes and shapes that are smooth over time and frequency, and a predictor that holds the last level."""
    shapes, places = table_shapes(mode), np.arange(mode.knots)
    parameters = {name: np.zeros(shape) for name, shape in shapes.items()}
    parameters["hidden"], parameters["hidden_traits"], parameters["heads"] = (
        rng.normal(0, size, shapes[name]) for name, size in (("hidden", 0.18), ("hidden_traits", 0.1), ("heads", 0.02))
    )
    parameters["head_traits"][COMMON_HEAD, -KINDS:] = 1
    parameters["head_traits"][FIRST_SCALE_HEAD:, -KINDS:] = 0.7 + 0.3 * places[:, None]
    parameters["taps"][:, SIGNED_FEATURES:] = 0.5
    parameters["taps"][:, 3:5] = -0.1 * (1 + places[:, None])
    classes, knots = shapes["means"][:2]
    smoothing = np.linalg.cholesky(0.75 ** (places[:, None] - places) ** 2 + 0.02 * np.eye(knots))
    sizes = rng.normal(0, 0.4, (classes, 1))
    ripples = np.cos(np.pi * np.arange(4)[:, None] * (np.arange(SLOTS) + 0.5) / SLOTS) * [[1], [0.6], [0.4], [0.3]]
    parameters["means"] = np.exp(sizes)[..., None] * (smoothing @ rng.standard_normal((classes, knots, 4)) @ ripples)
    parameters["scales"] = sizes + 0.2 * rng.standard_normal((classes, 4)) @ ripples
    members = np.arange(mode.group_bands)
    across_bands = np.linalg.cholesky(0.3 ** np.abs(members[:, None] - members))
    parameters["shapes"] = rng.standard_normal(shapes["shapes"]) @ np.kron(across_bands, smoothing).T
    return {name: values.astype(np.float32) for name, values in parameters.items()}


def within_range(parameters: Parameters) -> Parameters:
    limits = {name: largest / _UNITS.get(name, 2**WEIGHT_BITS) for name, largest in LARGEST.items()}
    limits["scales"] = np.log(limits["scales"])
    return {name: values.clip(-limits[name], limits[name]) for name, values in parameters.items()}


def integer_tables(parameters: Parameters) -> Tables:
    values = {name: np.asarray(part) for name, part in parameters.items()}
    values["scales"] = np.exp(values["scales"])
    return {name: np.rint(_UNITS.get(name, 2**WEIGHT_BITS) * part).astype(np.int16) for name, part in values.items()}


def decode(parameters: Parameters, setup: Setup, tape: Tape) -> Block:
    features, traits = jnp.moveaxis(tape.features, 3, 0) / _FEATURE_UNIT, setup.traits / _FEATURE_UNIT

    def layer(name: str, biases: str, inputs: Array) -> Array:
        return jnp.asarray(
            jnp.tensordot(parameters[name], inputs, 1) + (parameters[biases] @ traits).swapaxes(0, 1)[:, None, :, None]
        )

    heads = layer("heads", "head_traits", jax.nn.relu(layer("hidden", "hidden_traits", features)))
    gated = heads[:OFFSET_HEAD] * jnp.stack([features[index] for index in GATED_FEATURES])
    terms = jnp.concatenate([features[:SIGNED_FEATURES], gated, heads[OFFSET_HEAD, None]])
    change = _FEATURE_UNIT * jnp.moveaxis(jnp.tensordot(parameters["taps"], terms, 1), 0, 3)
    by_knot = heads[..., None, :]
    change += by_knot[PITCH_HEAD] * tape.pitch_change + by_knot[NEARBY_PITCH_HEAD] * tape.nearby_pitch_change
    lowest, highest = (
        (level)[:, None, None, None] for level in (setup.base_level - ROOM_UNDER, setup.saturation_level + ROOM_ABOVE)
    )
    prediction = _held(change + tape.last_level[..., None, :], lowest, highest)

    powers = _held(heads[FIRST_SCALE_HEAD:], LEAST_SCALE_HEAD / _FEATURE_UNIT, MOST_SCALE_HEAD / _FEATURE_UNIT)
    wholes = jnp.floor(jnp.moveaxis(powers, 0, 3))
    scale = jnp.exp2(wholes + SCALE_OFFSET - 4) * (1 + jnp.moveaxis(powers, 0, 3) - wholes)
    by_slot = jax.nn.one_hot(setup.slots, SLOTS)
    means = jnp.einsum("lbks,lns->lbkn", parameters["means"][tape.chosen_class], by_slot)
    class_scale = jnp.exp(jnp.einsum("lbs,lns->lbn", parameters["scales"][tape.chosen_class], by_slot))
    knots, bands = parameters["taps"].shape[0], np.arange(BANDS)
    shapes = parameters["shapes"].reshape(*parameters["shapes"].shape[:2], -1, knots)
    groups, members = np.divmod(bands, shapes.shape[2])
    shape = class_scale[:, :, None] * shapes[setup.kinds[:, None, groups], tape.shape_indices, members].swapaxes(2, 3)
    is_heard = jnp.stack([jnp.ones_like(tape.is_lost), 1 - tape.is_lost])[..., None, None]
    levels = prediction + is_heard * (scale * shape + _MEAN_UNIT * by_knot[COMMON_HEAD] * means)
    return Block(prediction / UNIT_LEVEL, levels / UNIT_LEVEL)


def _held(values: Array, lowest: ArrayLike, highest: ArrayLike) -> Array:
    """The clip holds the value, but its gradient would leave one that has strayed out there."""
    return values + stop_gradient(jnp.clip(values, lowest, highest) - values)
