"""How a `stream-B` encoder picks its word: it tries every codeword on the predictor's mean and scale.

A codeword's cost is its squared error, weighted by how much STOI would notice, plus a price for each band
that it leaves on the wrong side of the selection's border.
"""

from typing import NamedTuple

import numpy as np

from tonotope.audio import Floats
from tonotope.codecs.predictor import BANDS, EMPTY_WORD, MEAN, SCALE, drive_scale, pad_bands
from tonotope.models.model import Model
from tonotope.numerics.lanes import (
    WIDTH,
    element,
    inlined,
    kernel,
    load,
    maximum,
    minimum,
    multiply_add,
    padded_size,
    splat,
    store,
    where_less,
)
from tonotope.numerics.layers import aligned_zeros
from tonotope.strategies.loudness import loudness_growth

OFF_DRIVE = -1.0


class Costs(NamedTuple):
    """A model stores these as its `costs` weights, in this order."""

    flat_weight: float
    relative_weight: float  # on a band's envelope over its recent RMS
    stoi_weight: float  # on a band's envelope over its recent mean square, as STOI weighs it
    undershoot_share: float  # of the weight, where an unstimulated band lies under its target
    off_margin: float  # how far under the border an unstimulated band's target lies
    selection_price: float
    stoi_price: float  # on the energy that a wrong selection adds or removes, over the recent energy
    full_frame_price: float  # a factor on the price where all maxima are taken
    border_gap: float  # how far under the least of the maxima the border lies
    border_width: float
    memory_rate: float  # of the recent energy, per frame
    error_feedback: float  # pushes the error to modulation rates that STOI and listeners hardly notice
    error_decay: float


class WordSearch(NamedTuple):
    band_count: int
    word_count: int
    maxima: int
    drive_offset: float
    costs: Costs
    importance: Floats  # (1, BANDS)
    codebook: Floats  # (bands, words padded to whole lanes)


# The rows of an encoder's own running state
_ENERGY, _ERROR, _TARGET, _OVER, _UNDER, _PRICE, _TOTAL, _SLOPE = range(8)


def read_word_search(model: Model) -> WordSearch:
    map = model.card.map
    words = model.array("codebook", None, map.band_count)[:-1]
    codebook = aligned_zeros(map.band_count, padded_size(len(words)))
    codebook[:, : len(words)] = words.T
    costs = Costs(*model.array("costs", len(Costs._fields)).tolist())
    importance = pad_bands(model.array("importance", map.band_count)[None])
    return WordSearch(
        map.band_count, len(words), map.maxima, drive_scale(loudness_growth(map))[1], costs, importance, codebook
    )


def new_memories(search: WordSearch, links: int = 1) -> Floats:
    return aligned_zeros(links, 8, max(BANDS, search.codebook.shape[1]))


@kernel
def choose_word(search: WordSearch, memory: Floats, state: Floats, drives: Floats) -> int:
    """`drives` is one frame, with OFF_DRIVE where a band is not stimulated."""
    costs, bands, offset = search.costs, search.band_count, search.drive_offset
    stimulated, least = 0, np.float32(np.inf)
    for band in range(bands):
        stimulated += drives[band] >= 0
        least = min(least, drives[band] if drives[band] >= 0 else least)
    is_full = stimulated >= search.maxima
    ceiling = least if is_full else 0.0
    border = float(max(ceiling - costs.border_gap, 0.0))
    for band in range(bands):
        is_on, importance = drives[band] >= 0, search.importance[0, band]
        target = drives[band] if is_on else ceiling - costs.off_margin
        envelope = (max(target, border) + offset) ** 2
        energy = memory[_ENERGY, band] + costs.memory_rate * (envelope**2 * is_on + 1e-6 - memory[_ENERGY, band])
        recent = energy + 0.05 * envelope**2
        weight = costs.flat_weight + costs.relative_weight * envelope / np.sqrt(recent)
        weight = importance * (weight + costs.stoi_weight * envelope / recent)
        price = costs.selection_price + costs.stoi_price * importance * envelope**2 / recent
        memory[_ENERGY, band] = energy
        memory[_TARGET, band] = target + (costs.error_feedback * memory[_ERROR, band] if is_on else 0.0)
        memory[_OVER, band], memory[_UNDER, band] = weight, weight if is_on else weight * costs.undershoot_share
        memory[_PRICE, band] = price * (costs.full_frame_price if is_full else 1.0)
        memory[_SLOPE, band] = (-1.0 if is_on else 1.0) / costs.border_width

    word = _cheapest(search, memory, state, border) if stimulated else EMPTY_WORD
    for band in range(bands):
        error = drives[band] - state[MEAN + band] - state[SCALE + band] * search.codebook[band, word]
        carried = costs.error_decay * memory[_ERROR, band] + error
        memory[_ERROR, band] = carried if drives[band] >= 0 else 0.0
    return word


@inlined
def _cheapest(search: WordSearch, memory: Floats, state: Floats, border: float) -> int:
    stride, row = search.codebook.shape[1], memory.shape[1]
    for first in range(0, stride, WIDTH):
        squared = selection = splat(0.0)
        for band in range(search.band_count):
            codewords = load(search.codebook, band * stride + first)
            estimates = multiply_add(codewords, element(state, SCALE + band), element(state, MEAN + band))
            errors = estimates - element(memory, _TARGET * row + band)
            weights = where_less(errors, 0, element(memory, _UNDER * row + band), element(memory, _OVER * row + band))
            squared = multiply_add(weights * errors, errors, squared)
            wrongness = minimum(maximum((estimates - border) * element(memory, _SLOPE * row + band), -0.5), 0.5)
            selection = multiply_add(wrongness, element(memory, _PRICE * row + band), selection)
        store(memory, _TOTAL * row + first, squared + selection)
    return 1 + int(np.argmin(memory[_TOTAL, 1 : search.word_count]))
