"""Every stored table, an engine's own or common to all, and how its rows become Arrow columns and back."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...engine_bridge.errors import IsoloomError
from ...engine_bridge.protocol import EngineSpec
from ...engine_bridge.records import Field, MapRecord, Rows, TableSpec, Vocabulary

NAME = pa.dictionary(pa.int32(), pa.string())
_TEXT_TYPES = {"name": NAME, "text": pa.string()}
_ROWS_AT_ONCE = 8192
"""So many stay in the processor's cache while each of their fields is copied out."""

EPISODE_ID = Field("episode_id", "i8", "The episode")
_ENTRY = Field("entry", "name", "The name of the recipe's entry")
_SCENARIO = Field("scenario", "name", "The scenario that was played")
_STRATUM = Field("stratum", "name", "The scenario's stratum, as `axis=value` pairs")
_SPLIT = Field("split", "name", "`train`, `val` or `test`")
_PLAYER = Field("player", "i4", "Whose view it is")

# In these tables a type may also be `name` or `text`, a list (`[]`), or optional (`?`).
EPISODES = TableSpec(
    "episodes",
    "episode",
    (
        EPISODE_ID,
        _ENTRY,
        _SCENARIO,
        _STRATUM,
        Field("seed", "i8", "The episode's own seed"),
        _SPLIT,
        Field("ticks", "i4", "How many actions were applied; there is one more state"),
        Field("index", "i8", "Its place among the entry's episodes"),
        Field("attempt", "i4", "How many attempts were rejected before it"),
        Field("parent_id", "i8?", "For a branch, the episode that it was forked from"),
        Field("fork_tick", "i4?", "For a branch, the last state that it shares with its parent"),
        Field("players", "i4[]", "Who has a view; a player's number is the `entity_id` it controls"),
        Field("map_ids", "i8[]", "The maps that it takes place on"),
    ),
)

MOMENTS = TableSpec(
    "moments",
    "moment",
    (
        EPISODE_ID,
        Field("moment_id", "i8", "The moment"),
        Field("label", "name", "What the scenario calls it"),
        Field("start_tick", "i4", "The tick of its cause"),
        Field("ticks", "i4", "Its length, up to and including the outcome"),
        Field("subjects", "i4[]", "The entities that it is about"),
        Field("witnesses", "i4[]", "The players who see it"),
        Field("measurements", "text", "What the scenario measured, as a JSON object"),
    ),
)

SEGMENTS = TableSpec(
    "segments",
    "segment",
    (
        EPISODE_ID,
        Field("segment_id", "i8", "The segment"),
        _ENTRY,
        _SCENARIO,
        _STRATUM,
        _SPLIT,
        _PLAYER,
        Field("start_tick", "i4", "Its first tick"),
        Field("ticks", "i4", "Its length"),
        Field("moment_id", "i8?", "The moment that it holds; null for ordinary play"),
        Field("group_id", "i8", "Shared by the players' views of the same ticks"),
    ),
)

VIEWS = TableSpec(
    "views",
    "stored frame",
    (
        EPISODE_ID,
        Field("segment_id", "i8", "The segment that it was stored for"),
        _PLAYER,
        Field("tick", "i4", "The state that it shows"),
        Field("camera_x", "i4", "The frame's left edge, in its own pixels on a plane fixed to the world"),
        Field("camera_y", "i4", "Its top edge"),
        Field("file", "name", "The frame shard, as a path in the dataset"),
        Field("frame", "i4", "Its number in that file"),
        Field("bytes", "i4", "Its compressed size"),
        Field("checksum", "i8", "A hash of its pixels: equal frames have equal hashes"),
    ),
)

_MAP_FIELDS = (
    Field("map_id", "i8", "The map"),
    Field("environment", "name", "Its environment"),
    _SPLIT,
    Field("pooled", "?", "Whether many episodes share it"),
    Field("next_map_id", "i8", "Where its exit leads"),
    Field("width", "i4", "In cells; each list below holds cell (x, y) at `y * width + x`"),
    Field("height", "i4", "In cells"),
)


def map_table(spec: EngineSpec) -> TableSpec:
    cells = spec.map_cells.fields if spec.map_cells else ()
    lists = (Field(cell.name, f"{cell.dtype}[]", cell.doc, cell.enum) for cell in cells)
    return TableSpec("maps", "map", (*_MAP_FIELDS, *lists))


def stored_tables(spec: EngineSpec) -> dict[str, TableSpec]:
    """The columns of each table folder of a dataset from this engine."""
    declared = (TableSpec(table.name, table.row, (EPISODE_ID, *table.fields), table.is_state) for table in spec.tables)
    return {table.name: table for table in (EPISODES, *declared, MOMENTS, SEGMENTS, map_table(spec), VIEWS)}


def arrow_type(column: Field) -> pa.DataType:
    base = column.dtype.removesuffix("[]").removesuffix("?") or "?"
    single = NAME if column.enum else _TEXT_TYPES.get(base) or pa.from_numpy_dtype(np.dtype(base))
    return pa.list_(pa.field("element", single, nullable=False)) if column.dtype.endswith("[]") else single


