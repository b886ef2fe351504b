"""Results as plain text and as JSON: sizes, durations and tables.

Names in a dataset or a scenario are anybody's text. No control code gets past here, and no newline in a table's cell.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..engine_bridge.errors import one_line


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
