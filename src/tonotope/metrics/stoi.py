"""STOI (Taal et al. 2011) and extended STOI (Jensen and Taal 2016), as pystoi 0.4.1 computes them."""

import math

import numpy as np

from tonotope.audio import SAMPLE_RATE_HZ, Audio, Floats
from tonotope.errors import ScoreError
from tonotope.metrics import third_octaves
from tonotope.metrics.third_octaves import BAND_COUNT, WINDOW
from tonotope.numerics.lanes import (
    WIDTH,
    Lanes,
    inlined,
    kernel,
    load,
    minimum,
    multiply_add,
    splat,
    sqrt,
    total,
)

SEGMENT_FRAMES = 30
CLIP_FACTOR = 1 + 10 ** (15 / 20)
_DYNAMIC_RANGE_DB = 40
_QUIETEST_REFERENCE_DBFS = -85
_EPSILON = float(np.finfo(np.float64).eps)


class StoiReference:
    """The clean side of STOI, prepared once: which frames count, and their envelopes."""

    def __init__(self, clean: Audio) -> None:
        samples = clean.resampled().samples
        self.sample_count = len(samples)
        signal = third_octaves.resample_to_10_khz(samples)
        energies = third_octaves.frame_energies(signal, WINDOW)
        loudest = float(energies.max(initial=0))
        if len(energies) and loudest < 10 ** (_QUIETEST_REFERENCE_DBFS / 10) * float(WINDOW @ WINDOW):
            raise ScoreError(f"the reference is too silent to score (under {_QUIETEST_REFERENCE_DBFS} dBFS)")
        self.kept_frames = np.flatnonzero(energies > loudest * 10 ** (-_DYNAMIC_RANGE_DB / 10))
        if len(self.kept_frames) <= SEGMENT_FRAMES:
            sounding_s = len(self.kept_frames) * third_octaves.HOP / third_octaves.RATE_HZ
            raise ScoreError(
                f"the reference is too short to score: STOI needs 0.4 s that is not silent, "
                f"and it has {sounding_s:.2f} s"
            )
        self.envelopes = third_octaves.third_octave_envelopes(signal, self.kept_frames)

    def processed_envelopes(self, samples: Floats) -> Floats:
        """The envelopes of 16 kHz samples that are aligned with the reference."""
        if len(samples) != self.sample_count:
            raise ScoreError(
                f"the reference has another length: {self.sample_count} samples at {SAMPLE_RATE_HZ} Hz "
                f"against {len(samples)}; both must be the same recording, aligned"
            )
        signal = third_octaves.resample_to_10_khz(samples)
        return third_octaves.third_octave_envelopes(signal, self.kept_frames)

    def correlate(self, envelopes: Floats, extended: bool) -> float:
        correlate = _spectral_correlation if extended else _clipped_correlation
        return correlate(self.envelopes, envelopes)


def stoi(clean: Audio, processed: Audio, extended: bool = False) -> float:
    """Predicted intelligibility of `processed`, which must be aligned with `clean` and as long."""
    reference = StoiReference(clean)
    return reference.correlate(reference.processed_envelopes(processed.resampled().samples), extended)


@inlined
def _mean_and_spread(envelopes: Floats, first: int) -> tuple[Lanes, Lanes]:
    """Each band's mean over one segment, and the sum of its squared deviations."""
    mean = spread = splat(0.0)
    for frame in range(first, first + SEGMENT_FRAMES):
        mean += load(envelopes, frame * WIDTH)
    mean /= SEGMENT_FRAMES
    for frame in range(first, first + SEGMENT_FRAMES):
        deviation = load(envelopes, frame * WIDTH) - mean
        spread = multiply_add(deviation, deviation, spread)
    return mean, spread


@kernel
def _clipped_correlation(clean: Floats, processed: Floats) -> float:
    segments = len(clean) - SEGMENT_FRAMES + 1
    score = 0.0
    for first in range(segments):
        clean_mean, clean_spread = _mean_and_spread(clean, first)
        energy = mean = spread = covariance = splat(0.0)
        for at in range(first * WIDTH, (first + SEGMENT_FRAMES) * WIDTH, WIDTH):
            energy = multiply_add(load(processed, at), load(processed, at), energy)
        clean_energy = multiply_add(clean_mean * SEGMENT_FRAMES, clean_mean, clean_spread)
        scale = sqrt(clean_energy) / (sqrt(energy) + _EPSILON)
        for at in range(first * WIDTH, (first + SEGMENT_FRAMES) * WIDTH, WIDTH):
            mean += minimum(load(processed, at) * scale, load(clean, at) * CLIP_FACTOR)
        mean /= SEGMENT_FRAMES
        for at in range(first * WIDTH, (first + SEGMENT_FRAMES) * WIDTH, WIDTH):
            deviation = minimum(load(processed, at) * scale, load(clean, at) * CLIP_FACTOR) - mean
            spread = multiply_add(deviation, deviation, spread)
            covariance = multiply_add(deviation, load(clean, at) - clean_mean, covariance)
        score += total(covariance / (sqrt(spread) + _EPSILON) / (sqrt(clean_spread) + _EPSILON))
    return score / (segments * BAND_COUNT)


@kernel
def _spectral_correlation(clean: Floats, processed: Floats) -> float:
    """A silent stretch scores 0 here. pystoi fills it with random numbers, which score 0 on average."""
    segments = len(clean) - SEGMENT_FRAMES + 1
    is_band = load((np.arange(WIDTH) < BAND_COUNT).astype(np.float32), 0)
    score = 0.0
    for first in range(segments):
        clean_mean, clean_spread = _mean_and_spread(clean, first)
        mean, spread = _mean_and_spread(processed, first)
        clean_scale, scale = 1.0 / (sqrt(clean_spread) + _EPSILON), 1.0 / (sqrt(spread) + _EPSILON)
        for at in range(first * WIDTH, (first + SEGMENT_FRAMES) * WIDTH, WIDTH):
            x, y = (load(clean, at) - clean_mean) * clean_scale, (load(processed, at) - mean) * scale
            x, y = (x - total(x) / BAND_COUNT) * is_band, (y - total(y) / BAND_COUNT) * is_band
            score += total(x * y) / (math.sqrt(total(x * x)) * math.sqrt(total(y * y)) + _EPSILON)
    return score / (segments * SEGMENT_FRAMES)
