"""Many senders that run the codec's own kernels, and the record of what they did."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import Floats
from tonotope.codecs.relay.costs import TARGETS, Costs, new_targets
from tonotope.codecs.relay.frames import FRAMING, encode_frame, new_framing, start
from tonotope.codecs.relay.layout import MOST_STAGES, MOST_STEP_FRAMES, SLOTS
from tonotope.codecs.relay.network import FEATURES, TRAITS
from tonotope.codecs.relay.predictor import LAYER_FIELDS, PREDICTOR, new_predictor
from tonotope.codecs.relay.search import SEARCH
from tonotope.numerics.compiling import in_place
from tonotope.numerics.records import Record, new_records
from tonotope.training.relay.openings import Opening


class Tape(NamedTuple):
    features: Floats  # (links, FEATURES, steps, SLOTS), from before each step
    codewords: NDArray[np.int32]  # (links, steps, stages)
    # (links, steps, SLOTS)
    earlier_estimate: Floats
    estimate: Floats
    target: Floats
    over_weight: Floats
    under_weight: Floats
    price: Floats
    border: Floats  # (links, steps, 1)


class Setup(NamedTuple):
    """What is fixed for the steps of one tape, by link. Most are the predictor's fields of the same names."""

    traits: Floats
    sensitivities: Floats
    step_s: Floats
    is_band: Floats
    is_period: Floats
    first_codewords: NDArray[np.int32]
    table_rows: NDArray[np.int32]
    stage_count: NDArray[np.int32]
    step_frames: NDArray[np.int32]
    maxima: NDArray[np.int32]
    base_drive: Floats
    saturation: Floats
    quick_rate: Floats
    slow_rate: Floats
    pitch_rate: Floats


class Links:
    def __init__(self, openings: Iterator[Opening], costs: Costs, count: int, steps: int, threads: int) -> None:
        self._openings, self._costs, self._steps = openings, costs, steps
        framings, predictors, targets, searches = (
            new_records(kind, count) for kind in (FRAMING, PREDICTOR, TARGETS, SEARCH)
        )
        self._records = framings, predictors, targets, searches
        self._playing: list[Opening | None] = [None] * count
        self._played = np.zeros(count, int)
        self._frames = np.zeros((count, steps * MOST_STEP_FRAMES, SLOTS), np.float32)
        self._traits, self._step_s = np.zeros((count, SLOTS, TRAITS), np.float32), np.zeros((count, 1), np.float32)
        self._executor, self._shares = ThreadPoolExecutor(threads), np.array_split(np.arange(count), 2 * threads)

    def cue(self) -> tuple[Setup, NDArray[np.bool_]]:
        """Take each link's next frames. Also gives the links that had run out of them, and so are new."""
        (framings, predictors, targets, _), count = self._records, len(self._playing)
        sensitivities, is_new = np.empty((count, SLOTS), np.float32), np.zeros(count, bool)
        lengths = self._steps * predictors["step_frames"]
        for link, playing in enumerate(self._playing):
            first, length = int(self._played[link]), int(lengths[link])
            if playing is None or first + length > len(playing.magnitudes):
                playing = self._playing[link] = next(self._openings)
                layout, self._traits[link], is_new[link] = playing.layout, playing.traits, True
                framings[link], predictors[link] = new_framing(layout), new_predictor(layout)
                targets[link], self._step_s[link] = new_targets(layout, self._costs), layout.step_s
                first, length = 0, self._steps * layout.step_frames
            self._frames[link, :length, : playing.magnitudes.shape[1]] = playing.magnitudes[first : first + length]
            sensitivities[link], self._played[link] = playing.sensitivities[first + length // 2], first + length

        def field(name: str) -> Any:
            values = predictors[name]
            values = values[..., :SLOTS] if values.ndim > 1 else values[:, None]
            return values.astype(np.float32 if values.dtype.kind == "f" else np.int32)

        return Setup(self._traits.copy(), sensitivities, self._step_s.copy(), *map(field, Setup._fields[3:])), is_new

    def run(self, layers: list[tuple[Floats, Floats]], table: Floats) -> Tape:
        count, steps, predictors = len(self._playing), self._steps, self._records[1]
        for (weights_field, biases_field), (weights, biases) in zip(LAYER_FIELDS, layers, strict=True):
            predictors[weights_field], predictors[biases_field][..., :SLOTS] = weights, biases
        tape = Tape._make([
            np.empty((count, FEATURES, steps, SLOTS), np.float32),
            np.empty((count, steps, MOST_STAGES), np.int32),
            *np.empty((6, count, steps, SLOTS), np.float32),
            np.empty((count, steps, 1), np.float32),
        ])  # fmt: skip
        list(self._executor.map(lambda links: _encode(*self._records, table, self._frames, tape, links), self._shares))
        return tape


@in_place
def _encode(
    framings: Record, predictors: Record, all_targets: Record, searches: Record, table: Floats, frames: Floats,
    tape: Tape, links: NDArray[np.int64],
) -> None:  # fmt: skip
    for link in links:
        framing, predictor, targets, search = framings[link], predictors[link], all_targets[link], searches[links[0]]
        start(framing, predictor, table)
        for frame in range(tape.codewords.shape[1] * predictor.step_frames):
            step = frame // predictor.step_frames
            if framing.phase == 0:
                for feature in range(FEATURES):
                    for band in range(SLOTS):
                        tape.features[link, feature, step, band] = predictor.features[feature, band]
                for band in range(SLOTS):
                    tape.earlier_estimate[link, step, band] = predictor.estimate[band]
            if encode_frame(framing, predictor, targets, search, table, frames[link, frame]):
                for stage in range(MOST_STAGES):
                    tape.codewords[link, step, stage] = predictor.codewords[stage]
                for band in range(SLOTS):
                    tape.estimate[link, step, band] = predictor.estimate[band]
                    tape.target[link, step, band], tape.price[link, step, band] = (
                        targets.target[band],
                        targets.price[band],
                    )
                    tape.over_weight[link, step, band] = targets.over_weight[band]
                    tape.under_weight[link, step, band] = targets.under_weight[band]
                tape.border[link, step, 0] = targets.border
