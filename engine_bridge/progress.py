"""Lets work at any depth tell the pool that runs it that it is getting somewhere, and so is not hung."""

import contextlib
import time
from collections.abc import Callable, Iterator


class Progress:
    """The progress of one attempt at a task."""

    def __init__(self, listener: Callable[[int], object] | None = None) -> None:
        self.amount = 0
        self._listener = listener
        self._last_report = time.monotonic()

    def report(self, amount: int) -> None:
        self._last_report = time.monotonic()
        self.amount += amount
        if amount and self._listener:
            self._listener(amount)

    @property
    def silent_seconds(self) -> float:
        return time.monotonic() - self._last_report


_listening: list[Progress] = []


def report_progress(amount: int = 0) -> None:
    """Add to the progress of the task that this process is running, if any, and restart its hang clock."""
    if _listening:
        _listening[-1].report(amount)


@contextlib.contextmanager
def listening(progress: Progress) -> Iterator[None]:
    _listening.append(progress)
    try:
        yield
    finally:
        _listening.remove(progress)
