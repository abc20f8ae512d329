"""What it takes to be among the maxima, for soft selection."""

import numpy as np

from tonotope.audio import Floats


def rivals(values: Floats, floor: float, maxima: int) -> Floats:
    """A kept band competes with the best of the others, and any other with the least of the kept."""
    if maxima >= values.shape[-1]:
        return np.full_like(values, floor)
    ordered = np.sort(values, axis=-1)
    least_kept, best_dropped = ordered[..., -maxima, None], ordered[..., -maxima - 1, None]
    return np.maximum(np.where(values >= least_kept, best_dropped, least_kept), np.float32(floor))
