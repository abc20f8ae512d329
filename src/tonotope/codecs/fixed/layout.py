"""How a map, a bit rate and a packet size become blocks and their bits. Stored streams depend on every constant."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonotope.codecs.fixed.levels import UNIT_LEVEL, scale_of
from tonotope.codecs.slots import SLOTS, slots_of
from tonotope.maps import Map
from tonotope.maps.analyses import FftAnalysis
from tonotope.numerics import integer_rows

LOWEST_KBPS, HIGHEST_KBPS = 8, 24
# Rows of bands are padded with zeros to whole vectors.
BANDS = integer_rows.SIZE
# Knots are the frames of a block that are coded. At high frame rates, the frames between them are interpolated.
MOST_KNOTS, MOST_BLOCK_FRAMES = 4, 14
_KNOT_SPACING_SAMPLES, _LONGEST_BLOCK_SAMPLES = 18, 96
# With more bits in a block, the codebooks of shapes would be too small.
_MOST_BITS_PER_GROUP = 6
MOST_LAG, _SHORTEST_PERIOD_SAMPLES, _LONGEST_PERIOD_SAMPLES = 16, 40, 224
# The network's sizes. The first features are signed changes of level, and the prediction is linear in them.
MOST_FEATURES, SIGNED_FEATURES, MOST_HIDDEN, TRAITS = 32, 11, 32, 14
# Its outputs: gains on some features and on the two predictions from the pitch, the class's share, the knots' scales
GATED_FEATURES = (0, 1, 3, 4, 5, 7, 12)
OFFSET_HEAD, PITCH_HEAD, NEARBY_PITCH_HEAD, COMMON_HEAD, FIRST_SCALE_HEAD = range(7, 12)
MOST_HEADS, TERMS = 16, SIGNED_FEATURES + OFFSET_HEAD + 1
_QUICK_SAMPLES, _SLOW_SAMPLES = 64, 192
# An encoder starts a fresh predictor this often, and it takes over once it has run for the warm-up.
RENEWAL_SAMPLES, WARM_UP_SAMPLES = 2176, 880
SHORTEST_HOP_SAMPLES = 5
# A gap is filled from the last 8 ms of output. It fades over the last 16 ms before the output stops, at 32 ms.
ECHO_SAMPLES, FADE_SAMPLES, SILENT_AFTER_SAMPLES = 128, 256, 512
# Bands whose envelopes are alike in roughness are of one kind, and share their codebook of shapes.
KINDS = 5
# The first classes stand for a block with only empty frames, and for one with some, whose real class comes later.
EMPTY_CLASS, PARTLY_EMPTY_CLASS = 0, 1
# The last class of every four is followed by the block's strength, and that of every eight starts a fresh predictor.
STATING_EVERY, RENEWING_EVERY, STRENGTH_BITS = 4, 8, 7
# What comes before the trellis bits: a class, a class and the strength, or the marks of empty frames and then those two
FORMS = PLAIN_FORM, STATING_FORM, PARTLY_EMPTY_FORM = range(3)
_LEAST_CLASS_BITS = 3
# The newest bits of the trellis's window rotate the codebook, and the others index it.
ROTATION_BITS = 2
ROTATIONS = 1 << ROTATION_BITS


class Mode(NamedTuple):
    """Blocks of one mode share their tables."""

    name: str
    knots: int
    # So many neighbouring bands form a group, which has one shape.
    group_bands: int
    features: int
    hidden: int
    class_bits: int
    shape_bits: int
    # With 22 bands, shorter blocks would take more than 60 million multiply-adds a second.
    shortest_block_samples: int


MODES = (
    Mode("1", knots=1, group_bands=4, features=24, hidden=16, class_bits=4, shape_bits=7, shortest_block_samples=16),
    Mode("2", knots=2, group_bands=1, features=32, hidden=24, class_bits=6, shape_bits=6, shortest_block_samples=36),
    Mode("3", knots=3, group_bands=1, features=32, hidden=32, class_bits=6, shape_bits=7, shortest_block_samples=57),
    Mode("4", knots=4, group_bands=1, features=32, hidden=32, class_bits=6, shape_bits=7, shortest_block_samples=63),
)
MOST_CLASSES, MOST_SHAPES = 64, 128


@dataclass(frozen=True)
class Layout:
    map: Map
    kbps: int
    packet_frames: int
    most_block_frames: int = MOST_BLOCK_FRAMES

    @functools.cached_property
    def block_frames(self) -> int:
        """The frames that are coded together. They divide a packet evenly, and use as much of the rate as any can."""

        def fits(frames: int) -> bool:
            longest = _LONGEST_BLOCK_SAMPLES if frames <= MOST_KNOTS else MOST_KNOTS * _KNOT_SPACING_SAMPLES
            is_short_enough = frames * self.map.hop_samples <= longest
            return self.packet_frames % frames == 0 and is_short_enough and self._haste(frames) == 1

        def usable_rate(frames: int) -> float:
            groups = -(-self.map.band_count // self._mode_of(frames).group_bands)
            return min(self._bits_of(frames), _MOST_BITS_PER_GROUP * groups) / frames

        return max(
            filter(fits, range(min(self.most_block_frames, MOST_BLOCK_FRAMES), 0, -1)), key=usable_rate, default=1
        )

    @functools.cached_property
    def step_frames(self) -> int:
        """Where single frames would take too much work, only the first of every so many is coded, and then held."""
        return self._haste(self.block_frames)

    def _haste(self, frames: int) -> int:
        """How many times too short a block of so many frames is for its mode, rounded up."""
        shortest = self._mode_of(frames).shortest_block_samples * self.map.band_count
        return -(-shortest // (SLOTS * frames * self.map.hop_samples))

    def _mode_of(self, frames: int) -> Mode:
        return MODES[min(frames, MOST_KNOTS, math.ceil(frames * self.map.hop_samples / _KNOT_SPACING_SAMPLES)) - 1]

    def _bits_of(self, frames: int) -> int:
        # Only `fixed-15` can round up: with 16 bits in place of 17, it would lose 5% of its rate on `research`.
        return frames * ((self.kbps * self.map.hop_samples + 3) // 16)

    @property
    def hop_samples(self) -> int:
        """From one frame that is coded to the next."""
        return self.step_frames * self.map.hop_samples

    @property
    def block_samples(self) -> int:
        return self.block_frames * self.hop_samples

    @property
    def _allowed_bits(self) -> int:
        """Each held frame takes one bit."""
        return self._bits_of(self.block_frames * self.step_frames) - (self.step_frames - 1)

    @functools.cached_property
    def mode(self) -> Mode:
        return self._mode_of(self.block_frames)

    @property
    def knot_frames(self) -> list[int]:
        return [-(-(knot + 1) * self.block_frames // self.mode.knots) - 1 for knot in range(self.mode.knots)]

    @property
    def class_bits(self) -> int:
        return min(self.mode.class_bits, max(_LEAST_CLASS_BITS, self._allowed_bits // 3))

    @functools.cached_property
    def block_bits(self) -> int:
        """Few bands at a low frame rate cannot use all that the rate allows, and the shortest blocks need more."""
        usable = min(self._allowed_bits, self.class_bits + self.mode.shape_bits * self.group_count)
        return max(usable, self._head_bits(PARTLY_EMPTY_FORM))

    def _head_bits(self, form: int) -> int:
        marks = self.class_bits + self.block_frames if form == PARTLY_EMPTY_FORM and self.block_frames > 1 else 0
        return self.class_bits + marks + (STRENGTH_BITS if form != PLAIN_FORM else 0)

    def bit_count(self, first_frame: int, frame_count: int) -> int:
        if self.step_frames == 1:
            return -(-frame_count // self.block_frames) * self.block_bits
        steps = len(range(-first_frame % self.step_frames, frame_count, self.step_frames))
        return frame_count + steps * (self.block_bits - 1)

    @property
    def recovery_samples(self) -> int:
        """So long after the end of the last lost block, a decoder's predictors are the same as its encoder's."""
        return (self.renewal_blocks + self.warm_up_blocks) * self.block_samples

    @property
    def lags(self) -> range:
        """The pitch periods that are tried, in knots."""
        knots = self.mode.knots
        first = max(2, -(-_SHORTEST_PERIOD_SAMPLES * knots // self.block_samples))
        return range(first, min(MOST_LAG, _LONGEST_PERIOD_SAMPLES * knots // self.block_samples) + 1)

    @property
    def mean_rates(self) -> list[int]:
        """A block's share of the quick and the slow running means, in 256ths."""
        samples = self.block_samples
        return [min(256, 512 * samples // (2 * memory + samples)) for memory in (_QUICK_SAMPLES, _SLOW_SAMPLES)]

    @property
    def renewal_blocks(self) -> int:
        return RENEWAL_SAMPLES // self.block_samples

    @property
    def warm_up_blocks(self) -> int:
        return WARM_UP_SAMPLES // self.block_samples

    @property
    def traits(self) -> NDArray[np.int64]:
        """(bands, TRAITS), in 256ths: what the network is told of the link and of each band."""
        bands, knots, scale = self.map.band_count, self.mode.knots, scale_of(self.map)
        of_link = [
            math.log(self.block_samples / knots / 18),
            math.log(self.block_bits / knots / 15),
            math.log(bands / 22),
            math.log(2 * self.map.maxima / bands),
            scale.saturation_level / UNIT_LEVEL / 2 - 1.5,
        ]
        places, widths_hz = np.arange(bands), np.diff(self.map.edges_hz)
        of_bands = [self.slots / 11 - 1, np.log(widths_hz / 300).clip(-2, 2.5), places == 0, places == bands - 1]
        traits = np.column_stack([np.tile(of_link, (bands, 1)), *of_bands, np.eye(KINDS)[self.kinds]])
        return np.asarray(np.rint(256 * traits), np.int64)

    @property
    def group_count(self) -> int:
        return -(-self.map.band_count // self.mode.group_bands)

    @property
    def group_order(self) -> list[int]:
        """Scattered, so that a run of stimulated bands can use the bits that unstimulated ones do not need."""
        count = self.group_count
        stride = next(stride for stride in range(3 * count // 8, count + 1) if math.gcd(stride, count) == 1)
        return [place * stride % count for place in range(count)]

    def step_bits(self, form: int) -> list[int]:
        """The bits that enter the trellis's window before each group, in `group_order`."""
        bits, later = self.block_bits - self._head_bits(form), self.group_count - 1
        # The window starts as zeros, so the first group needs more bits than the others.
        first = min(bits, self.mode.shape_bits + 1)
        totals = [first + (bits - first) * place // later for place in range(1, later + 1)]
        return [int(step) for step in np.diff([0, first, *totals])]

    @property
    def rotations(self) -> NDArray[np.int64]:
        """(groups in `group_order`, ROTATIONS)"""
        places, newest = np.arange(self.group_count)[:, None], np.arange(ROTATIONS)
        return np.asarray((11 * places + 37 * newest + 8 * newest**2) % 2**self.mode.shape_bits)

    @property
    def slots(self) -> NDArray[np.intp]:
        return slots_of(self.map)

    @property
    def kinds(self) -> list[int]:
        analysis = self.map.analysis
        if not isinstance(analysis, FftAnalysis):
            return [4] * self.map.band_count
        is_vector_sum = analysis.envelope == "vector-sum"
        return [
            0 if bins == 1 else 2 + (bins > 3) if is_vector_sum else 1 for bins in np.diff(analysis.edge_bins).tolist()
        ]


def table_shapes(mode: Mode) -> dict[str, tuple[int, ...]]:
    """The shapes of a mode's trained tables."""
    classes = 2**mode.class_bits
    return {
        "hidden": (mode.hidden, mode.features),
        "hidden_traits": (mode.hidden, TRAITS),
        "heads": (FIRST_SCALE_HEAD + mode.knots, mode.hidden),
        "head_traits": (FIRST_SCALE_HEAD + mode.knots, TRAITS),
        "taps": (mode.knots, TERMS),
        "means": (classes, mode.knots, SLOTS),
        "scales": (classes, SLOTS),
        "shapes": (KINDS, 2**mode.shape_bits, mode.knots * mode.group_bands),
    }
