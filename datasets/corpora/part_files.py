"""One shard's part of a corpus: a Parquet file for each table, with a row group for each chunk."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...engine_bridge.records import TableSpec
from ...engine_bridge.tokens.excerpts import Chunk
from ...engine_bridge.tokens.layout import Arrays
from ..reading.source import Source
from ..storage.outputs import Part
from ..storage.schemas import wrap_array


def table_key(table: str, shard: str) -> str:
    return f"{table}/{shard}.parquet"


class PartWriter:
    """Holds the files in memory, compressed, until they are whole."""

    def __init__(self, tables: Sequence[TableSpec]) -> None:
        self._tables = tables
        self._sinks = [pa.BufferOutputStream() for _ in tables]
        self._writers = [_open_writer(sink, table) for sink, table in zip(self._sinks, tables, strict=True)]

    def add(self, chunk: Chunk) -> None:
        for table, writer in zip(self._tables, self._writers, strict=True):
            columns = chunk.tables[table.name]
            arrays = [wrap_array(np.ascontiguousarray(columns[each.name], each.dtype)) for each in table.fields]
            rows = pa.Table.from_arrays(arrays, schema=writer.schema)
            writer.write_table(rows, row_group_size=max(rows.num_rows, 1))

    def finish(self, shard: str) -> dict[str, bytes]:
        for writer in self._writers:
            writer.close()
        files = zip(self._tables, self._sinks, strict=True)
        return {table_key(table.name, shard): sink.getvalue().to_pybytes() for table, sink in files}


def read_chunk(
    part: Part, shard: str, chunk: int, tables: Iterable[TableSpec], footers: Source | None = None
) -> dict[str, Arrays]:
    """A file's footer describes all its chunks and is slow to parse, so a reader of many keeps it in `footers`."""
    found = {}
    for table in tables:
        key = table_key(table.name, shard)
        file = footers.parquet(part.files[key]) if footers else part.parquet(key)
        if file.group_rows[chunk]:
            rows = file.read(groups=[chunk])
            found[table.name] = dict(zip(rows.column_names, map(pa.ChunkedArray.to_numpy, rows.columns), strict=True))
        else:
            found[table.name] = {column.name: np.zeros(0, column.dtype) for column in table.fields}
    return found


def _open_writer(sink: pa.BufferOutputStream, table: TableSpec) -> pq.ParquetWriter:
    options = {"compression": "zstd", "compression_level": 1, "use_dictionary": False, "write_statistics": False}
    return pq.ParquetWriter(sink, _schema(table), store_schema=False, **options)


@functools.cache
def _schema(table: TableSpec) -> pa.Schema:
    """Unlike in a dataset's tables, enumerations stay codes, which is what models read."""
    return pa.schema(pa.field(each.name, pa.from_numpy_dtype(np.dtype(each.dtype)), False) for each in table.fields)
