"""The pulse vocoder: one Gaussian-enveloped tone for each pulse, at the time of its slot."""

import math

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import SAMPLE_RATE_HZ, Floats
from tonotope.devices import pulse_bands
from tonotope.maps import Map
from tonotope.numerics.compiling import kernel
from tonotope.vocoders.cochlea import Cochlea
from tonotope.vocoders.frames import Synthesiser

_WIDEST_SIGMA_S = 0.002
_SIGMAS_KEPT = 3


class PulseSynthesiser(Synthesiser):
    """Takes envelopes before the cochlea, since slots go to the electrodes that fire."""

    def __init__(self, map: Map, cochlea: Cochlea, delay_samples: int) -> None:
        # A tone is short enough to fill its band, so in the wide bands each pulse is heard by itself.
        self._sigmas = SAMPLE_RATE_HZ * np.minimum(0.25 / np.diff(cochlea.edges_hz), _WIDEST_SIGMA_S)
        self._reach = math.ceil(_SIGMAS_KEPT * self._sigmas.max())
        lookahead = max(0, self._reach - map.hop_samples // 2)
        super().__init__(map.hop_samples, delay_samples + lookahead)
        self._first_slot = lookahead + map.hop_samples / 2
        self._maxima, self._cochlea = map.maxima, cochlea
        self._tail = np.zeros(lookahead + map.hop_samples + self._reach + 1)

    def _render(self, envelopes: Floats, previous: Floats, position: int) -> Floats:
        hop = self.hop_samples
        has_slot = pulse_bands(np.where(envelopes > 0, envelopes, -1), self._maxima)
        slots = np.minimum(np.cumsum(has_slot[:, ::-1], axis=1)[:, ::-1] - has_slot, self._maxima - 1)
        samples = np.concatenate([self._tail, np.zeros(len(envelopes) * hop)])
        offsets = self._first_slot + (slots + 0.5) * hop / self._maxima
        steps = 2 * np.pi * self._cochlea.centres_hz / SAMPLE_RATE_HZ
        _add_tones(samples, self._cochlea.excite(envelopes), offsets, self._sigmas, steps, hop, position)
        self._tail = samples[len(envelopes) * hop :]
        return samples[: len(envelopes) * hop].astype(np.float32)


@kernel
def _add_tones(
    samples: NDArray[np.float64],
    envelopes: Floats,
    offsets: NDArray[np.float64],
    sigmas: NDArray[np.float64],
    steps: NDArray[np.float64],
    hop: int,
    position: int,
) -> None:
    for frame in range(len(envelopes)):
        for band in range(len(sigmas)):
            if envelopes[frame, band] > 0:
                centre, sigma = offsets[frame, band], sigmas[band]
                # A steady train has the power of the sine vocoder's tone, whether its pulses overlap or not.
                overlap = hop / (sigma * math.sqrt(math.pi))
                height = envelopes[frame, band] * min(overlap / math.sqrt(2), math.sqrt(overlap))
                first, last = math.ceil(centre - _SIGMAS_KEPT * sigma), math.floor(centre + _SIGMAS_KEPT * sigma)
                for offset in range(max(first, 0), last + 1):
                    at = frame * hop + offset
                    shape = math.exp(-0.5 * ((offset - centre) / sigma) ** 2)
                    samples[at] += height * shape * math.sin(steps[band] * (position + at))
