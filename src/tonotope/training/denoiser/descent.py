"""The descent that both denoisers share."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jax import Array

from tonotope.training.denoiser.batches import Batches
from tonotope.training.denoiser.listeners import Aim
from tonotope.training.denoiser.loss import envelope_loss
from tonotope.training.denoiser.recordings import Recordings
from tonotope.training.denoiser.settings import DescentSettings
from tonotope.training.networks import Parameters, orthogonalised_optimiser
from tonotope.training.run import Scores, TrainingRun

# Otherwise the network goes on from its state in the recording before, and so learns to run for any time.
_FRESH_START_SHARE = 0.5
# Of the steps, before `quiet_speech_weight` counts
_EARLY_SHARE = 0.55
# From (look-aheads, batch, bands, frames of a step, steps) gains, and what they aim at
Loss = Callable[..., Array]
# From parameters, inputs, states and the loss's other arguments, to the loss, its gradients and the new states
Gradients = Callable[..., tuple[Array, Parameters, Any]]


class Network(NamedTuple):
    parameters: Parameters
    states: Any  # arrays shaped (..., batch, size)
    differentiated: Callable[[Loss], Gradients]


class _Learner(NamedTuple):
    parameters: Parameters
    optimiser_state: Any
    network_states: Any


def fit(
    name: str,
    network: Network,
    recordings: Recordings,
    settings: DescentSettings,
    run: TrainingRun,
    evaluate: Callable[[Parameters], Scores],
) -> Parameters:
    optimiser = optax.chain(
        orthogonalised_optimiser(settings.learning_rate, steps=10**9), optax.add_decayed_weights(-settings.weight_decay)
    )

    def loss(gains: Array, aim: Aim, is_warm_up: bool, is_late: bool) -> Array:
        cleaned = gains * aim.envelopes.astype(np.float32)
        return jax.vmap(lambda one: envelope_loss(settings, one, aim, is_warm_up, is_late))(cleaned).mean()

    @jax.jit
    def descend(learner: _Learner, gradients: Parameters, states: Any, pace: float) -> _Learner:
        updates, optimiser_state = optimiser.update(gradients, learner.optimiser_state, learner.parameters)
        moved = jax.tree.map(lambda values, update: values + pace * update, learner.parameters, updates)
        return _Learner(moved, optimiser_state, states)

    def advance(
        batches: Batches, warm_up_steps: int, learner: _Learner, step: int, rng: np.random.Generator
    ) -> tuple[_Learner, Array]:
        (inputs, aim), starts = batches.at(step)
        is_fresh = starts & (rng.random(len(starts)) < _FRESH_START_SHARE)
        states = jax.tree.map(lambda states: states * ~is_fresh[:, None], learner.network_states)
        is_warm_up = step < warm_up_steps
        is_late = step >= _EARLY_SHARE * settings.steps
        value, gradients, states = gradients_of(learner.parameters, inputs, states, aim, is_warm_up, is_late)
        # The rate holds for half of the steps, and then falls to 0.
        return descend(learner, gradients, states, min(1.0, 2 - 2 * step / settings.steps)), value

    gradients_of, parameters = network.differentiated(loss), network.parameters
    for number in range(1, settings.rounds + 1):
        label = f"-round-{number}" if number > 1 else ""
        warm_up_steps = 0 if number > 1 else min(settings.warm_up_steps, settings.steps // 2)
        first = _Learner(parameters, optimiser.init(parameters), network.states)
        with Batches(recordings, run, settings, label) as batches:
            step = functools.partial(advance, batches, warm_up_steps)
            last = run.stage(name + label, settings.steps, first, step, lambda learner: evaluate(learner.parameters))
        parameters = last.parameters
    return parameters
