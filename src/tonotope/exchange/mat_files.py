"""The variables of a MATLAB file of version 5 to 7.3."""

import zlib
from collections.abc import Callable, Collection
from typing import Any, BinaryIO

import h5py
import numpy as np
import scipy.io
from numpy.typing import NDArray

from tonotope.errors import PatternError

# By name: the shape, and MATLAB's class
Listing = dict[str, tuple[tuple[int, ...], str]]
# SciPy's reader lets these through on a damaged file.
READ_ERRORS = (
    scipy.io.matlab.MatReadError, zlib.error,
    ArithmeticError, LookupError, MemoryError, OSError, RuntimeError, TypeError, UnboundLocalError, ValueError,
)  # fmt: skip


def read_variables(file: BinaryIO, choose: Callable[[Listing], Collection[str]]) -> dict[str, NDArray[Any]]:
    """Those that `choose` names on seeing what the file holds, before any is loaded. Text is an array of strings."""
    major_version = scipy.io.matlab.matfile_version(file)[0]
    if major_version == 2:
        return _read_hdf5(file, choose)
    # Any bytes can pass for version 4, whose sizes SciPy would then trust.
    if major_version != 1:
        raise PatternError("not a MATLAB file of version 5 to 7.3; save it with the option -v7")
    names = choose({name: (shape, kind) for name, shape, kind in scipy.io.whosmat(file)})
    file.seek(0)
    variables = scipy.io.loadmat(file, variable_names=list(names))
    return {name: np.asarray(variables[name]) for name in names}


def _read_hdf5(file: BinaryIO, choose: Callable[[Listing], Collection[str]]) -> dict[str, NDArray[Any]]:
    """Version 7.3 is HDF5, with the axes reversed and text as UTF-16 numbers."""
    with h5py.File(file, "r") as hdf5:
        listing: Listing = {
            name: (item.shape[::-1], np.bytes_(item.attrs.get("MATLAB_class", "")).decode())
            for name, item in hdf5.items()
            if isinstance(item, h5py.Dataset) and not item.attrs.get("MATLAB_empty")
        }
        variables = {name: np.asarray(hdf5[name]).T for name in choose(listing)}
    return {
        name: np.array([values.astype("<u2").tobytes().decode("utf-16-le")]) if listing[name][1] == "char" else values
        for name, values in variables.items()
    }
