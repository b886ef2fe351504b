"""Turns an engine's rows and maps into Arrow columns, and back."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...engine_bridge.errors import IsoloomError
from ...engine_bridge.protocol import EngineSpec
from ...engine_bridge.records import Field, MapRecord, Rows, TableSpec, Vocabulary
from .schemas import arrow_schema, map_table


def to_arrow(rows: Rows, table: TableSpec, vocabulary: Vocabulary) -> dict[str, pa.Array]:
    """A column for each field; enumerations become dictionary strings."""
    return {column.name: _array(rows[column.name], column, vocabulary) for column in table.fields}


def to_rows(columns: pa.Table, table: TableSpec, vocabulary: Vocabulary) -> Rows:
    rows = np.empty(columns.num_rows, table.dtype)
    for column in table.fields:
        start = 0
        for chunk in columns[column.name].chunks:
            rows[column.name][start : start + len(chunk)] = _values(chunk, column, vocabulary)
            start += len(chunk)
    return rows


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
        return wrap_array(np.ascontiguousarray(values))
    names = tuple(vocabulary[column.enum])
    codes = values.astype(np.int32)
    if len(codes) and codes.view(np.uint32).max() >= len(names):
        raise IsoloomError(f"The engine wrote a code in `{column.name}` that its `{column.enum}` names do not cover.")
    return pa.DictionaryArray.from_arrays(wrap_array(codes), _dictionary(names), safe=False)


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
