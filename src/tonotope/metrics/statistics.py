"""Confidence intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_RESAMPLES = 2000


class Interval(NamedTuple):
    """A mean with its 95% confidence interval. What the data cannot give is None."""

    mean: float | None
    low: float | None
    high: float | None


def bootstrap_mean(values: ArrayLike, groups: Sequence[str] | None = None) -> Interval:
    """A seeded percentile bootstrap that skips NaN. Values of one group are resampled together."""
    numbers = np.asarray(values, np.float64)
    labels = np.arange(len(numbers)) if groups is None else np.array(groups)
    members = np.unique(labels[~np.isnan(numbers)], return_inverse=True)[1]
    numbers = numbers[~np.isnan(numbers)]
    if len(numbers) == 0 or members.max() == 0:
        return Interval(float(numbers.mean()) if len(numbers) else None, None, None)
    sums, counts, rng = np.bincount(members, numbers), np.bincount(members), np.random.default_rng(0)
    draws = (rng.integers(len(sums), size=len(sums)) for _ in range(_RESAMPLES))
    low, high = np.percentile([sums[draw].sum() / counts[draw].sum() for draw in draws], [2.5, 97.5])
    return Interval(float(numbers.mean()), float(low), float(high))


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
