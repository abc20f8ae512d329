"""How kernels are compiled and cached."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile with Numba, and keep the result on disk."""
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: _Function) -> _Function:
    """Compile a part of other kernels. It cannot allocate, which spares it from counting references to arrays."""
    return cast(_Function, numba.njit(forceinline=True, _nrt=False, error_model="numpy")(function))
