"""One recording under several conditions: the work that a worker does."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tonotope.audio import Audio
from tonotope.benchmark.conditions import UNCODED, Condition, Recipe, build_condition
from tonotope.benchmark.plugins import users_code
from tonotope.benchmark.sounds import OtherSound
from tonotope.errors import TonotopeError
from tonotope.metrics.interface import Panel, Reference, Sums, Trial
from tonotope.metrics.sound import Sound
from tonotope.pattern import Pattern
from tonotope.pipeline.chain import Transmission
from tonotope.recogniser.metric import Pages, WordsMetric
from tonotope.scenes.scene import Scene, render

# `error`, or else `sums`, with each metric's fields by its name, and plain figures such as `bitrate_kbps`
Measurement = dict[str, Any]


class Task(NamedTuple):
    item: Scene | OtherSound
    root: Path
    recipes: tuple[Recipe, ...]
    words: WordsMetric | None = None


class Outcome(NamedTuple):
    measurements: list[Measurement]  # one a recipe
    pages: Pages | None = None  # of the recogniser's notebook


def measure(task: Task) -> Outcome:
    try:
        if isinstance(task.item, OtherSound):
            return Outcome(_each(task.recipes, _Recording(task.item.audio()).measure_fidelity))
        scene = RenderedScene(task.item, task.root, keeps_sounds=task.words is not None)
        measurements = _each(task.recipes, scene.measure)
        if task.words:
            trials = [(task.item.transcript, Trial(sound)) for sound in scene.sounds]
            good = (measurement for measurement in measurements if "error" not in measurement)
            for measurement, sums in zip(good, task.words.score_all(trials), strict=True):
                measurement["sums"] |= _stored({task.words.name: sums} if sums else {})
    except TonotopeError as error:
        return Outcome([{"error": str(error)}] * len(task.recipes))
    return Outcome(measurements, task.words.pages if task.words else None)


class _Recording:
    """Makes each uncoded pattern once."""

    def __init__(self, audio: Audio) -> None:
        self._audio = audio
        self._uncoded: dict[Recipe, Transmission] = {}

    def transmit(self, condition: Condition) -> tuple[Transmission, Pattern | None]:
        """And the pattern that it would give without its codec, if it has one."""
        with users_code("it") if condition.has_plugins else nullcontext():
            if condition.uncoded is None:
                if condition.recipe not in self._uncoded:
                    self._uncoded[condition.recipe] = condition.chain.transmit(self._audio)
                return self._uncoded[condition.recipe], None
            uncoded = self.transmit(condition.uncoded)[0]
            if condition.audio_codec:
                return condition.chain.transmit(self._audio), uncoded.sent
            return condition.chain.with_plugins(before=None).transmit(uncoded.audio, uncoded.sent), uncoded.sent

    def measure_fidelity(self, condition: Condition) -> Measurement:
        """Against the plain strategy, so that what a denoiser does to the sound shows too."""
        transmission, map = self.transmit(condition)[0], condition.map
        plain = replace(
            condition.recipe, name=UNCODED, map=map.replace(strategy=map.analysis.plain_strategy), timings=()
        )
        patterns = {"uncoded": self.transmit(build_condition(plain))[0].sent, "coded": transmission.received}
        trial = Trial(pattern=patterns["coded"], uncoded=patterns["uncoded"])
        return {
            "sums": _stored(Panel(Reference()).score(trial, "fidelity")),
            "bitrate_kbps": transmission.bitrate_kbps,
            **{
                f"{side}_bands": np.count_nonzero(p.magnitudes >= 0) / len(p.magnitudes) for side, p in patterns.items()
            },
        }


class RenderedScene:
    def __init__(self, scene: Scene, root: Path, keeps_sounds: bool = False) -> None:
        clean, noisy = render(scene, root)
        self._recording, self._panel = _Recording(noisy), Panel(Reference(clean, noisy, scene.transcript))
        self._keeps_sounds = keeps_sounds
        # Of each condition measured, for the recogniser to take as one batch
        self.sounds: list[Sound] = []

    def measure(self, condition: Condition) -> Measurement:
        transmission, uncoded = self._recording.transmit(condition)
        strategy = condition.chain.strategy if uncoded is None and not condition.has_plugins else None
        if condition.channel_vocoder:
            trial = Trial(Sound.heard(condition.channel_vocoder.process(transmission.audio)))
        else:
            trial = Trial(Sound.vocoded(transmission.received), transmission.received, uncoded, strategy)
        measurement = {"sums": _stored(self._panel.score(trial)), "bitrate_kbps": transmission.bitrate_kbps}
        if self._keeps_sounds and trial.sound:
            self.sounds.append(trial.sound)
        return measurement


def _each(recipes: Iterable[Recipe], work: Callable[[Condition], Measurement]) -> list[Measurement]:
    measurements = []
    for recipe in recipes:
        try:
            measurements.append(work(build_condition(recipe)))
        except TonotopeError as error:
            measurements.append({"error": f"{recipe.name}: {error}"})
    return measurements


def _stored(sums_by_metric: dict[str, Sums]) -> dict[str, dict[str, Any]]:
    return {name: vars(sums) for name, sums in sums_by_metric.items()}
