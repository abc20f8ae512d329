"""What `fixed-K` asks of a processor, counted from the loops of its kernels without their padding."""

from typing import NamedTuple

import numpy as np

from tonotope.codecs.fixed.costs import TARGETS
from tonotope.codecs.fixed.layout import FIRST_SCALE_HEAD, GATED_FEATURES, PLAIN_FORM, ROTATIONS, TERMS, Layout
from tonotope.codecs.fixed.search import SEARCH
from tonotope.codecs.fixed.state import PREDICTOR, STATE, TABLE_FIELDS

# For each band: in the running means and the means over all bands
_MEAN_PRODUCTS = 17
# For each band and candidate: for each knot, and then once. A shape of one knot has no cost for its power.
_SHAPE_PRODUCTS, _ONE_KNOT_SHAPE_PRODUCTS, _CLASS_PRODUCTS = (8, 3), (4, 0), (3, 2)
# For each band, in turning magnitudes into targets and following the powers: for each frame, and for each knot
_TARGET_PRODUCTS = (20, 47)


class Workload(NamedTuple):
    """For one block, on average over a renewal.

    A lone product or a division counts as a multiply-add, and the encoder's include a decoder's.
    """

    encoder_multiply_adds: int
    decoder_multiply_adds: int
    # The additions and comparisons of the encoder's Viterbi search
    encoder_trellis_operations: int


def workload(layout: Layout) -> Workload:
    bands, frames, mode, lags = layout.map.band_count, layout.block_frames, layout.mode, len(layout.lags)
    knots = mode.knots
    network = mode.hidden * (mode.features + FIRST_SCALE_HEAD + knots) + len(GATED_FEATURES) + knots * (TERMS + 4)
    pitch = knots * (lags + 2) + (knots + 1) * lags
    predictors = 1 + (layout.warm_up_blocks + 1) / layout.renewal_blocks
    decoder = bands * (predictors * (network + pitch + _MEAN_PRODUCTS) + knots + 2 * frames)
    for_knot, for_shape = _SHAPE_PRODUCTS if knots > 1 else _ONE_KNOT_SHAPE_PRODUCTS
    search = 2**mode.shape_bits * (for_knot * knots + for_shape)
    search += 2**layout.class_bits * (_CLASS_PRODUCTS[0] * knots + _CLASS_PRODUCTS[1])
    search += _TARGET_PRODUCTS[0] * frames + _TARGET_PRODUCTS[1] * knots
    windows = ROTATIONS << mode.shape_bits
    trellis = sum(2 * windows - (windows >> bits) for bits in layout.step_bits(PLAIN_FORM))
    return Workload(round(decoder + bands * search), round(decoder), trellis)


# As this implementation lays them out, with room for any map
DECODER_TABLE_BYTES = sum(np.dtype(kind).itemsize for kind in TABLE_FIELDS.values())
DECODER_STATE_BYTES = STATE.itemsize + 2 * PREDICTOR.itemsize - DECODER_TABLE_BYTES
ENCODER_BYTES = DECODER_TABLE_BYTES + DECODER_STATE_BYTES + TARGETS.itemsize + SEARCH.itemsize
