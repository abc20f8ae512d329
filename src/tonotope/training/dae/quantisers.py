"""Fitting codebooks and scalar levels to latents."""

import numpy as np
from scipy.spatial import KDTree

from tonotope.audio import Floats
from tonotope.codecs.quantisers import VectorQuantiser

_K_MEANS_ROUNDS = 6
_POINTS_PER_CODEWORD = 40
_LLOYD_MAX_ROUNDS = 500


def k_means(latents: Floats, size: int, rng: np.random.Generator) -> Floats:
    """Lloyd's algorithm. A k-d tree finds the cells, which library versions do by brute force."""
    points = rng.permutation(latents)[: max(200_000, _POINTS_PER_CODEWORD * size)]
    codebook = _spread_seeds(points, size, rng)
    for _ in range(_K_MEANS_ROUNDS):
        cells = VectorQuantiser(codebook).indices(points)
        counts = np.bincount(cells, minlength=size)
        sums = np.transpose([np.bincount(cells, column, size) for column in points.T])
        errors = np.square(points - codebook[cells]).sum(axis=1)
        codebook = (sums / np.maximum(counts, 1)[:, None]).astype(np.float32)
        unused = np.flatnonzero(counts == 0)
        codebook[unused] = points[np.resize(np.argsort(-errors), len(unused))]
    return codebook


def _spread_seeds(points: Floats, size: int, rng: np.random.Generator) -> Floats:
    """k-means++, a batch at a time: rare frames far from the rest get the codewords that Lloyd would never send."""
    seeds = fresh = points[:1]
    errors = np.full(len(points), np.inf)
    while len(seeds) < size:
        errors = np.minimum(errors, KDTree(fresh).query(points)[0] ** 2)
        # The largest of these keys are a draw without replacement, in proportion to the errors.
        keys = errors / rng.exponential(size=len(points))
        fresh = points[np.argsort(-keys)[: min(len(seeds) // 2 + 1, size - len(seeds))]]
        seeds = np.vstack([seeds, fresh])
    return seeds


def lloyd_max(values: Floats, size: int) -> Floats:
    """The rising levels of the scalar quantiser with the least squared error."""
    ordered = np.sort(values, axis=None).astype(np.float64)
    running_sums = np.concatenate([[0], np.cumsum(ordered)])
    # The best levels are as dense as the cube root of the values' density, which makes a close start.
    density, edges = np.histogram(ordered, 256)
    spread = np.concatenate([[0], np.cumsum(np.cbrt(density))])
    levels = np.interp((np.arange(size) + 0.5) / size * spread[-1], spread, edges)
    for _ in range(_LLOYD_MAX_ROUNDS):
        cuts = np.concatenate([[0], np.searchsorted(ordered, (levels[1:] + levels[:-1]) / 2), [len(ordered)]])
        counts = np.diff(cuts)
        levels = np.where(counts > 0, np.diff(running_sums[cuts]) / np.maximum(counts, 1), levels)
    return np.asarray(levels, np.float32)
