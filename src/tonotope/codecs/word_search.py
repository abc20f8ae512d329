"""How a `stream-B` encoder picks its word.

It costs every codeword on the predictor's mean and scale, which is cheap but blind to the decoder's last layers.
So it then runs the decoder on the few cheapest, and adds the cost of what would really be stimulated.
"""

from typing import NamedTuple

import numpy as np

from tonotope.audio import Floats
from tonotope.codecs.predictor import (
    BANDS,
    EMPTY_WORD,
    ESTIMATE,
    MEAN,
    SCALE,
    Predictor,
    drive_scale,
    new_states,
    outputs,
    pad_bands,
    take_words,
)
from tonotope.codecs.word_costs import (
    AIMS_SIZE,
    OFF_DRIVE,
    OVER_WEIGHT,
    PRICE,
    TARGET,
    UNDER_WEIGHT,
    WANTED,
    WRONG_SIDE,
    Costs,
    carry_error,
    take_aim,
    wrongness,
)
from tonotope.codecs.words import Indices
from tonotope.models.model import Model
from tonotope.numerics.compiling import inlined
from tonotope.numerics.lanes import (
    WIDTH,
    element,
    least,
    load,
    minimum,
    multiply_add,
    padded_size,
    splat,
    store,
    total,
    where_less,
)
from tonotope.numerics.layers import aligned_zeros, copy_lanes
from tonotope.strategies.loudness import loudness_growth
from tonotope.strategies.maxima import count_on, ranks

# More trials gain little, and would make the codec slower than Opus.
TRIALS = 4


class WordSearch(NamedTuple):
    maxima: int
    drive_offset: float
    costs: Costs
    importance: Floats  # (1, BANDS)
    codebook: Floats  # (bands, words padded to whole lanes)
    numbers: Floats  # each of those words' own index
    barred: Floats  # an infinite cost for the empty word and the padding


class Scratch(NamedTuple):
    """An encoder's working memory. Only `aims` has a row for each link."""

    aims: Floats
    word_costs: Floats
    shortlist: Indices
    shortlist_costs: Floats
    trials: Floats
    priorities: Floats


def read_word_search(model: Model) -> WordSearch:
    map = model.card.map
    words = model.array("codebook", None, map.band_count)[:-1]
    codebook = aligned_zeros(map.band_count, padded_size(len(words)))
    codebook[:, : len(words)] = words.T
    numbers = np.arange(codebook.shape[1], dtype=np.float32)
    return WordSearch(
        map.maxima,
        drive_scale(loudness_growth(map))[1],
        Costs(*model.array("costs", len(Costs._fields)).tolist()),
        pad_bands(model.array("importance", map.band_count)[None]),
        codebook,
        numbers,
        np.where((numbers == EMPTY_WORD) | (numbers >= len(words)), np.inf, 0).astype(np.float32),
    )


def new_scratch(predictor: Predictor, search: WordSearch, links: int = 1) -> Scratch:
    aims = aligned_zeros(links, AIMS_SIZE)
    aims[:, WANTED : WANTED + BANDS] = OFF_DRIVE
    return Scratch(
        aims,
        aligned_zeros(len(search.numbers)),
        np.zeros(TRIALS, np.int64),
        aligned_zeros(TRIALS),
        new_states(predictor, TRIALS),
        aligned_zeros(BANDS),
    )


@inlined
def code_frame(
    predictor: Predictor, search: WordSearch, states: Floats, link: int, scratch: Scratch, drives: Floats
) -> int:
    """Choose a link's word for one frame of `drives`, and finish the step that `recall` began on its state."""
    aims, size, is_empty = scratch.aims[link], states.shape[1], True
    for band in range(predictor.band_count):
        aims[WANTED + band] = drives[band]
        is_empty &= drives[band] < 0
    border = take_aim(aims, search.costs, search.importance, search.maxima, search.drive_offset)
    best = 0
    if is_empty:
        scratch.shortlist[0] = EMPTY_WORD
        take_words(predictor, states[link : link + 1], scratch.shortlist[:1])
    else:
        _cost_words(search, aims, states, link * size, border, scratch.word_costs)
        _shortlist(search.numbers, scratch)
        for trial in range(TRIALS):
            copy_lanes(states, link * size, scratch.trials, trial * size, size)
        take_words(predictor, scratch.trials, scratch.shortlist)
        for trial in range(TRIALS):
            scratch.shortlist_costs[trial] += _trial_cost(predictor, search, aims, scratch, trial * size)
            best = trial if scratch.shortlist_costs[trial] < scratch.shortlist_costs[best] else best
        copy_lanes(scratch.trials, best * size, states, link * size, size)
    carry_error(aims, search.costs, states, link * size + ESTIMATE)
    return int(scratch.shortlist[best])


