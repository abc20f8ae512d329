"""Measuring recordings under conditions, without redoing what is on disk."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from tonotope.benchmark.conditions import Condition
from tonotope.benchmark.measure import Measurement, Task, measure
from tonotope.benchmark.sounds import OtherSound
from tonotope.errors import TonotopeError
from tonotope.plumbing.progress import progress_bar
from tonotope.plumbing.store import ResultStore, file_digest, open_store, result_key
from tonotope.plumbing.tasks import Cluster
from tonotope.recogniser.judge import Recogniser, add_pages, page_key
from tonotope.recogniser.metric import Pages, WordsMetric
from tonotope.scenes.scene import Scene

Item = Scene | OtherSound
_log = logging.getLogger(__name__)


class Ledger:
    """Good measurements go to the cache, and errors and plug-ins' only to this run's scratch store."""

    def __init__(self, root: Path, cluster: Cluster, cache: ResultStore, scratch: ResultStore) -> None:
        self.root, self.cluster, self._cache, self._scratch = root.resolve(), cluster, cache, scratch
        self._item_keys: dict[Item, str] = {}

    def complete(
        self, label: str, items: Sequence[Item], conditions: list[Condition], recogniser: Recogniser | None = None
    ) -> None:
        conditions = list({c.identity: c for c in conditions if not c.missing}.values())
        by_recipe = {condition.recipe: condition for condition in conditions}

        def undone(item: Item) -> list[Condition]:
            return [condition for condition in conditions if self.find(item, condition, recogniser) is None]

        waiting = [item for item in items if undone(item)]
        _log.info("%d %s, of which %d are already done", len(items), label, len(items) - len(waiting))
        tasks = (Task(i, self.root, tuple(c.recipe for c in undone(i)), self._words(i, recogniser)) for i in waiting)
        with progress_bar(label, len(waiting)) as advance:
            # Scenes that are alike but for their id are finished together, which leaves empty tasks.
            for task, outcome in self.cluster.map(measure, (task for task in tasks if task.recipes)):
                lasting: dict[str, Measurement] = {}
                passing: dict[str, Measurement] = {}
                for recipe, measurement in zip(task.recipes, outcome.measurements, strict=True):
                    store = passing if recipe.timings or "error" in measurement else lasting
                    store[self._key(task.item, by_recipe[recipe], recogniser)] = measurement
                if outcome.pages:
                    add_pages(self._cache, outcome.pages)
                self._cache.put(lasting)
                self._scratch.put(passing)
                advance()

    def find(self, item: Item, condition: Condition, recogniser: Recogniser | None = None) -> Measurement | None:
        key = self._key(item, condition, recogniser)
        return self._cache.get(key) or self._scratch.get(key)  # type: ignore[no-any-return]

    def _words(self, item: Item, recogniser: Recogniser | None) -> WordsMetric | None:
        """A worker gets what was heard of this transcript before, which holds whatever else has changed."""
        if recogniser is None or not isinstance(item, Scene):
            return None
        key = page_key(item.transcript)
        return WordsMetric(recogniser.replace(threads=1), Pages({key: self._cache.get(key)}))

    def _key(self, item: Item, condition: Condition, recogniser: Recogniser | None) -> str:
        if item not in self._item_keys:
            self._item_keys[item] = self._item_key(item)
        words = [recogniser.identity(), item.transcript] if recogniser and isinstance(item, Scene) else None
        return result_key(self._item_keys[item], condition.identity, words)

    def _item_key(self, item: Item) -> str:
        try:
            if isinstance(item, OtherSound):
                return result_key(file_digest(item.source) if isinstance(item.source, Path) else item.source)
            digests = [file_digest(path) for path in item.files(self.root)]
            return result_key(asdict(replace(item, id="", transcript="")), digests)
        except (OSError, TonotopeError):
            return result_key(asdict(item))  # The worker reports what is wrong.


@contextmanager
def open_ledger(root: Path, cache: Path, cluster: Cluster) -> Iterator[Ledger]:
    """`root` is the corpus's folder. The cluster must be open."""
    with open_store(cache) as lasting, open_store(None) as scratch:
        yield Ledger(root, cluster, lasting, scratch)
