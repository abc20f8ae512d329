"""A model file's weights as integer tables, checked so that no sum in a decoder can overflow."""

import functools

import numpy as np

from tonotope.codecs.fixed.layout import MODES, Mode, table_shapes
from tonotope.codecs.fixed.state import Tables
from tonotope.errors import ModelError
from tonotope.models.model import Model

# The largest size of each table's entries. With these, the largest sum is that of the taps, at about 2^30.
LARGEST = {
    "hidden": 8192, "hidden_traits": 8192, "heads": 8192, "head_traits": 8192, "taps": 8192,
    "means": 1023, "scales": 4095, "shapes": 2048,
}  # fmt: skip


@functools.lru_cache(maxsize=16)
def checked_tables(model: Model) -> dict[Mode, Tables]:
    return {mode: {name: _table(model, mode, name) for name in table_shapes(mode)} for mode in MODES}


def _table(model: Model, mode: Mode, name: str) -> np.ndarray:
    values = model.array(f"{mode.name}.{name}", *table_shapes(mode)[name])
    if (values != np.rint(values)).any():
        raise ModelError(f"the table {mode.name}.{name} must hold whole numbers")
    if np.abs(values).max() > LARGEST[name]:
        raise ModelError(f"the table {mode.name}.{name} exceeds {LARGEST[name]}, so a decoder's sums could overflow")
    return values.astype(np.int16)
