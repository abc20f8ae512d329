"""How kernels are compiled and cached."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from tonotope.numerics.cache import KernelCache

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile with Numba, and keep the result on disk."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    compiled._cache = KernelCache(function)
    return cast(_Function, compiled)


def inlined(function: _Function) -> _Function:
    """Compile a part of other kernels. It cannot allocate, which spares it from counting references to arrays."""
    return cast(_Function, numba.njit(forceinline=True, _nrt=False, error_model="numpy")(function))
