"""Progress on stderr: a live bar in a terminal, an occasional line in a log."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from ...engine_bridge.cache import watching_compilation
from .output import duration_text, note

LOG_LINE_SECONDS = 10.0
COMPILE_LINE_SECONDS = 3.0


class Pace:
    """How far a job has come. Work that an earlier run did counts as done, but not toward the rate."""

    def __init__(self, total: int, unit: str, done: int) -> None:
        self.total, self.unit, self.done = total, unit, done
        self._done_before, self._began = done, time.monotonic()

    def __str__(self) -> str:
        count = f"{self.done:,}/{self.total:,} {self.unit}"
        if self.done == self._done_before:
            return count
        elapsed = max(time.monotonic() - self._began, 1e-6)
        rate = (self.done - self._done_before) / elapsed
        if self.done >= self.total:
            return f"{count}, {rate:,.1f}/s, took {duration_text(elapsed)}"
        return f"{count}, {rate:,.1f}/s, {duration_text((self.total - self.done) / rate)} left"


@contextlib.contextmanager
def progress_bar(title: str, total: int, unit: str = "shards", done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount of finished work."""
    pace = Pace(total, unit, done)
    with (_live_bar if sys.stderr.isatty() else _log_lines)(title, pace) as show:

        def advance(amount: int) -> None:
            pace.done += amount
            show()

        yield advance


@contextlib.contextmanager
def waiting(title: str) -> Iterator[None]:
    """Says what is going on during a step whose length is unknown."""
    if not sys.stderr.isatty():
        note(title)
        yield
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(title)):
        yield


def compile_notices() -> contextlib.AbstractContextManager[None]:
    """Says how the first compile on a machine is going, here or on a worker, in a line every few seconds."""
    last_line = float("-inf")

    def show(line: str) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= COMPILE_LINE_SECONDS:
            last_line = time.monotonic()
            note(line)

    return watching_compilation(show)


@contextlib.contextmanager
def _live_bar(title: str, pace: Pace) -> Iterator[Callable[[], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = (
        TextColumn("{task.description:<10}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[pace]}", markup=False),
    )
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False, refresh_per_second=4) as bar:
        task = bar.add_task(title, total=pace.total, completed=pace.done, pace=str(pace))
        yield lambda: bar.update(task, completed=pace.done, pace=str(pace))


@contextlib.contextmanager
def _log_lines(title: str, pace: Pace) -> Iterator[Callable[[], None]]:
    last_line = time.monotonic()

    def show() -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= LOG_LINE_SECONDS and pace.done < pace.total:
            last_line = time.monotonic()
            note(f"{title}: {pace}")

    yield show
    note(f"{title}: {pace}")
