"""Prints results on stdout and everything else on stderr, as plain text with no markup.

Names in a dataset or a scenario are anybody's text. No control code gets past here, and no newline in a table's cell,
a note or a warning. Other text that has lines of its own puts each name through `one_line`.
"""

import contextlib
import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import click

from ...engine_bridge.errors import one_line


def report(as_json: bool, result: Mapping[str, object], text: str) -> None:
    """A command's result: one JSON object for programs, or the text for people."""
    # An error raised after this must not add a second object.
    meta = click.get_current_context().meta
    meta["reported"] = True
    click.echo(json.dumps(portable_json(result), indent=2) if as_json else _printable(text), file=meta.get("stdout"))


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


@contextlib.contextmanager
def stdout_reserved() -> Iterator[None]:
    """Keep stdout for `report`: whatever a scenario or a library prints goes to stderr."""
    click.get_current_context().meta["stdout"] = sys.stdout
    with contextlib.redirect_stdout(sys.stderr):
        yield


def note(text: str) -> None:
    click.echo(one_line(text), err=True)


def warn(text: str, details: str = "") -> None:
    """`details`, such as a traceback, may have several lines."""
    click.echo(f"{click.style('Warning:', fg='yellow')} {one_line(text)}", err=True)
    if details:
        click.echo(_printable(details), err=True)


def print_error(message: str) -> None:
    click.echo(f"Error: {_printable(message)}", err=True)


def _printable(text: str) -> str:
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
