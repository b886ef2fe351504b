"""Splits a dataset into units of work by the files that are there, whatever its commits say, and reads their rows.

What differs from the commit is noted as damage, and is still read.
"""

import contextlib
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ...engine_bridge.audit_batch import NO_ROW, Batch, Indices, Row, Timed
from ...engine_bridge.audit_profile import AuditProfile
from ...engine_bridge.errors import InputError
from ...engine_bridge.records import TableSpec
from ...engine_bridge.seeds import stable_id
from ..reader import Dataset
from ..storage.checksums import FileRecord, record_bytes
from ..storage.commits import COMMITS, FRAMES, SHARD_NAME, Commit, file_key, read_commit, shard_of
from ..storage.faults import DamagedFileError
from ..storage.schemas import arrow_schema, stored_tables, to_dicts, to_rows

ASSETS = "(assets)"
"""The unit of the map pool, and of the files that belong with no file of `episodes/`."""

_SHARD_FILE = re.compile(rf"\w+/{SHARD_NAME.pattern}\.(parquet|frames)")


@dataclass(frozen=True)
class Unit:
    """One shard's files, or files of one name that someone put beside them."""

    name: str
    committed: bool
    sizes: dict[str, int]
    """Its own files, by key."""
    loose: tuple[str, ...]
    """Files of no unit, which may hold more rows of its episodes."""
    digest: str
    """Changes whenever one of these files does."""


def list_units(dataset: Dataset) -> list[Unit]:
    commits = {shard_of(key): stamp for key, stamp in dataset.store.stamps(COMMITS).items()}
    if not dataset.complete:  # A capture may be at work: keep to the shards that were current at the opening.
        commits = {shard.name: commits[shard.name] for shard in dataset.shards if shard.name in commits}
    files = _files_by_unit(dataset, set(commits))
    assets = {file.key for file in dataset.manifest.assets}
    loose = {key: stamp for key, stamp in files[ASSETS].items() if key not in assets and not key.startswith("maps/")}
    return [
        Unit(
            name,
            committed=name in commits,
            sizes={key: size for key, (size, _) in files[name].items()},
            loose=() if name == ASSETS else tuple(loose),
            digest=str(stable_id(files[name], loose, commits.get(name))),
        )
        for name in sorted({*files, *commits})
    ]


def _files_by_unit(dataset: Dataset, committed: set[str]) -> dict[str, dict[str, tuple[int, str]]]:
    found: dict[str, tuple[int, str]] = {}
    for folder in (*stored_tables(dataset.spec), FRAMES):
        found |= dataset.store.stamps(folder)
    assets = {file.key for file in dataset.manifest.assets}
    units: dict[str, dict[str, tuple[int, str]]] = defaultdict(dict)
    for key, stamp in found.items():
        name = shard_of(key)
        if key in assets:
            units[ASSETS][key] = stamp
        elif name in committed:
            units[name][key] = stamp
        elif key.endswith((".parquet", ".frames")) and not _being_written(dataset, key):
            units[name if file_key("episodes", name) in found else ASSETS][key] = stamp
    return units


def _being_written(dataset: Dataset, key: str) -> bool:
    """Until a dataset is complete, a shard's files may be there before its commit."""
    return not dataset.manifest.complete and _SHARD_FILE.fullmatch(key) is not None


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


_GAP_TICKS = 8
"""Left between episodes on the clock, so that looking a few ticks on never finds another episode's rows."""


