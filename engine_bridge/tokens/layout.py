"""Declares a sample's arrays. Batches, the corpus's description and the docs all come from these declarations."""

import functools
import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..records import Field, Rows, TableSpec

Arrays: TypeAlias = dict[str, NDArray[Any]]
HISTORY = "history"
"""Stands in a shape for the corpus's history length."""


@dataclass(frozen=True)
class TokenArray:
    """An array whose last axis has one value for each field."""

    name: str
    role: str
    """`input` for a model to read, `label` for it to predict, `key` for bookkeeping."""
    axes: tuple[int | str, ...]
    dtype: str
    doc: str
    fields: tuple[Field, ...]

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.fields)

    @functools.cached_property
    def record(self) -> np.dtype[Any]:
        return np.dtype([(name, self.dtype) for name in self.names])

    def shape(self, history: int) -> tuple[Any, ...]:
        return (*(history if axis == HISTORY else axis for axis in self.axes), len(self.fields))

    def named(self, values: NDArray[Any]) -> Rows:
        """The values with their last axis as named fields. If they are contiguous, this is a view of them."""
        values = np.ascontiguousarray(values, self.dtype)
        return np.ndarray(values.shape[:-1], self.record, values)  # `view` takes five times as long

    def rows(self, table: TableSpec, values: NDArray[Any], into: Rows | None = None) -> Rows:
        """The values as rows of one of the engine's tables, in the fields that both have."""
        rows = np.zeros(values.shape[:-1], table.dtype) if into is None else into
        for column in table.fields:
            if column.name in self.names:
                rows[column.name] = values[..., self.names.index(column.name)]
        return rows

    def gather(self, columns: Mapping[str, NDArray[Any]], prefix: str = "") -> Rows:
        """A record for each row of these columns. Fields that they lack are left 0."""
        rows = np.zeros(len(next(iter(columns.values()))), self.record)
        for name in self.names:
            if prefix + name in columns:
                rows[name] = columns[prefix + name]
        return rows


def blank_samples(layout: Iterable[TokenArray], samples: int, history: int) -> Arrays:
    """The inputs share one allocation: malloc reuses a large block, but gives many smaller ones back to the system.

    Labels and keys are apart, so that keeping them does not keep the rest.
    """
    arrays = [(array.role, array.name, array.dtype, (samples, *array.shape(history))) for array in layout]
    sizes = {name: math.prod(shape) * np.dtype(kind).itemsize for role, name, kind, shape in arrays if role == "input"}
    *starts, total = itertools.accumulate((size + -size % 64 for size in sizes.values()), initial=0)
    block, places = np.zeros(total, np.uint8), dict(zip(sizes, starts, strict=True))
    return {
        name: np.ndarray(shape, kind, block, places[name]) if name in places else np.zeros(shape, kind)
        for _, name, kind, shape in arrays
    }


def feature(name: str, doc: str, enum: str | None = None) -> Field:
    return Field(name, "i2", doc, enum)


def fields_of(table: TableSpec, *names: str) -> tuple[Field, ...]:
    by_name = {column.name: column for column in table.fields}
    return tuple(by_name[name] for name in names)


def fields_except(table: TableSpec, *names: str) -> tuple[Field, ...]:
    return tuple(column for column in table.fields if column.name not in names)


def prefixed(prefix: str, fields: Iterable[Field]) -> tuple[Field, ...]:
    return tuple(replace(column, name=prefix + column.name) for column in fields)


def columns_of(rows: Rows, fields: Iterable[Field]) -> Arrays:
    return {column.name: np.ascontiguousarray(rows[column.name]) for column in fields}
