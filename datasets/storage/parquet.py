"""Writes Parquet the one way that we do, and reads it through its checksums."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from .checksums import BLOCK_BYTES, FileRecord, read_checked
from .store import Store

GROUP_ROWS = 1 << 15
MAPS_IN_A_GROUP = 16
_LOCAL_TAIL_BYTES = BLOCK_BYTES
_REMOTE_TAIL_BYTES = 8 * BLOCK_BYTES
"""Fetched with the footer. A round trip costs more than these bytes, and a small file then needs no second one."""


def open_writer(sink: Any, schema: pa.Schema) -> pq.ParquetWriter:
    """Dictionaries for names only, and statistics only for what queries skip row groups by."""
    names = [_leaf(field) for field in schema if pa.types.is_dictionary(_element(field.type))]
    return pq.ParquetWriter(
        sink,
        schema,
        compression="zstd",
        compression_level=1,
        use_dictionary=names,
        write_statistics=[name for name in ("episode_id", "map_id") if name in schema.names],
        write_batch_size=GROUP_ROWS,
    )


def parquet_bytes(table: pa.Table, group_rows: int = GROUP_ROWS) -> bytes:
    sink = pa.BufferOutputStream()
    with open_writer(sink, table.schema) as writer:
        writer.write_table(table, row_group_size=group_rows)
    return bytes(sink.getvalue().to_pybytes())


class CheckedParquet:
    """A committed Parquet file, of which only checked bytes are ever parsed. Threads may share it."""

    def __init__(self, store: Store, file: FileRecord) -> None:
        self._store, self._file = store, file
        tail = _LOCAL_TAIL_BYTES if store.is_local else _REMOTE_TAIL_BYTES
        self._tail = self._fetch(max(0, file.size - tail), file.size)
        footer_bytes = int.from_bytes(self._tail[1][-8:-4], "little") + 8
        if footer_bytes > tail:
            self._tail = self._fetch(file.size - footer_bytes, file.size)
        self._metadata = pq.read_metadata(pa.BufferReader(self._tail[1]))
        self.group_rows = [self._metadata.row_group(group).num_rows for group in range(self._metadata.num_row_groups)]
        """How many rows each row group has."""
        self.held_bytes = len(self._tail[1]) + 10 * footer_bytes
        """Roughly, the memory that this object keeps."""

    def read(self, columns: Sequence[str] | None = None, groups: Iterable[int] | None = None) -> pa.Table:
        """These columns of these row groups (by default, all), in at most one request."""
        chosen = list(range(len(self.group_rows)) if groups is None else groups)
        file = pq.ParquetFile(self._holding(columns, chosen), metadata=self._metadata, pre_buffer=False)
        return file.read_row_groups(chosen, columns, use_threads=False)

    def _holding(self, columns: Sequence[str] | None, groups: Sequence[int]) -> Any:
        if self._tail[0] == 0:  # All of a small file is here, and pyarrow then need not call Python for each column.
            return pa.BufferReader(self._tail[1])
        start, stop = self._extent(columns, groups)
        return _Window(*(self._tail if start >= self._tail[0] else self._fetch(start, stop)), self._file.size)

    def _extent(self, columns: Sequence[str] | None, groups: Sequence[int]) -> tuple[int, int]:
        start, stop = self._file.size, 0
        for group in map(self._metadata.row_group, {min(groups), max(groups)} if groups else ()):
            for chunk in map(group.column, range(group.num_columns)):
                if chunk.total_compressed_size and (columns is None or chunk.path_in_schema.split(".")[0] in columns):
                    first = chunk.dictionary_page_offset or chunk.data_page_offset
                    start, stop = min(start, first), max(stop, first + chunk.total_compressed_size)
        return start, stop

    def _fetch(self, start: int, stop: int) -> tuple[int, memoryview]:
        return start, read_checked(self._store, self._file, start, stop)


class _Window(io.RawIOBase):
    """A file of which we hold one span."""

    def __init__(self, start: int, data: memoryview, size: int) -> None:
        self._start, self._data, self._size, self._position = start, pa.py_buffer(data), size, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def tell(self) -> int:
        return self._position

    def read(self, size: int = -1, /) -> Any:
        offset, self._position = self._position - self._start, self._position + size
        return self._data.slice(offset, size) if size else b""


def _element(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_list(kind) else kind


def _leaf(field: pa.Field) -> str:
    return f"{field.name}.list.element" if pa.types.is_list(field.type) else str(field.name)
