"""Reads the tables, maps and frames of one committed shard."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...engine_bridge.errors import unknown_name
from ...engine_bridge.protocol import EngineOptions, Frame
from ...engine_bridge.records import MapRecord, Rows, TableSpec
from ..storage.checksums import read_checked
from ..storage.commits import FRAMES, Commit, ShardSummary, commit_key, read_commit
from ..storage.faults import DamagedFileError, MissingFileError
from ..storage.parquet import CheckedParquet
from ..storage.schemas import arrow_schema, stored_tables, to_rows
from .source import Source

if TYPE_CHECKING:
    from ..frames.frame_file import FrameFile

Value = TypeVar("Value")

_STREAMED_ROWS = 1 << 17


class ShardRows(NamedTuple):
    rows: Rows
    offsets: NDArray[np.int64]
    """The shard's episode `i` has `rows[offsets[i] : offsets[i + 1]]`."""


@dataclass(frozen=True, eq=False)
class ShardFiles:
    """Holds only a summary; all else is read on demand, through the dataset's cache."""

    source: Source = field(repr=False)
    summary: ShardSummary
    commit_bytes: int | None = field(default=None, repr=False)

    @property
    def name(self) -> str:
        return self.summary.name

    @property
    def digest(self) -> str:
        """Changes when its rows do, or when frames are stored for it."""
        return f"{self.summary.digest}-{self.summary.frames}"

    @property
    def frame_mode(self) -> str:
        if self.summary.frames:
            return "stored"
        manifest = self.source.manifest
        return "none" if (manifest.entry(self.summary.entry) or manifest).frames == "none" else "on-demand"

    @property
    def commit(self) -> Commit:
        return self._cached("commit", self._read_commit, lambda commit: 4 * (self.commit_bytes or 1 << 14))

    @property
    def engine_options(self) -> EngineOptions:
        """Those that it was recorded with. In a merge, the seed and the pool's size may not be the dataset's."""
        given = self.commit.details.get("recorded_with", {})
        options = self.source.manifest.engine_options
        return replace(options, seed=given.get("seed", options.seed), map_pool=given.get("map_pool", options.map_pool))

    @property
    def rejections(self) -> Mapping[str, Mapping[str, int]]:
        """Attempts that gave no episode, by stratum and cause."""
        return self.commit.rejections

    def maps(self) -> list[MapRecord]:
        """The maps that its own episodes drew."""
        file = self.commit.files.get("maps")
        return list(self.source.maps(file)) if file else []

    def map(self, map_id: int) -> MapRecord:
        own = self.commit.files.get("maps")
        found = (self.source.find_map(map_id, own) if own else None) or self.source.find_map(map_id)
        if found is None:
            raise DamagedFileError(self.source.store.uri, "maps/", f"lacks map {map_id}, which shard {self.name} uses")
        return found

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        schema = arrow_schema(self._stored_table(name))
        for column in set(columns or ()).difference(schema.names):
            raise unknown_name(f"column of {name}", column, schema.names)
        if name not in self.commit.files:
            return schema.empty_table().select(schema.names if columns is None else columns)
        return self._parquet(name).read(columns)

    def rows(self, name: str) -> ShardRows:
        """One of the engine's tables, whole, with codes for names."""
        return ShardRows(self._read_rows(self._engine_table(name), None), self._offsets(name))

    def episode_table(self, name: str, position: int) -> pa.Table:
        if self._stored_table(name).name not in self.commit.rows or not self.commit.rows[name][position]:
            return arrow_schema(self._stored_table(name)).empty_table()
        group, span = self._locate(name, position)
        table = self._cached((name, group), lambda: self._parquet(name).read(groups=[group]), lambda t: t.nbytes)
        return table[span]

    def episodes_table(self, name: str, first: int, stop: int, columns: Sequence[str]) -> pa.Table:
        """Some columns of the episodes at these positions. Only their row groups are read, and nothing is cached."""
        start, end = self._offsets(name)[[first, stop]].tolist() if name in self.commit.rows else (0, 0)
        if start == end:
            return arrow_schema(self._stored_table(name)).empty_table().select(columns)
        parquet = self._parquet(name)
        starts = np.cumsum([0, *parquet.group_rows])
        groups = range(starts.searchsorted(start, "right") - 1, starts.searchsorted(end))
        return parquet.read(columns, groups).slice(start - starts[groups.start], end - start)

    def episode_rows(self, name: str, position: int, columns: Sequence[str] | None = None) -> Rows:
        """A view into the cache, so not to be changed."""
        table = self._engine_table(name)
        if columns:
            table = replace(table, fields=tuple(each for each in table.fields if each.name in columns))
        if not self.commit.rows[name][position]:
            return table.empty()
        group, span = self._locate(name, position)
        return self._cached((name, group, table.dtype), lambda: self._read_rows(table, [group]), lambda r: r.nbytes)[
            span
        ]

    def frame_file(self) -> "FrameFile":
        from ..frames.frame_file import FrameFile  # Only frames need numba.

        def load() -> FrameFile:
            file = self.commit.files[FRAMES]
            with self._frame_errors():
                return FrameFile(partial(read_checked, self.source.store, file), file.size)

        return self._cached(FRAMES, load, lambda file: file.held_bytes)

    def stored_frames(self, numbers: Iterable[int]) -> Iterator[Frame]:
        """Frames by their `views.frame`. Each is valid until the next is asked for."""
        return self._guarded(self.frame_file().decode(numbers))

    def _guarded(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        with self._frame_errors():
            yield from frames

    @contextlib.contextmanager
    def _frame_errors(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            key = self.commit.files[FRAMES].key
            raise DamagedFileError(self.source.store.uri, key, f"cannot be decoded: {error}") from None

    def _cached(self, what: object, load: Callable[[], Value], weigh: Callable[[Value], int]) -> Value:
        summary = self.summary
        return self.source.cache.get((summary.name, summary.digest, summary.frames, what), load, weigh)

    def _read_commit(self) -> Commit:
        store, key = self.source.store, commit_key(self.name)
        hint = "(if a capture has replaced the shard, open the dataset again)"
        try:
            commit = read_commit(store, self.name, self.commit_bytes)
        except MissingFileError:
            raise MissingFileError(store.uri, key, f"is missing {hint}") from None
        if commit.summary.digest != self.summary.digest:
            raise DamagedFileError(store.uri, key, f"is not the record that was listed {hint}")
        return commit

    def _parquet(self, name: str) -> CheckedParquet:
        return self.source.parquet(self.commit.files[name])

    def _stored_table(self, name: str) -> TableSpec:
        tables = stored_tables(self.source.manifest.spec)
        if not isinstance(name, str) or name not in tables:
            raise unknown_name("table", name, tables)
        return tables[name]

    def _engine_table(self, name: str) -> TableSpec:
        tables = {table.name: table for table in self.source.manifest.spec.tables}
        if not isinstance(name, str) or name not in tables:
            raise unknown_name("engine table", name, tables)
        return tables[name]

    def _read_rows(self, table: TableSpec, groups: Sequence[int] | None) -> Rows:
        columns = self._parquet(table.name).read([column.name for column in table.fields], groups)
        return to_rows(columns, table, self.source.manifest.spec.vocabulary)

    def _offsets(self, name: str) -> NDArray[np.int64]:
        return self._cached((name, "offsets"), lambda: np.cumsum([0, *self.commit.rows[name]]), lambda o: o.nbytes)

    def _span(self, name: str, position: int) -> slice:
        return slice(*self._offsets(name)[position : position + 2].tolist())

    def _locate(self, name: str, position: int) -> tuple[int, slice]:
        """The row group that holds an episode, and its rows there."""
        places = self._cached((name, "places"), lambda: self._places(name), lambda places: places.nbytes)
        group, start, stop = places[position].tolist()
        return group, slice(start, stop)

    def _places(self, name: str) -> NDArray[np.int64]:
        starts, offsets = np.cumsum([0, *self._parquet(name).group_rows]), self._offsets(name)
        groups = starts.searchsorted(offsets[:-1], "right") - 1
        return np.stack([groups, offsets[:-1] - starts[groups], offsets[1:] - starts[groups]], 1)

    def _stream(self, name: str) -> Iterator[Rows]:
        table = self._engine_table(name)
        sizes, group, rows = self._parquet(name).group_rows, 0, table.empty()
        for count in self.commit.rows[name]:
            if count > len(rows):
                stop = group + max(1, int(np.cumsum(sizes[group:]).searchsorted(_STREAMED_ROWS, "right")))
                rows, group = self._read_rows(table, range(group, stop)), stop
            yield rows[:count]
            rows = rows[count:]
