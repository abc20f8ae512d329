"""STOI's front end: 10 kHz, silent frames removed, then 15 third-octave envelopes (Taal et al. 2011)."""

import functools

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import Floats
from tonotope.numerics.compiling import kernel
from tonotope.numerics.fft import FftPlan, frame_spectra, plan_fft, spectrum_buffer
from tonotope.numerics.lanes import WIDTH, element, load, multiply_add, splat, sqrt, store, total

RATE_HZ = 10000
FRAME = 256
HOP = 128
FFT_SIZE = 512
BAND_COUNT = 15
WINDOW = np.hanning(FRAME + 2)[1:-1].astype(np.float32)
EDGE_BINS = np.rint(150 * 2 ** ((np.arange(BAND_COUNT + 1) - 0.5) / 3) * FFT_SIZE / RATE_HZ).astype(np.intp)

# Resampling turns each block of 128 samples into 80, from a window that starts RESAMPLE_LEAD earlier.
BLOCK_IN, BLOCK_OUT, RESAMPLE_LEAD = 128, 80, 64
_PLAN = plan_fft(WINDOW, FFT_SIZE)
_LANE_TAPS = 144


@functools.cache
def resampling_matrix() -> Floats:
    """(256, 80) weights of Octave's `resample` filter, which pystoi uses; SciPy's shifts STOI by 4e-4."""
    half_length = 290
    taps = np.kaiser(2 * half_length + 1, 0.1102 * (60 - 8.7))
    taps *= np.sinc(np.arange(-half_length, half_length + 1) / 8)
    taps *= 5 / taps.sum()
    lags = 8 * np.arange(BLOCK_OUT) - 5 * (np.arange(2 * BLOCK_IN)[:, None] - RESAMPLE_LEAD)
    inside = np.abs(lags) <= half_length
    return np.where(inside, taps[np.where(inside, lags + half_length, 0)], 0).astype(np.float32)


@functools.cache
def _banded_matrix() -> tuple[Floats, NDArray[np.intp]]:
    """The nonzero part of the resampling matrix for each set of lanes, and the row where it starts."""
    parts = np.split(resampling_matrix(), BLOCK_OUT // WIDTH, axis=1)
    starts = np.array([np.flatnonzero(part.any(axis=1))[0] for part in parts], np.intp)
    return np.array([part[row : row + _LANE_TAPS] for part, row in zip(parts, starts, strict=True)]), starts


def resample_to_10_khz(samples: Floats) -> Floats:
    """From 16 kHz."""
    blocks = 8 * -(-len(samples) // (8 * BLOCK_IN))
    padded = np.zeros((blocks + 1) * BLOCK_IN, np.float32)
    padded[RESAMPLE_LEAD : RESAMPLE_LEAD + len(samples)] = samples
    return _resample(padded, *_banded_matrix())[: -(-5 * len(samples) // 8)]


def third_octave_envelopes(signal: Floats, kept_frames: NDArray[np.intp]) -> Floats:
    """(frames, 16) envelopes of the kept frames joined by overlap-add. The last column is 0."""
    return _envelopes(_join_frames(signal, kept_frames, WINDOW), _PLAN, EDGE_BINS)


@kernel
def frame_energies(signal: Floats, window: Floats) -> Floats:
    # As in pystoi, a frame that ends exactly on the last sample is left out.
    energies = np.empty(max(0, (len(signal) - FRAME + HOP - 1) // HOP), np.float32)
    for frame in range(len(energies)):
        energy = splat(0.0)
        for offset in range(0, FRAME, WIDTH):
            windowed = load(signal, frame * HOP + offset) * load(window, offset)
            energy = multiply_add(windowed, windowed, energy)
        energies[frame] = total(energy)
    return energies


@kernel
def _resample(padded: Floats, weights: Floats, first_rows: NDArray[np.intp]) -> Floats:
    blocks = len(padded) // BLOCK_IN - 1
    resampled = np.empty(blocks * BLOCK_OUT, np.float32)
    for block in range(0, blocks, 8):
        for part in range(len(first_rows)):
            start = block * BLOCK_IN + first_rows[part]
            a = b = c = d = e = f = g = h = splat(0.0)
            for tap in range(_LANE_TAPS):
                row, at = load(weights, (part * _LANE_TAPS + tap) * WIDTH), start + tap
                a = multiply_add(row, element(padded, at), a)
                b = multiply_add(row, element(padded, at + BLOCK_IN), b)
                c = multiply_add(row, element(padded, at + 2 * BLOCK_IN), c)
                d = multiply_add(row, element(padded, at + 3 * BLOCK_IN), d)
                e = multiply_add(row, element(padded, at + 4 * BLOCK_IN), e)
                f = multiply_add(row, element(padded, at + 5 * BLOCK_IN), f)
                g = multiply_add(row, element(padded, at + 6 * BLOCK_IN), g)
                h = multiply_add(row, element(padded, at + 7 * BLOCK_IN), h)
            for index, result in enumerate((a, b, c, d, e, f, g, h)):
                store(resampled, (block + index) * BLOCK_OUT + part * WIDTH, result)
    return resampled


@kernel
def _join_frames(signal: Floats, kept_frames: NDArray[np.intp], window: Floats) -> Floats:
    joined = np.zeros((len(kept_frames) + 1) * HOP, np.float32)
    for position, frame in enumerate(kept_frames):
        for offset in range(0, FRAME, WIDTH):
            at = position * HOP + offset
            piece = load(signal, frame * HOP + offset)
            store(joined, at, multiply_add(piece, load(window, offset), load(joined, at)))
    return joined


@kernel
def _envelopes(signal: Floats, plan: FftPlan, edge_bins: NDArray[np.intp]) -> Floats:
    frames = len(signal) // HOP - 2
    envelopes = np.zeros((frames, WIDTH), np.float32)
    spectra = spectrum_buffer(plan)
    by_frame = np.empty(WIDTH, np.float32)
    for first in range(0, frames, WIDTH):
        count = min(WIDTH, frames - first)
        frame_spectra(signal, first * HOP, HOP, count, plan, spectra)
        for band in range(BAND_COUNT):
            power = splat(0.0)
            for part in range(2 * edge_bins[band], 2 * edge_bins[band + 1]):
                power = multiply_add(load(spectra, part * WIDTH), load(spectra, part * WIDTH), power)
            store(by_frame, 0, sqrt(power))
            for frame in range(count):
                envelopes[np.uintp(first + frame), band] = by_frame[frame]
    return envelopes
