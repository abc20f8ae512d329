"""What the denoiser sees: the recent spectrum against its running mean, and the band envelopes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import SAMPLE_RATE_HZ, Floats
from tonotope.maps import Map
from tonotope.numerics.compiling import kernel
from tonotope.numerics.fft import FftPlan, frame_spectra, plan_fft, spectrum_buffer
from tonotope.numerics.lanes import WIDTH, load, multiply_add, splat, store

# Trained weights depend on every constant here.
_STEP_S = 0.0065
_MEAN_S = 1.0
_FFT_SIZE, _FALL = 512, 48
# Long enough to resolve a voice's harmonics, and leaning towards the newest samples.
_WINDOW = np.concatenate([np.hanning(2 * (_FFT_SIZE - _FALL))[: _FFT_SIZE - _FALL], np.hanning(2 * _FALL)[_FALL:]])
# Single bins up to 1.4 kHz, then ever wider groups.
_EDGE_BINS = np.concatenate([np.arange(2, 45), np.rint(np.geomspace(45, 250, 30))]).astype(np.intp)
_SPECTRUM_SIZE = len(_EDGE_BINS) - 1


class _Design(NamedTuple):
    plan: FftPlan
    edge_bins: NDArray[np.intp]
    hop_samples: int
    step_frames: int
    power_scale: float
    base_level: float
    mean_steps: float


def step_frames(map: Map) -> int:
    """The network runs at frame 0 and then once in so many frames."""
    return max(1, round(_STEP_S * map.frame_rate_hz))


def feature_count(map: Map) -> int:
    return _SPECTRUM_SIZE + 2 * map.band_count


class NoiseFeatures:
    """The running state of one signal's features."""

    def __init__(self, map: Map) -> None:
        full_scale = 10 ** (map.gain_db / 20) / (map.base_level * _WINDOW.sum() / 2)
        mean_steps = _MEAN_S * SAMPLE_RATE_HZ / (map.hop_samples * step_frames(map))
        self._design = _Design(
            plan_fft(_WINDOW, _FFT_SIZE), _EDGE_BINS, map.hop_samples, step_frames(map),
            float(full_scale**2), float(map.base_level), mean_steps,
        )  # fmt: skip
        self._history = np.zeros(_FFT_SIZE, np.float32)
        self._mean = np.zeros(_SPECTRUM_SIZE)
        self._band_energies = np.zeros(map.band_count)
        self.frames_seen = 0

    def push(self, samples: Floats, envelopes: Floats) -> Floats:
        """One row for each step among these frames, from nothing later than the step's own frame."""
        signal = np.concatenate([self._history, samples])
        self._history = signal[len(samples) :]
        rows = _features(signal, envelopes, self.frames_seen, self._design, self._mean, self._band_energies)
        self.frames_seen += len(envelopes)
        return rows


@kernel
def _features(
    signal: Floats,
    envelopes: Floats,
    frames_seen: int,
    design: _Design,
    mean: NDArray[np.float64],
    band_energies: NDArray[np.float64],
) -> Floats:
    frames, band_count = envelopes.shape
    stride, size = design.step_frames, len(mean)
    first_frame = -frames_seen % stride
    steps = (frames - first_frame + stride - 1) // stride
    rows = np.empty((steps, size + 2 * band_count), np.float32)

    spectra, powers = spectrum_buffer(design.plan), np.empty((size, WIDTH), np.float32)
    for first in range(0, steps, WIDTH):
        count, start = min(WIDTH, steps - first), (first_frame + first * stride + 1) * design.hop_samples
        frame_spectra(signal, start, stride * design.hop_samples, count, design.plan, spectra)
        for group in range(size):
            power = splat(0.0)
            for part in range(2 * design.edge_bins[group], 2 * design.edge_bins[group + 1]):
                power = multiply_add(load(spectra, part * WIDTH), load(spectra, part * WIDTH), power)
            store(powers, group * WIDTH, multiply_add(power, design.power_scale, 1e-4))
        for step in range(count):
            steps_seen = (frames_seen + first_frame) // stride + first + step + 1
            for group in range(size):
                level = np.log(powers[group, step])
                mean[group] += (level - mean[group]) / min(steps_seen, design.mean_steps)
                rows[first + step, group] = 0.4 * (level - mean[group])

    for frame in range(frames):
        for band in range(band_count):
            energy = (envelopes[frame, band] / design.base_level) ** 2 + 1e-3
            band_energies[band] += energy / stride
            if (frames_seen + frame) % stride == 0:
                rows[frame // stride, size + band] = 0.3 * np.log(energy)
                rows[frame // stride, size + band_count + band] = 0.3 * np.log(band_energies[band])
                band_energies[band] = 0
    return rows