def arrow_schema(table: TableSpec) -> pa.Schema:
    return pa.schema(pa.field(column.name, arrow_type(column), nullable=is_optional(column)) for column in table.fields)


def is_optional(column: Field) -> bool:
    return column.dtype.endswith("?") and column.dtype != "?"


def to_arrow(rows: Rows | Mapping[str, Rows], table: TableSpec, vocabulary: Vocabulary) -> dict[str, pa.Array]:
    """A column for each field; enumerations become dictionary strings."""
    count = max((len(rows[each.name]) for each in table.fields[:1]), default=0)
    columns = {each.name: np.empty(count, np.int32 if each.enum else rows[each.name].dtype) for each in table.fields}
    for start in range(0, count, _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        for name, values in columns.items():
            values[part] = rows[name][part]
    return {column.name: _array(columns[column.name], column, vocabulary) for column in table.fields}


def to_rows(columns: pa.Table, table: TableSpec, vocabulary: Vocabulary) -> Rows:
    rows = np.empty(columns.num_rows, table.dtype)
    for column in table.fields:
        start = 0
        for chunk in columns[column.name].chunks:
            rows[column.name][start : start + len(chunk)] = _values(chunk, column, vocabulary)
            start += len(chunk)
    return rows


def to_dicts(table: pa.Table) -> list[dict[str, Any]]:
    """`Table.to_pylist`, several times as fast."""

    def values(column: pa.Array) -> Any:
        if column.null_count:
            return [None] * len(column) if column.null_count == len(column) else column.to_pylist()
        if pa.types.is_dictionary(column.type):
            return map(column.dictionary.to_pylist().__getitem__, values(column.indices))
        return column.to_numpy().tolist() if pa.types.is_integer(column.type) else column.to_pylist()

    names, columns = table.column_names, [values(column.combine_chunks()) for column in table.columns]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def maps_to_arrow(maps: Sequence[MapRecord], spec: EngineSpec) -> pa.Table:
    schema = arrow_schema(map_table(spec))
    if not maps or spec.map_cells is None:
        return schema.empty_table()
    columns: dict[str, Any] = {
        name: [getattr(level, name) for level in maps]
        for name in ("map_id", "environment", "split", "pooled", "next_map_id")
    }
    columns["height"], columns["width"] = zip(*(level.cells.shape for level in maps), strict=True)
    offsets = np.cumsum([0, *(level.cells.size for level in maps)], dtype=np.int32)
    cells = np.concatenate([level.cells.ravel() for level in maps])
    for name, values in to_arrow(cells, spec.map_cells, spec.vocabulary).items():
        columns[name] = pa.ListArray.from_arrays(offsets, values, schema.field(name).type)
    return pa.table(columns, schema)


def maps_from_arrow(table: pa.Table, spec: EngineSpec) -> Iterator[MapRecord]:
    if spec.map_cells is None:
        return
    names = [column.name for column in spec.map_cells.fields]
    for row, level in enumerate(table.drop_columns(names).to_pylist()):
        flat = pa.table({name: table[name][row].values for name in names})
        cells = to_rows(flat, spec.map_cells, spec.vocabulary).reshape(level.pop("height"), level.pop("width"))
        yield MapRecord(cells=cells, **level)


def _array(values: NDArray[Any], column: Field, vocabulary: Vocabulary) -> pa.Array:
    if column.enum is None:
        return wrap_array(values)
    names = tuple(vocabulary[column.enum])
    if len(values) and values.view(np.uint32).max() >= len(names):
        raise IsoloomError(f"The engine wrote a code in `{column.name}` that its `{column.enum}` names do not cover.")
    return pa.DictionaryArray.from_arrays(wrap_array(values), _dictionary(names), safe=False)


def wrap_array(values: NDArray[Any]) -> pa.Array:
    if values.dtype == np.bool_:
        return pa.array(values)
    # `pa.array` would import pandas, where it is installed, to ask whether this is one of its types.
    return pa.Array.from_buffers(_arrow_type(values.dtype), len(values), [None, pa.py_buffer(values)])


def _values(array: pa.Array, column: Field, vocabulary: Vocabulary) -> NDArray[Any]:
    if column.enum is None:
        return np.asarray(array.to_numpy(zero_copy_only=False))
    names, indices = tuple(vocabulary[column.enum]), np.asarray(array.indices.to_numpy())
    if array.dictionary.equals(_dictionary(names)):
        return indices
    codes: NDArray[Any] = np.array([names.index(name) for name in array.dictionary.to_pylist()], column.dtype)[indices]
    return codes


@functools.cache
def _arrow_type(dtype: np.dtype[Any]) -> pa.DataType:
    return pa.from_numpy_dtype(dtype)


@functools.lru_cache(maxsize=256)
def _dictionary(names: tuple[str, ...]) -> pa.Array:
    return pa.array(names, pa.string())
