"""What the denoiser sees every 8 ms, whatever the map and the level: the latest spectra against their running mean.

Trained weights depend on every constant here.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import SAMPLE_RATE_HZ, Floats
from tonotope.enhancers.cells import CELL_COUNT, CELL_EDGE_BINS
from tonotope.numerics.compiling import in_place
from tonotope.numerics.elementary import clip, log, multiply_add
from tonotope.numerics.fft import band_magnitudes, plan_bands

STEP_SAMPLES = 128

# The fine spectrum resolves a voice's harmonics up to 2 kHz, and its window leans towards the newest samples.
_FINE_WINDOW = np.concatenate([np.hanning(2 * 448)[:448], np.hanning(2 * 64)[64:]])
_FINE_BINS = np.concatenate([np.arange(2, 66), np.interp(np.arange(16, 32.5, 0.5), range(33), 4 * CELL_EDGE_BINS - 2)])
_CELL_OF_FINE = np.searchsorted(4 * CELL_EDGE_BINS - 2, _FINE_BINS[:-1], side="right") - 1
_FINE = plan_bands(_FINE_WINDOW, 512, _FINE_BINS)
_FINE_SIZE = len(_CELL_OF_FINE)
# The quick spectrum is on the grid, twice a step.
_QUICK = plan_bands(np.hanning(STEP_SAMPLES + 1)[:-1], STEP_SAMPLES, CELL_EDGE_BINS)
_SPECTRA_SIZE = _FINE_SIZE + 2 * CELL_COUNT
FEATURE_COUNT = _SPECTRA_SIZE + _FINE_SIZE

_MEAN_STEPS = 1.5 * SAMPLE_RATE_HZ / STEP_SAMPLES
# A floor 70 dB under the whole makes a computed tone look like a recorded one.
_RELATIVE_FLOOR, _SILENT_POWER = 1e-7, 1e-12
_SCALE, _BOUND = 0.3, 4.0


class Steps(NamedTuple):
    features: Floats  # (steps, FEATURE_COUNT)
    powers: Floats  # (steps, CELL_COUNT), as shares of the whole


class GridFeatures:
    """The running state of one signal's features."""

    def __init__(self) -> None:
        self._history = np.zeros(len(_FINE_WINDOW) - STEP_SAMPLES, np.float32)
        self._means, self._steps_heard = np.zeros(_SPECTRA_SIZE, np.float32), np.zeros(1)

    def push(self, samples: Floats) -> Steps:
        """A row for each step that these samples complete."""
        signal = np.concatenate([self._history, samples])
        fine = band_magnitudes(signal, STEP_SAMPLES, _FINE)
        count = len(fine)
        self._history = signal[count * STEP_SAMPLES :]
        quick = band_magnitudes(signal[len(_FINE_WINDOW) - 3 * STEP_SAMPLES // 2 :], STEP_SAMPLES // 2, _QUICK)
        spectra = np.hstack([fine, quick[: 2 * count].reshape(count, 2 * CELL_COUNT)])
        steps = Steps(np.empty((count, FEATURE_COUNT), np.float32), np.zeros((count, CELL_COUNT), np.float32))
        _describe(spectra, _CELL_OF_FINE, self._means, self._steps_heard, steps)
        return steps


@in_place
def _describe(
    spectra: Floats, cell_of_fine: NDArray[np.intp], means: Floats, steps_heard: NDArray[np.float64], steps: Steps
) -> None:
    for step in range(len(spectra)):
        magnitudes, row, powers = spectra[step], steps.features[step], steps.powers[step]
        total = np.float32(_SILENT_POWER)
        for group in range(_FINE_SIZE):
            powers[cell_of_fine[group]] += magnitudes[group] * magnitudes[group]
            total += magnitudes[group] * magnitudes[group]
        for cell in range(CELL_COUNT):
            powers[cell] = powers[cell] / total + np.float32(_RELATIVE_FLOOR)
        # Digital silence has no level, and would drag the means down for seconds.
        is_heard = total > 2 * _SILENT_POWER
        steps_heard[0] = min(steps_heard[0] + is_heard, _MEAN_STEPS)
        rate, floor = np.float32(1 / steps_heard[0] if is_heard else 0), total * np.float32(_RELATIVE_FLOOR)
        for group in range(_SPECTRA_SIZE):
            level = np.float32(_SCALE) * log(multiply_add(magnitudes[group], magnitudes[group], floor))
            means[group] = multiply_add(level - means[group], rate, means[group])
            row[group] = clip(level - means[group], -_BOUND, _BOUND)
        # The mean spectrum's own shape tells a steady tone from steady noise.
        overall = np.float32(0)
        for group in range(_FINE_SIZE):
            overall += means[group]
        for group in range(_FINE_SIZE):
            row[_SPECTRA_SIZE + group] = means[group] - overall / np.float32(_FINE_SIZE)
