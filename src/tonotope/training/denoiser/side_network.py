"""The JAX twin of the network in enhancers/two_ears/denoiser.py."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tonotope.enhancers.two_ears.denoiser import RULE_SCALES, VIEWS
from tonotope.enhancers.two_ears.far_ear import CUE_COUNT
from tonotope.training.denoiser.descent import Gradients, Loss
from tonotope.training.denoiser.layers import product, recurrent_layer
from tonotope.training.denoiser.two_ear_recordings import SideInputs
from tonotope.training.networks import Parameters, new_layer, sigmoid


def initial_parameters(size: int, rng: np.random.Generator) -> Parameters:
    parameters = new_layer("cues", VIEWS * CUE_COUNT, size, rng) | new_layer("hidden", 2 * size, size, rng)
    parameters |= new_layer("band_input", size, 3 * size, rng) | new_layer("band_state", size, 3 * size, rng)
    return parameters | new_layer("rules", size, len(RULE_SCALES), rng, scale=0.01)


def differentiated(loss: Loss) -> Gradients:
    def gradients(parameters: Parameters, inputs: SideInputs, states: Array, *aims: Any) -> tuple[Array, Any, Array]:
        def loss_of(parameters: Parameters) -> tuple[Array, Array]:
            found, last_states = gains(parameters, inputs, states)
            return loss(found, *aims), last_states

        (value, last_states), slopes = jax.value_and_grad(loss_of, has_aux=True)(parameters)
        return value, slopes, last_states

    return jax.jit(gradients)


def gains(parameters: Parameters, inputs: SideInputs, states: Array) -> tuple[Array, Array]:
    """(1, batch, bands, frames of a step, steps), and the (bands, batch, size) states after them."""
    cues, shares = jnp.transpose(inputs.cues, (1, 2, 0, 3)).astype(float), (inputs.is_band.T / inputs.is_band.sum(1))

    def layer(name: str, own: Array, averaged: Array) -> Array:
        """The last of its inputs are a mean over the bands."""
        of_own, of_mean = jnp.split(parameters[f"{name}.weights"], [own.shape[-1]])
        common = (averaged * shares[:, :, None]).sum(1, keepdims=True) @ of_mean + parameters[f"{name}.bias"]
        return jax.nn.relu(product(own, of_own) + common)

    padded = jnp.pad(cues, ((0, 0), (1, 1), (0, 0), (0, 0)))
    first = layer("cues", jnp.concatenate([cues, padded[:, :-2], padded[:, 2:]], -1), cues)
    rows = first.reshape(len(first), -1, first.shape[-1])
    outputs = recurrent_layer(parameters, "band", rows, states.reshape(rows.shape[1:])).reshape(first.shape)
    rules = product(layer("hidden", outputs, outputs), parameters["rules.weights"]) + parameters["rules.bias"]
    terms = jnp.asarray(inputs.terms, float).swapaxes(0, 1)
    offset, *slopes = _ramped((rules * RULE_SCALES).T[:, :, :, None], terms.shape[3])
    return sigmoid(terms[0] + offset + sum(map(jnp.multiply, slopes, terms)))[None], outputs[-1]


def _ramped(new: Array, step_frames: int) -> Array:
    """From (..., 1, steps) values to (..., frames of a step, steps), as they come into force over half a step."""
    old = jnp.concatenate([new[..., :1], new[..., :-1]], axis=-1)
    return old + (new - old) * np.minimum(np.linspace(0, 2, step_frames + 1, dtype=np.float32)[1:, None], 1)
