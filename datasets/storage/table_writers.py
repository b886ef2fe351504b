"""Stream a shard's tables to local Parquet files, in row groups that hold whole episodes."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ...engine_bridge.records import Rows, TableSpec, Vocabulary
from .parquet import GROUP_ROWS, open_writer
from .schemas import EPISODE_ID, arrow_schema, to_arrow


class TableWriter:
    """Takes each episode's rows as an Arrow table."""

    def __init__(self, path: Path, table: TableSpec, group_rows: int = GROUP_ROWS) -> None:
        self._schema, self._group_rows = arrow_schema(table), group_rows
        self._writer = open_writer(str(path), self._schema)
        self._waiting: list[Any] = []
        self._waiting_rows = 0
        self.counts: list[int] = []
        """Each episode's rows."""

    def add(self, rows: Any) -> None:
        self._keep(rows, len(rows))

    def finish(self) -> None:
        self._flush()
        self.close()

    def close(self) -> None:
        self._writer.close()

    def _keep(self, part: Any, count: int) -> None:
        self.counts.append(count)
        if count:
            self._waiting.append(part)
            self._waiting_rows += count
        if self._waiting_rows >= self._group_rows:
            self._flush()

    def _flush(self) -> None:
        if self._waiting:
            self._writer.write_table(self._join(self._waiting), row_group_size=self._waiting_rows)
        self._waiting, self._waiting_rows = [], 0

    def _join(self, parts: list[Any]) -> pa.Table:
        return pa.concat_tables(parts)


class ListTableWriter(TableWriter):
    """Takes each episode's rows as a list of dictionaries."""

    def _join(self, parts: list[Any]) -> pa.Table:
        return pa.Table.from_pylist([row for part in parts for row in part], self._schema)


class EngineTableWriter(TableWriter):
    """Takes each episode's rows as the engine recorded them."""

    def __init__(self, path: Path, table: TableSpec, vocabulary: Vocabulary) -> None:
        self._stored = TableSpec(table.name, table.row, (EPISODE_ID, *table.fields))
        super().__init__(path, self._stored)
        self._table, self._vocabulary = table, vocabulary

    def add_episode(self, episode_id: int, rows: Rows) -> None:
        # A copy, since an engine may reuse its buffers; as plain bytes, which numpy copies far faster than records.
        self._keep((episode_id, np.ascontiguousarray(rows).view(np.uint8).copy()), len(rows))

    def _join(self, parts: list[Any]) -> pa.Table:
        ids, chunks = zip(*parts, strict=True)
        dtype = self._table.dtype
        rows = (np.concatenate(chunks) if len(chunks) > 1 else chunks[0]).view(dtype)
        episode_ids = np.repeat(np.array(ids, np.int64), [len(chunk) // dtype.itemsize for chunk in chunks])
        return pa.table({EPISODE_ID.name: episode_ids, **to_arrow(rows, self._table, self._vocabulary)}, self._schema)
