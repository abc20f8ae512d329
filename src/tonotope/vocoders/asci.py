"""The acoustic simulator of Tochetto et al. (their Eq. 1), which takes its phases from the input audio."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tonotope.audio import SAMPLE_RATE_HZ, Floats
from tonotope.errors import AudioError
from tonotope.pattern import Origin

_BLOCK_FRAMES = 4096


def simulate(amplitudes: Floats, samples: Floats, origin: Origin, carriers_hz: NDArray[np.float64]) -> Floats:
    """Sines over frames of two hops, each with the input's phase at its band frequency, overlap-added."""
    if len(samples) != origin.sample_count:
        raise AudioError(f"the audio has {len(samples)} samples, and the pattern is of {origin.sample_count}")
    hop, delay = origin.map.hop_samples, origin.delay_samples
    amplitudes = np.pad(amplitudes, ((0, delay // hop + 1), (0, 0)), mode="edge")
    padded = np.pad(samples, (delay, (len(amplitudes) + 1) * hop - delay - len(samples)))
    frames = sliding_window_view(padded, 2 * hop)[::hop]
    # Periodic Hamming windows at half overlap add up to 1.08.
    window, times_s = np.hamming(2 * hop + 1)[:-1] / 1.08, np.arange(2 * hop) / SAMPLE_RATE_HZ
    centres_hz = np.array(origin.map.centres_hz)
    analysis = np.exp(-2j * np.pi * np.outer(times_s, centres_hz)) * window[:, None]
    synthesis = np.exp(2j * np.pi * np.outer(carriers_hz, times_s)) * window
    output = np.zeros((len(amplitudes) + 1, hop), np.float32)
    for first in range(0, len(amplitudes), _BLOCK_FRAMES):
        rows = np.arange(first, min(first + _BLOCK_FRAMES, len(amplitudes)))
        # A shifted carrier gains phase from frame to frame, or overlap-add would pull it back.
        drift = 2 * np.pi * np.outer(rows * hop / SAMPLE_RATE_HZ, carriers_hz - centres_hz)
        pieces = ((amplitudes[rows] * np.exp(1j * (np.angle(frames[rows] @ analysis) + drift))) @ synthesis).real
        output[rows] += pieces[:, :hop]
        output[rows + 1] += pieces[:, hop:]
    return output.ravel()[delay : delay + len(samples)]
