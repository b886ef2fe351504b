"""What an engine records: declared tables of integer rows, maps, and whole episodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Rows: TypeAlias = NDArray[Any]
"""A structured array with the dtype of a `TableSpec`."""

Vocabulary: TypeAlias = Mapping[str, tuple[str, ...]]
"""For each enumeration, its names in code order."""

SPLITS = ("train", "val", "test")
NOBODY = -1
"""The id that stands where there is no entity."""


@dataclass(frozen=True)
class Field:
    """One column. The engine's arrays, the Parquet schema and the docs all come from this."""

    name: str
    dtype: str
    doc: str
    enum: str | None = None
    """The vocabulary entry whose names this column's codes index."""


@dataclass(frozen=True)
class TableSpec:
    """A table's name, what one row is, and its columns."""

    name: str
    row: str
    fields: tuple[Field, ...]
    is_state: bool = False
    """State tables have rows for ticks 0 to N; the others for ticks 0 to N - 1."""

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        # Packed, so that a row's bytes hold its values and nothing else, and can be hashed.
        return np.dtype([(column.name, column.dtype) for column in self.fields])

    def empty(self, count: int = 0) -> Rows:
        return np.zeros(count, self.dtype)


class GrowingTable:
    """Rows are only added, so every record can be a view of the same memory."""

    def __init__(self, table: TableSpec) -> None:
        self._table, self._bytes, self._used = table, np.empty(0, np.uint8), 0

    @property
    def rows(self) -> Rows:
        return np.frombuffer(self._bytes[: self._used], self._table.dtype)

    def add(self, rows: Rows | Sequence[tuple[float, ...]]) -> None:
        if not len(rows):
            return
        added = np.frombuffer(np.asarray(rows, self._table.dtype), np.uint8)
        if (needed := self._used + len(added)) > len(self._bytes):
            self._bytes, full = np.empty(max(4 * needed, 64 * len(added)), np.uint8), self._bytes
            self._bytes[: self._used] = full[: self._used]
        self._bytes[self._used : needed] = added
        self._used = needed


TICK = Field("tick", "i4", "Ticks since the episode began")


@dataclass(frozen=True, eq=False)
class MapRecord:
    """A level, as a grid `cells[y, x]` of the engine's declared cell fields."""

    map_id: int
    environment: str
    split: str
    cells: Rows
    next_map_id: int
    """Where this map's exit leads."""
    pooled: bool = True
    """A pooled map is shared by many episodes; any other belongs to one episode and its branches."""


@dataclass(frozen=True, eq=False)
class EpisodeRecord:
    """Everything that happened in one episode.

    State t comes before action t. Applying action t, then the interventions of tick t, causes the events of
    tick t and gives state t + 1. Each table is sorted by tick.
    """

    ticks: int
    """How many actions were applied; there is one more state than this."""
    tables: Mapping[str, Rows]
    players: tuple[int, ...]
    """Who has a view. A player's number is also the `entity_id` it controls."""
    maps: Mapping[int, MapRecord] = field(default_factory=dict)

    def between(self, table: str, start: int, stop: int) -> Rows:
        """The rows with start <= tick < stop."""
        rows = self.tables[table]
        first, last = np.searchsorted(self._tick_columns[table], np.array((start, stop), np.int32))
        return rows[first:last]

    def at(self, table: str, tick: int) -> Rows:
        return self.between(table, tick, tick + 1)

    @cached_property
    def _tick_columns(self) -> dict[str, NDArray[np.int32]]:
        # searchsorted would copy a strided column on every call.
        return {name: np.ascontiguousarray(rows["tick"]) for name, rows in self.tables.items()}
