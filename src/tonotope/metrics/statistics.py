"""Confidence intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_RESAMPLES, _ROUNDS = 2000, 40


class Interval(NamedTuple):
    """A mean with its 95% confidence interval. What the data cannot give is None."""

    mean: float | None
    low: float | None
    high: float | None


def bootstrap_mean(
    values: ArrayLike, groups: Sequence[str] | None = None, weights: ArrayLike | None = None
) -> Interval:
    """A seeded percentile bootstrap that skips NaN. Values of one group are resampled together."""
    numbers = np.asarray(values, np.float64)
    known = ~np.isnan(numbers)
    if not known.any():
        return Interval(None, None, None)
    labels = np.arange(len(numbers)) if groups is None else np.array(groups)
    members = np.unique(labels[known], return_inverse=True)[1]
    shares = np.ones(len(members)) if weights is None else np.asarray(weights, np.float64)[known]
    sums, counts = np.bincount(members, numbers[known] * shares), np.bincount(members, shares)
    mean, rng = float(sums.sum() / counts.sum()), np.random.default_rng(0)
    if len(sums) == 1:
        return Interval(mean, None, None)
    draws = (rng.integers(len(sums), size=(_RESAMPLES // _ROUNDS, len(sums))) for _ in range(_ROUNDS))
    low, high = np.percentile([sums[draw].sum(axis=1) / counts[draw].sum(axis=1) for draw in draws], [2.5, 97.5])
    return Interval(mean, float(low), float(high))


def student_mean(values: ArrayLike) -> Interval:
    """By Student's t, which unlike the bootstrap stays honest with a handful of listeners."""
    from scipy.stats import t

    numbers = np.asarray(values, np.float64)
    if len(numbers) < 2:
        return Interval(float(numbers[0]) if len(numbers) else None, None, None)
    mean, margin = (
        float(numbers.mean()),
        float(t.ppf(0.975, len(numbers) - 1) * numbers.std(ddof=1) / len(numbers) ** 0.5),
    )
    return Interval(mean, mean - margin, mean + margin)
