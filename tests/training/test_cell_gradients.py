"""The kernel of the cell network's derivatives, against JAX's own of the same network in plain operations."""

import numpy as np
import pytest

jax = pytest.importorskip("jax")

from tonotope.training.denoiser.cell_gradients import RecordedCells  # noqa: E402
from tonotope.training.denoiser.network import initial_parameters  # noqa: E402

jnp = jax.numpy
pytestmark = pytest.mark.training


def plain_rules(parameters, slow, quick, states):
    def layer(name, inputs):
        return inputs @ parameters[f"{name}.weights"] + parameters[f"{name}.bias"]

    state, rules = states.swapaxes(0, 1), []
    for step in range(quick.shape[1]):
        now = quick[:, step]
        padded = jnp.pad(now[:, :1], [(0, 0), (0, 0), (1, 1)], mode="edge")
        shared = [jnp.zeros_like(now[:, :1]) + value for value in (now[:, 1:2].mean(2, keepdims=True), step % 2)]
        inputs = jnp.hstack([slow[:, step // 2], now, padded[..., :-2], padded[..., 2:], *shared]).swapaxes(1, 2)
        new, old = jnp.split(layer("cell_input", inputs), 3, -1), jnp.split(layer("cell_state", state), 3, -1)
        reset, update = jax.nn.sigmoid(new[0] + old[0]), jax.nn.sigmoid(new[1] + old[1])
        state = (1 - update) * state + update * jnp.tanh(new[2] + reset * old[2])
        rules.append(layer("rules", jax.nn.relu(layer("hidden", jnp.concatenate([inputs, state], -1)))))
    return jnp.stack(rules, 1).swapaxes(2, 3), state.swapaxes(0, 1)


def test_the_kernels_give_the_values_and_gradients_of_the_plain_network():
    rng = np.random.default_rng(0)
    shapes = [(2, 2, 13, 32), (2, 4, 7, 32), (32, 2, 32), (2, 4, 12, 32)]
    slow, quick, states, weights = (rng.standard_normal(shape, np.float32) for shape in shapes)
    parameters = {
        name: values + rng.normal(0, 0.1, values.shape).astype(np.float32)
        for name, values in initial_parameters(16, 32, rng).items()
    }

    def loss(parameters, context):
        outputs = plain_rules(parameters, jnp.concatenate([context, slow[:, :, 8:]], 2), quick, states)
        return (outputs[0] * weights).sum(), outputs

    (gradients, of_context), outputs = jax.jit(jax.grad(loss, (0, 1), has_aux=True))(parameters, slow[:, :, :8])
    cells = RecordedCells(batch_size=2, steps=4, size=32)
    rules = cells.forwards(parameters, slow, quick, states)
    found, found_of_context = cells.backwards(parameters, weights)

    assert len(found) == 8
    pairs = [(rules, outputs[0]), (states, outputs[1]), (found_of_context, of_context)]
    pairs += [(found[name], gradients[name]) for name in found]
    for values, expected in pairs:
        np.testing.assert_allclose(values, expected, atol=1e-3 * np.abs(expected).max())
