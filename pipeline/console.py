"""Notes, warnings and progress on stderr. Progress is a live bar in a terminal, and an occasional line in a log.

Names in a dataset or a scenario are anybody's text. No control code gets past here, and no newline in a note or a
warning. Other text that has lines of its own puts each name through `one_line`.
"""

import contextlib
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import click

from ..engine_bridge.cache import COMPILING, FINISHED, watching_compilation
from ..engine_bridge.errors import one_line
from .formatting import duration_text, printable

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

LOG_LINE_SECONDS = 10.0
_BETWEEN_KERNELS_SECONDS = 5.0
"""The compile bar stays this long beside other bars, so that it does not come and go with each kernel."""

Row = Callable[[], "RenderableType | None"]


def note(text: str) -> None:
    _live_rows.print_above(one_line(text))


def warn(text: str, details: str = "") -> None:
    """`details`, such as a traceback, may have several lines."""
    _live_rows.print_above(f"{click.style('Warning:', fg='yellow')} {one_line(text)}")
    if details:
        _live_rows.print_above(printable(details))


def print_error(message: str) -> None:
    click.echo(f"Error: {printable(message)}", err=True)


class Pace:
    """How far a job has come. Work that an earlier run did counts as done, but not toward the rate."""

    def __init__(self, total: int, unit: str, done: int) -> None:
        self.total, self.unit, self.done = total, unit, done
        self._done_before, self._began = done, time.monotonic()

    @property
    def rate(self) -> float:
        return (self.done - self._done_before) / max(time.monotonic() - self._began, 1e-6)

    def __str__(self) -> str:
        count = f"{self.done:,}/{self.total:,} {self.unit}"
        if self.done == self._done_before:
            return count
        elapsed, rate = time.monotonic() - self._began, self.rate
        if self.done >= self.total:
            return f"{count}, {rate:,.1f}/s, took {duration_text(elapsed)}"
        return f"{count}, {rate:,.1f}/s, {duration_text((self.total - self.done) / rate)} left"


_open_bars: list[tuple[str, Pace]] = []


def current_bar() -> tuple[str, Pace] | None:
    """The title and pace of the latest progress bar that is still open. Any thread may ask."""
    return next(iter(_open_bars[-1:]), None)


@contextlib.contextmanager
def progress_bar(title: str, total: int, unit: str = "shards", done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount of finished work."""
    pace = Pace(total, unit, done)
    with (_live_bar if _live_rows.in_terminal() else _log_lines)(title, pace) as show:

        def advance(amount: int) -> None:
            pace.done += amount
            show()

        _open_bars.append((title, pace))
        try:
            yield advance
        finally:
            _open_bars.remove((title, pace))


@contextlib.contextmanager
def waiting(title: str) -> Iterator[None]:
    """Says what is going on during a step whose length is unknown."""
    if not _live_rows.in_terminal():
        note(title)
        yield
        return
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("dots", Text(title), style="status.spinner")
    with _live_rows.showing(lambda: spinner):
        yield


@contextlib.contextmanager
def compile_bar() -> Iterator[None]:
    """One bar for all that is compiled in this block, here or on workers. It also names a long wait for the cache."""
    bar = _CompileBar()
    try:
        with watching_compilation(bar.hear):
            yield
    finally:
        _live_rows.remove(bar.row)


class _CompileBar:
    """How many functions a command needs is known only when it ends, so the bar counts them without a total."""

    def __init__(self) -> None:
        self._process, self._functions, self._wait = os.getpid(), 0, ""
        self._compiled_at = self._logged_at = -math.inf
        self._shown_until = math.inf

    def hear(self, news: str) -> None:
        if os.getpid() != self._process:  # A fork's bar would be drawn over this one.
            return
        now = time.monotonic()
        if news == COMPILING:
            self._functions, self._compiled_at, self._wait = self._functions + 1, now, ""
        elif news != FINISHED:
            if now - self._compiled_at < LOG_LINE_SECONDS:  # One of our workers is waiting for another.
                return
            self._wait = news
        if not _live_rows.in_terminal():
            is_first = news == COMPILING and self._functions == 1
            if is_first or (self._wait and news != FINISHED and now - self._logged_at >= LOG_LINE_SECONDS):
                self._logged_at = now
                note(self._wait or "Compiling, once for each machine.")
        elif news == FINISHED:
            self._shown_until = now + (0 if self._wait else _BETWEEN_KERNELS_SECONDS)
            _live_rows.release(self.row)
        else:
            self._shown_until = math.inf
            _live_rows.add(self.row)

    def row(self) -> "RenderableType | None":
        if time.monotonic() >= self._shown_until:
            return None
        if self._wait:
            from rich.text import Text

            return Text(one_line(self._wait))
        return _bar_row("Compiling", None, 0, f"{self._functions:,} functions, once for each machine")


class _LiveRows:
    """The bars and spinners at the foot of a terminal. They share one display, since two draw over each other."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._live: Live | None = None
        self._rows: dict[Row, bool] = {}
        """Whether each keeps the display open. It is replaced, not changed, as the display's thread reads it."""

    @contextlib.contextmanager
    def showing(self, row: Row, stays: bool = False) -> Iterator[None]:
        """If it `stays`, its last state is printed for good."""
        self.add(row)
        try:
            yield
        finally:
            self.remove(row)
            if stays:
                from rich.console import Console

                (self._live.console if self._live else Console(stderr=True)).print(row())

    def add(self, row: Row) -> None:
        from rich.console import Console, Group
        from rich.live import Live

        with self._lock:
            self._rows = self._rows | {row: True}
            if self._live is None:
                self._live = Live(
                    console=Console(stderr=True),
                    get_renderable=lambda: Group(*filter(None, (each() for each in self._rows))),
                    refresh_per_second=8,
                    redirect_stdout=sys.stdout.isatty(),
                    transient=True,
                )
                self._live.start(refresh=True)

    def in_terminal(self) -> bool:
        """While the display is open, `sys.stderr` is its stand-in, which may deny it."""
        return self._live is not None or sys.stderr.isatty()

    def print_above(self, text: str) -> None:
        if (live := self._live) is None:
            click.echo(text, err=True)
            return
        from rich.text import Text

        live.console.print(Text.from_ansi(text), soft_wrap=True)

    def release(self, row: Row) -> None:
        """Show it only for as long as others are, so that what the command prints next finds the terminal free."""
        with self._lock:
            self._keep({each: holds and each != row for each, holds in self._rows.items()})

    def remove(self, row: Row) -> None:
        with self._lock:
            self._keep({each: holds for each, holds in self._rows.items() if each != row})

    def _keep(self, rows: dict[Row, bool]) -> None:
        if self._live and not any(rows.values()):
            self._live.stop()
            self._live, rows = None, {}
        self._rows = rows
        if self._live:
            self._live.refresh()


_live_rows = _LiveRows()


def _bar_row(title: str, total: int | None, done: int, facts: str) -> "RenderableType":
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    row = Table.grid(padding=(0, 1))
    # In a narrow terminal the bar shrinks, and the words stay on one line.
    for is_text in (True, False, True):
        row.add_column(no_wrap=is_text)
    row.add_row(Text(f"{title:<10}"), ProgressBar(total, done, width=40), Text(facts))
    return row


@contextlib.contextmanager
def _live_bar(title: str, pace: Pace) -> Iterator[Callable[[], None]]:
    with _live_rows.showing(lambda: _bar_row(title, pace.total, pace.done, str(pace)), stays=True):
        yield lambda: None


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
