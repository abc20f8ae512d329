"""Training `relay-K`. One run gives the weights of every rate and map."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from tonotope.audio import Audio, Floats
from tonotope.codecs.registry import load_codec
from tonotope.codecs.relay import network
from tonotope.codecs.relay.codec import FAMILY, RelayCodec, padded_table
from tonotope.codecs.relay.layout import GAIN_ROW, HIGHEST_KBPS, LOWEST_KBPS, Layout
from tonotope.errors import ModelError
from tonotope.maps import Map, load_map
from tonotope.models.model import Model
from tonotope.scenes.corpus import Corpus
from tonotope.strategies.strategy import Strategy
from tonotope.training.examples import score_codec, stimulate_all
from tonotope.training.job import Job
from tonotope.training.networks import Learner, Parameters
from tonotope.training.relay.links import DEEP_IMPAIRED, DEEP_UNHARMED, SHALLOW_STAGES, Links, Setup, Tape
from tonotope.training.relay.loss import relay_loss
from tonotope.training.relay.settings import RelaySettings
from tonotope.training.run import Scores
from tonotope.training.settings import ModelName
from tonotope.training.variety import Sounds, random_map

Example = tuple[Map, Floats]
_EXCERPT_S = 1.2
_RENEWED_SHARE, _SPEECH_SHARE, _DENOISED_SHARE, _DENOISER = 0.04, 0.85, 0.15, "wiener"
_WATCHED = ("delta", "pitch_cue", "level_error_db")


def train(job: Job, names: list[ModelName], settings: RelaySettings) -> Iterator[Model]:
    def model(name: ModelName, learner: Learner) -> Model:
        architecture: dict[str, Any] = {"kbps": name.bits, "costs": settings.costs.model_dump()}
        return job.model(str(name), FAMILY, architecture, learner[0])

    dev = {preset: stimulate_all(job.dev_mixtures[::4], load_map(preset)) for preset in ("clinical", "research")}

    def evaluate(learner: Learner) -> Scores:
        codec = RelayCodec(model(names[len(names) // 2], learner))
        scores = {preset: score_codec(examples, codec) for preset, examples in dev.items()}
        return {f"{preset}_{key}": found[key] for key in _WATCHED for preset, found in scores.items() if key in found}

    def stage(name: str, own: RelaySettings, parameters: Parameters, deep: range, index: int) -> Learner:
        pool = _Pool(job.corpus, own.patterns, job.run.rng("patterns", index))
        start, advance = fit(own, parameters, pool.draw, job.run.rng("links", index), deep)
        return job.run.stage(name, own.steps, start, advance, evaluate)

    learner = stage(FAMILY, settings, _first_parameters(settings, job.run.rng("weights")), DEEP_UNHARMED, 0)
    second = {"steps": settings.recovery_steps, "learning_rate": settings.recovery_learning_rate}
    learner = stage("recovery", settings.model_copy(update=second), learner[0], DEEP_IMPAIRED, 1)
    return (model(name, learner) for name in names)


class _Pool:
    """Patterns of any sound on any map, each of which is drawn a few times before it is replaced."""

    def __init__(self, corpus: Corpus, size: int, rng: np.random.Generator) -> None:
        self._sounds, self._rng = Sounds(corpus, snr_range_db=(-3, 25), clean_share=0.3), rng
        self._examples: list[Example | None] = [None] * size

    def draw(self) -> Example:
        rng, place = self._rng, int(self._rng.integers(len(self._examples)))
        example = self._examples[place]
        if example is None or rng.random() < _RENEWED_SHARE:
            map = random_map(rng)
            audio = self._sounds.draw(rng).noisy if rng.random() < _SPEECH_SHARE else Audio(self._sounds.other(rng))
            strategy = Strategy(map, _DENOISER if rng.random() < _DENOISED_SHARE else False)
            example = self._examples[place] = (map, strategy.process(audio).magnitudes)
        return example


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


def fit(
    settings: RelaySettings,
    parameters: Parameters,
    example: Callable[[], Example],
    rng: np.random.Generator,
    deep: range,
) -> tuple[Learner, Callable[[Learner, int, np.random.Generator], tuple[Learner, Any]]]:
    def draw(is_deep: bool) -> tuple[Layout, Floats]:
        while True:
            map, magnitudes = example()
            kbps = rng.integers(8, 21) if rng.random() < 0.6 else rng.integers(LOWEST_KBPS, HIGHEST_KBPS + 1)
            layout = Layout(map, int(kbps))
            if (len(layout.stages) > SHALLOW_STAGES) == is_deep or (is_deep and rng.random() < 0.03):
                length = round(_EXCERPT_S * map.frame_rate_hz * rng.uniform(0.5, 1.5))
                first = rng.integers(len(magnitudes) - length)
                return layout, magnitudes[first : first + length]

    links = Links(draw, settings.costs, parameters, deep)
    warm_up = max(1, min(100, settings.steps // 10))
    rate = optax.join_schedules(
        [
            optax.linear_schedule(0, settings.learning_rate, warm_up),
            optax.linear_schedule(settings.learning_rate, 0, settings.steps - warm_up),
        ],
        [warm_up],
    )
    optimiser = optax.chain(optax.zero_nans(), optax.clip_by_global_norm(2.0), optax.adam(rate, b2=0.99))
    specialise = jax.jit(functools.partial(network.specialise, xp=jnp))

    @jax.jit
    def descend(learner: Learner, setup: Setup, tape: Tape, unharmed_s: Array) -> tuple[Learner, Array]:
        loss, gradients = jax.value_and_grad(relay_loss, argnums=2)(settings, deep, learner[0], setup, tape, unharmed_s)
        updates, state = optimiser.update(gradients, learner[1])
        # Codewords are larger than weights, and each is seldom used.
        moved: Any = optax.apply_updates(learner[0], updates | {"table": 3 * updates["table"]})
        moved["table"] = moved["table"].at[GAIN_ROW].set(jnp.clip(moved["table"][GAIN_ROW], 0.2, 4))
        return (moved, state), loss

    def advance(learner: Learner, _: int, rng: np.random.Generator) -> tuple[Learner, Array]:
        setup = links.renew()
        tape, unharmed_s = links.run(
            specialise(learner[0], setup.traits), padded_table(np.asarray(learner[0]["table"])), rng
        )
        learner, loss = descend(learner, setup, tape, unharmed_s)
        return learner, loss

    return (parameters, optimiser.init(parameters)), advance
