"""Calls a kernel without numba's search for the version that fits, which for tuples of arrays costs several ticks."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def with_fixed_types(kernel: Function) -> Function:
    """For calls from Python. Each must have the types of the first, and contiguous arrays: nothing checks that."""
    compiled: Any = None

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            compiled = cast(Any, kernel).compile(tuple(map(numba.typeof, arguments)))
        return compiled(*arguments)

    return cast(Function, call)
