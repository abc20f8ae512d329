"""Many links that run the codec's own kernels, and the record of what they did.

The search has no gradient, and gradients through fed-back estimates explode. So each step is learnt by itself, from
the features and words that the running codec really had.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import Floats
from tonotope.codecs.relay.costs import AIMS, Costs, new_aims
from tonotope.codecs.relay.frames import FRAMING, encode_frame, new_framing, start
from tonotope.codecs.relay.layout import MOST_STAGES, SLOTS, Layout
from tonotope.codecs.relay.network import FEATURES, traits
from tonotope.codecs.relay.predictor import (
    EMPTY_WORD,
    LAYER_FIELDS,
    LOST_WORD,
    PREDICTOR,
    new_predictor,
    reset,
    take_words,
)
from tonotope.codecs.relay.search import SEARCH
from tonotope.numerics.compiling import in_place, inlined
from tonotope.numerics.records import Record, new_records

# The first links also have a decoder that loses packets or joins late.
LINKS, IMPAIRED, SHALLOW_STAGES = 48, 16, 4
# The links that may have many stages, which are slow to train: none with an impaired decoder, or some
DEEP_UNHARMED, DEEP_IMPAIRED = range(43, 48), range(9, 17)
STEPS = 20
_HEARD, _LOST, _JOINS = range(3)
_JOIN_INTERVAL_S, _LOSS_INTERVAL_S = 0.12, 0.08
# From whether a link may have many stages, to its layout and magnitudes
Draw = Callable[[bool], tuple[Layout, Floats]]


class Tape(NamedTuple):
    """One row for each link, then one for each impaired decoder."""

    features: Floats  # (rows, FEATURES, STEPS, SLOTS)
    words: NDArray[np.int32]  # (rows, STEPS, stages), with the first EMPTY_WORD or LOST_WORD if so
    # (rows, STEPS, SLOTS)
    earlier_estimate: Floats
    senders_estimate: Floats
    target: Floats
    over_weight: Floats
    under_weight: Floats
    price: Floats
    border: Floats  # (rows, STEPS, 1)


class Setup(NamedTuple):
    """What is fixed while a link runs, by row."""

    traits: Floats
    is_band: Floats
    first_words: NDArray[np.int32]
    table_rows: NDArray[np.int32]
    stage_count: NDArray[np.int32]
    limits: Floats  # the drives of the base and saturation levels


class Links:
    def __init__(self, draw: Draw, costs: Costs, weights: Mapping[str, Floats], deep: range) -> None:
        self._deep = deep
        self._draw, self._costs, self._blank_weights, rows = draw, costs, weights, LINKS + IMPAIRED
        self._predictors, self._search = new_records(PREDICTOR, rows), new_records(SEARCH)[0]
        self._framings, self._aims = new_records(FRAMING, LINKS), new_records(AIMS, LINKS)
        self._waiting = [np.zeros((0, 0), np.float32)] * LINKS
        self._traits = np.zeros((rows, *traits(draw(False)[0]).shape), np.float32)
        self._step_s, self._unharmed_s, self._losses_left = np.zeros((3, IMPAIRED))

    def renew(self) -> Setup:
        """Give each link that has run out of frames another sound, map and rate."""
        for link in range(LINKS):
            if len(self._waiting[link]) < max(1, STEPS * self._predictors["step_frames"][link]):
                layout, self._waiting[link] = self._draw(link in self._deep)
                self._framings[link], self._aims[link] = new_framing(layout), new_aims(layout, self._costs)
                rows = [link, LINKS + link] if link < IMPAIRED else [link]
                self._predictors[rows], self._traits[rows] = new_predictor(layout, self._blank_weights), traits(layout)
                if link < IMPAIRED:
                    self._step_s[link], self._unharmed_s[link] = layout.step_s, -1
        field = self._predictors
        return Setup(
            self._traits.copy(),
            field["is_band"][:, :SLOTS].copy(),
            field["first_words"].astype(np.int32),
            field["table_rows"][..., :SLOTS].copy(),
            field["stage_count"].astype(np.int32),
            np.column_stack([field["base_drive"], field["saturation"]]),
        )

    def run(self, layers: list[tuple[Any, Any]], table: Floats, rng: np.random.Generator) -> tuple[Tape, Floats]:
        """Also gives how long each impaired decoder has been unharmed by each step."""
        for (weights_field, biases_field), (weights, biases) in zip(LAYER_FIELDS, layers, strict=True):
            self._predictors[weights_field], self._predictors[biases_field][..., :SLOTS] = weights, biases
        rows, (events, unharmed_s) = LINKS + IMPAIRED, self._draw_events(rng)
        tape = Tape(
            np.empty((rows, FEATURES, STEPS, SLOTS), np.float32),
            np.empty((rows, STEPS, MOST_STAGES), np.int32),
            *np.empty((6, rows, STEPS, SLOTS), np.float32),
            np.empty((rows, STEPS, 1), np.float32),
        )  # type: ignore[call-arg]
        for link, frames in enumerate(self._waiting):
            count = STEPS * self._predictors["step_frames"][link]
            state = self._framings[link], self._predictors[link], self._aims[link], self._search
            _encode(*state, table, frames[:count], tape, link)
            self._waiting[link] = frames[count:]
        for part in tape[3:]:
            part[LINKS:] = part[:IMPAIRED]
        for link in range(IMPAIRED):
            _follow(self._predictors[LINKS + link], table, events[link], tape, link)
        return tape, unharmed_s

    def _draw_events(self, rng: np.random.Generator) -> tuple[NDArray[np.int64], Floats]:
        events, unharmed_s = np.zeros((IMPAIRED, STEPS), np.int64), np.zeros((IMPAIRED, STEPS), np.float32)
        is_lossy, lengths = np.arange(IMPAIRED) % 3 > 0, rng.choice([2, 4, 4, 4, 4, 8, 16], (STEPS, IMPAIRED))
        happens = rng.random((STEPS, IMPAIRED)) < self._step_s / np.where(is_lossy, _LOSS_INTERVAL_S, _JOIN_INTERVAL_S)
        for step in range(STEPS):
            joins = (happens[step] & ~is_lossy) | (self._unharmed_s < 0)
            self._losses_left = np.where(happens[step] & is_lossy, lengths[step], self._losses_left - 1)
            events[:, step] = np.where(joins, _JOINS, np.where(self._losses_left > 0, _LOST, _HEARD))
            self._unharmed_s = np.where(events[:, step] == _HEARD, self._unharmed_s + self._step_s, 0)
            unharmed_s[:, step] = self._unharmed_s
        return events, unharmed_s


@inlined
def _record_before(predictor: Record, tape: Tape, row: int, step: int) -> None:
    for feature in range(FEATURES):
        for band in range(SLOTS):
            tape.features[row, feature, step, band] = predictor.features[feature, band]
    for band in range(SLOTS):
        tape.earlier_estimate[row, step, band] = predictor.estimate[band]


@in_place
def _encode(
    framing: Record,
    predictor: Record,
    aims: Record,
    search: Record,
    table: Floats,
    frames: Floats,
    tape: Tape,
    row: int,
) -> None:
    start(framing, predictor, table)
    for frame in range(len(frames)):
        step = frame // predictor.step_frames
        if framing.phase == 0:
            _record_before(predictor, tape, row, step)
        if encode_frame(framing, predictor, aims, search, table, frames[frame]):
            for stage in range(MOST_STAGES):
                tape.words[row, step, stage] = predictor.words[stage]
            for band in range(SLOTS):
                tape.senders_estimate[row, step, band] = predictor.estimate[band]
                tape.target[row, step, band], tape.price[row, step, band] = aims.target[band], aims.price[band]
                tape.over_weight[row, step, band] = aims.over_weight[band]
                tape.under_weight[row, step, band] = aims.under_weight[band]
            tape.border[row, step, 0] = aims.border


@in_place
def _follow(predictor: Record, table: Floats, events: NDArray[np.int64], tape: Tape, link: int) -> None:
    for step in range(STEPS):
        if events[step] == _JOINS:
            reset(predictor)
            predictor.words[0] = EMPTY_WORD
            take_words(predictor, table)
        _record_before(predictor, tape, LINKS + link, step)
        first = tape.words[link, step, 0]
        if events[step] == _LOST:
            first = EMPTY_WORD if predictor.words[0] == EMPTY_WORD else LOST_WORD
        for stage in range(MOST_STAGES):
            predictor.words[stage] = tape.words[LINKS + link, step, stage] = (
                tape.words[link, step, stage] if stage else first
            )
        take_words(predictor, table)
