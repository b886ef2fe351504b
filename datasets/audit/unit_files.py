"""Reads a unit's files as they are. What differs from the commit is noted as damage, and is still read."""

from collections.abc import Mapping, Sequence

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


class UnitFiles:
    def __init__(self, dataset: Dataset, unit: Unit) -> None:
        self.dataset, self.unit = dataset, unit
        self.damage: dict[str, str] = {}
        """What is wrong with each damaged file, by key."""
        self._tables = stored_tables(dataset.spec)
        self.commit = self._read_commit()
        self._promised = self._promised_files()
        self._compare_sizes()

    def table(self, name: str, episode_ids: Sequence[int] | None = None) -> pa.Table:
        """The unit's rows of a table, with those that loose files hold for these episodes."""
        table = self._tables[name]
        parts = [self._read(key, table, self.damage) for key in self.unit.sizes if key.startswith(f"{name}/")]
        for key in self.unit.loose if episode_ids else ():
            if key.startswith(f"{name}/"):
                part = self._read(key, table, damage={})
                parts.append(part.filter(pc.is_in(part["episode_id"], pa.array(episode_ids, pa.int64()))))
        return pa.concat_tables(parts) if parts else self.no_rows(name)

    def no_rows(self, name: str) -> pa.Table:
        # `Schema.empty_table` would import pandas, where that is installed.
        return pa.Table.from_batches([], arrow_schema(self._tables[name]))

    def _read(self, key: str, table: TableSpec, damage: dict[str, str]) -> pa.Table:
        try:
            data = self.dataset.store.read(key)
            if key in self._promised and record_bytes(key, data) == self._promised[key]:
                return _parse(data)
            damage.setdefault(key, "does not match its checksum")
            return _conform(_parse(data), table, self.dataset.spec.vocabulary)
        except DamagedFileError as error:
            damage[key] = error.problem
        except (pa.ArrowException, OSError, ValueError) as error:
            damage[key] = f"cannot be read ({str(error).partition(chr(10))[0][:200]})"
        return self.no_rows(table.name)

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
                self.damage[key] = "is in no commit"
            elif key not in self.unit.sizes:
                self.damage[key] = "is missing"
            elif self.unit.sizes[key] != self._promised[key].size:
                self.damage[key] = f"has {self.unit.sizes[key]:,} bytes instead of {self._promised[key].size:,}"


def _parse(data: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data), pre_buffer=False).read(use_threads=False)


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
