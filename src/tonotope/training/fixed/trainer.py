"""Training `fixed-K`. One set of tables serves every rate and map, and each mode's are fitted by themselves."""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
import optax
from jax import Array

from tonotope.codecs.fixed.codec import FAMILY
from tonotope.codecs.fixed.layout import MODES, Mode
from tonotope.codecs.fixed.state import Tables
from tonotope.models.model import Model
from tonotope.training.fixed.excerpts import Material
from tonotope.training.fixed.links import Links, Setup, Tape
from tonotope.training.fixed.loss import fixed_loss
from tonotope.training.fixed.settings import FixedSettings
from tonotope.training.fixed.twin import initial_parameters, integer_tables, within_range
from tonotope.training.job import Job
from tonotope.training.model_name import ModelName
from tonotope.training.networks import Learner
from tonotope.training.run import Scores, TrainingRun

# Code vectors are larger than weights, and each is seldom used.
_PACES = {"means": 4, "shapes": 2}


def train(job: Job, names: list[ModelName], settings: FixedSettings) -> Iterator[Model]:
    material = Material(job.corpus, settings.mixtures, job.run.rng("sounds"))
    weights: dict[str, Any] = {}
    for mode in reversed(MODES):
        weights |= {f"{mode.name}.{name}": table for name, table in fit_mode(mode, material, settings, job.run).items()}
    for name in names:
        architecture: dict[str, Any] = {"kbps": name.bits, "costs": settings.costs.model_dump()}
        yield job.model(str(name), FAMILY, architecture, weights)


def fit_mode(mode: Mode, material: Material, settings: FixedSettings, run: TrainingRun) -> Tables:
    """The links are no part of a checkpoint, so a resumed run opens new ones."""
    links = Links(mode, functools.partial(material.draw, mode), settings.costs, settings.links)
    steps = settings.steps if mode in (MODES[0], MODES[-1]) else -(-settings.steps // 2)
    warm_up = max(1, min(100, steps // 10))
    rates = optax.join_schedules(
        [
            optax.linear_schedule(0, settings.learning_rate, warm_up),
            optax.linear_schedule(settings.learning_rate, 0, steps - warm_up),
        ],
        [warm_up],
    )
    first = initial_parameters(mode, run.rng(f"mode {mode.name} tables"))
    decays = {name: name in ("hidden", "heads") for name in first}
    optimiser = optax.chain(
        optax.zero_nans(),
        optax.clip_by_global_norm(2.0),
        optax.adamw(rates, b2=0.99, weight_decay=settings.weight_decay, mask=decays),
    )
    means: Scores = {}

    @jax.jit
    def descend(learner: Learner, setup: Setup, tape: Tape) -> tuple[Learner, Array, dict[str, Array]]:
        (loss, terms), gradients = jax.value_and_grad(fixed_loss, has_aux=True)(learner[0], settings, setup, tape)
        updates, state = optimiser.update(gradients, learner[1], learner[0])
        moved = {name: values + _PACES.get(name, 1) * updates[name] for name, values in learner[0].items()}
        return (within_range(moved), state), loss, terms

    def advance(learner: Learner, _: int, rng: np.random.Generator) -> tuple[Learner, float]:
        learner, loss, terms = descend(learner, *links.run(integer_tables(learner[0]), rng))
        for name, value in jax.device_get(terms).items():
            means[name] = 0.995 * means.get(name, float(value)) + 0.005 * float(value)
        return learner, float(loss)

    learner = run.stage(f"mode-{mode.name}", steps, (first, optimiser.init(first)), advance, lambda _: dict(means))
    return integer_tables(learner[0])
