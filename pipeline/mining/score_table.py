"""Reads a user's table of scores, and refuses whatever would give a wrong answer."""

import csv
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ...engine_bridge.errors import InputError, one_line, redact
from ...scenarios.definition import plain_name

MAX_ROWS = 5_000_000
_MAX_CSV_BYTES = 1 << 30
_REQUIRED = ("segment_id", "score")
_HEADER = re.compile(r"(?i)(^|[,;\t|])[\s\"]*segment[\s_-]id[\s\"]*([,;\t|]|$)")


class ScoreTable(NamedTuple):
    name: str
    """What messages call it."""
    segment_ids: NDArray[np.int64]
    ticks: NDArray[np.int64] | None
    """None if a row scores a whole segment."""
    scores: NDArray[np.float64]


def read_scores(given: str) -> ScoreTable:
    path, name = Path(given).expanduser(), one_line(redact(given))
    if not path.is_file():
        raise InputError(f"There is no file {name}. --scores takes one local Parquet or CSV file.")
    with path.open("rb") as file:
        head = file.read(1 << 16)
    try:
        table = _read_parquet(path, name) if head.startswith(b"PAR1") else _read_csv(path, name, head)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} cannot be read: {error!s:.300}. Save it again.") from None
    columns = dict(zip(map(plain_name, table.column_names), table.columns, strict=True))
    if not len(table):
        raise InputError(f"{name} has no rows. Give it one for each segment that the model was scored on.")
    has_ticks = "tick" in columns and columns["tick"].null_count < len(table)
    return ScoreTable(
        name,
        _whole_numbers(name, "segment_id", columns["segment_id"]),
        _whole_numbers(name, "tick", columns["tick"]) if has_ticks else None,
        _scores(name, columns["score"]),
    )


def _read_parquet(path: Path, name: str) -> pa.Table:
    with pq.ParquetFile(path) as file:
        _require_within_limit(name, file.metadata.num_rows)
        return file.read(_wanted(name, file.schema_arrow.names))


def _read_csv(path: Path, name: str, head: bytes) -> pa.Table:
    """As text, since a guess at an id's type could round it."""
    if b"\0" in head:
        raise InputError(f"{name} is neither Parquet nor UTF-8 text. Save it as CSV with the encoding UTF-8.")
    if path.stat().st_size > _MAX_CSV_BYTES:
        raise InputError(f"{name} is over 1 GB. Save it as Parquet, or score a sample of the segments.")
    lines = [line.decode("utf-8-sig", "replace") for line in head.splitlines()] or [""]
    place = next((place for place, line in enumerate(lines) if _HEADER.search(line)), 0)
    delimiter = max(",;\t|", key=lines[place].count)
    names = [each.strip(' "') for each in next(csv.reader([lines[place]], delimiter=delimiter), [])]
    wanted = _wanted(name, names)
    if not any(lines[place + 1 :]):
        return pa.table({each: [] for each in wanted})
    with pa.OSFile(str(path)) as file:
        table = pyarrow.csv.read_csv(
            file,
            pyarrow.csv.ReadOptions(skip_rows=place + 1, column_names=names),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=_unless_blank),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted),
        )
    _require_within_limit(name, len(table))
    cells = [pc.utf8_trim_whitespace(column) for column in table.columns]
    if delimiter == ";":  # Where spreadsheets part cells so, the comma is their decimal point.
        cells = [pc.replace_substring(column, ",", ".") for column in cells]
    is_filled = np.any([pc.not_equal(column, "").to_numpy() for column in cells], axis=0)
    return pa.table([pc.if_else(pc.equal(column, ""), None, column) for column in cells], wanted).filter(is_filled)


def _unless_blank(row: pyarrow.csv.InvalidRow) -> str:
    return "error" if row.text.strip(" \t,;") else "skip"


def _wanted(name: str, columns: list[str]) -> list[str]:
    plain = [plain_name(column) for column in columns]
    if missing := [column for column in _REQUIRED if column not in plain]:
        raise InputError(
            f"{name} has no column {' or '.join(missing)}; it has {one_line(', '.join(columns)) or 'none':.200}. "
            "It needs segment_id and score, where higher is worse, and may have tick."
        )
    for twice in (column for column in (*_REQUIRED, "tick") if plain.count(column) > 1):
        raise InputError(f"{name} has two columns named {twice}. Keep one.")
    return [column for column in columns if plain_name(column) in (*_REQUIRED, "tick")]


def _require_within_limit(name: str, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{name} has {rows:,} rows; the limit is {MAX_ROWS:,}. Score a sample of the segments.")


def _whole_numbers(name: str, what: str, column: pa.ChunkedArray) -> NDArray[np.int64]:
    advice = "Write it in digits alone."
    if what == "segment_id":
        advice = "Write ids as integers: a float or a spreadsheet keeps only some of their 19 digits."
    if pa.types.is_floating(column.type) and what == "segment_id":
        raise InputError(f"{name} holds its segment_id as {column.type}. {advice}")
    if column.null_count:
        row = pc.index(column.is_null(), True).as_py() + 1
        raise InputError(f"Row {row:,} of {name} has no {what}. Give every row one.")
    if what == "tick" and pa.types.is_string(column.type):
        column = pc.replace_substring_regex(column, r"\.0$", "")
    return np.asarray(_cast(name, what, column, pa.int64(), f"a whole number. {advice}"), np.int64)


def _scores(name: str, column: pa.ChunkedArray) -> NDArray[np.float64]:
    """NaN where there is none. That is refused once it is known whether the row is used."""
    advice = "one number, such as 0.25. To score each tick, give it a row of its own, and add a column tick."
    return np.asarray(_cast(name, "score", column, pa.float64(), advice), np.float64)


def _cast(name: str, what: str, column: pa.ChunkedArray, kind: pa.DataType, advice: str) -> object:
    try:
        return column.cast(kind).to_numpy()
    except pa.ArrowException as error:
        value = re.search(r"'.*'", str(error))
        raise InputError(
            f"{name} has the {what} {value[0] if value else column[0]!s:.60}, which is not {advice}"
        ) from None
