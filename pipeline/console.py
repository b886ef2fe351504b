"""Notes, warnings and progress on stderr, and the plain text of sizes, durations and tables.

Progress is a live bar in a terminal, and an occasional line in a log. Names in a dataset or a scenario are anybody's
text. No control code gets past here, and no newline in a table's cell, a note or a warning. Other text that has lines
of its own puts each name through `one_line`.
"""

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import click

from ..engine_bridge.cache import watching_compilation
from ..engine_bridge.errors import one_line

LOG_LINE_SECONDS = 10.0
COMPILE_LINE_SECONDS = 3.0


def portable_json(value: Any) -> Any:
    """What every JSON reader takes unchanged: text for an integer that a double would round, and null for NaN or ±∞."""
    if isinstance(value, Mapping):
        return {str(name): portable_json(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [portable_json(member) for member in value]
    value = value.item() if hasattr(value, "item") else value  # One of numpy's numbers.
    if isinstance(value, int) and abs(value) >= 2**53:
        return str(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def note(text: str) -> None:
    click.echo(one_line(text), err=True)


def warn(text: str, details: str = "") -> None:
    """`details`, such as a traceback, may have several lines."""
    click.echo(f"{click.style('Warning:', fg='yellow')} {one_line(text)}", err=True)
    if details:
        click.echo(printable(details), err=True)


def print_error(message: str) -> None:
    click.echo(f"Error: {printable(message)}", err=True)


def printable(text: str) -> str:
    return "\n".join(map(one_line, text.split("\n")))


def size_text(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if count < 999.95 or unit == "TB":
            break
        count /= 1000
    return f"{count:,.0f} B" if unit == "B" else f"{count:,.1f} {unit}"


def duration_text(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60:,} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def table_text(rows: Iterable[Sequence[object]], header: Sequence[str] | None = None) -> str:
    """Aligned columns. Whole numbers get separators, and a column that holds one is aligned right."""
    values = [*([header] if header else []), *rows]
    columns = []
    for column in zip(*values, strict=True):
        cells = [f"{value:,}" if type(value) is int else one_line(str(value)) for value in column]
        pad = str.rjust if any(type(value) is int for value in column) else str.ljust
        width = max(map(len, cells))
        columns.append([pad(cell, width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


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
    with (_live_bar if sys.stderr.isatty() else _log_lines)(title, pace) as show:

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
