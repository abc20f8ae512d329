"""The default frequency tables of ACE."""

import functools

FFT_SIZE = 128
FIRST_BIN = 2
# One band for each bin from 250 to 7875 Hz
MOST_DEFAULT_BANDS = 62

# How many FFT bins each ACE band takes, from the first on, by the number of bands.
_BINS_PER_BAND = {
    len(widths): widths
    for widths in (
        (1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 4, 5, 5, 6, 7, 8),
        (1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 4, 5, 6, 6, 7, 8),
        (1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8),
        (1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9),
        (1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9),
        (1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9),
        (1, 1, 1, 2, 2, 2, 2, 2, 3, 4, 4, 5, 6, 7, 9, 11),
        (1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 5, 6, 8, 9, 13),
        (1, 2, 2, 2, 2, 2, 3, 3, 4, 5, 6, 8, 9, 13),
        (1, 2, 2, 2, 2, 3, 3, 4, 5, 7, 8, 10, 13),
        (1, 2, 2, 2, 2, 3, 4, 5, 7, 9, 11, 14),
        (1, 2, 2, 2, 3, 4, 5, 7, 9, 12, 15),
        (2, 2, 3, 3, 4, 5, 7, 9, 12, 15),
        (2, 2, 3, 3, 5, 7, 9, 13, 18),
        (2, 2, 3, 4, 6, 9, 14, 22),
        (3, 4, 4, 6, 9, 14, 22),
        (3, 4, 6, 9, 15, 25),
        (3, 4, 8, 16, 31),
        (7, 8, 16, 31),
        (7, 15, 40),
        (7, 55),
        (62,),
    )
}


@functools.cache
def bins_per_band(band_count: int) -> tuple[int, ...]:
    """Past the 22 bands of the clinical tables, each further band halves the widest."""
    if band_count in _BINS_PER_BAND:
        return _BINS_PER_BAND[band_count]
    *others, widest = bins_per_band(band_count - 1)
    return tuple(sorted([*others, widest // 2, widest - widest // 2]))
