"""Training the deep autoencoder: Eq. 1, optionally the differentiable VSTOI, then Kiefer-Wolfowitz."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from tonotope.codecs.autoencoder import Autoencoder
from tonotope.maps import Map
from tonotope.training.dae.kiefer_wolfowitz import Weights, kiefer_wolfowitz_step
from tonotope.training.examples import Example, Excerpts, score_coding
from tonotope.training.networks import (
    Learner,
    Parameters,
    affine,
    as_weights,
    descent_step,
    loudness_error,
    new_layer,
    orthogonalised_optimiser,
    sigmoid,
    soft_selection,
)
from tonotope.training.run import Run, Scores
from tonotope.training.settings import DaeSettings
from tonotope.training.vstoi import DifferentiableVstoi, Targets

# Relative to each latent's spread: about the error of a 14-bit codebook.
_LATENT_NOISE = 0.07
_FIDELITY_WEIGHT, _LOUDNESS_WEIGHT = 0.12, 0.5
_EXCERPT_S, _EXCERPTS_PER_STEP = 1.0, 12


def forward(parameters: Parameters, values: Array, first: int, stop: int) -> Array:
    """Layers `first` to `stop`, of which the last is linear."""
    for index in range(first, stop - 1):
        values = affine(parameters, f"layer{index}", values)
        values *= sigmoid(values)
    return affine(parameters, f"layer{stop - 1}", values)


def weighted_error(outputs: Array, magnitudes: Array, alpha: float) -> Array:
    """Eq. 1, averaged over frames."""
    envelope_error, selection_error = jnp.square(magnitudes - outputs), jax.nn.relu(outputs)
    return jnp.where(magnitudes >= 0, (1 - alpha) * envelope_error, alpha * selection_error).mean()


@dataclass
class AutoencoderTrainer:
    settings: DaeSettings
    map: Map
    run: Run
    files: list[Example]
    dev: list[Example]

    def train(self, varied: Callable[[], list[Example]]) -> Weights:
        encoder_sizes = [self.map.band_count, *self.settings.hidden]
        rng = self.run.rng("weights")
        weights: Weights = {}
        for index, sizes in enumerate(pairwise([*encoder_sizes, self.settings.latents, *encoder_sizes[::-1]])):
            weights |= new_layer(f"layer{index}", *sizes, rng)
        weights = self._fit_weighted_error(weights)
        if self.settings.vstoi_steps:
            weights = self._fit_differentiable_vstoi(weights, Excerpts(varied(), _EXCERPT_S))
        return self._climb_real_vstoi(weights)

    def autoencoder(self, weights: Weights) -> Autoencoder:
        layers = [(weights[f"layer{i}.weights"], weights[f"layer{i}.bias"]) for i in range(len(weights) // 2)]
        return Autoencoder(layers, self.map, self.settings.off_input)

    def vstoi_on_files(self, weights: Weights) -> float:
        network = self.autoencoder(weights)
        scores = [
            file.scorer.score_magnitudes(network.reconstruct(file.pattern.magnitudes), file.pattern.origin)
            for file in self.files
        ]
        return float(np.mean(scores))

    def _evaluate(self, parameters: Parameters) -> Scores:
        if not self.dev:
            return {}
        weights = as_weights(parameters)
        network = self.autoencoder(weights)
        uncoded = float(np.mean([file.uncoded_scores[0] for file in self.files]))
        scores = score_coding(self.dev, lambda p: p.with_magnitudes(network.reconstruct(p.magnitudes)))
        return {"train_delta": self.vstoi_on_files(weights) - uncoded} | scores

    def _reconstruct(self, parameters: Parameters, magnitudes: Array, noise: Array | None = None) -> Array:
        depth = len(self.settings.hidden) + 1
        latents = forward(parameters, jnp.maximum(magnitudes, self.settings.off_input), 0, depth)
        if noise is not None:
            latents += noise * jnp.sqrt(latents.var(axis=(0, 1)).mean() + 1e-12)
        return forward(parameters, latents, depth, 2 * depth)

    def _fit_weighted_error(self, weights: Weights) -> Weights:
        frames = np.concatenate([file.pattern.magnitudes for file in self.files])
        batch_size = min(self.settings.batch_size, len(frames))
        optimiser = optax.adam(self.settings.learning_rate)
        step = descent_step(
            optimiser, lambda p, batch: weighted_error(self._reconstruct(p, batch), batch, self.settings.alpha)
        )
        epoch = jax.jit(lambda learner, batches: jax.lax.scan(step, learner, batches))

        def advance(learner: Learner, _: int, rng: np.random.Generator) -> tuple[Learner, float]:
            order = rng.permutation(len(frames))[: len(frames) - len(frames) % batch_size]
            learner, losses = epoch(learner, frames[order.reshape(-1, batch_size)])
            return learner, float(np.mean(np.asarray(losses)))

        start = (weights, optimiser.init(weights))
        learner = self.run.stage("weighted-error", self.settings.epochs, start, advance, self._evaluate_learner)
        return as_weights(learner[0])

    def _fit_differentiable_vstoi(self, weights: Weights, excerpts: Excerpts) -> Weights:
        vstoi = DifferentiableVstoi(excerpts.origin)

        def loss_of(parameters: Parameters, magnitudes: Array, targets: Targets, noise: Array) -> Array:
            outputs = self._reconstruct(parameters, magnitudes, noise)
            # The codec silences empty frames by itself.
            gate = sigmoid(soft_selection(outputs, 0, self.map.maxima, 0.03))
            gate *= magnitudes.max(-1, keepdims=True) >= 0
            envelopes = gate * vstoi.expand(jnp.clip(outputs, -0.5, 1))
            plain, extended = vstoi.score_envelopes(envelopes, targets)
            errors = jnp.where(magnitudes >= 0, outputs - magnitudes, jax.nn.relu(outputs + 0.1))
            loudness = loudness_error(gate * jnp.clip(outputs, 0, 1), jnp.maximum(magnitudes, 0))
            fidelity = _FIDELITY_WEIGHT * jnp.square(errors).sum(-1).mean() + _LOUDNESS_WEIGHT * loudness
            return fidelity - (plain + 0.3 * extended).mean()

        steps = self.settings.vstoi_steps
        optimiser = orthogonalised_optimiser(0.003, steps)
        step = descent_step(optimiser, loss_of)

        def advance(learner: Learner, _: int, rng: np.random.Generator) -> tuple[Learner, Array]:
            shape = (_EXCERPTS_PER_STEP, excerpts.frame_count, self.settings.latents)
            noise = _LATENT_NOISE * rng.standard_normal(shape, np.float32)
            magnitudes, cleans = excerpts.draw(_EXCERPTS_PER_STEP, rng)
            return step(learner, magnitudes, vstoi.prepare(cleans), noise)

        start = (weights, optimiser.init(weights))
        return as_weights(self.run.stage("differentiable-vstoi", steps, start, advance, self._evaluate_learner)[0])

    def _climb_real_vstoi(self, weights: Weights) -> Weights:
        settings = self.settings

        def advance(weights: Weights, step: int, rng: np.random.Generator) -> tuple[Weights, float]:
            weights, score = kiefer_wolfowitz_step(
                weights, self.vstoi_on_files, step, settings.kw_stability, settings.kw_perturbation, rng
            )
            return weights, -score

        return self.run.stage("kiefer-wolfowitz", settings.steps, weights, advance, self._evaluate)

    def _evaluate_learner(self, learner: Learner) -> Scores:
        return self._evaluate(learner[0])
