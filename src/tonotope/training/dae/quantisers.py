"""Fitting codebooks and scalar levels to latents."""

import numpy as np

from tonotope.audio import Floats
from tonotope.codecs.quantisers import VectorQuantiser

_K_MEANS_ROUNDS = 15
_POINTS_PER_CODEWORD = 40
_LLOYD_MAX_ROUNDS = 500


def k_means(latents: Floats, size: int, rng: np.random.Generator) -> Floats:
    """Lloyd's algorithm. A k-d tree finds the cells, which library versions do by brute force."""
    points = rng.permutation(latents)[: max(200_000, _POINTS_PER_CODEWORD * size)]
    codebook = np.resize(rng.permutation(np.unique(points[: 4 * size], axis=0)), (size, points.shape[1]))
    for _ in range(_K_MEANS_ROUNDS):
        cells = VectorQuantiser(codebook).indices(points)
        counts = np.bincount(cells, minlength=size)
        sums = np.transpose([np.bincount(cells, column, size) for column in points.T])
        errors = np.square(points - codebook[cells]).sum(axis=1)
        codebook = (sums / np.maximum(counts, 1)[:, None]).astype(np.float32)
        unused = np.flatnonzero(counts == 0)
        codebook[unused] = points[np.resize(np.argsort(-errors), len(unused))]
    return codebook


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
