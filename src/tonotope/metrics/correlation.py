"""STOI's back end: correlations of third-octave envelopes over segments of 384 ms."""

from tonotope.audio import Floats
from tonotope.numerics.segments import correlation_over_columns, correlation_over_time

SEGMENT_FRAMES = 30
CLIP_FACTOR = 1 + 10 ** (15 / 20)


def clipped_correlation(clean: Floats, processed: Floats) -> float:
    return correlation_over_time(clean, processed, SEGMENT_FRAMES, CLIP_FACTOR)


def spectral_correlation(clean: Floats, processed: Floats) -> float:
    """A silent stretch scores 0 here. pystoi fills it with random numbers, which score 0 on average."""
    return correlation_over_columns(clean, processed, SEGMENT_FRAMES)
