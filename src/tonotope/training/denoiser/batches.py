"""Batches from a rolling pool of recordings, which lies where JAX computes and is renewed while it is in use.

A recording is costly to make, so it is heard several times. Those times are far apart: in a small pool, the network
learns the recordings by heart.
"""

import functools
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from tonotope.plumbing.tasks import Cluster
from tonotope.training.denoiser.listeners import EXCERPTS
from tonotope.training.denoiser.recordings import Excerpts, Recordings
from tonotope.training.denoiser.settings import DescentSettings
from tonotope.training.run import TrainingRun


class Batches:
    """A batch is a few lanes, which start at different steps. Each plays one set of recordings after another.

    Use it in `with`. The number of workers changes nothing that it gives.
    """

    def __init__(self, recordings: Recordings, run: TrainingRun, settings: DescentSettings, label: str = "") -> None:
        """Another `label` gives other recordings."""
        self._recordings, self._run, self._settings, self._label = recordings, run, settings, label
        self._set_size = -(-settings.batch_size // EXCERPTS)
        self._pool_sets = -(-settings.mixtures // self._set_size)
        # With two threads to a process, one set is made while the one before is fetched.
        self._thread_count = 2 * settings.workers if settings.workers > 1 else 1
        self._cluster, self._threads = Cluster(settings.workers), ThreadPoolExecutor(self._thread_count)
        self._sets: dict[int, Future[Excerpts]] = {}

    def __enter__(self) -> Self:
        self._folder = tempfile.TemporaryDirectory(prefix="tonotope-batches-", ignore_cleanup_errors=True)
        self._cluster.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._cluster.__exit__()
        self._folder.cleanup()

    def at(self, step: int) -> tuple[Excerpts, NDArray[np.bool_]]:
        """The batch, and which of its rows start a recording."""
        settings, lanes = self._settings, np.arange(EXCERPTS)
        parts = (step + lanes) % EXCERPTS
        # One lane starts a set in each step, so that step numbers its turn.
        sets = [self._set(self._number(int(turn))) for turn in step + EXCERPTS - 1 - parts]
        newest, last = ((turn + EXCERPTS - 1) // settings.uses for turn in (step, settings.steps - 1))
        for number in range(newest, min(newest + 3 * self._thread_count, last) + 1):
            self._set(number)
        self._sets.pop(step // settings.uses - self._pool_sets, None)
        batch = _joined([future.result() for future in sets], parts, settings.batch_size)
        return batch, np.repeat(parts == 0, self._set_size)[: settings.batch_size]

    def _number(self, turn: int) -> int:
        newest, rest = divmod(turn, self._settings.uses)
        age = self._run.rng(f"order{self._label}", turn).integers(min(newest + 1, self._pool_sets)) if rest else 0
        return newest - int(age)

    def _set(self, number: int) -> Future[Excerpts]:
        if number not in self._sets:
            self._sets[number] = self._threads.submit(self._draw, number)
        return self._sets[number]

    def _draw(self, number: int) -> Excerpts:
        path = Path(self._folder.name) / str(number)
        draw = functools.partial(_draw_into, self._recordings, self._set_size, path)
        ((_, places),) = self._cluster.map(draw, [self._run.rng(f"mixtures{self._label}", number)])
        with path.open("rb") as file:
            found = jax.tree.map(lambda _: np.load(file), places, is_leaf=lambda place: place is None)
        path.unlink()
        placed: Excerpts = jax.device_put(found)
        return placed


def _draw_into(recordings: Recordings, count: int, path: Path, rng: np.random.Generator) -> Excerpts:
    """Write the arrays in turn, and give None in the place of each. A pipe would be many times as slow as this file."""
    with path.open("wb") as file:
        places: Excerpts = jax.tree.map(lambda array: np.save(file, array), recordings.several(count, rng))
    return places


@functools.partial(jax.jit, static_argnums=2)
def _joined(sets: list[Excerpts], parts: NDArray[np.intp], size: int) -> Excerpts:
    def join(*lanes: jax.Array) -> jax.Array:
        rows = [lane[EXCERPTS * np.arange(len(lane) // EXCERPTS) + parts[number]] for number, lane in enumerate(lanes)]
        return jnp.concatenate(rows)[:size]

    batch: Excerpts = jax.tree.map(join, *sets)
    return batch
