"""Batches from pools of recordings, which lie where JAX computes. The next pool is drawn while one is in use."""

import functools
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

import jax
import numpy as np
from numpy.typing import NDArray

from tonotope.plumbing.tasks import Cluster
from tonotope.training.denoiser.listeners import EXCERPTS
from tonotope.training.denoiser.recordings import Excerpts, Recordings, draw_share
from tonotope.training.denoiser.settings import DescentSettings
from tonotope.training.run import Run

_SHARE_RECORDINGS = 32


class Batches:
    """Each row of a batch plays one recording after another, and the rows start theirs at different steps.

    Use it in `with`. The number of workers changes nothing that it gives.
    """

    def __init__(self, recordings: Recordings, run: Run, settings: DescentSettings) -> None:
        self._recordings, self._run, self._settings = recordings, run, settings
        self._cluster, self._drawer = Cluster(settings.workers), ThreadPoolExecutor(1)
        self._pools: dict[int, Future[Excerpts]] = {}
        self._is_closed = False

    def __enter__(self) -> Self:
        self._cluster.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closed = True
        self._drawer.shutdown(cancel_futures=True)
        self._cluster.__exit__()

    def at(self, step: int) -> tuple[Excerpts, NDArray[np.bool_]]:
        """The batch, and which of its rows start a recording."""
        size, count = self._settings.batch_size, self._settings.mixtures
        turns, parts = np.divmod(step + np.arange(size), EXCERPTS)
        rounds, places = np.divmod(turns * size + np.arange(size), count)
        for number in np.unique(rounds):
            places[rounds == number] = self._run.rng("order", int(number)).permutation(count)[places[rounds == number]]
        return _rows(self.pool(step).result(), places * EXCERPTS + parts), parts == 0

    def pool(self, step: int) -> Future[Excerpts]:
        settings = self._settings
        steps_per_pool = -(-settings.mixtures * EXCERPTS * settings.uses // settings.batch_size)
        number = step // steps_per_pool
        wanted = [number, number + 1] if (number + 1) * steps_per_pool < settings.steps else [number]
        self._pools = {key: self._pools.get(key) or self._drawer.submit(self._draw, key) for key in wanted}
        return self._pools[number]

    def _draw(self, number: int) -> Excerpts:
        count = self._settings.mixtures
        starts = range(0, count, _SHARE_RECORDINGS)
        rngs = self._run.rng("mixtures", number).spawn(len(starts))
        tasks = [(start, min(_SHARE_RECORDINGS, count - start), rng) for start, rng in zip(starts, rngs, strict=True)]
        wholes: list[NDArray[np.floating]] = []
        for (start, _, _), share in self._cluster.map(functools.partial(draw_share, self._recordings), tasks):
            parts, structure = jax.tree.flatten(share)
            wholes = wholes or [np.zeros((count * EXCERPTS, *part.shape[1:]), part.dtype) for part in parts]
            for whole, part in zip(wholes, parts, strict=True):
                whole[start * EXCERPTS :][: len(part)] = part
            if self._is_closed:
                break
        pool: Excerpts = jax.tree.unflatten(structure, [jax.device_put(wholes.pop(0)) for _ in parts])
        return pool


@jax.jit
def _rows(pool: Excerpts, rows: NDArray[np.intp]) -> Excerpts:
    batch: Excerpts = jax.tree.map(lambda whole: whole[rows], pool)
    return batch
