"""Compiles kernels with numba, into a cache that notices an edit to anything they import."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba

from .kernel_cache import keep_compiled
from .numba_internals import OPTIONS, SUBKERNEL_OPTIONS, widen

Function = TypeVar("Function", bound=Callable[..., Any])

Record: TypeAlias = Any
"""One row of a structured array inside a kernel, where its fields are attributes."""


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It may index and slice arrays, but not allocate them."""
    compiled = numba.njit(nogil=True, error_model="numpy", **OPTIONS)(function)
    keep_compiled(compiled)
    return cast(Function, compiled)


def subkernel(function: Function) -> Function:
    """Compile a function that only kernels call, which is quicker. Calling it from Python crashes.

    Narrow integers, literals and enumerations arrive as int64, so it is compiled once, not once for each mix.
    """
    compiled = numba.njit(error_model="numpy", **SUBKERNEL_OPTIONS)(function)
    widen(compiled)
    return cast(Function, compiled)
