"""One shard's part of a corpus: a Parquet file for each table, with a row group for each chunk."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...engine_bridge.records import TableSpec
from ..storage.columns import wrap_array
from ..storage.outputs import Part
from .chunks import Chunk
from .layout import Arrays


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


def read_chunk(part: Part, shard: str, chunk: int, tables: Iterable[TableSpec]) -> dict[str, Arrays]:
    found = {}
    for table in tables:
        file = part.parquet(table_key(table.name, shard))
        if file.group_rows[chunk]:
            rows = file.read(groups=[chunk])
            found[table.name] = {name: rows[name].to_numpy() for name in rows.column_names}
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
