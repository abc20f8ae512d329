"""Training the denoiser for intelligibility, on the differentiable VSTOI."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tonotope.audio import Audio, Floats
from tonotope.errors import MapError
from tonotope.maps import Map
from tonotope.metrics.fidelity import Fidelity, fidelity
from tonotope.models.model import Model
from tonotope.pattern import Origin
from tonotope.scenes.scene import Mixture, rms
from tonotope.strategies.front_end import RunningFrontEnd
from tonotope.strategies.gain_network import FAMILY, MAX_GAIN
from tonotope.strategies.level import level_gain_db
from tonotope.strategies.loudness import loudness_growth
from tonotope.strategies.noise_features import NoiseFeatures, feature_count, step_frames
from tonotope.strategies.strategy import Strategy
from tonotope.training.examples import Example, stimulate_all
from tonotope.training.job import Job
from tonotope.training.mixtures import VariedMixtures, draw_level_db
from tonotope.training.networks import (
    Learner,
    Parameters,
    affine,
    descent_step,
    gru_update,
    new_layer,
    orthogonalised_optimiser,
    sigmoid,
    soft_selection,
)
from tonotope.training.run import Scores
from tonotope.training.settings import DenoiserSettings, ModelName
from tonotope.training.vstoi import DifferentiableVstoi, Targets

_EXCERPT_S, _BATCH_SIZE = 1.5, 16
# Each mixture is drawn from this often, on average, before its pool is replaced.
_USES_PER_MIXTURE = 20
_SOFTNESS = 0.05


class Recording(NamedTuple):
    clean: Floats
    features: Floats
    envelopes: Floats
    clean_envelopes: Floats
    quietness: float  # 0 up to 10 dB SNR, and 1 from 30 dB


class Batch(NamedTuple):
    features: Floats
    envelopes: Floats
    clean_envelopes: Floats
    quietness: Floats
    targets: Targets


def band_gains(parameters: Parameters, features: Array) -> Array:
    """The twin of the denoiser's kernel: (batch, steps, features) to (batch, steps, bands)."""
    layers = [jnp.tanh(affine(parameters, "features", features.swapaxes(0, 1)))]
    for name in ("first", "second"):

        def step(state: Array, from_input: Array, name: str = name) -> tuple[Array, Array]:
            state = gru_update(from_input, affine(parameters, f"{name}_state", state), state)
            return state, state

        layers.append(
            jax.lax.scan(step, jnp.zeros_like(layers[0][0]), affine(parameters, f"{name}_input", layers[-1]))[1]
        )
    return MAX_GAIN * sigmoid(affine(parameters, "gains", jnp.concatenate(layers, axis=-1))).swapaxes(0, 1)


def initial_parameters(map: Map, size: int, rng: np.random.Generator) -> Parameters:
    parameters = new_layer("features", feature_count(map), size, rng)
    for name in ("first_input", "first_state", "second_input", "second_state"):
        parameters |= new_layer(name, size, 3 * size, rng)
    parameters |= new_layer("gains", 3 * size, map.band_count, rng, scale=0.1)
    parameters["gains.bias"] -= np.log(MAX_GAIN - 1)
    return parameters


