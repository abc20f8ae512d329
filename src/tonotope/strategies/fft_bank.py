"""ACE's filter bank: the bins of a 128-point FFT, summed into bands."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import Floats
from tonotope.maps.analyses import FftAnalysis
from tonotope.maps.bands import FFT_SIZE
from tonotope.numerics.compiling import kernel
from tonotope.numerics.fft import FftPlan, frame_spectra, plan_fft, spectrum_buffer
from tonotope.numerics.lanes import WIDTH, load, multiply_add, splat, sqrt, store

_WINDOW = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(FFT_SIZE) / FFT_SIZE)
_RESPONSE_STEPS_PER_BIN = 16


class FilterBank(NamedTuple):
    plan: FftPlan
    hop_samples: int
    edge_bins: NDArray[np.intp]
    band_scales: Floats
    vector_sum: bool


class FftAnalyser:
    def __init__(self, bank: FilterBank) -> None:
        self._bank = bank
        self._history = np.zeros(FFT_SIZE, np.float32)

    def push(self, samples: Floats) -> Floats:
        signal = np.concatenate([self._history, samples])
        self._history = signal[len(samples) :]
        return _band_envelopes(signal, self._bank)


def design_filter_bank(analysis: FftAnalysis) -> FilterBank:
    """Scale each band so that a unit sine in it gives an envelope of about 1."""
    steps = _RESPONSE_STEPS_PER_BIN
    response = np.fft.fft(_WINDOW / 2, FFT_SIZE * steps)
    power = np.abs(response) ** 2
    vector_sum = analysis.envelope == "vector-sum"

    def peak_gain(first_bin: int, end_bin: int) -> float:
        if vector_sum:
            summed = sum((-1) ** k * np.roll(response, k * steps) for k in range(first_bin, end_bin))
            return float(np.abs(summed).max())
        by_width = {1: power[0], 2: 2 * power[steps // 2]}
        return float(np.sqrt(by_width.get(end_bin - first_bin, power[0] + 2 * power[steps])))

    scales = np.array([1 / peak_gain(*band) for band in pairwise(analysis.edge_bins)], np.float32)
    return FilterBank(
        plan_fft(_WINDOW, FFT_SIZE), analysis.hop_samples, np.array(analysis.edge_bins, np.intp), scales, vector_sum
    )


@kernel
def _band_envelopes(signal: Floats, bank: FilterBank) -> Floats:
    """`signal` is FFT_SIZE samples of history and then whole hops."""
    hop, band_count = bank.hop_samples, len(bank.band_scales)
    frames = (len(signal) - FFT_SIZE) // hop
    envelopes = np.empty((frames, band_count), np.float32)
    spectra = spectrum_buffer(bank.plan)
    by_band = np.empty((band_count, WIDTH), np.float32)
    for first in range(0, frames, WIDTH):
        count = min(WIDTH, frames - first)
        frame_spectra(signal, (first + 1) * hop, hop, count, bank.plan, spectra)
        for band in range(band_count):
            power = real_sum = imaginary_sum = splat(0.0)
            for k in range(bank.edge_bins[band], bank.edge_bins[band + 1]):
                real, imaginary = load(spectra, 2 * k * WIDTH), load(spectra, (2 * k + 1) * WIDTH)
                power = multiply_add(real, real, multiply_add(imaginary, imaginary, power))
                real_sum, imaginary_sum = real - real_sum, imaginary - imaginary_sum
            if bank.vector_sum:
                power = multiply_add(real_sum, real_sum, imaginary_sum * imaginary_sum)
            store(by_band, band * WIDTH, sqrt(power) * bank.band_scales[band])
        for frame in range(count):
            for band in range(band_count):
                envelopes[np.uintp(first + frame), band] = by_band[band, frame]
    return envelopes
