"""Two ways of telling a token about the map: the cells around it, or the lines nearest to it."""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, unknown_name
from ..protocol import EngineSpec
from ..records import Field, MapRecord, Rows
from .declaration import Flags, Input, as_inputs
from .layout import Arrays

_PAIRS_AT_ONCE = 1 << 18
_FAR = 1e4


@dataclass(frozen=True)
class Grid:
    """The cells around a token, row by row as `<column>_<number>`, and its offset in its own as `cell_x`, `cell_y`."""

    columns: tuple[str | Input, ...]
    cell: int = 1
    """Its side, in the position's stored steps."""
    reach: int = 1
    """Cells on each side."""
    outside: Mapping[str, int] = field(default_factory=dict)
    """What a column holds off the map, if not 0."""

    @property
    def count(self) -> int:
        return (2 * self.reach + 1) ** 2

    def stored(self, spec: EngineSpec) -> tuple[Field, ...]:
        return tuple(column for column, _ in _numbered(self.columns, self.count, spec))

    def inputs(self, spec: EngineSpec) -> tuple[Input, ...]:
        return (*(each for _, each in _numbered(self.columns, self.count, spec)), Input("cell_x"), Input("cell_y"))

    def sample(self, level: MapRecord, x: NDArray[Any], y: NDArray[Any]) -> Arrays:
        (height, width), (below, beside) = level.cells.shape, _steps_around(self.reach)
        # Bodies stay in a cell for many ticks, so each cell is looked up once.
        places = (y // self.cell).astype(np.int64) << 32 | (x // self.cell).astype(np.int32).view(np.uint32)
        places, place_of_row = np.unique(places, return_inverse=True)
        y, x = (places >> 32)[:, None] + below, places.astype(np.int32)[:, None] + beside
        on_map = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        cells = level.cells.take(y * width + x, mode="clip")
        around = {name: np.where(on_map, cells[name], self.outside.get(name, 0)) for name in _names(self.columns)}
        return {name: values[place_of_row] for name, values in self.pack(around).items()}

    def read(self, rows: Rows, x: NDArray[Any], y: NDArray[Any]) -> Arrays:
        return self.unpack(rows) | {"cell_x": x % self.cell, "cell_y": y % self.cell}

    def pack(self, around: Arrays) -> Arrays:
        """The stored columns, from [places, cells] for each of the map's."""
        return {f"{name}_{cell}": values[:, cell] for name, values in around.items() for cell in range(self.count)}

    def unpack(self, rows: Rows) -> Arrays:
        names = (f"{name}_{cell}" for name in _names(self.columns) for cell in range(self.count))
        return {name: rows[name] for name in names}


@dataclass(frozen=True)
class Lines:
    """For a map whose cells are line segments: the nearest, as `<column>_<number>`, each with the offset of its
    nearest point as `line_x_<number>` and `line_y_<number>`."""

    ends: tuple[str, str, str, str]
    """The columns of one end's x and y, then of the other's."""
    columns: tuple[str | Input, ...] = ()
    unit: float = 1
    """The position's stored steps in one unit of the map."""
    most: int = 4
    where: Callable[[Rows], Flags] | None = None
    """Which lines count; by default, all."""

    def stored(self, spec: EngineSpec) -> tuple[Field, ...]:
        offsets = (Field(name, "f4", "The offset of a line's nearest point") for name in self._offsets())
        return (*offsets, *(column for column, _ in _numbered(self.columns, self.most, spec)))

    def inputs(self, spec: EngineSpec) -> tuple[Input, ...]:
        return (*map(Input, self._offsets()), *(each for _, each in _numbered(self.columns, self.most, spec)))

    def sample(self, level: MapRecord, x: NDArray[Any], y: NDArray[Any]) -> Arrays:
        lines = level.cells.ravel()
        lines = lines[self.where(lines)] if self.where else lines
        # A map with too few lines is filled up with ones that are far away.
        start, end = (
            np.append(lines[across] + 1j * lines[down], [_FAR + _FAR * 1j] * self.most).astype(np.complex64)
            for across, down in (self.ends[:2], self.ends[2:])
        )
        lines, along = np.append(lines, np.zeros(self.most, lines.dtype)), end - start
        inverse = along.conj() / np.maximum(abs(along) ** 2, 1e-9)
        places, place_of_row = np.unique(((x + 1j * y) / self.unit).astype(np.complex64), return_inverse=True)
        offsets, nearest = np.zeros((len(places), self.most), np.complex64), np.zeros((len(places), self.most), int)
        step = max(_PAIRS_AT_ONCE // len(lines), 1)
        for part in (slice(first, first + step) for first in range(0, len(places), step)):
            from_start = places[part, None] - start
            to_line = (from_start * inverse).real.clip(0, 1) * along - from_start
            distance = abs(to_line)
            few = distance.argpartition(self.most - 1, axis=1)[:, : self.most]
            nearest[part] = np.take_along_axis(few, np.take_along_axis(distance, few, 1).argsort(1), 1)
            offsets[part] = np.take_along_axis(to_line, nearest[part], 1)
        found = {"line_x": offsets.real, "line_y": offsets.imag}
        found |= {name: lines[name][nearest] for name in _names(self.columns)}
        return {f"{name}_{n}": values[place_of_row, n] for name, values in found.items() for n in range(self.most)}

    def read(self, rows: Rows, x: NDArray[Any], y: NDArray[Any]) -> Arrays:
        names = (f"{name}_{number}" for name in _names(self.columns) for number in range(self.most))
        return {name: rows[name] for name in (*self._offsets(), *names)}

    def _offsets(self) -> list[str]:
        return [f"line_{axis}_{number}" for number in range(self.most) for axis in "xy"]


@functools.cache
def _steps_around(reach: int) -> NDArray[np.int64]:
    return np.indices((2 * reach + 1,) * 2).reshape(2, -1) - reach


def _names(columns: tuple[str | Input, ...]) -> list[str]:
    return [each if isinstance(each, str) else each.name for each in columns]


def _numbered(columns: tuple[str | Input, ...], count: int, spec: EngineSpec) -> Iterator[tuple[Field, Input]]:
    if spec.map_cells is None:
        raise InputError(f"The tokens of {spec.name} sample the map, so its spec needs `map_cells`.")
    fields = {column.name: column for column in spec.map_cells.fields}
    for each in as_inputs(columns):
        if each.name not in fields:
            raise unknown_name(f"column of the maps of {spec.name}", each.name, fields)
        resolved = each.resolved(fields[each.name], spec.vocabulary)
        for name in (f"{each.name}_{number}" for number in range(count)):
            yield replace(fields[each.name], name=name), replace(resolved, name=name)
