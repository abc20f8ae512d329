"""Many links that run the codec's own kernels, and the record of what they did.

Beside each sender runs a follower, whose predictor is out of step with it. In the even links that is a receiver which
loses packets. In the odd ones it is the sender's own fresh predictor, which there never pauses.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import Floats
from tonotope.codecs.fixed.costs import TARGETS, Costs, new_targets
from tonotope.codecs.fixed.encoding import choose_block, follow_decoder
from tonotope.codecs.fixed.layout import BANDS, MOST_BLOCK_FRAMES, Mode
from tonotope.codecs.fixed.prediction import AFTER_SILENCE, restart
from tonotope.codecs.fixed.search import SEARCH, copy_tables
from tonotope.codecs.fixed.state import PREDICTOR, STATE, Tables, install_tables, new_state
from tonotope.codecs.fixed.synthesis import pass_over_block, start, synthesise
from tonotope.numerics.compiling import in_place, inlined
from tonotope.numerics.records import Record, Records, new_records
from tonotope.training.fixed.excerpts import Excerpt

_TAPE_KNOTS, _MOST_TAPE_BLOCKS = 64, 32
_LOSS_RATE, _LOST_SAMPLES = 0.05, (64, 64, 64, 64, 128, 128, 192, 256)
Integers = NDArray[np.int32]


class Tape(NamedTuple):
    """All have axes of links and blocks, and most a last one of bands."""

    # With a first axis for the sender and the follower, and a row for each feature or knot
    features: Floats
    pitch_change: Floats
    nearby_pitch_change: Floats
    last_level: Floats
    chosen_class: Integers
    shape_indices: Integers
    is_lost: Floats
    is_followed: Floats
    # The encoder's targets, under their own names
    target: Floats
    over_weight: Floats
    under_weight: Floats
    price: Floats
    borders: Floats
    margin: Floats
    kept_share: Floats
    power_share: Floats


class Setup(NamedTuple):
    """What is fixed for one tape, by link."""

    traits: Floats
    is_band: Floats
    kinds: Integers
    slots: Integers
    base_level: Floats
    saturation_level: Floats
    block_samples: Floats
    sensitivities: Floats


class Links:
    def __init__(self, mode: Mode, draw: Callable[[np.random.Generator], Excerpt], costs: Costs, count: int) -> None:
        self._mode, self._draw, self._costs = mode, draw, costs
        self._states, self._targets, self._searches = (new_records(kind, count) for kind in (STATE, TARGETS, SEARCH))
        # The sender's two and the receiver's two, and the receiver's leader, warm-up and rest
        self._predictors, self._receivers = new_records(PREDICTOR, 4 * count), np.zeros((count, 3), np.int64)
        self._blocks = min(_TAPE_KNOTS // mode.knots, _MOST_TAPE_BLOCKS)
        self._frames = np.full((count, self._blocks * MOST_BLOCK_FRAMES, BANDS), -1, np.float32)
        self._sensitivities = np.zeros((count, BANDS), np.float32)
        self._playing: list[Excerpt | None] = [None] * count
        self._played = np.zeros(count, int)

    def run(self, tables: Tables, rng: np.random.Generator) -> tuple[Setup, Tape]:
        states, mode = self._states, self._mode
        is_new = np.array([self._cue(link, rng) for link in range(len(states))])
        install_tables(states, tables)
        copy_tables(states, self._searches)
        cells, block_samples = (len(states), self._blocks), states["block_frames"] * states["hop_samples"]

        def floats(*shape: int) -> Floats:
            return np.zeros(shape, np.float32)

        tape = Tape(
            features=floats(2, *cells, mode.features, BANDS),
            pitch_change=floats(2, *cells, mode.knots, BANDS),
            nearby_pitch_change=floats(2, *cells, mode.knots, BANDS),
            last_level=floats(2, *cells, BANDS),
            chosen_class=np.zeros(cells, np.int32),
            shape_indices=np.zeros((*cells, BANDS), np.int32),
            is_lost=_losses(block_samples, self._blocks, rng),
            is_followed=floats(*cells),
            borders=floats(*cells, mode.knots),
            **{name: floats(*cells, mode.knots, BANDS) for name in ("target", "over_weight", "under_weight", "price")},
            **{name: floats(*cells, BANDS) for name in ("margin", "kept_share", "power_share")},
        )
        _encode(states, self._predictors, self._targets, self._searches, self._receivers, is_new, self._frames, tape)
        setup = Setup(
            kinds=states["kinds"].astype(int),
            slots=states["slots"].astype(int),
            block_samples=block_samples.astype(np.float32),
            sensitivities=self._sensitivities.copy(),
            **{name: states[name].astype("f") for name in ("traits", "is_band", "base_level", "saturation_level")},
        )
        return setup, tape

    def _cue(self, link: int, rng: np.random.Generator) -> bool:
        """Take a link's next frames. Gives whether it had run out of them, and so is new."""
        playing, first = self._playing[link], int(self._played[link])
        is_new = playing is None or first + self._blocks * playing.layout.block_frames > len(playing.magnitudes)
        if playing is None or is_new:
            playing = self._playing[link] = self._draw(rng)
            self._states[link], self._targets[link] = (
                new_state(playing.layout)[0],
                new_targets(playing.layout, self._costs)[0],
            )
            first, self._sensitivities[link] = 0, 0
            if link % 2:
                self._states["renewal_blocks"][link] = playing.layout.warm_up_blocks
        frames = playing.magnitudes[first : first + self._blocks * playing.layout.block_frames]
        self._frames[link, : len(frames), : frames.shape[1]] = frames
        self._sensitivities[link, : frames.shape[1]] = playing.sensitivities(first)
        self._played[link] = first + len(frames)
        return is_new


