"""Training CISF's time-delay network as Tochetto et al. do: squared error against the clean amplitudes."""

from collections.abc import Iterator
from itertools import cycle, pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from tonotope.audio import Floats
from tonotope.metrics.envelope_snr import envelope_snr_db
from tonotope.models.model import Model
from tonotope.scenes.scene import Mixture, mix
from tonotope.strategies.level import level_gain_db
from tonotope.strategies.named import CIS
from tonotope.strategies.time_delay import FAMILY, LAYER_SPANS, TimeDelayNetwork
from tonotope.training.job import Job
from tonotope.training.mixtures import babble_pairs
from tonotope.training.networks import Parameters, affine, new_layer, sigmoid
from tonotope.training.run import Scores
from tonotope.training.settings import CisfSettings, ModelName

_DEV_SNRS_DB, _DEV_FILES, _BATCH_FILES = (0, 5, 10), 16, 4


class _State(NamedTuple):
    parameters: Parameters
    optimiser: Any
    error: Any
    gradient_norm: Any
    best_parameters: Parameters
    best_rise_db: Any


def forward(parameters: Parameters, values: Array) -> Array:
    """The twin of `TimeDelayNetwork`, on normalised (batch, frames, bands) amplitudes."""
    for index, span in enumerate(LAYER_SPANS):
        padded, frames = jnp.pad(values, ((0, 0), (span - 1, 0), (0, 0))), values.shape[1]
        delayed = jnp.concatenate([padded[:, lag : lag + frames] for lag in range(span)], axis=-1)
        values = sigmoid(affine(parameters, f"layer{index}", delayed))
    return values


def train(job: Job, _: list[ModelName], settings: CisfSettings) -> Iterator[Model]:
    # Band gains come after the network when it runs.
    cis = CIS(job.map, gain_db=0, band_gains_db=None)

    def amplitudes(mixture: Mixture) -> tuple[Floats, Floats]:
        level_db = level_gain_db(mixture.noisy.samples, cis.map)
        return cis.envelopes(mixture.noisy, level_db), cis.envelopes(mixture.clean, level_db)

    pairs = babble_pairs(job.corpus, "train", settings.files, job.run.rng("train"))
    noisy, clean = np.array(
        [amplitudes(mix(*pair, snr)) for pair, snr in zip(pairs, cycle(settings.snrs_db))]
    ).swapaxes(0, 1)
    pairs = babble_pairs(job.corpus, "dev", _DEV_FILES, job.run.rng("dev"))
    dev = {snr_db: [amplitudes(mix(*pair, snr_db)) for pair in pairs] for snr_db in _DEV_SNRS_DB}
    scales = np.full(job.map.band_count, np.quantile(noisy, 0.9999), np.float32)
    inputs, targets = np.minimum(noisy / scales, 1), np.minimum(clean / scales, 1)

    def model(parameters: Parameters) -> Model:
        hidden: list[Any] = [len(parameters[f"layer{index}.bias"]) for index in (0, 1)]
        return job.model("cisf", FAMILY, {"hidden": hidden}, parameters | {"scales": scales})

    def evaluate(parameters: Parameters) -> Scores:
        network = model(parameters)
        rises = {
            f"rise_at_{snr_db}_db": float(
                np.mean(
                    [envelope_snr_db(c, TimeDelayNetwork(network).push(n)) - envelope_snr_db(c, n) for n, c in files]
                )
            )
            for snr_db, files in dev.items()
        }
        return {"envelope_snr_rise_db": float(np.mean(list(rises.values())))} | rises

    candidates = [_fit(job, settings, hidden, inputs, targets, evaluate) for hidden in settings.hidden]
    yield model(max(candidates, key=lambda parameters: evaluate(parameters)["envelope_snr_rise_db"]))


def _fit(
    job: Job, settings: CisfSettings, hidden: tuple[int, int], inputs: Floats, targets: Floats, evaluate: Any
) -> Parameters:
    rng = job.run.rng("weights")
    parameters: Parameters = {}
    for index, (before, after) in enumerate(pairwise([inputs.shape[2], *hidden, inputs.shape[2]])):
        parameters |= new_layer(f"layer{index}", LAYER_SPANS[index] * before, after, rng)
    # Amplitudes are mostly small, so the output starts near their mean.
    parameters["layer2.bias"] += np.log(targets.mean() + 1e-6)
    batch_files = min(_BATCH_FILES, len(inputs))
    steps = settings.epochs * (len(inputs) // batch_files)
    optimiser = optax.adam(optax.cosine_decay_schedule(settings.learning_rate, steps), b2=0.99)
    error_and_gradients = jax.value_and_grad(lambda p, x, y: jnp.square(forward(p, x) - y).mean())

    @jax.jit
    def step(parameters: Parameters, state: Any, x: Array, y: Array) -> Any:
        error, gradients = error_and_gradients(parameters, x, y)
        updates, state = optimiser.update(gradients, state)
        return optax.apply_updates(parameters, updates), state, jnp.array([error, optax.tree.norm(gradients)])

    def epoch(state: _State, _: int, rng: np.random.Generator) -> tuple[_State, float]:
        parameters, optimiser_state, measures = state.parameters, state.optimiser, []
        for rows in rng.permutation(len(inputs))[: len(inputs) // batch_files * batch_files].reshape(-1, batch_files):
            parameters, optimiser_state, measure = step(parameters, optimiser_state, inputs[rows], targets[rows])
            measures.append(measure)
        error, gradient_norm = np.mean(measures, axis=0)
        state = _State(parameters, optimiser_state, error, gradient_norm, *state[4:])
        if (
            settings.generalisation_peak
            and (rise_db := evaluate(parameters)["envelope_snr_rise_db"]) > state.best_rise_db
        ):
            state = state._replace(best_parameters=parameters, best_rise_db=rise_db)
        return state, float(error)

    state = job.run.stage(
        f"cisf-{hidden[0]}-{hidden[1]}",
        settings.epochs,
        _State(parameters, optimiser.init(parameters), np.inf, np.inf, parameters, -np.inf),
        epoch,
        lambda state: evaluate(state.parameters),
        lambda state: bool(state.error < settings.min_error or state.gradient_norm < settings.min_gradient),
    )
    return state.best_parameters if settings.generalisation_peak else state.parameters
