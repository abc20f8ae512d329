"""Training the denoiser on random maps, levels and sounds."""

from collections.abc import Iterator

import numpy as np
from pydantic import JsonValue

from tonotope.enhancers.subband.denoiser import SubbandDenoiser, is_subband_denoiser
from tonotope.enhancers.superseded.per_map.denoiser import FAMILY
from tonotope.errors import MapError, ModelError
from tonotope.metrics.fidelity import Fidelity, fidelity
from tonotope.models.model import Model
from tonotope.models.shipped import find_model
from tonotope.pipeline.strategy import Strategy
from tonotope.training.denoiser.descent import Network, fit
from tonotope.training.denoiser.network import differentiated, initial_parameters, initial_states
from tonotope.training.denoiser.recordings import OneEarRecordings
from tonotope.training.denoiser.settings import DenoiserSettings
from tonotope.training.denoiser.sources import open_sources
from tonotope.training.examples import Example, stimulate_all
from tonotope.training.job import Job
from tonotope.training.model_name import ModelName
from tonotope.training.networks import Parameters
from tonotope.training.run import Scores


def train(job: Job, _: list[ModelName], settings: DenoiserSettings) -> Iterator[Model]:
    """The job's map serves only for the learning curve."""
    map = job.map
    if map.strategy != map.analysis.plain_strategy:
        raise MapError(f"a denoiser is for ace or cis, not {map.strategy}")
    first = _first_parameters(settings, job.run.rng("weights"))
    architecture: dict[str, JsonValue] = {"gains": "subband", "limit_db": float(settings.limit_db)}

    def model(parameters: Parameters) -> Model:
        return job.model(FAMILY, FAMILY, architecture, parameters, f"{sources}; simulated heads and rooms")

    def evaluate(parameters: Parameters) -> Scores:
        return _evaluate(job, noisy, Strategy(map, model(parameters)), Strategy(map))

    noisy = stimulate_all(job.dev_mixtures, map)
    network = Network(first, initial_states(first, settings.batch_size), differentiated)
    with open_sources(job.corpus) as sources:
        yield model(fit(FAMILY, network, OneEarRecordings(sources), settings, job.run, evaluate))


def _first_parameters(settings: DenoiserSettings, rng: np.random.Generator) -> Parameters:
    if settings.start_from is None:
        return initial_parameters(settings.size, settings.cell_size, rng)
    if not is_subband_denoiser(source := find_model(settings.start_from)):
        raise ModelError(f"start_from = {settings.start_from!r} is not a denoiser of the present kind")
    SubbandDenoiser(source, 0)
    return dict(source.weights)


def _evaluate(job: Job, noisy: list[Example], denoising: Strategy, plain: Strategy) -> Scores:
    changes, on_clean = [], Fidelity()
    for example, mixture in zip(noisy, job.dev_mixtures, strict=True):
        changes.append(np.subtract(example.scorer.both(denoising.process(mixture.noisy)), example.uncoded_scores))
    for mixture in job.dev_mixtures[::4]:
        on_clean += fidelity(plain.process(mixture.clean), denoising.process(mixture.clean))
    snrs_db, vstoi_gains = np.array([scene.snr_db for scene in job.dev_scenes]), np.array(changes)[:, 0]
    groups = {"gain_up_to_5_db": snrs_db <= 5, "gain_from_20_db": snrs_db >= 20}
    scores = {name: float(vstoi_gains[chosen].mean()) for name, chosen in groups.items() if chosen.any()}
    scores |= {"gain": float(vstoi_gains.mean()), "extended_gain": float(np.mean(changes, axis=0)[1])}
    return scores | {f"clean_{key}": value for key, value in on_clean.measures().items() if value is not None}
