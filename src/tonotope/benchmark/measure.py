"""One scene under several conditions: the work that a worker does."""

import functools
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from tonotope.benchmark.conditions import Condition, Recipe, build_condition
from tonotope.benchmark.plugins import users_code
from tonotope.errors import TonotopeError
from tonotope.maps import Map
from tonotope.metrics.envelope_snr import envelope_snr_db
from tonotope.metrics.fidelity import fidelity
from tonotope.metrics.vstoi import VstoiScorer
from tonotope.pattern import Pattern
from tonotope.scenes.scene import Scene, render
from tonotope.strategies.level import level_gain_db
from tonotope.strategies.plain import plain_strategy
from tonotope.strategies.strategy import Strategy

Measurement = dict[str, Any]
_plain = functools.lru_cache(maxsize=16)(plain_strategy)


class SceneTask(NamedTuple):
    scene: Scene
    root: Path
    recipes: tuple[Recipe, ...]


def measure_scene(task: SceneTask) -> list[Measurement]:
    """One measurement a recipe, which has the key `error` if it failed."""
    try:
        scene = RenderedScene(task.scene, task.root)
    except TonotopeError as error:
        return [{"error": str(error)}] * len(task.recipes)
    measurements = []
    for recipe in task.recipes:
        try:
            measurements.append(scene.measure(build_condition(recipe)))
        except TonotopeError as error:
            measurements.append({"error": f"{recipe.name}: {error}"})
    return measurements


class RenderedScene:
    def __init__(self, scene: Scene, root: Path) -> None:
        self._clean, self._noisy = render(scene, root)
        self._scorer = VstoiScorer(self._clean)
        self._plain_patterns: dict[Map, Pattern] = {}

    def measure(self, condition: Condition) -> Measurement:
        strategy, audio, bitrate_kbps = condition.strategy, self._noisy, None
        if condition.audio_codec:
            audio, bitrate_kbps = condition.audio_codec.round_trip(audio)
        with users_code(condition.name) if condition.plugins else nullcontext():
            is_plain = isinstance(strategy, Strategy) and strategy.is_plain and audio is self._noisy
            sent = received = self._plain_pattern(strategy.map) if is_plain else strategy.process(audio)
            if condition.coder:
                received, bit_count = condition.coder(sent)
                bitrate_kbps = bit_count / sent.duration_s / 1000
            vstoi, extended = self._scorer.both(received)
        uncoded = self._plain_pattern(sent.map) if condition.audio_codec else sent
        measurement = {"vstoi": vstoi, "extended_vstoi": extended, "bitrate_kbps": bitrate_kbps}
        if bitrate_kbps is not None:
            return measurement | {"fidelity": asdict(fidelity(uncoded, received))}
        return measurement | (self._envelope_snr(strategy) if isinstance(strategy, Strategy) else {})

    def _plain_pattern(self, map: Map) -> Pattern:
        if map not in self._plain_patterns:
            self._plain_patterns[map] = _plain(map).process(self._noisy)
        return self._plain_patterns[map]

    def _envelope_snr(self, strategy: Strategy) -> Measurement:
        plain, level_db = _plain(strategy.map), level_gain_db(self._noisy.samples, strategy.map)
        clean = plain.envelopes(self._clean, level_db)
        before, after = (envelope_snr_db(clean, s.envelopes(self._noisy, level_db)) for s in (plain, strategy))
        return {"envelope_snr_db": after, "envelope_snr_rise_db": after - before}