@inlined
def _cost_words(search: WordSearch, aims: Floats, states: Floats, at: int, border: float, found: Floats) -> None:
    bands, stride = search.codebook.shape
    slope = np.float32(1 / search.costs.border_width)
    for first in range(0, stride, WIDTH):
        squared, selection = load(search.barred, first), splat(0.0)
        for band in range(bands):
            codewords = load(search.codebook, band * stride + first)
            estimates = multiply_add(codewords, element(states, at + SCALE + band), element(states, at + MEAN + band))
            errors = estimates - element(aims, TARGET + band)
            weights = where_less(errors, 0, element(aims, UNDER_WEIGHT + band), element(aims, OVER_WEIGHT + band))
            squared = multiply_add(weights * errors, errors, squared)
            wrong = wrongness(estimates, border, element(aims, WRONG_SIDE + band) * slope)
            selection = multiply_add(wrong, element(aims, PRICE + band), selection)
        store(found, first, squared + selection)


@inlined
def _shortlist(numbers: Floats, scratch: Scratch) -> None:
    """Where the words run out, it fills up with the empty one at its infinite cost."""
    for trial in range(TRIALS):
        lowest, words = load(scratch.word_costs, 0), load(numbers, 0)
        for first in range(WIDTH, len(numbers), WIDTH):
            costs = load(scratch.word_costs, first)
            lowest, words = minimum(costs, lowest), where_less(costs, lowest, load(numbers, first), words)
        word = int(least(where_less(least(lowest), lowest, np.inf, words)))
        scratch.shortlist[trial], scratch.shortlist_costs[trial] = word, scratch.word_costs[word]
        scratch.word_costs[word] = np.inf


@inlined
def _trial_cost(predictor: Predictor, search: WordSearch, aims: Floats, scratch: Scratch, at: int) -> float:
    costs, cost = search.costs, splat(0.0)
    for lane in (0, WIDTH):
        drives, priorities = outputs(predictor, scratch.trials, at + lane)
        store(scratch.priorities, lane, where_less(0, load(search.importance, lane), priorities, OFF_DRIVE))
        wanted = load(aims, WANTED + lane)
        errors = where_less(wanted, 0, 0, drives - wanted)
        cost += costs.trial_drive_weight * load(aims, OVER_WEIGHT + lane) * errors * errors
    border = _border(scratch.priorities, predictor.band_count, search.maxima)
    for lane in (0, WIDTH):
        wrong = wrongness(load(scratch.priorities, lane), border, load(aims, WRONG_SIDE + lane) / costs.trial_width)
        cost += costs.trial_price * load(aims, PRICE + lane) * wrong
    return float(total(cost))


@inlined
def _border(priorities: Floats, band_count: int, maxima: int) -> float:
    """Between the last band that the decoder keeps and the first that it drops, or 0 where there is room for all."""
    low, high = load(priorities, 0), load(priorities, WIDTH)
    if count_on(low, high) <= maxima:
        return 0.0
    low_rank, high_rank = ranks(low, high, priorities, 0, band_count)
    kept = minimum(where_less(low_rank, maxima, low, np.inf), where_less(high_rank, maxima, high, np.inf))
    dropped = minimum(where_less(low_rank, maxima, 0, 0.0 - low), where_less(high_rank, maxima, 0, 0.0 - high))
    return float(least(kept) - least(dropped)) / 2
