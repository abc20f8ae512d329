"""The network inside `stream-B`. Both ends of a link run it, on the words alone.

         +------------------------- one frame later -------------------------+
         v                                                                   |
    mean, scale --> estimate = mean + scale * codeword --> GRU --> heads ----+--> drives and priorities
                                                 ^
                                               word

A drive is the square root of a band's envelope, scaled so that the base level is 0. Priorities decide which
bands are stimulated, so that shaping the drives cannot spoil the selection.

Released weights depend on every constant here.
"""

import math
from typing import NamedTuple

from tonotope.audio import Floats
from tonotope.codecs.words import Indices
from tonotope.errors import ModelError
from tonotope.models.model import Model
from tonotope.numerics.lanes import WIDTH, exp, inlined, kernel, load, maximum, minimum, multiply_add, store
from tonotope.numerics.layers import aligned_zeros, dense, gru_update, pack_dense
from tonotope.strategies.loudness import LoudnessGrowth

# Every vector of bands is padded to this size.
BANDS = 2 * WIDTH
LOWEST_ESTIMATE, HIGHEST_ESTIMATE = -1.0, 4.0
LOWEST_LOG_SCALE, HIGHEST_LOG_SCALE = -6.0, 1.0
LOG_SCALE_OFFSET, HEAD_GAIN, SLOPE_GAIN = -1.4, 0.5, 3.0
# The word of a frame without stimulation
EMPTY_WORD = 0

# The running state is one array, which training records as it goes. These are the offsets of its parts.
INPUTS, ESTIMATE, EARLIER_ESTIMATE, MEAN, SCALE, HEADS, HIDDEN = 0, 96, 128, 160, 192, 224, 336


class Predictor(NamedTuple):
    band_count: int
    hidden_size: int
    codebook: Floats  # (words + 1, BANDS); the last row stands in for a lost word
    carry: Floats  # (2, BANDS): how much of the last two estimates the mean keeps
    from_inputs: Floats
    from_hidden: Floats
    heads: Floats  # mean, log scale, drive and priority


def read_predictor(model: Model) -> Predictor:
    bands = model.card.map.band_count
    size = len(model.array("hidden.weights", None, None))
    if size % WIDTH:
        raise ModelError(f"a stream codec's size must be a multiple of {WIDTH}, not {size}")
    return Predictor(
        bands,
        size,
        pad_bands(model.array("codebook", None, bands)),
        pad_bands(model.array("carry", 2, bands)),
        pack_dense(*model.layer("inputs", 3 * bands + 1, 3 * size)),
        pack_dense(*model.layer("hidden", size, 3 * size)),
        pack_dense(*model.layer("heads", size, 4 * bands)),
    )


def pad_bands(values: Floats) -> Floats:
    padded = aligned_zeros(len(values), BANDS)
    padded[:, : values.shape[1]] = values
    return padded


def drive_scale(growth: LoudnessGrowth) -> tuple[float, float]:
    """drive = gain * sqrt(envelope) - offset. Gives the gain and the offset."""
    gain = 4 / math.sqrt(growth.saturation)
    return gain, gain * math.sqrt(growth.base)


def new_states(predictor: Predictor, links: int = 1) -> Floats:
    """One row a link. Training runs many side by side, which reads the weights only once."""
    states = aligned_zeros(links, HIDDEN + 7 * predictor.hidden_size)
    reset(predictor, states)
    return states


@kernel
def reset(predictor: Predictor, states: Floats) -> None:
    states[:] = 0
    _predict(predictor, states)


@inlined
def advance(predictor: Predictor, states: Floats, words: Indices) -> None:
    """Take in each link's word, or -1 for a lost one, and predict the next frame."""
    bands, size, codebook = predictor.band_count, predictor.hidden_size, predictor.codebook
    for link, word in enumerate(words):
        at, row = link * states.shape[1], (word if word >= 0 else len(codebook) - 1) * BANDS
        for lane in (at, at + WIDTH):
            codeword = load(codebook, row + lane - at)
            estimate = multiply_add(load(states, SCALE + lane), codeword, load(states, MEAN + lane))
            store(states, EARLIER_ESTIMATE + lane, load(states, ESTIMATE + lane))
            store(states, ESTIMATE + lane, minimum(maximum(estimate, LOWEST_ESTIMATE), HIGHEST_ESTIMATE))
            store(states, INPUTS + lane, load(states, ESTIMATE + lane))
        # Each part of the inputs overwrites the padding of the one before.
        for lane in (at, at + WIDTH):
            slope = load(states, ESTIMATE + lane) - load(states, EARLIER_ESTIMATE + lane)
            store(states, INPUTS + bands + lane, slope * SLOPE_GAIN)
        for lane in (at, at + WIDTH):
            store(states, INPUTS + 2 * bands + lane, load(codebook, row + lane - at))
        states[link, INPUTS + 3 * bands] = word < 0
    dense(states, INPUTS, predictor.from_inputs, states, HIDDEN + size)
    dense(states, HIDDEN, predictor.from_hidden, states, HIDDEN + 4 * size)
    for hidden in range(HIDDEN, states.size, states.shape[1]):
        gru_update(states, hidden, hidden + size, hidden + 4 * size, size)
    _predict(predictor, states)


@inlined
def _predict(predictor: Predictor, states: Floats) -> None:
    dense(states, HIDDEN, predictor.heads, states, HEADS)
    for start in range(0, states.size, states.shape[1]):
        for lane in (0, WIDTH):
            at = start + lane
            mean = multiply_add(load(states, ESTIMATE + at), load(predictor.carry, lane), load(states, HEADS + at))
            mean = multiply_add(load(states, EARLIER_ESTIMATE + at), load(predictor.carry, BANDS + lane), mean)
            log_scale = load(states, HEADS + predictor.band_count + at) + LOG_SCALE_OFFSET
            store(states, MEAN + at, mean)
            store(states, SCALE + at, exp(minimum(maximum(log_scale, LOWEST_LOG_SCALE), HIGHEST_LOG_SCALE)))


@inlined
def write_outputs(predictor: Predictor, state: Floats, drives: Floats, priorities: Floats, frame: int) -> None:
    """Into one row of two (frames, BANDS) arrays."""
    for lane in (0, WIDTH):
        estimate, heads = load(state, ESTIMATE + lane), HEADS + 2 * predictor.band_count + lane
        store(drives, frame * BANDS + lane, multiply_add(load(state, heads), HEAD_GAIN, estimate))
        priority = multiply_add(load(state, heads + predictor.band_count), HEAD_GAIN, estimate)
        store(priorities, frame * BANDS + lane, priority)
