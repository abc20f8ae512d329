"""Named integers that a kernel can change, which those in a named tuple are not."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def integer_records(count: int, *fields: str) -> NDArray[Any]:
    """Zeros, to be used as `records[index].field` in kernels and in Python alike."""
    return np.zeros(count, np.dtype((np.record, [(field, np.int64) for field in fields])))
