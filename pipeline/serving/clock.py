"""Paces a match."""

import time
from collections.abc import Callable, Iterator
from typing import TypeAlias

from ...engine_bridge.iso.geometry import TICK_RATE
from .match import Match

Clock: TypeAlias = Callable[[Match], Iterator[None]]
"""Runs on a match's thread, and yields whenever its next tick is due."""

CATCH_UP_SECONDS = 0.25


def real_time(_: Match) -> Iterator[None]:
    """A short delay is made up. A long one, as when the machine slept, is forgiven rather than raced through."""
    due = time.monotonic()
    while True:
        now = time.monotonic()
        due = max(due + 1 / TICK_RATE, now - CATCH_UP_SECONDS)
        time.sleep(max(due - now, 0))
        yield
