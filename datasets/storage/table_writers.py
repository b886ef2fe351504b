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
        self._bytes = np.empty(0, np.uint8)
        """Of the waiting rows, since an engine may reuse its buffers. Each group overwrites the last."""

    def add_episode(self, episode_id: int, rows: Rows) -> None:
        # As plain bytes, which numpy copies far faster than records.
        used, added = self._waiting_rows * rows.itemsize, np.frombuffer(np.ascontiguousarray(rows), np.uint8)
        if used + len(added) > len(self._bytes):
            self._bytes, full = np.empty(GROUP_ROWS * rows.itemsize + 2 * len(added), np.uint8), self._bytes
            self._bytes[:used] = full[:used]
        self._bytes[used : used + len(added)] = added
        self._keep((episode_id, len(rows)), len(rows))

    def _join(self, parts: list[Any]) -> pa.Table:
        episode_ids = np.repeat(*np.array(parts, np.int64).T)
        rows = np.frombuffer(self._bytes, self._table.dtype, len(episode_ids))
        return pa.table({EPISODE_ID.name: episode_ids, **to_arrow(rows, self._table, self._vocabulary)}, self._schema)
