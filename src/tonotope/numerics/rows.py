"""Arrays whose rows are padded to whole vectors. A plain loop over such a row is all vector instructions."""

import math

import numpy as np
from numpy.typing import ArrayLike

from tonotope.audio import Floats
from tonotope.numerics import lanes
from tonotope.numerics.compiling import inlined
from tonotope.numerics.elementary import Single
from tonotope.numerics.lanes import LANE_NUMBERS, WIDTH, load, splat, store

ROW_STEP = WIDTH


def padded_size(size: int) -> int:
    return -(-size // WIDTH) * WIDTH


def padded_zeros(*shape: int) -> Floats:
    """Zeros with a padded last axis. They start on a cache line, which halves the cost of loading them."""
    shape = (*shape[:-1], padded_size(shape[-1]))
    room = np.zeros(math.prod(shape) + WIDTH, np.float32)
    start = -room.__array_interface__["data"][0] // 4 % WIDTH
    return room[start : start + len(room) - WIDTH].reshape(shape)


def pad_rows(values: ArrayLike, padding: float = 0) -> Floats:
    values = np.asarray(values)
    padded = padded_zeros(*values.shape)
    padded[...] = padding
    padded[..., : values.shape[-1]] = values
    return padded


@inlined
def copy_row(source: Floats, source_row: int, target: Floats, target_row: int) -> None:
    """Between padded arrays of one width."""
    width = source.shape[1]
    for column in range(0, width, WIDTH):
        store(target, target_row * width + column, load(source, source_row * width + column))


@inlined
def total(values: Floats) -> Single:
    """The sum of a padded array."""
    sums = splat(0.0)
    for at in range(0, values.size, WIDTH):
        sums = sums + load(values, at)
    return lanes.total(sums)


@inlined
def index_of_least(values: Floats) -> int:
    """Like `np.argmin`, for a padded row."""
    lowest = splat(np.inf)
    for at in range(0, len(values), WIDTH):
        lowest = lanes.minimum(load(values, at), lowest)
    least, first = lanes.least(lowest), splat(len(values) - 1)
    for at in range(0, len(values), WIDTH):
        first = lanes.minimum(lanes.where_less(least, load(values, at), np.inf, load(LANE_NUMBERS, 0) + at), first)
    return np.intp(lanes.least(first))  # type: ignore[return-value]
