"""Training the denoiser on random maps, levels and sounds."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jax import Array
from numpy.typing import NDArray
from pydantic import JsonValue

from tonotope.errors import MapError
from tonotope.metrics.fidelity import Fidelity, fidelity
from tonotope.models.model import Model
from tonotope.strategies.gain_network import FAMILY
from tonotope.strategies.grid_denoiser import RECURRENT_LAYERS
from tonotope.strategies.strategy import Strategy
from tonotope.training.denoiser.loss import loss
from tonotope.training.denoiser.network import initial_parameters
from tonotope.training.denoiser.recordings import EXCERPTS, Excerpt, Listener, Recordings
from tonotope.training.denoiser.settings import DenoiserSettings
from tonotope.training.examples import Example, stimulate_all
from tonotope.training.job import Job
from tonotope.training.networks import Parameters, orthogonalised_optimiser
from tonotope.training.run import Run, Scores
from tonotope.training.settings import ModelName

# Each mixture is heard this often before its pool is replaced.
_USES_PER_MIXTURE = 7
_MOST_MAPS = 600
# Otherwise the network goes on from its state in the recording before, and so learns to run for any time.
_FRESH_START_SHARE = 0.5


class _Learner(NamedTuple):
    parameters: Parameters
    optimiser_state: Any
    network_states: Any


class Batches:
    """Each row of a batch plays one recording after another, and the rows start theirs at different steps."""

    def __init__(self, recordings: Recordings, run: Run, settings: DenoiserSettings) -> None:
        self._recordings, self._run, self._settings = recordings, run, settings
        rng = run.rng("maps")
        self._listeners = [Listener(rng) for _ in range(min(_MOST_MAPS, settings.mixtures))]
        self._pool_number, self._pool = -1, list[list[Excerpt]]()

    def at(self, step: int) -> tuple[Excerpt, NDArray[np.bool_]]:
        """The batch, and which of its rows start a recording."""
        size, count = self._settings.batch_size, self._settings.mixtures
        self._fill_pool(step * size // (count * EXCERPTS * _USES_PER_MIXTURE))
        turns, parts = np.divmod(step + np.arange(size), EXCERPTS)
        rounds, places = np.divmod(turns * size + np.arange(size), count)
        orders = {number: self._run.rng("order", int(number)).permutation(count) for number in set(rounds)}
        rows = [
            self._pool[orders[number][place]][part] for number, place, part in zip(rounds, places, parts, strict=True)
        ]
        return Excerpt(*map(np.array, zip(*rows, strict=True))), parts == 0

    def _fill_pool(self, number: int) -> None:
        if number != self._pool_number:
            self._pool_number, self._pool, rng = number, [], self._run.rng("mixtures", number)
            for index in rng.integers(len(self._listeners), size=self._settings.mixtures):
                self._pool.append(self._recordings.excerpts(self._listeners[index], rng))


def train(job: Job, _: list[ModelName], settings: DenoiserSettings) -> Iterator[Model]:
    """The job's map serves only for the learning curve."""
    map = job.map
    if map.strategy != map.analysis.plain_strategy:
        raise MapError(f"a denoiser is for ace or cis, not {map.strategy}")
    batches = Batches(Recordings(job.corpus), job.run, settings)
    optimiser = _optimiser(settings)
    descend = _descent_step(optimiser, settings)

    def advance(learner: _Learner, step: int, rng: np.random.Generator) -> tuple[_Learner, Array]:
        batch, starts = batches.at(step)
        is_fresh = starts & (rng.random(len(starts)) < _FRESH_START_SHARE)
        states = np.where(is_fresh[:, None], 0, learner.network_states)
        return descend(learner._replace(network_states=states), batch, step < _warm_up_steps(settings))

    def model(learner: _Learner) -> Model:
        architecture: dict[str, JsonValue] = {
            "gains": "grid",
            "size": settings.size,
            "limit_db": float(settings.limit_db),
        }
        return job.model(FAMILY, FAMILY, architecture, learner.parameters)

    def evaluate(learner: _Learner) -> Scores:
        return _evaluate(job, noisy, Strategy(map, model(learner)), Strategy(map))

    noisy = stimulate_all(job.dev_mixtures, map)
    parameters = initial_parameters(settings.size, job.run.rng("weights"))
    states = np.zeros((len(RECURRENT_LAYERS), settings.batch_size, settings.size), np.float32)
    first = _Learner(parameters, optimiser.init(parameters), states)
    yield model(job.run.stage("denoiser", settings.steps, first, advance, evaluate))


def _warm_up_steps(settings: DenoiserSettings) -> int:
    return min(settings.warm_up_steps, settings.steps // 2)


def _optimiser(settings: DenoiserSettings) -> optax.GradientTransformation:
    """The rate holds through the warm-up, and then falls to 0."""
    held_steps = _warm_up_steps(settings)
    return optax.chain(
        orthogonalised_optimiser(settings.learning_rate, steps=10**9),
        optax.add_decayed_weights(-settings.weight_decay),
        optax.scale_by_schedule(optax.linear_schedule(1.0, 0.0, settings.steps - held_steps, held_steps)),
    )


def _descent_step(
    optimiser: optax.GradientTransformation, settings: DenoiserSettings
) -> Callable[[_Learner, Excerpt, bool], tuple[_Learner, Array]]:
    def step(learner: _Learner, batch: Excerpt, is_warm_up: bool) -> tuple[_Learner, Array]:
        with_gradient = jax.value_and_grad(functools.partial(loss, settings), has_aux=True)
        (value, states), gradients = with_gradient(learner.parameters, batch, learner.network_states, is_warm_up)
        updates, optimiser_state = optimiser.update(gradients, learner.optimiser_state, learner.parameters)
        return _Learner(optax.apply_updates(learner.parameters, updates), optimiser_state, states), value

    return jax.jit(step, static_argnums=2)


def _evaluate(job: Job, noisy: list[Example], denoising: Strategy, plain: Strategy) -> Scores:
    gains, on_clean = [], Fidelity()
    for example, mixture in zip(noisy, job.dev_mixtures, strict=True):
        gains.append(np.subtract(example.scorer.both(denoising.process(mixture.noisy)), example.uncoded_scores))
    for mixture in job.dev_mixtures[::4]:
        on_clean += fidelity(plain.process(mixture.clean), denoising.process(mixture.clean))
    snrs_db, vstoi_gains = np.array([scene.snr_db for scene in job.dev_scenes]), np.array(gains)[:, 0]
    groups = {"gain_up_to_5_db": snrs_db <= 5, "gain_from_20_db": snrs_db >= 20}
    scores = {name: float(vstoi_gains[chosen].mean()) for name, chosen in groups.items() if chosen.any()}
    scores |= {"gain": float(vstoi_gains.mean()), "extended_gain": float(np.mean(gains, axis=0)[1])}
    return scores | {f"clean_{key}": value for key, value in on_clean.measures().items() if value is not None}
