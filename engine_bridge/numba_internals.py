"""All our use of numba's private names. `pyproject.toml` bounds its version, and a test checks that each one exists."""

import contextlib
import pickle
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import caching
from numba.core.cgutils import raw_memcpy
from numba.core.compiler_lock import global_compiler_lock
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

__all__ = ["OPTIONS", "SUBKERNEL_OPTIONS", "cache_in_turn", "leading_zeros", "raw_memcpy", "trailing_zeros", "widen"]

# Kernels work in arrays that they are handed. Without numba's allocator, calls between them count no references.
OPTIONS: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True}
SUBKERNEL_OPTIONS: dict[str, Any] = OPTIONS | {"no_cpython_wrapper": True}

_CUT_SHORT = (EOFError, pickle.UnpicklingError)
"""What reading a file raises if a power cut left it empty or short."""
Turn = Callable[[], contextlib.AbstractContextManager[object]]


def widen(dispatcher: Any) -> None:
    """Have other compiled functions pass it narrow integers, literals and enumerations as int64."""
    resolve = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, keywords: resolve(tuple(map(_widened, args)), keywords)


def _widened(kind: Any) -> Any:
    kind = types.unliteral(kind)
    is_narrow = isinstance(kind, types.Integer) and kind.bitwidth < 64
    return types.int64 if is_narrow or isinstance(kind, types.IntEnumMember) else kind


def cache_in_turn(dispatcher: Any, turn: Turn) -> None:
    """Like `cache=True`, but `turn()` is held from when a signature is found missing until it has been saved."""
    cache = dispatcher._cache = _SharedCache(dispatcher.py_func, turn)
    load_or_compile = dispatcher.compile

    def in_turn(signature: Any) -> Any:
        with global_compiler_lock, cache.held:
            return load_or_compile(signature)

    dispatcher.compile = in_turn


class _SharedCache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Any, turn: Turn) -> None:
        super().__init__(function)
        self._impl.locator._py_file = function.__code__.co_filename  # for its warning of code that cannot be kept
        self._turn, self.held = turn, contextlib.ExitStack()

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (found := self._load_if_whole(signature, context)) is not None:
            return found
        self.held.enter_context(self._turn())
        return self._load_if_whole(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # A full disk costs the next process a compile. It is no reason to stop this one.
        with contextlib.suppress(OSError):
            try:
                super().save_overload(signature, compiled)
            except _CUT_SHORT:
                self.flush()
                super().save_overload(signature, compiled)

    def _load_if_whole(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(OSError, *_CUT_SHORT):
            return super().load_overload(signature, context)
