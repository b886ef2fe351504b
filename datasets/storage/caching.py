"""A cache with a budget in bytes, for readers that threads share and processes inherit."""

import os
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")

_caches: "weakref.WeakSet[Cache]" = weakref.WeakSet()


class Cache:
    """Keeps the most recently used values. It arrives empty in another process."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self._reset()
        _caches.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self.budget,)

    def get(self, key: Hashable, load: Callable[[], Value], weigh: Callable[[Value], int]) -> Value:
        """The value under this key. Threads that miss it together wait for one of them to load it."""
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
                cached: Value = self._values[key][0]
                return cached
            loading = self._loading.setdefault(key, threading.Lock())
        try:
            with loading:
                entry = self._values.get(key)
                if entry is None:
                    value = load()
                    self._keep(key, entry := (value, weigh(value)))
                found: Value = entry[0]
                return found
        finally:
            self._loading.pop(key, None)

    def _keep(self, key: Hashable, entry: tuple[Any, int]) -> None:
        with self._lock:
            self._used += entry[1] - self._values.pop(key, (None, 0))[1]
            self._values[key] = entry
            while self._used > self.budget and len(self._values) > 1:
                self._used -= self._values.popitem(last=False)[1][1]

    def _reset(self) -> None:
        self._values: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._loading: dict[Hashable, threading.Lock] = {}
        self._lock = threading.Lock()
        self._used = 0


def _reset_after_fork() -> None:
    # Another thread of the parent may have held a lock at the moment of the fork.
    for cache in _caches:
        cache._reset()


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(after_in_child=_reset_after_fork)
