"""Single frames at a high rate: the first of each step is coded, and the others repeat it.

Each of those has one bit, which is 1 if it is empty.
"""

import numpy as np
from numpy.typing import ArrayLike

from tonotope.audio import Floats
from tonotope.codecs.fixed.layout import Layout
from tonotope.codecs.interface import BlockDecoder, BlockEncoder
from tonotope.errors import CodecError
from tonotope.link.protocols import Bits, Flags
from tonotope.signals.magnitudes import OFF


class _Steps:
    def __init__(self, layout: Layout) -> None:
        self._layout, self._frame = layout, 0

    def _next(self, frame_count: int) -> tuple[Flags, Flags]:
        """Which of the next frames are held, and which of their codewords' bits belong to those."""
        is_held = (self._frame + np.arange(frame_count)) % self._layout.step_frames > 0
        return is_held, np.repeat(is_held, np.where(is_held, 1, self._layout.block_bits))


class HoldingEncoder(_Steps, BlockEncoder):
    def __init__(self, layout: Layout, of_steps: BlockEncoder) -> None:
        super().__init__(layout)
        self.map, self._of_steps = layout.map, of_steps

    def push_frames(self, magnitudes: Floats) -> Bits:
        is_held, is_mark = self._next(len(magnitudes))
        bits = np.empty(len(is_mark), np.uint8)
        bits[is_mark], bits[~is_mark] = (
            (magnitudes[is_held] < 0).all(axis=1),
            self._of_steps.push_frames(magnitudes[~is_held]),
        )
        self._frame += len(magnitudes)
        return bits


class HoldingDecoder(_Steps, BlockDecoder):
    def __init__(self, layout: Layout, of_steps: BlockDecoder) -> None:
        super().__init__(layout)
        self._of_steps, self._last = of_steps, np.full((1, layout.map.band_count), OFF, np.float32)

    def join_at(self, frame: int) -> None:
        self._frame = frame

    def push(self, codeword: ArrayLike | None) -> Floats:
        # A newcomer learns from a codeword's length where the steps begin.
        is_first_due = self._frame % self._layout.step_frames == 0
        if codeword is not None and (np.size(codeword) > 1) != is_first_due:
            self.join_at(int(is_first_due))
        return super().push(codeword)

    def push_bits(self, bits: Bits, lost: Flags) -> Floats:
        is_held, is_mark = self._next(len(lost))
        if len(bits) != len(is_mark):
            raise CodecError(f"{len(bits)} bits are not the codewords of {len(lost)} frame(s) for this codec and map")
        steps = np.vstack([self._last, self._of_steps.push_bits(bits[~is_mark], lost[~is_held])])
        frames = steps[np.cumsum(~is_held)]
        frames[np.flatnonzero(is_held)[(bits[is_mark] > 0) & ~lost[is_held]]] = OFF
        self._last, self._frame = steps[-1:], self._frame + len(lost)
        return frames

    def push_lost(self) -> Floats:
        return self.push_bits(np.zeros(self._layout.bit_count(self._frame, 1), np.uint8), np.ones(1, bool))