def _losses(block_samples: NDArray[np.int64], count: int, rng: np.random.Generator) -> Floats:
    """(links, blocks)"""
    blocks, samples = np.arange(count), block_samples[:, None]
    starts = rng.random((len(samples), count)) < _LOSS_RATE * samples / _LOST_SAMPLES[0]
    ends = starts * (blocks + np.maximum(np.rint(rng.choice(_LOST_SAMPLES, starts.shape) / samples), 1))
    is_lost = np.maximum.accumulate(ends, axis=1) > blocks
    is_lost[1::2] = False
    return np.asarray(is_lost, np.float32)


@in_place
def _encode(
    states: Records, all_predictors: Records, targets: Records, searches: Records, receivers: NDArray[np.int64],
    is_new: NDArray[np.bool_], frames: Floats, tape: Tape,
) -> None:  # fmt: skip
    for link in range(len(states)):
        s, t, receiver = states[link], targets[link], receivers[link]
        predictors, received = all_predictors[4 * link : 4 * link + 2], all_predictors[4 * link + 2 : 4 * link + 4]
        if is_new[link]:
            start(s, predictors)
            restart(s, received[0], AFTER_SILENCE)
            receiver[0] = receiver[1] = receiver[2] = 0
        for block in range(tape.is_lost.shape[1]):
            choose_block(s, predictors, t, searches[link], frames[link], block * s.block_frames)
            _note_predictor(s, predictors[s.leader], tape, 0, link, block)
            _note_predictor(s, predictors[1 - s.leader] if link % 2 else received[receiver[0]], tape, 1, link, block)
            _note_choice(s, t, tape, link, block)
            tape.is_followed[link, block] = link % 2 == 0 or s.warm_up_left > 0
            follow_decoder(s, predictors, t)
            if link % 2 == 0:
                _receive(s, received, receiver, tape.is_lost[link, block] > 0)


@inlined
def _receive(s: Record, predictors: Records, receiver: NDArray[np.int64], is_lost: bool) -> None:
    """The receiver borrows the sender's record, which has the tables and the block."""
    senders = s.leader, s.warm_up_left, s.is_at_rest
    s.leader, s.warm_up_left, s.is_at_rest = receiver[0], receiver[1], receiver[2]
    if is_lost:
        pass_over_block(s, s.is_at_rest != 0)
    synthesise(s, predictors)
    receiver[0], receiver[1], receiver[2], s.is_lost = s.leader, s.warm_up_left, s.is_at_rest, 0
    s.leader, s.warm_up_left, s.is_at_rest = senders


@inlined
def _note_predictor(s: Record, p: Record, tape: Tape, side: int, link: int, block: int) -> None:
    for feature in range(s.feature_count):
        for band in range(BANDS):
            tape.features[side, link, block, feature, band] = p.features[feature, band]
    for band in range(BANDS):
        tape.last_level[side, link, block, band] = p.levels[s.knots, band]
        for knot in range(s.knots):
            tape.pitch_change[side, link, block, knot, band] = p.pitch_change[knot, band]
            tape.nearby_pitch_change[side, link, block, knot, band] = p.nearby_pitch_change[knot, band]


@inlined
def _note_choice(s: Record, t: Record, tape: Tape, link: int, block: int) -> None:
    tape.chosen_class[link, block] = s.chosen_class
    for band in range(s.band_count):
        tape.shape_indices[link, block, band] = s.shape_indices[band // s.group_bands]
        tape.margin[link, block, band] = t.margin[band]
        tape.kept_share[link, block, band] = t.kept_share[band]
        tape.power_share[link, block, band] = t.power_share[band]
        for knot in range(s.knots):
            tape.target[link, block, knot, band], tape.price[link, block, knot, band] = (
                t.target[knot, band], t.price[knot, band],
            )  # fmt: skip
            tape.over_weight[link, block, knot, band] = t.over_weight[knot, band]
            tape.under_weight[link, block, knot, band] = t.under_weight[knot, band]
            tape.borders[link, block, knot] = t.borders[knot]
