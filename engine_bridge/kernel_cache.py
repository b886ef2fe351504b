"""Keeps compiled kernels in the machine's cache. This module holds all our use of numba's private caching classes.

Numba's own cache has no lock, so every cold worker compiles, and it is tied to the folder that the source lies in, so
every virtual environment and every Ray job's copy of the code compiles again.
"""

import contextlib
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numba.core import caching, event
from numba.core.compiler_lock import global_compiler_lock

from .cache import cache_folder, cache_lock, report_compiling

_PYTHON = sys.implementation.cache_tag
_CUT_SHORT = (EOFError, pickle.UnpicklingError)
"""What reading a file raises if a power cut left it empty or short."""
_outermost: list[str] = []


def keep_compiled(dispatcher: Any, key: str) -> None:
    """Cache a jitted function under a key that covers all its sources. One process compiles; the others wait."""
    cache = dispatcher._cache = _SharedCache(dispatcher.py_func, f"kernels/{key}")
    load_or_compile = dispatcher.compile

    def in_turn(signature: Any) -> Any:
        with global_compiler_lock, cache.turn:
            return load_or_compile(signature)

    dispatcher.compile = in_turn


class _Locator:
    """Answers numba's questions about where a function's files go. The folder's name already covers the sources."""

    def __init__(self, folder: Path, function: Any) -> None:
        self._folder, self._py_file = folder, function.__code__.co_filename

    def get_cache_path(self) -> str:
        return str(self._folder)

    def ensure_cache_path(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> str:
        return self._folder.name


class _Layout(caching.CompileResultCacheImpl):  # type: ignore[misc]
    def __init__(self, function: Any, folder: Path) -> None:
        self._lineno, self._locator = function.__code__.co_firstlineno, _Locator(folder, function)
        self._filename_base = f"{function.__module__}.{function.__name__}.{_PYTHON}"


class _SharedCache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Any, part: str) -> None:
        self._impl_class = lambda function: _Layout(function, cache_folder() / part)
        super().__init__(function)
        self._kernel, self._lock_name = function.__name__, f"{part}/{self._impl.filename_base}"
        self.turn = contextlib.ExitStack()
        """Held from when a signature is found missing until it has been compiled and saved."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (found := self._load_if_whole(signature, context)) is not None:
            return found
        self.turn.enter_context(_reporting(self._kernel))
        with contextlib.suppress(OSError):
            self._impl.locator.ensure_cache_path()
            self.turn.enter_context(cache_lock(self._lock_name))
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


class _Counter(event.Listener):  # type: ignore[misc]
    def __init__(self, kernel: str) -> None:
        self._kernel, self._done = kernel, 0

    def on_start(self, _: Any) -> None:
        pass

    def on_end(self, _: Any) -> None:
        self._done += 1
        report_compiling(f"{self._kernel}, function {self._done}")


@contextlib.contextmanager
def _reporting(kernel: str) -> Iterator[None]:
    """A kernel that another calls is counted as a part of it."""
    if _outermost:
        yield
        return
    _outermost.append(kernel)
    try:
        report_compiling(kernel)
        with event.install_listener("numba:compile", _Counter(kernel)):
            yield
    finally:
        _outermost.pop()
