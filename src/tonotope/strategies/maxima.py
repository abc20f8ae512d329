"""N-of-M selection."""

import numpy as np

from tonotope.audio import Floats
from tonotope.numerics.ranking import keep_largest_of_rows


def keep_largest(values: Floats, band_count: int, maxima: int, floor: float) -> Floats:
    """The first `band_count` columns, with -1 for all but each row's largest that reach `floor` >= 0.

    In a tie the higher band stays.
    """
    return keep_largest_of_rows(values, band_count, maxima, floor)


def within_limits(values: Floats, band_count: int, maxima: int) -> Floats:
    """Any model output as valid magnitudes: negative or NaN is unstimulated, the rest at most 1."""
    kept = keep_largest(values, band_count, maxima, 0.0)
    return np.minimum(kept, 1, out=kept)
