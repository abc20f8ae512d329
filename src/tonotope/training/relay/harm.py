"""What happens to the training links' receivers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import Floats
from tonotope.codecs.relay.predictor import EMPTY_CODEWORD, LOST_CODEWORD
from tonotope.training.relay.links import Setup

_LOSS_RATE, _PACKET_FRAMES = 0.06, (2, 4, 4, 4, 4, 4, 4, 8)
_OUTAGE_INTERVAL_S, _GAP_S = 0.3, 0.03


class Harm(NamedTuple):
    """Half of the links lose packets. The others now and then have a long gap, or join afresh."""

    is_lossy: NDArray[np.bool_]  # (links,)
    joins: NDArray[np.bool_]  # (links,), before the first step
    # (links, steps)
    first_codewords: NDArray[np.int32]  # as the receivers take them
    unharmed_s: Floats


class Radio:
    def __init__(self, count: int) -> None:
        self._is_lossy, self._last_codewords = np.arange(count) % 2 == 0, np.full(count, EMPTY_CODEWORD)
        self._unharmed_s, self._losses_left = np.zeros((2, count))

    def harm(self, setup: Setup, is_new: NDArray[np.bool_], sent: NDArray[np.int32], rng: np.random.Generator) -> Harm:
        """`sent` are the (links, steps) first codewords."""
        step_s, step_frames, is_lossy = setup.step_s[:, 0], setup.step_frames[:, 0], self._is_lossy
        outage_chance = step_s / _OUTAGE_INTERVAL_S
        joins = is_new | (~is_lossy & (rng.random(len(sent)) < sent.shape[1] * outage_chance))
        self._last_codewords[joins], self._unharmed_s[joins] = EMPTY_CODEWORD, 0
        happens = rng.random(sent.T.shape) < np.where(is_lossy, _LOSS_RATE * step_frames / 4, outage_chance)
        lengths = np.where(is_lossy, rng.choice(_PACKET_FRAMES, sent.T.shape) / step_frames, _GAP_S / step_s)
        heard, unharmed_s = np.empty_like(sent), np.empty(sent.shape, np.float32)
        for step in range(sent.shape[1]):
            self._losses_left = np.where(happens[step], lengths[step], self._losses_left - 1)
            is_lost = self._losses_left > 0
            missed = np.where(self._last_codewords == EMPTY_CODEWORD, EMPTY_CODEWORD, LOST_CODEWORD)
            heard[:, step] = self._last_codewords = np.where(is_lost, missed, sent[:, step])
            unharmed_s[:, step] = self._unharmed_s = np.where(is_lost, 0, self._unharmed_s + step_s)
        return Harm(is_lossy, joins, heard, unharmed_s)
