"""Products and GRUs in JAX, arranged for speed on a CPU."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from tonotope.training.networks import Parameters, sigmoid

# A GRU's reset, update and candidate. A scan runs twice as fast if they are three arrays.
Gates = list[Array]


def recurrent_layer(parameters: Parameters, name: str, inputs: Array, first: Array) -> Array:
    """A GRU's states after each of the (steps, rows, size) inputs."""

    def gates(part: str) -> Gates:
        return jnp.split(parameters[f"{name}_{part}"], 3, -1)

    pairs = zip(gates("input.weights"), gates("input.bias"), strict=True)
    from_inputs = [product(inputs, weights) + bias for weights, bias in pairs]
    return _gru(gates("state.weights"), gates("state.bias"), from_inputs, first)


@jax.custom_vjp
def product(inputs: Array, weights: Array) -> Array:
    """`inputs @ weights`, with faster gradients."""
    return (inputs.reshape(-1, len(weights)) @ weights).reshape(*inputs.shape[:-1], -1)


def _product_backward(saved: tuple[Array, Array], slopes: Array) -> tuple[Array, Array]:
    inputs, weights = saved
    return slopes @ _transposed(weights), _weight_gradient(inputs, slopes)


product.defvjp(lambda *operands: (product(*operands), operands), _product_backward)


def _weight_gradient(inputs: Array, slopes: Array) -> Array:
    return _transposed(inputs.reshape(-1, inputs.shape[-1])) @ slopes.reshape(-1, slopes.shape[-1])


def _transposed(matrix: Array) -> Array:
    """Without the barrier, XLA would fold this into a product and take a slower routine."""
    return jnp.asarray(jax.lax.optimization_barrier(matrix.T))  # type: ignore[no-untyped-call]


def _update(from_input: Gates, from_state: Gates, state: Array) -> Array:
    reset, update = sigmoid(from_input[0] + from_state[0]), sigmoid(from_input[1] + from_state[1])
    return state + update * (jnp.tanh(from_input[2] + reset * from_state[2]) - state)


def _gru_forward(weights: Gates, biases: Gates, from_inputs: Gates, first: Array) -> tuple[Array, Any]:
    def step(state: Array, from_input: Gates) -> tuple[Array, tuple[Array, Gates]]:
        from_state = [state @ part + bias for part, bias in zip(weights, biases, strict=True)]
        state = _update(from_input, from_state, state)
        return state, (state, from_state)

    states, from_states = jax.lax.scan(step, first, from_inputs)[1]
    return states, (weights, from_inputs, from_states, jnp.concatenate([first[None], states[:-1]]))


def _gru_backward(saved: Any, slopes: Array) -> tuple[Gates, Gates, Gates, Array]:
    """Unlike JAX's own, this finds the weights' gradients in one large product after the scan."""
    weights, from_inputs, from_states, earlier = saved
    transposed = [part.T for part in weights]

    def step(later: Array, row: Any) -> tuple[Array, Any]:
        of_input, of_recalled, of_state = jax.vjp(_update, *row[1:])[1](later + row[0])
        return sum(map(jnp.dot, of_recalled, transposed), of_state), (of_input, of_recalled[-1])

    rows = (slopes, from_inputs, from_states, earlier)
    of_first, (of_inputs, of_last) = jax.lax.scan(step, jnp.zeros_like(slopes[0]), rows, reverse=True)
    # For the reset and update gates, the slopes are those of the inputs.
    recalled = [*of_inputs[:-1], of_last]
    of_weights = [_weight_gradient(earlier, part) for part in recalled]
    return of_weights, [part.sum((0, 1)) for part in recalled], of_inputs, of_first


_gru = jax.custom_vjp(lambda *operands: _gru_forward(*operands)[0])
_gru.defvjp(_gru_forward, _gru_backward)