def train(job: Job, _: list[ModelName], settings: DenoiserSettings) -> Iterator[Model]:
    map = job.map
    if map.strategy != map.analysis.plain_strategy:
        raise MapError(f"a denoiser is for ace or cis, not {map.strategy}")
    strategy, stride = Strategy(map), step_frames(map)
    step_count = round(_EXCERPT_S * map.frame_rate_hz / stride)
    sample_count = step_count * stride * map.hop_samples
    vstoi = DifferentiableVstoi(Origin(map=map, sample_count=sample_count, delay_samples=strategy.delay_samples))
    mixtures = VariedMixtures(job.corpus, snr_range_db=(-6, 13), clean_share=0.17, clean_range_db=(13, 60))

    @functools.lru_cache(1)
    def pool(number: int) -> list[Recording]:
        rng = job.run.rng("mixtures", number)
        return [_record(strategy, mixtures.draw(rng), draw_level_db(rng)) for _ in range(settings.mixtures)]

    optimiser = orthogonalised_optimiser(settings.learning_rate, settings.steps)
    descend = descent_step(optimiser, functools.partial(_loss, settings, map, vstoi))

    def advance(learner: Learner, step: int, rng: np.random.Generator) -> tuple[Learner, Array]:
        recordings = pool(step * _BATCH_SIZE // (settings.mixtures * _USES_PER_MIXTURE))
        chosen = [recordings[index] for index in rng.integers(len(recordings), size=_BATCH_SIZE)]
        *arrays, cleans = zip(*(_excerpt(recording, step_count, map, rng) for recording in chosen), strict=True)
        return descend(learner, Batch(*(np.array(rows, np.float32) for rows in arrays), vstoi.prepare(cleans)))  # type: ignore[call-arg, arg-type]

    def model(learner: Learner) -> Model:
        return job.model(f"denoiser-{map.strategy}", FAMILY, {"size": settings.size}, learner[0])

    noisy = stimulate_all(job.dev_mixtures, map)
    parameters = initial_parameters(map, settings.size, job.run.rng("weights"))
    yield model(
        job.run.stage(
            "denoiser",
            settings.steps,
            (parameters, optimiser.init(parameters)),
            advance,
            lambda learner: _evaluate(job, noisy, Strategy(map, model(learner)), strategy),
        )
    )


def _record(strategy: Strategy, mixture: Mixture, level_offset_db: float) -> Recording:
    map, clean, noisy = strategy.map, mixture.clean.samples, mixture.noisy.samples
    level_db = level_gain_db(noisy, map) + level_offset_db
    envelopes = strategy.envelopes(mixture.noisy, level_db)
    heard = RunningFrontEnd(map.front_end, level_db).sound(noisy)
    features = NoiseFeatures(map).push(np.pad(heard, (0, -len(heard) % map.hop_samples)), envelopes)
    snr_db = 20 * np.log10(rms(clean) / max(rms(noisy - clean), 1e-9) + 1e-9)
    quietness = float(np.clip((snr_db - 10) / 20, 0, 1))
    return Recording(clean, features, envelopes, strategy.envelopes(mixture.clean, level_db), quietness)


def _excerpt(
    recording: Recording, step_count: int, map: Map, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats, float, Audio]:
    first, stride = int(rng.integers(len(recording.features) - step_count - 1)), step_frames(map)
    frames = slice(first * stride, (first + step_count) * stride)
    return (
        recording.features[first : first + step_count],
        recording.envelopes[frames],
        recording.clean_envelopes[frames],
        recording.quietness,
        Audio(recording.clean[frames.start * map.hop_samples : frames.stop * map.hop_samples]),
    )


def _loss(
    settings: DenoiserSettings, map: Map, vstoi: DifferentiableVstoi, parameters: Parameters, batch: Batch
) -> Array:
    base, saturation, _ = loudness_growth(map)
    gains = band_gains(parameters, jnp.asarray(batch.features))
    cleaned = (jnp.reshape(batch.envelopes, (*gains.shape[:2], -1, map.band_count)) * gains[:, :, None]).reshape(
        batch.envelopes.shape
    )

    def loudness(envelopes: Array | Floats) -> Array:
        """About 0 at the base level, and flat far below it."""
        return 4 * (jnp.sqrt(jnp.sqrt(envelopes / base + 0.3)) - jnp.sqrt(jnp.sqrt(1.3)))

    def summed_level(levels: Array) -> Array:
        selected = soft_selection(jax.lax.stop_gradient(levels), 0, map.maxima, 1) > 0
        return (selected * jnp.log1p(2 * jnp.maximum(levels, 0))).sum((1, 2))

    level = loudness(cleaned)
    gates = sigmoid(soft_selection(level, 0, map.maxima, _SOFTNESS))
    plain, extended = vstoi.score_envelopes(gates * jnp.minimum(cleaned, saturation), batch.targets)
    errors = jnp.square(level - loudness(batch.clean_envelopes)).mean((1, 2))
    weights = settings.noisy_weight + settings.quiet_weight * batch.quietness
    # In noise the output may be quieter than the input, but it must never be louder.
    excess = jnp.log((summed_level(level) + 50) / (summed_level(loudness(batch.envelopes)) + 50))
    excess = jnp.square(jnp.where(excess > 0, excess, batch.quietness * excess))
    return jnp.mean(weights * errors + settings.loudness_weight * excess - plain - settings.extended_share * extended)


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