class UnitRows(Batch):
    """A batch of a unit's episodes. Rows that do not fit the other tables are counted, and left out."""

    def __init__(self, files: UnitFiles, batch: slice | None) -> None:
        self.files, self.spec, self._batch = files, files.dataset.spec, batch
        self._engine = files.dataset.engine()
        self.broken: Counter[str] = Counter()
        """How many rows do not fit the other tables, by what is wrong with them."""
        self.listed_episodes: list[Row] = to_dicts(files.table("episodes", batch))
        self.episodes = list({row["episode_id"]: row for row in self.listed_episodes}.values())
        self.place_of = {row["episode_id"]: place for place, row in enumerate(self.episodes)}
        stored = {table.name: self.read(table.name) for table in self.spec.tables}
        self.ticks = self._episode_lengths(stored["entities"])
        self.starts = np.concatenate(([0], np.cumsum(self.ticks + _GAP_TICKS)))
        self.tables = {table.name: self._on_clock(stored.pop(table.name), table) for table in self.spec.tables}
        self.entities, self.actions, self.events = (self.tables[name] for name in ("entities", "actions", "events"))
        self.segments = [row for row in to_dicts(self.read("segments")) if self._place_segment(row)]
        self.moments: dict[int, Row] = {row["moment_id"]: row for row in to_dicts(self.read("moments"))}

    def read(self, name: str) -> pa.Table:
        return self.files.table(name, self._batch, list(self.place_of)) if self.episodes else self.files.no_rows(name)

    def _episode_lengths(self, entities: pa.Table) -> Indices:
        # A length that no row bears out must not decide how much memory the clock takes.
        longest = int(numbers(entities, "tick").max(initial=0))
        return np.clip(np.array([episode["ticks"] for episode in self.episodes], np.int64), 0, longest)

    def _on_clock(self, columns: pa.Table, table: TableSpec) -> Timed:
        rows = to_rows(columns, table, self.spec.vocabulary)
        episode = places_among(numbers(columns, "episode_id"), self.place_of)
        tick = rows["tick"]
        fits = (episode != NO_ROW) & (tick >= 0) & (tick < self.ticks[episode] + table.is_state)
        clock = self.starts[episode] + tick
        if fits.all() and np.all(clock[1:] >= clock[:-1]):
            return Timed(rows, episode, clock)
        self.broken[f"rows of {table.name} that lie outside any episode"] += int(np.count_nonzero(~fits))
        kept = np.flatnonzero(fits)[np.argsort(clock[fits], kind="stable")]
        return Timed(rows[kept], episode[kept], clock[kept])

    def _place_segment(self, segment: Row) -> bool:
        """Put a segment on the clock, if the rows that it should show are there."""
        place = self.place_of.get(segment["episode_id"])
        if place is None:
            self.broken["segments of an episode that is not there"] += 1
            return False
        segment.update(episode=place, clock=int(self.starts[place]) + segment["start_tick"])
        shown = self.rows_during(segment)
        within = 0 <= segment["start_tick"] < segment["start_tick"] + segment["ticks"] <= self.ticks[place] + 1
        if not within or len(set(shown["tick"][shown["entity_id"] == segment["player"]].tolist())) < segment["ticks"]:
            self.broken["segments whose player has no state on some tick"] += 1
            return False
        if any(segment[name] != self.episodes[place][name] for name in ("scenario", "stratum", "split")):
            self.broken["segments whose scenario, stratum or split is not their episode's"] += 1
        return True


def places_among(ids: NDArray[Any], place_of: Mapping[int, int]) -> Indices:
    """Each id's place, or `NO_ROW`. It is quick because ids come in long runs."""
    heads = np.flatnonzero(np.diff(ids, prepend=ids[:1] - 1))
    found = np.array([place_of.get(each, NO_ROW) for each in ids[heads].tolist()], np.int64)
    return np.repeat(found, np.diff(heads, append=len(ids)))


def numbers(table: pa.Table, name: str) -> Indices:
    return np.asarray(table[name].to_numpy(), np.int64)


def profile_of(dataset: Dataset) -> AuditProfile:
    """The one that the dataset's engine offers as `audit_profile`, or else what follows from its declaration."""
    manifest, profile = dataset.manifest, AuditProfile
    with contextlib.suppress(InputError):  # Counts that are kept need no engine, unless it had labels of its own.
        profile = getattr(dataset.engine(), "audit_profile", AuditProfile)
    return profile(manifest.spec, manifest.engine_options, manifest.resolution)
