"""Training `relay-K`. One run gives the weights of every rate and map."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from tonotope.audio import Floats
from tonotope.codecs.registry import load_codec
from tonotope.codecs.relay import network
from tonotope.codecs.relay.codec import FAMILY, RelayCodec, padded_table
from tonotope.codecs.relay.layout import GAIN_ROW
from tonotope.errors import ModelError
from tonotope.maps import load_map
from tonotope.models.model import Model
from tonotope.training.examples import score_codec, stimulate_all
from tonotope.training.job import Job
from tonotope.training.model_name import ModelName
from tonotope.training.networks import Learner, Parameters
from tonotope.training.relay.harm import Harm, Radio
from tonotope.training.relay.links import Links, Setup, Tape
from tonotope.training.relay.loss import Receivers, new_receivers, relay_loss
from tonotope.training.relay.openings import Opening, openings
from tonotope.training.relay.settings import RelaySettings
from tonotope.training.run import Scores

_WATCHED = ("delta", "pitch_cue", "level_error_db")
# Without receivers, and with them, whose errors are followed over about as long as they last
_TAPE_STEPS = (20, 32)
_MEAN_STEPS = 100
# Once receivers stop following their senders, the coding loss climbs by about 3 and never comes back.
_MOST_RELAPSE = 1.5


def train(job: Job, names: list[ModelName], settings: RelaySettings) -> Iterator[Model]:
    def model(name: ModelName, learner: Learner) -> Model:
        architecture: dict[str, Any] = {"kbps": name.bits, "costs": settings.costs.model_dump()}
        return job.model(str(name), FAMILY, architecture, learner[0])

    dev = {preset: stimulate_all(job.dev_mixtures[::4], load_map(preset)) for preset in ("clinical", "research")}

    def evaluate(fitting: Fitting, learner: Learner) -> Scores:
        codec = RelayCodec(model(names[len(names) // 2], learner))
        scores = {preset: score_codec(examples, codec) for preset, examples in dev.items()}
        watched = {f"{name}_{key}": found[key] for key in _WATCHED for name, found in scores.items() if key in found}
        return watched | fitting.terms

    learner: Learner = (_first_parameters(settings, job.run.rng("weights")), None)
    for stage, has_receivers in (("coding", False), ("recovery", True)):
        with contextlib.closing(openings(job.corpus, job.run.rng(f"{stage} links"), settings.workers)) as drawn:
            fitting = Fitting(settings, drawn, has_receivers)
            first, watch = fitting.learner(learner[0]), functools.partial(evaluate, fitting)
            learner = job.run.stage(stage, fitting.steps, first, fitting.advance, watch)
    return (model(name, learner) for name in names)


def _first_parameters(settings: RelaySettings, rng: np.random.Generator) -> Parameters:
    if settings.start_from is None:
        return initial_parameters(rng)
    source = load_codec(settings.start_from)
    if not isinstance(source, RelayCodec):
        raise ModelError(f"start_from = {settings.start_from!r} is not a relay codec")
    return dict(source.weights)


def initial_parameters(rng: np.random.Generator) -> Parameters:
    parameters = {name: rng.normal(0, 1, shape).astype(np.float32) for name, shape in network.SHAPES.items()}
    for name, values in parameters.items():
        if name.endswith(".blend"):
            values[1:] = 0
        if name != "table":
            values *= 0 if name.endswith(".bias") else 1 / np.sqrt(values.shape[-1 if name.endswith("blend") else 0])
    for name in ("layer2.blend", "biases2.weights"):
        parameters[name] *= 0.1
    heads = parameters["biases2.bias"][-network.HEADS :]
    heads[0], heads[3], heads[network.COMMON_HEAD] = 0.4, -0.4, 0.5
    parameters["table"][GAIN_ROW] = 1
    return parameters


class Fitting:
    """The links are no part of a checkpoint, so a resumed run opens new ones."""

    def __init__(self, settings: RelaySettings, drawn: Iterator[Opening], has_receivers: bool) -> None:
        self.steps = settings.recovery_steps if has_receivers else settings.steps
        # Running means of the loss's terms
        self.terms: Scores = {}
        self._step_count, self._least_coding = 0, math.inf
        self._settings, self._radio = settings, Radio(settings.links) if has_receivers else None
        self._links = Links(drawn, settings.costs, settings.links, _TAPE_STEPS[has_receivers], settings.workers)
        self._receivers: Receivers | None = None
        rate = settings.recovery_learning_rate if has_receivers else settings.learning_rate
        warm_up = max(1, min(100, self.steps // 10))
        rise, fall = optax.linear_schedule(0, rate, warm_up), optax.linear_schedule(rate, 0, self.steps - warm_up)
        decays = {name: name.endswith((".blend", ".weights")) for name in network.SHAPES}
        rates = optax.join_schedules([rise, fall], [warm_up])
        adam = optax.adamw(rates, b2=0.99, weight_decay=settings.weight_decay, mask=decays)
        self._optimiser = optax.chain(optax.clip_by_global_norm(2.0), adam)
        self._specialise: Callable[..., Any] = jax.jit(functools.partial(network.specialise, xp=jnp))
        self._compiled_descent = jax.jit(self._descend)

    def learner(self, parameters: Parameters) -> Learner:
        return parameters, self._optimiser.init(parameters)

    def advance(self, learner: Learner, _: int, rng: np.random.Generator) -> tuple[Learner, float]:
        setup, is_new = self._links.cue()
        # A graphics card's usual rounding would keep receivers from ever agreeing with their senders.
        with jax.default_matmul_precision("highest"):
            layers, table = jax.device_get((self._specialise(learner[0], setup.traits), learner[0]["table"]))
            tape = self._links.run(layers, padded_table(table))
            harm = self._radio.harm(setup, is_new, tape.codewords[..., 0], rng) if self._radio else None
            receivers = self._receivers or (new_receivers(setup) if harm else None)
            learner, self._receivers, loss, terms = self._compiled_descent(learner, receivers, setup, tape, harm)
        self._note(jax.device_get(terms))
        return learner, float(loss)

    def _note(self, terms: dict[str, Floats]) -> None:
        self._step_count += 1
        share = 1 / min(self._step_count, _MEAN_STEPS)
        for name, value in terms.items():
            self.terms[name] = (1 - share) * self.terms.get(name, 0) + share * float(value)
        if self._step_count >= _MEAN_STEPS // 2:
            self._least_coding = min(self._least_coding, self.terms["coding"])
        if self.terms["coding"] > self._least_coding + _MOST_RELAPSE:
            raise ModelError("training diverged; raise lossy_weight and recovery_weight, or lower the learning rate")

    def _descend(
        self, learner: Learner, receivers: Receivers | None, setup: Setup, tape: Tape, harm: Harm | None
    ) -> tuple[Learner, Receivers | None, Array, dict[str, Array]]:
        with_gradient = jax.value_and_grad(relay_loss, has_aux=True)
        (loss, (receivers, terms)), gradients = with_gradient(learner[0], self._settings, receivers, setup, tape, harm)
        updates, state = self._optimiser.update(gradients, learner[1], learner[0])
        # Code vectors are larger than weights, and each is seldom used.
        moved: Any = optax.apply_updates(learner[0], updates | {"table": 3 * updates["table"]})
        moved["table"] = moved["table"].at[GAIN_ROW].set(jnp.clip(moved["table"][GAIN_ROW], 0.2, 4))
        return (moved, state), receivers, loss, terms
