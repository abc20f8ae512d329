"""Averaging channels, without letting them cancel unnoticed."""

import numpy as np
from numpy.typing import NDArray

from tonotope.errors import AudioError

# The power of the channels' sum, over the sum of their powers. Unrelated channels give 1.
_LEAST_POWER_RATIO = 0.25
# Fewer can cancel by chance.
_LEAST_SAMPLES = 32


class ChannelMean:
    """Takes the blocks of one recording in turn. Offsets count for nothing in the powers."""

    def __init__(self) -> None:
        self._sum_energy = self._separate_energy = 0.0

    def of(self, block: NDArray[np.floating]) -> NDArray[np.floating]:
        """(channels, samples) to (samples,)."""
        if len(block) == 1:
            return np.asarray(block[0])
        mean = block[0].astype(np.result_type(block, np.float32))
        for channel in block[1:]:
            mean += channel
        if len(mean) >= _LEAST_SAMPLES:
            self._sum_energy += _energy(mean)
            self._separate_energy += sum(map(_energy, block))
        mean /= len(block)
        return np.asarray(mean)

    def refuse_cancelling(self) -> None:
        if self._sum_energy < _LEAST_POWER_RATIO * self._separate_energy:
            raise AudioError("the channels cancel when averaged, as if one were inverted; pick one with --channel")


def check_stereo(channel_count: int) -> None:
    if channel_count != 2:
        raise AudioError(f"two ears need a stereo recording, and it has {channel_count} channel(s)")


def _energy(samples: NDArray[np.floating]) -> float:
    centred = np.subtract(samples, samples.mean(dtype=np.float64), dtype=np.float32)
    return float(np.einsum("n,n", centred, centred))
