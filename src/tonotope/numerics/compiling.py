"""The ways in which a function becomes machine code. docs/kernels.md says when to use which."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from tonotope.numerics.cache import KernelCache
from tonotope.numerics.pipeline import InPlaceCompiler, Part, PartCompiler

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: _Function) -> _Function:
    """Compile for calls from Python, and keep the result on disk."""
    return _cached(function)


def in_place(function: _Function) -> _Function:
    """A kernel that neither makes nor returns arrays, and so compiles several times as fast."""
    return _cached(function, _nrt=False, pipeline_class=InPlaceCompiler)


def inlined(function: _Function) -> _Function:
    """A part of other kernels, which makes no arrays. Called from Python, it runs as plain Python."""
    return _part(function, forceinline=True)


def subroutine(function: _Function) -> _Function:
    """Like `inlined`, for a large part that a kernel calls in several places."""
    return _part(function, forceinline=False)


def _cached(function: _Function, **options: Any) -> _Function:
    if numba.config.DISABLE_JIT:
        return function
    compiled = numba.jit(nogil=True, **_OPTIONS, **options)(function)
    compiled._cache = KernelCache(function)
    return cast(_Function, compiled)


def _part(function: _Function, **options: Any) -> _Function:
    if numba.config.DISABLE_JIT:
        return function
    options |= _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True}
    return cast(_Function, Part(function, targetoptions=options, pipeline_class=PartCompiler))
