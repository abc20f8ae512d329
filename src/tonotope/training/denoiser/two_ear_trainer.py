"""Training the side network of the two-ear denoiser. The one-ear denoiser under it stays as it is."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import Audio
from tonotope.enhancers.two_ears.denoiser import FAMILY, TwoEarDenoising
from tonotope.errors import MapError
from tonotope.metrics.vstoi import VstoiScorer
from tonotope.models.model import Model
from tonotope.models.shipped import find_model
from tonotope.pipeline.building import Builder
from tonotope.pipeline.strategy import Strategy
from tonotope.pipeline.table import ChainSettings, Part
from tonotope.scenes.scene import render
from tonotope.stages.protocol import Stage, run_whole, sound_pieces
from tonotope.strategies.level import levelled
from tonotope.training.denoiser.descent import Network, fit
from tonotope.training.denoiser.listeners import MOST_BANDS
from tonotope.training.denoiser.settings import TwoEarSettings
from tonotope.training.denoiser.side_network import differentiated, initial_parameters
from tonotope.training.denoiser.sources import open_sources
from tonotope.training.denoiser.two_ear_recordings import TwoEarRecordings
from tonotope.training.job import Job
from tonotope.training.model_name import ModelName
from tonotope.training.networks import Parameters
from tonotope.training.run import Scores

_WATCHED_SCENES, _PACKET_FRAMES = 16, 4


def train(job: Job, _: list[ModelName], settings: TwoEarSettings) -> Iterator[Model]:
    """The job's map serves only for the learning curve."""
    denoiser = find_model(settings.denoiser)
    strategy = Strategy(job.map, denoiser)
    if strategy.denoising is None:
        raise MapError(f"a denoiser is for ace or cis, not {job.map.strategy}")
    denoisings = [strategy.denoising] * 2
    scenes = sorted(job.dev_scenes, key=lambda scene: scene.snr_db)[:_WATCHED_SCENES]
    mixtures = [render(scene, job.corpus.root, ears=2) for scene in scenes]
    scorers = [[VstoiScorer(ear) for ear in mixture.clean.ears] for mixture in mixtures]

    def scores(stage: Stage | None) -> NDArray[np.float64]:
        return np.array([_score(strategy, stage, m.noisy, pair) for m, pair in zip(mixtures, scorers, strict=True)])

    def model(parameters: Parameters) -> Model:
        return job.model(FAMILY, FAMILY, {"size": settings.size, "denoiser": denoiser.hash}, parameters)

    def evaluate(parameters: Parameters) -> Scores:
        changes = scores(TwoEarDenoising(denoisings, [[], []], _PACKET_FRAMES, model(parameters))) - before
        worse, better = np.take_along_axis(changes, before.argsort(axis=1), axis=1).mean(axis=0)
        return {"gain": float(changes.mean()), "worse_ear_gain": float(worse), "better_ear_gain": float(better)}

    before = scores(None)
    states = np.zeros((MOST_BANDS, settings.batch_size, settings.size), np.float32)
    network = Network(initial_parameters(settings.size, job.run.rng("weights")), states, differentiated)
    with open_sources(job.corpus) as sources:
        yield model(fit(FAMILY, network, TwoEarRecordings(sources, job.corpus, denoiser), settings, job.run, evaluate))


def _score(strategy: Strategy, denoising: Stage | None, noisy: Audio, scorers: list[VstoiScorer]) -> list[float]:
    """Each ear's VSTOI, with any `denoising` in place of the strategy's own."""
    samples, level_db = levelled(noisy.samples, strategy.map)
    plain, stages = Builder(ChainSettings(map=strategy.map)), strategy.stages(level_db, 2)
    if denoising:
        before, after = (plain.stages(plain.ears(2, level_db), part) for part in (Part.ENVELOPES, Part.STIMULATION))
        stages = [*before, denoising, *after]
    origin, ears = (
        strategy.origin(samples.shape[1], level_db),
        zip(*run_whole(stages, sound_pieces(samples)), strict=True),
    )
    patterns = (np.concatenate([block.sent for block in ear]) for ear in ears)
    return [scorer.score_magnitudes(pattern, origin) for scorer, pattern in zip(scorers, patterns, strict=True)]
