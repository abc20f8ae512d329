"""Measuring every scene under every condition, without redoing what is on disk."""

import logging
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tonotope.benchmark.conditions import Condition
from tonotope.benchmark.measure import Measurement, SceneTask, measure_scene
from tonotope.errors import CorpusError, TonotopeError
from tonotope.metrics.fidelity import Fidelity
from tonotope.plumbing.progress import progress_bar
from tonotope.plumbing.store import ResultStore, file_digest, open_store, result_key
from tonotope.plumbing.tables import write_table
from tonotope.plumbing.tasks import Cluster
from tonotope.scenes.scene import SCENE_COLUMNS, Scene

SCORES = ("vstoi", "extended_vstoi", "bitrate_kbps", "envelope_snr_db", "envelope_snr_rise_db")
_COLUMNS = (
    "scene", "condition", *SCORES, "delay_ms", "rate_and_delay", *Fidelity().measures(), *SCENE_COLUMNS[1:], "error",
)  # fmt: skip
_log = logging.getLogger(__name__)


@dataclass
class Results:
    scenes: list[Scene]
    conditions: list[Condition]
    # By condition, then by name of score: a value for each scene, which is NaN where there is none
    scores: dict[str, dict[str, NDArray[np.float64]]] = field(default_factory=dict)
    fidelity: dict[str, Fidelity] = field(default_factory=dict)
    # By message: the ids of the scenes that it spoiled
    failures: dict[str, list[str]] = field(default_factory=dict)


def run_benchmark(
    scenes: list[Scene], root: Path, conditions: list[Condition], folder: Path, cluster: Cluster
) -> Results:
    """Also writes `results.csv`."""
    root, runnable = root.resolve(), {c.name: c for c in conditions if not c.missing}
    with open_store(folder / "cache.sqlite") as cache, open_store(None) as scratch:
        keys = _Keys(root, cache, scratch)
        waiting = [scene for scene in scenes if keys.undone(scene, runnable)]
        _log.info("%d scenes, of which %d are already done", len(scenes), len(scenes) - len(waiting))
        tasks = (SceneTask(scene, root, tuple(c.recipe for c in keys.undone(scene, runnable))) for scene in waiting)
        with cluster if waiting else Cluster(1) as workers, progress_bar("scenes", len(waiting)) as advance:
            # Scenes that are alike but for their id are finished together, which leaves empty tasks.
            for task, measurements in workers.map(measure_scene, (task for task in tasks if task.recipes)):
                keys.save(task.scene, [runnable[recipe.name] for recipe in task.recipes], measurements)
                advance()
        results = Results(scenes, conditions)
        write_table(folder / "results.csv", _COLUMNS, _collect(results, keys))
    for message, spoiled in results.failures.items():
        _log.error("error: scene %s%s: %s", spoiled[0], f" and {len(spoiled) - 1} more" * (len(spoiled) > 1), message)
    if np.isnan(results.scores[conditions[0].name]["vstoi"]).all():
        raise CorpusError("no scene could be scored; are the list's paths relative to --data?")
    return results


class _Keys:
    """Finds measurements: good ones in the cache, and errors and plug-ins' only in this run's scratch store."""

    def __init__(self, root: Path, cache: ResultStore, scratch: ResultStore) -> None:
        self._root, self._cache, self._scratch = root, cache, scratch
        self._scene_keys: dict[str, str] = {}

    def find(self, scene: Scene, condition: Condition) -> Measurement | None:
        key = self._key(scene, condition)
        return self._cache.get(key) or self._scratch.get(key)  # type: ignore[no-any-return]

    def undone(self, scene: Scene, conditions: dict[str, Condition]) -> list[Condition]:
        return [condition for condition in conditions.values() if self.find(scene, condition) is None]

    def save(self, scene: Scene, conditions: list[Condition], measurements: list[Measurement]) -> None:
        lasting: dict[str, Measurement] = {}
        passing: dict[str, Measurement] = {}
        for condition, measurement in zip(conditions, measurements, strict=True):
            (passing if condition.plugins or "error" in measurement else lasting)[self._key(scene, condition)] = (
                measurement
            )
        self._cache.put(lasting)
        self._scratch.put(passing)

    def _key(self, scene: Scene, condition: Condition) -> str:
        if scene.id not in self._scene_keys:
            try:
                digests = [file_digest(path) for path in scene.files(self._root)]
            except (OSError, TonotopeError):
                digests = []  # The worker reports what is wrong.
            self._scene_keys[scene.id] = result_key(asdict(replace(scene, id="")), digests)
        return result_key(self._scene_keys[scene.id], condition.identity or condition.name)


def _collect(results: Results, keys: _Keys) -> Iterator[dict[str, Any]]:
    """Yield the table's rows, and fill in `results` on the way."""
    for condition in results.conditions:
        results.scores[condition.name] = {score: np.full(len(results.scenes), np.nan) for score in SCORES}
        results.fidelity[condition.name] = Fidelity()
    for index, scene in enumerate(results.scenes):
        for condition in results.conditions:
            row = {"scene": scene.id, "condition": condition.name} | asdict(scene)
            measurement = keys.find(scene, condition) or {"error": f"missing: {condition.missing}"}
            if "error" in measurement:
                if not condition.missing and scene.id not in results.failures.setdefault(measurement["error"], [])[-1:]:
                    results.failures[measurement["error"]].append(scene.id)
                yield row | measurement
                continue
            for score, values in results.scores[condition.name].items():
                values[index] = np.nan if measurement.get(score) is None else measurement[score]
            cells = Fidelity(**measurement.get("fidelity", {}))
            results.fidelity[condition.name] += cells
            basis = "declared" if condition.is_declared else "measured"
            yield row | measurement | cells.measures() | {"delay_ms": condition.delay_ms, "rate_and_delay": basis}
