"""The weights of `relay-K`, and how a map specialises them.

features of one band -> 32 -> 16 -> heads

All bands share the layers, which are a blend by the map. A second network, which runs once for a link, gives each
band its own biases.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tonotope.codecs.superseded.relay.layout import SLOTS, TABLE_CODEWORDS, TABLE_ROWS, Layout
from tonotope.maps.analyses import FftAnalysis

FEATURES, FIRST_SIZE, SECOND_SIZE, HEADS = 32, 32, 16, 16
SIZES = (FEATURES, FIRST_SIZE, SECOND_SIZE, HEADS)
# The first heads are coefficients on as many of the first features, for the next step's mean.
TAPS = 12
OFFSET_HEAD, SCALE_HEAD, DECAY_HEAD, COMMON_HEAD = range(TAPS, HEADS)
# Of a band's traits, the first are its map's. Those, and a few bends of them, weigh the parts of a blend.
TRAITS, _MAP_TRAITS, _BENDS, _BIAS_NETWORK_SIZE = 15, 10, 6, 64
_BLENDED = _MAP_TRAITS + _BENDS
# The first part serves all maps. The others are small, since each of them adds its own noise to a step of training.
_PART_SIZES = np.array([1] + [0.25] * (_BLENDED - 1), np.float32)
_BIAS_SIZES = (TRAITS, _BIAS_NETWORK_SIZE, _BIAS_NETWORK_SIZE, sum(SIZES[1:]))
SHAPES: dict[str, tuple[int, ...]] = {
    "table": (TABLE_ROWS, TABLE_CODEWORDS),
    "bends.weights": (_MAP_TRAITS, _BENDS),
    **{f"layer{index}.blend": (_BLENDED, after, before) for index, (before, after) in enumerate(pairwise(SIZES))},
    **{f"biases{index}.weights": sizes for index, sizes in enumerate(pairwise(_BIAS_SIZES))},
    **{f"biases{index}.bias": (size,) for index, size in enumerate(_BIAS_SIZES[1:])},
}


def traits(layout: Layout) -> NDArray[np.float64]:
    """(SLOTS, traits) of each band, of which the first few are the map's. They are rounded, as typed maps are."""
    map, bands = layout.map, layout.map.band_count
    is_fft = isinstance(map.analysis, FftAnalysis)
    of_map = [
        1,
        np.log(layout.step_s / 0.0011),
        np.log(layout.step_bits / 14),
        np.log(bands / 22),
        np.log(map.maxima / bands / 0.5),
        not is_fft,
        isinstance(map.analysis, FftAnalysis) and map.analysis.envelope == "vector-sum",
        layout.drive(map.loudness.saturation_level) / 2 - 1.5,
        layout.drive(map.loudness.base_level) - 1,
        np.log(layout.step_bits / len(layout.stages) / 6),
    ]
    widths_hz, places = np.diff(map.edges_hz), np.arange(bands)
    of_bands = [
        np.log(np.array(map.centres_hz) / 1500),
        np.log(widths_hz / 300).clip(-2, 2.5),
        is_fft * 125 / widths_hz,
        places == 0,
        places == bands - 1,
    ]
    rows = np.column_stack([np.tile(of_map, (bands, 1)), *of_bands])
    return np.round(np.pad(rows, ((0, SLOTS - bands), (0, 0)), mode="edge"), 3)


def specialise(weights: Mapping[str, Any], band_traits: Any) -> list[tuple[Any, Any]]:
    """Each layer's (..., outputs, inputs) weights and (..., outputs, SLOTS) biases, from (..., SLOTS, traits)."""
    values = band_traits
    for index in range(len(_BIAS_SIZES) - 1):
        values = (np.tanh(values) if index else values) @ weights[f"biases{index}.weights"]
        values = values + weights[f"biases{index}.bias"]
    biases = np.split(np.swapaxes(values, -1, -2), np.cumsum(SIZES[1:-1]), axis=-2)
    of_map = band_traits[..., 0, :_MAP_TRAITS]
    shares = np.concatenate([of_map, np.tanh(2 * of_map @ weights["bends.weights"])], axis=-1) * _PART_SIZES
    return [(np.tensordot(shares, weights[f"layer{index}.blend"], 1), bias) for index, bias in enumerate(biases)]
