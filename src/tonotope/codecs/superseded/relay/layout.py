"""How a map and a bit rate become steps, codewords and stages. Stored streams depend on every constant."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import SAMPLE_RATE_HZ
from tonotope.codecs.slots import SLOTS as SLOTS
from tonotope.codecs.slots import slots_of
from tonotope.maps import Map

LOWEST_KBPS, HIGHEST_KBPS = 5, 24
# Envelopes change no faster at a higher frame rate, so there the network steps only every few frames.
_SHORTEST_STEP_SAMPLES, MOST_STEP_FRAMES = 14, 3
_MOST_STAGE_BITS = 7
MOST_CODEWORDS, MOST_STAGES = 1 << _MOST_STAGE_BITS, 14
# The table of code vectors has a codebook of each size for the first, the second and the later stages.
_BOOK_KINDS, _KIND_CODEWORDS, _LATER_STAGE_SHIFT = 3, 2 * MOST_CODEWORDS, 5
TABLE_CODEWORDS = _BOOK_KINDS * _KIND_CODEWORDS
# After a row for each slot come the codewords' shares of the change that all bands have in common, and their gains.
COMMON_ROW, GAIN_ROW, TABLE_ROWS = SLOTS, SLOTS + 1, SLOTS + 2
# Past this ratio of saturation to base level, drives are counted from the saturation level down.
_WIDEST_RANGE = 1000


class Codebook(NamedTuple):
    bits: int
    first_codeword: int
    rows: NDArray[np.intp]  # of the table, for each band


@dataclass(frozen=True)
class Layout:
    """A drive is the fourth root of an envelope over `reference_level`."""

    map: Map
    kbps: int

    @functools.cached_property
    def step_frames(self) -> int:
        return math.ceil(_SHORTEST_STEP_SAMPLES / self.map.hop_samples)

    @property
    def step_s(self) -> float:
        return self.step_frames * self.map.hop_samples / SAMPLE_RATE_HZ

    @functools.cached_property
    def step_bits(self) -> int:
        """Of a step's first frame. Each of its other frames has one bit, which says whether it is empty."""
        bits = 1000 * self.kbps * self.step_frames * self.map.hop_samples // SAMPLE_RATE_HZ
        return bits - (self.step_frames - 1)

    @property
    def reference_level(self) -> float:
        return max(self.map.loudness.base_level, self.map.loudness.saturation_level / _WIDEST_RANGE)

    def drive(self, envelope: float) -> float:
        return math.sqrt(math.sqrt(envelope / self.reference_level))

    def bit_count(self, first_frame: int, frame_count: int) -> int:
        frames = self.step_frames
        steps = -(-(first_frame + frame_count) // frames) + (-first_frame // frames)
        return frame_count + steps * (self.step_bits - 1)

    @functools.cached_property
    def stages(self) -> list[Codebook]:
        count, slots = math.ceil(self.step_bits / _MOST_STAGE_BITS), slots_of(self.map)
        stages = []
        for stage in range(count):
            bits, kind = (self.step_bits + count - 1 - stage) // count, min(stage, _BOOK_KINDS - 1)
            rows = (slots + (stage - kind) * _LATER_STAGE_SHIFT) % SLOTS
            stages.append(Codebook(bits, (kind + 1) * _KIND_CODEWORDS - (2 << bits), rows))
        return stages
