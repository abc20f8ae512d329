"""N-of-M selection."""

import numpy as np

from tonotope.audio import Floats
from tonotope.numerics.compiling import inlined, kernel
from tonotope.numerics.lanes import WIDTH, Lanes, element, load, maximum, splat, store, total, where_less
from tonotope.numerics.layers import with_slack
from tonotope.pattern import OFF


@kernel
def keep_largest(values: Floats, band_count: int, maxima: int, floor: float) -> Floats:
    """The first `band_count` columns, with -1 for all but each row's largest that reach `floor` >= 0.

    In a tie the higher band stays.
    """
    frames, stride = values.shape
    cells = with_slack(values)
    kept = np.empty(frames * band_count + 2 * WIDTH, np.float32)
    bands = np.arange(2 * WIDTH).astype(np.float32)
    low_bands, high_bands = load(bands, 0), load(bands, WIDTH)
    for frame in range(frames):
        # Whatever is not a band, is under the floor or is NaN drops out here.
        low, high = load(cells, frame * stride), load(cells, frame * stride + WIDTH)
        low = where_less(low_bands, band_count, where_less(low, floor, OFF, maximum(low, OFF)), OFF)
        high = where_less(high_bands, band_count, where_less(high, floor, OFF, maximum(high, OFF)), OFF)
        if count_on(low, high) > maxima:
            low_rank, high_rank = ranks(low, high, cells, frame * stride, band_count)
            low, high = where_less(low_rank, maxima, low, OFF), where_less(high_rank, maxima, high, OFF)
        store(kept, frame * band_count, low)
        store(kept, frame * band_count + WIDTH, high)
        # Only a tie at the border leaves too many.
        for _ in range(int(count_on(low, high)) - maxima):
            row = kept[frame * band_count : (frame + 1) * band_count]
            weakest = -1
            for band in range(band_count):
                if row[band] >= 0 and (weakest < 0 or row[band] < row[weakest]):
                    weakest = band
            row[weakest] = OFF
    return kept[: frames * band_count].reshape(frames, band_count)


@inlined
def ranks(low: Lanes, high: Lanes, cells: Floats, offset: int, band_count: int) -> tuple[Lanes, Lanes]:
    """How many of the bands at `offset` exceed each lane. This has no branches to mispredict, unlike a sort."""
    low_rank = high_rank = splat(0.0)
    for band in range(band_count):
        rival = element(cells, offset + band)
        low_rank = where_less(low, rival, low_rank + 1.0, low_rank)
        high_rank = where_less(high, rival, high_rank + 1.0, high_rank)
    return low_rank, high_rank


@inlined
def count_on(low: Lanes, high: Lanes) -> float:
    return float(total(where_less(low, 0, 0, 1) + where_less(high, 0, 0, 1)))


def within_limits(values: Floats, band_count: int, maxima: int) -> Floats:
    """Any model output as valid magnitudes: negative or NaN is unstimulated, the rest at most 1."""
    kept = keep_largest(values, band_count, maxima, 0.0)
    return np.minimum(kept, 1, out=kept)
