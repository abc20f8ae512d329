"""The network inside `stream-B`. Both ends of a link run it, on the words alone.

         +------------------------- one frame later -------------------------+
         v                                                                   |
    mean, scale --> estimate = mean + scale * codeword --> GRU --> heads ----+--> drives and priorities
                                                 ^
                                               word

A drive is the square root of a band's envelope, scaled so that the base level is 0. Priorities decide which
bands are stimulated, so that shaping the drives cannot spoil the selection.

Released weights depend on every constant here, and on the rounding of the layers to bfloat16.
"""

import math
from typing import NamedTuple

import numpy as np

from tonotope.audio import Floats
from tonotope.codecs.words import Indices
from tonotope.errors import ModelError
from tonotope.models.model import Model
from tonotope.numerics.compiling import inlined, kernel
from tonotope.numerics.lanes import WIDTH, Lanes, exp, load, maximum, minimum, multiply_add, store
from tonotope.numerics.layers import Halves, aligned_zeros, dense, gru_update, pack_dense, to_bfloat16
from tonotope.strategies.loudness import LoudnessGrowth

# Every vector of bands is padded to this size.
BANDS = 2 * WIDTH
LOWEST_ESTIMATE, HIGHEST_ESTIMATE = -1.0, 4.0
LOWEST_LOG_SCALE, HIGHEST_LOG_SCALE = -6.0, 1.0
LOG_SCALE_OFFSET, HEAD_GAIN, SLOPE_GAIN = -1.4, 0.5, 3.0
# The word of a frame without stimulation
EMPTY_WORD = 0

# The running state is one array, which training records as it goes. These are the offsets of its parts. The GRU's
# state is followed by three sets of gates: from its inputs, from itself, and from the earlier estimate alone.
ESTIMATE, EARLIER_ESTIMATE, MEAN, SCALE, HEADS, HIDDEN = 0, 32, 64, 96, 128, 240


class Predictor(NamedTuple):
    band_count: int
    hidden_size: int
    codebook: Floats  # (words + 1, BANDS); the last row stands in for a lost word
    carry: Floats  # (2, BANDS): how much of the last two estimates the mean keeps
    # The input layer takes the estimate, its slope, the codeword and a flag for a lost word. It is regrouped
    # like this so that little is left to do for each word that an encoder tries.
    from_estimate: Halves
    from_earlier: Halves
    from_word: Floats  # a table, (words + 1, gates)
    from_hidden: Halves
    heads: Halves  # mean, log scale, drive and priority


def read_predictor(model: Model) -> Predictor:
    bands = model.card.map.band_count
    size = len(model.array("hidden.weights", None, None))
    if size % WIDTH:
        raise ModelError(f"a stream codec's size must be a multiple of {WIDTH}, not {size}")
    codebook, (weights, bias) = model.array("codebook", None, bands), model.layer("inputs", 3 * bands + 1, 3 * size)
    of_estimate, of_slope, of_codeword, of_loss = np.split(weights, [bands, 2 * bands, 3 * bands])
    from_word = aligned_zeros(len(codebook), 3 * size)
    from_word[:] = codebook @ of_codeword
    from_word[-1:] += of_loss
    return Predictor(
        bands,
        size,
        pad_bands(codebook),
        pad_bands(model.array("carry", 2, bands)),
        to_bfloat16(pack_dense(of_estimate + SLOPE_GAIN * of_slope, bias)),
        to_bfloat16(pack_dense(-SLOPE_GAIN * of_slope, np.zeros_like(bias))),
        from_word,
        to_bfloat16(pack_dense(*model.layer("hidden", size, 3 * size))),
        to_bfloat16(pack_dense(*model.layer("heads", size, 4 * bands))),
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
    states = aligned_zeros(links, HIDDEN + 10 * predictor.hidden_size)
    reset(predictor, states)
    return states


@kernel
def reset(predictor: Predictor, states: Floats) -> None:
    states[:] = 0
    _predict(predictor, states)


@inlined
def advance(predictor: Predictor, states: Floats, words: Indices) -> None:
    """Take in each link's word, or -1 for a lost one, and predict the next frame."""
    recall(predictor, states)
    take_words(predictor, states, words)


@inlined
def recall(predictor: Predictor, states: Floats) -> None:
    """The part of a step that does not depend on the word, so that an encoder's trials can share it."""
    dense(states, HIDDEN, predictor.from_hidden, states, HIDDEN + 4 * predictor.hidden_size)
    dense(states, ESTIMATE, predictor.from_earlier, states, HIDDEN + 7 * predictor.hidden_size)


@inlined
def take_words(predictor: Predictor, states: Floats, words: Indices) -> None:
    size, codebook = predictor.hidden_size, predictor.codebook
    for link, word in enumerate(words):
        row = word if word >= 0 else len(codebook) - 1
        for lane in (0, WIDTH):
            at, codeword = link * states.shape[1] + lane, load(codebook, row * BANDS + lane)
            estimate = multiply_add(load(states, SCALE + at), codeword, load(states, MEAN + at))
            store(states, EARLIER_ESTIMATE + at, load(states, ESTIMATE + at))
            store(states, ESTIMATE + at, minimum(maximum(estimate, LOWEST_ESTIMATE), HIGHEST_ESTIMATE))
    dense(states, ESTIMATE, predictor.from_estimate, states, HIDDEN + size)
    for link, word in enumerate(words):
        hidden, row = link * states.shape[1] + HIDDEN, word if word >= 0 else len(codebook) - 1
        for lane in range(0, 3 * size, WIDTH):
            rest = load(states, hidden + 7 * size + lane) + load(predictor.from_word, row * 3 * size + lane)
            store(states, hidden + size + lane, load(states, hidden + size + lane) + rest)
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
def outputs(predictor: Predictor, states: Floats, at: int) -> tuple[Lanes, Lanes]:
    """The drives and priorities of the bands from `at`, which counts from the start of the first link's row."""
    estimate, heads = load(states, ESTIMATE + at), HEADS + 2 * predictor.band_count + at
    drives = multiply_add(load(states, heads), HEAD_GAIN, estimate)
    return drives, multiply_add(load(states, heads + predictor.band_count), HEAD_GAIN, estimate)
