"""Reads a unit's files as they are. What differs from the commit is noted as damage, and is still read."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ...engine_bridge.records import TableSpec
from ..reader import Dataset
from ..storage.checksums import FileRecord, record_bytes
from ..storage.commits import Commit, read_commit
from ..storage.faults import DamagedFileError
from ..storage.schemas import arrow_schema, stored_tables
from .units import ASSETS, Unit

BATCH_ROWS = 1 << 17
"""Rows of `entities` that are counted at once, unless one episode has more."""
_IN_NO_COMMIT = "is in no commit"


class UnitFiles:
    def __init__(self, dataset: Dataset, unit: Unit) -> None:
        self.dataset, self.unit = dataset, unit
        self.damage: dict[str, str] = {}
        """What is wrong with each damaged file, by key."""
        self._bytes: dict[str, bytes] = {}
        self._tables = stored_tables(dataset.spec)
        self.commit = self._read_commit()
        self._promised = self._promised_files()
        self._compare_sizes()

    def batches(self) -> Iterator[slice | None]:
        """Runs of whole families of episodes, each small enough to hold; or None, for all rows at once.

        Only in files that are as committed is it known where an episode's rows are.
        """
        for key in self.unit.sizes:
            if key.endswith(".parquet"):
                self._fetch(key)
        if self.commit is None or self.unit.loose or any(key.endswith(".parquet") for key in self.damage):
            yield None
            return
        sizes = self.commit.rows["entities"]
        first = held = 0
        for place, parent in enumerate(self.table("episodes")["parent_id"].to_pylist()):
            if parent is None and held and held + sizes[place] > BATCH_ROWS:
                yield slice(first, place)
                first, held = place, 0
            held += sizes[place]
        yield slice(first, len(sizes))

    def table(self, name: str, batch: slice | None = None, episode_ids: Sequence[int] = ()) -> pa.Table:
        """The unit's rows of a table, with those that loose files hold for these episodes."""
        own = [key for key in self.unit.sizes if key.startswith(f"{name}/")]
        if batch and own and self.commit:
            counts = self.commit.rows[name]
            return _rows_between(self._fetch(own[0]), sum(counts[: batch.start]), sum(counts[: batch.stop]))
        parts = [self._read(key, name) for key in own]
        for key in self.unit.loose if episode_ids else ():
            if key.startswith(f"{name}/"):
                part = self._read(key, name)
                parts.append(part.filter(pc.is_in(part["episode_id"], pa.array(episode_ids, pa.int64()))))
        return pa.concat_tables(parts) if parts else self.no_rows(name)

    def no_rows(self, name: str) -> pa.Table:
        # `Schema.empty_table` would import pandas, where that is installed.
        return pa.Table.from_batches([], arrow_schema(self._tables[name]))

    def _fetch(self, key: str) -> bytes:
        if key not in self._bytes:
            try:
                self._bytes[key] = self.dataset.store.read(key)
            except DamagedFileError as error:
                self._bytes[key], self.damage[key] = b"", error.problem
            if key not in self._promised or record_bytes(key, self._bytes[key]) != self._promised[key]:
                self.damage.setdefault(key, "does not match its checksum" if key in self._promised else _IN_NO_COMMIT)
        return self._bytes[key]

    def _read(self, key: str, name: str) -> pa.Table:
        data = self._fetch(key)
        try:
            table = _open(data).read(use_threads=False)
            return _conform(table, self._tables[name], self.dataset.spec.vocabulary) if key in self.damage else table
        except (pa.ArrowException, OSError, ValueError) as error:
            self.damage[key] = f"cannot be read ({str(error).partition(chr(10))[0][:200]})"
            return self.no_rows(name)

    def _read_commit(self) -> Commit | None:
        try:
            return read_commit(self.dataset.store, self.unit.name) if self.unit.committed else None
        except DamagedFileError as error:
            self.damage[error.key] = error.problem
            return None

    def _promised_files(self) -> dict[str, FileRecord]:
        if self.unit.name == ASSETS:
            return {file.key: file for file in self.dataset.manifest.assets if file.key.endswith(".parquet")}
        return {file.key: file for file in self.commit.files.values()} if self.commit else {}

    def _compare_sizes(self) -> None:
        for key in sorted({*self._promised, *self.unit.sizes}):
            if key not in self._promised:
                self.damage[key] = _IN_NO_COMMIT
            elif key not in self.unit.sizes:
                self.damage[key] = "is missing"
            elif self.unit.sizes[key] != self._promised[key].size:
                self.damage[key] = f"has {self.unit.sizes[key]:,} bytes instead of {self._promised[key].size:,}"


def _open(data: bytes) -> pq.ParquetFile:
    return pq.ParquetFile(pa.BufferReader(data), pre_buffer=False)


def _rows_between(data: bytes, start: int, stop: int) -> pa.Table:
    file = _open(data)
    edges = [0, *accumulate(file.metadata.row_group(group).num_rows for group in range(file.num_row_groups))]
    first, last = bisect_right(edges, start) - 1, bisect_left(edges, stop)
    return file.read_row_groups(range(first, last), use_threads=False).slice(start - edges[first], stop - start)


def _conform(columns: pa.Table, table: TableSpec, vocabulary: Mapping[str, Sequence[str]]) -> pa.Table:
    """A table that another program wrote, with its plain strings and wider numbers, in our types."""
    schema, conformed = arrow_schema(table), []
    for field, column in zip(schema, table.fields, strict=True):
        if field.name not in columns.column_names:
            raise ValueError(f"it has no column {field.name}")
        values = _cast(columns[field.name].combine_chunks(), field.type)
        flat = values.flatten() if pa.types.is_list(field.type) else values
        if not field.nullable and (values.null_count or flat.null_count):
            raise ValueError(f"its column {field.name} has nulls")
        if column.enum and (unknown := set(flat.dictionary.to_pylist()) - set(vocabulary[column.enum])):
            raise ValueError(f"its column {field.name} holds the unknown name {min(unknown)!r}")
        conformed.append(values)
    if table.name == "maps":
        _check_map_sizes(columns)
    return pa.table(conformed, schema=schema)


def _check_map_sizes(maps: pa.Table) -> None:
    for level in maps.to_pylist():
        sizes = {len(cells) for cells in level.values() if isinstance(cells, list)}
        if level["width"] < 0 or sizes - {level["width"] * level["height"]}:
            raise ValueError(f"map {level['map_id']} does not have width × height cells")


def _cast(values: pa.Array, wanted: pa.DataType) -> pa.Array:
    if pa.types.is_list(wanted):
        lists = values.cast(pa.list_(pa.string() if pa.types.is_dictionary(wanted.value_type) else wanted.value_type))
        return pa.ListArray.from_arrays(lists.offsets, _cast(lists.values, wanted.value_type), wanted)
    return values.cast(pa.string()).dictionary_encode() if pa.types.is_dictionary(wanted) else values.cast(wanted)
