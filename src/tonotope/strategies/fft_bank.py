"""ACE's filter bank: the bins of a 128-point FFT, summed into bands."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tonotope.audio import Floats
from tonotope.maps.analyses import FftAnalysis
from tonotope.maps.bands import FFT_SIZE
from tonotope.numerics.fft import FftBands, band_magnitudes, plan_bands

WINDOW = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(FFT_SIZE) / FFT_SIZE)
_RESPONSE_STEPS_PER_BIN = 16


class FilterBank(NamedTuple):
    hop_samples: int
    bands: FftBands


class FftAnalyser:
    def __init__(self, bank: FilterBank) -> None:
        self._bank = bank
        self._history = np.zeros(FFT_SIZE, np.float32)

    def push(self, samples: Floats) -> Floats:
        signal = np.concatenate([self._history, samples])
        self._history = signal[len(samples) :]
        hop = self._bank.hop_samples
        return band_magnitudes(signal[hop:], hop, self._bank.bands)


def design_filter_bank(analysis: FftAnalysis) -> FilterBank:
    bands = plan_bands(WINDOW, FFT_SIZE, analysis.edge_bins, band_scales(analysis), analysis.envelope == "vector-sum")
    return FilterBank(analysis.hop_samples, bands)


def band_scales(analysis: FftAnalysis) -> list[float]:
    """By which a unit sine in a band gives an envelope of about 1."""
    steps = _RESPONSE_STEPS_PER_BIN
    response = np.fft.fft(WINDOW / 2, FFT_SIZE * steps)
    power = np.abs(response) ** 2
    vector_sum = analysis.envelope == "vector-sum"

    def peak_gain(first_bin: int, end_bin: int) -> float:
        if vector_sum:
            summed = sum((-1) ** k * np.roll(response, k * steps) for k in range(first_bin, end_bin))
            return float(np.abs(summed).max())
        by_width = {1: power[0], 2: 2 * power[steps // 2]}
        return float(np.sqrt(by_width.get(end_bin - first_bin, power[0] + 2 * power[steps])))

    return [1 / peak_gain(*band) for band in pairwise(analysis.edge_bins)]
