"""The JAX twin of enhancers/subband/denoiser.py and enhancers/rules.py, around the cells' own kernels."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tonotope.audio import Floats
from tonotope.enhancers.cells import CELL_COUNT
from tonotope.enhancers.recurrent import RECURRENT_LAYERS
from tonotope.enhancers.rules import ODDS_FLOOR, RULE_SIZE, SLOPE_SCALE
from tonotope.enhancers.subband.cell_network import CELL_INPUTS, CONTEXT_SIZE, HIDDEN_SIZE
from tonotope.enhancers.subband.denoiser import FEATURE_COUNT, LOOKAHEADS_SAMPLES
from tonotope.training.denoiser.cell_gradients import CELL_LAYERS, RecordedCells
from tonotope.training.denoiser.descent import Gradients, Loss
from tonotope.training.denoiser.layers import product, recurrent_layer
from tonotope.training.denoiser.recordings import FEATURE_UNIT, Inputs
from tonotope.training.networks import Parameters, new_layer, sigmoid

# Those of the whole spectrum's GRUs and of the cells' GRU, each (layers or cells, batch, size)
States = tuple[Array, Array]


def initial_parameters(size: int, cell_size: int, rng: np.random.Generator) -> Parameters:
    shapes = {"features": (FEATURE_COUNT, size), "context": (2 * size, CONTEXT_SIZE * CELL_COUNT)}
    shapes |= {f"{name}_{source}": (size, 3 * size) for name in RECURRENT_LAYERS for source in ("input", "state")}
    shapes |= {"cell_input": (CELL_INPUTS, 3 * cell_size), "cell_state": (cell_size, 3 * cell_size)}
    shapes["hidden"] = (CELL_INPUTS + cell_size, HIDDEN_SIZE)
    layers = [new_layer(name, *shape, rng) for name, shape in shapes.items()]
    layers.append(new_layer("rules", HIDDEN_SIZE, len(LOOKAHEADS_SAMPLES) * RULE_SIZE, rng, scale=0.1))
    return {name: values for layer in layers for name, values in layer.items()}


def initial_states(parameters: Parameters, batch_size: int) -> States:
    size, cell_size = (len(parameters[f"{name}_state.weights"]) for name in (RECURRENT_LAYERS[0], "cell"))
    return jnp.zeros((len(RECURRENT_LAYERS), batch_size, size)), jnp.zeros((CELL_COUNT, batch_size, cell_size))


def differentiated(loss: Loss) -> Gradients:
    """JAX runs the layers before and after the cells' network. Calling back to that from compiled JAX can deadlock."""
    of_rules = jax.jit(jax.value_and_grad(lambda rules, inputs, *aims: loss(band_gains(rules, inputs), *aims)))
    recorded_cells = functools.cache(RecordedCells)

    def gradients(parameters: Parameters, inputs: Inputs, states: States, *aims: Any) -> tuple[Array, Any, States]:
        rules, last_states, backwards = forwards(parameters, inputs, states, recorded_cells)
        value, slopes = of_rules(rules, inputs, *aims)
        return value, backwards(np.asarray(slopes)), last_states

    return gradients


def forwards(
    parameters: Parameters, inputs: Inputs, states: States, recorded_cells: Callable[[int, int, int], RecordedCells]
) -> tuple[Floats, States, Callable[[Floats], Parameters]]:
    """The cells' rules, the states after them, and a function from the rules' slopes to the gradients.

    That function holds only until the recorded cells run again.
    """
    of_spectrum = {name: values for name, values in parameters.items() if name.partition(".")[0] not in CELL_LAYERS}
    trace_back, whole_states, *cell_inputs = _whole_spectrum(of_spectrum, inputs, states[0])
    slow, quick, cell_states = (np.array(values) for values in (*cell_inputs, states[1]))
    cells = recorded_cells(len(quick), quick.shape[1], cell_states.shape[-1])
    rules = cells.forwards(parameters, slow, quick, cell_states)

    def backwards(slopes: Floats) -> Parameters:
        of_cells, of_context = cells.backwards(parameters, slopes)
        of_whole: Parameters = _traced_back(trace_back, of_context)
        return of_whole | of_cells

    return rules, (whole_states, jnp.asarray(cell_states)), backwards


@jax.jit
def _whole_spectrum(parameters: Parameters, inputs: Inputs, states: Array) -> tuple[Any, Array, Array, Array]:
    """A function from the context's slopes to gradients, the new states, and the cells' slow and quick inputs."""
    fine, quick = (FEATURE_UNIT * jnp.asarray(part, float) for part in (inputs.fine, inputs.quick))
    features = jnp.concatenate([fine, quick[:, :, 0]], axis=2).reshape(*fine.shape[:2], FEATURE_COUNT)

    def context_of(parameters: Parameters) -> tuple[Array, Array]:
        layers = [jax.nn.relu(_dense(parameters, "features", features.swapaxes(0, 1)))]
        for name, state in zip(RECURRENT_LAYERS, states, strict=True):
            layers.append(recurrent_layer(parameters, name, layers[-1], state))
        context = _dense(parameters, "context", jnp.concatenate(layers[1:], -1)).swapaxes(0, 1)
        return context.reshape(*fine.shape[:2], -1, CELL_COUNT), jnp.stack([layer[-1] for layer in layers[1:]])

    context, trace_back, last_states = jax.vjp(context_of, parameters, has_aux=True)
    slow = jnp.concatenate([context, fine[:, :, :-1]], axis=2)
    return trace_back, last_states, slow, quick.reshape(len(quick), -1, *quick.shape[-2:])


@jax.jit
def _traced_back(trace_back: Callable[[Array], tuple[Parameters]], slopes: Array) -> Parameters:
    return trace_back(slopes)[0]


def _dense(parameters: Parameters, name: str, inputs: Array) -> Array:
    return jnp.asarray(product(inputs, parameters[f"{name}.weights"]) + parameters[f"{name}.bias"])


def band_gains(rules: Array, inputs: Inputs) -> Array:
    """(look-aheads, batch, bands, frames of a step, steps). A rule is in full force by the end of a frame here."""
    rules = rules.reshape(*rules.shape[:2], len(LOOKAHEADS_SAMPLES), RULE_SIZE, CELL_COUNT).transpose(2, 3, 0, 4, 1)
    powers = jnp.repeat(jnp.asarray(inputs.powers).swapaxes(1, 2), 2, axis=-1)

    def pooled(values: Array) -> Array:
        return jnp.einsum("...bct,bcn->...bnt", values, inputs.overlaps, precision="highest")

    means = pooled(powers * jnp.concatenate([sigmoid(rules[:, :1]), rules[:, 1:]], axis=1)) / pooled(powers)
    # Each further look-ahead's frames take the rule of another half step later.
    padded = jnp.pad(means, [(0, 0)] * 4 + [(0, len(means))], mode="edge")
    means = jnp.stack([part[..., later : later + means.shape[-1]] for later, part in enumerate(padded)])
    contrasts = jnp.asarray(inputs.contrasts, float).swapaxes(0, 1)
    by_frame = jnp.repeat(means.reshape(*means.shape[:-1], -1, 2).swapaxes(-1, -2), contrasts.shape[3] // 2, axis=-2)
    gain, slopes = by_frame[:, 0], by_frame[:, 1:]
    return sigmoid(jnp.log((gain + ODDS_FLOOR) / (1 + ODDS_FLOOR - gain)) + SLOPE_SCALE * (slopes * contrasts).sum(1))
