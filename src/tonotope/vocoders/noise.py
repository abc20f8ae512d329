"""The noise vocoder: each band's envelope on noise that fills the band."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import SAMPLE_RATE_HZ, Floats
from tonotope.numerics.compiling import kernel
from tonotope.vocoders.frames import Synthesiser

# The carriers repeat after 8 s, which is too long to hear.
_PERIOD_SAMPLES = 1 << 17


class NoiseSynthesiser(Synthesiser):
    def __init__(self, edges_hz: NDArray[np.float64], hop_samples: int, delay_samples: int, seed: int) -> None:
        super().__init__(hop_samples, delay_samples)
        spectrum = np.fft.rfft(np.random.default_rng(seed).standard_normal(_PERIOD_SAMPLES))
        frequencies_hz = np.fft.rfftfreq(_PERIOD_SAMPLES, 1 / SAMPLE_RATE_HZ)
        self._carriers = np.empty((len(edges_hz) - 1, _PERIOD_SAMPLES), np.float32)
        for band, (low, high) in enumerate(pairwise(edges_hz)):
            carrier = np.fft.irfft(spectrum * ((frequencies_hz >= low) & (frequencies_hz < high)))
            # As strong as the sine vocoder's unit tone
            self._carriers[band] = carrier / max(np.sqrt(2) * carrier.std(), 1e-12)

    def _render(self, envelopes: Floats, previous: Floats, position: int) -> Floats:
        return _modulate(envelopes, previous, self._carriers, self.hop_samples, position)


@kernel
def _modulate(envelopes: Floats, previous: Floats, carriers: Floats, hop: int, position: int) -> Floats:
    samples = np.zeros(len(envelopes) * hop, np.float32)
    for frame in range(len(envelopes)):
        for band in range(len(carriers)):
            start, end = envelopes[frame - 1, band] if frame else previous[band], envelopes[frame, band]
            for offset in range(hop if start + end > 0 else 0):
                at = frame * hop + offset
                samples[at] += (start + (end - start) * offset / hop) * carriers[
                    band, (position + at) % _PERIOD_SAMPLES
                ]
    return samples
