"""Searches a map for the cells around which the ground has a given shape."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.iso.codes import Block
from ...engine_bridge.iso.geometry import CELL
from ...engine_bridge.iso.maps import MAPS_KEPT_IN_MEMORY
from ...engine_bridge.records import MapRecord
from .spots import Spot

Offsets = tuple[tuple[int, int], ...]

REACH = 16
"""No shape looks farther than this many cells from its origin."""
_CLOSED = -9
_LEVEL = 2


class Shape(NamedTuple):
    """What must be at each offset from a cell of open, level ground."""

    name: str
    level: Offsets
    """Open ground at the same height."""
    walls: Offsets = ()
    """Whatever stops both walkers and shots."""
    closed: Offsets = ()
    """Whatever stops walkers."""
    lower: Offsets = ()
    higher: Offsets = ()
    """Open ground a level or more below, or above."""


class Terrain:
    def __init__(self, level: MapRecord) -> None:
        cells = level.cells
        self._rows, self._columns = cells.shape
        is_flat = (cells["block"] == Block.NOTHING) & (cells["ramp"] == 0)
        self._floors = self._padded(np.where(is_flat, cells["floor"].astype(np.int8), np.int8(_CLOSED)), _CLOSED)
        self._blocks = self._padded(cells["block"], Block.EVERYTHING)
        self._found: dict[Shape, NDArray[np.int16]] = {}

    def find(self, shape: Shape) -> NDArray[np.int16]:
        """The middle of every cell that has this shape around it, as rows of x and y."""
        if shape not in self._found:
            if len(self._found) >= 64:
                self._found.clear()
            self._found[shape] = (np.argwhere(self._matches(shape))[:, ::-1] * CELL + CELL // 2).astype(np.int16)
        return self._found[shape]

    def is_level(self, start: Spot, end: Spot, margin: int) -> bool:
        """Whether the box around two spots, widened by a margin, is all open ground at one height."""
        left, right = (min(start.x, end.x) - margin) // CELL, (max(start.x, end.x) + margin) // CELL
        top, bottom = (min(start.y, end.y) - margin) // CELL, (max(start.y, end.y) + margin) // CELL
        if left < 0 or top < 0 or right >= self._columns or bottom >= self._rows:
            return False
        floors = set(self._floors[top + REACH : bottom + REACH + 1, left + REACH : right + REACH + 1].ravel().tolist())
        return len(floors) == 1 and _CLOSED not in floors

    def is_clear_between(self, start: Spot, end: Spot) -> bool:
        """Whether the straight line between two spots stays on open ground at one height."""
        steps = max(1, math.ceil(start.distance_to(end) * 4))
        line = [
            (
                (start.y + (end.y - start.y) * step // steps) // CELL,
                (start.x + (end.x - start.x) * step // steps) // CELL,
            )
            for step in range(steps + 1)
        ]
        if not all(0 <= row < self._rows and 0 <= column < self._columns for row, column in (line[0], line[-1])):
            return False
        floors = {self._floors.item(row + REACH, column + REACH) for row, column in line}
        return len(floors) == 1 and _CLOSED not in floors

    def _matches(self, shape: Shape) -> NDArray[np.bool_]:
        floor = self._at(self._floors, (0, 0))
        matches: NDArray[np.bool_] = floor != _CLOSED
        for offset in shape.level:
            matches &= self._at(self._floors, offset) == floor
        for offset in shape.walls:
            matches &= self._at(self._blocks, offset) == int(Block.EVERYTHING)
        for offset in shape.closed:
            matches &= self._at(self._blocks, offset) != int(Block.NOTHING)
        for offset in shape.lower:
            there = self._at(self._floors, offset)
            matches &= (there != _CLOSED) & (there <= floor - _LEVEL)
        for offset in shape.higher:
            matches &= self._at(self._floors, offset) >= floor + _LEVEL
        return matches

    def _at(self, padded: NDArray[Any], offset: tuple[int, int]) -> NDArray[Any]:
        left, top = REACH + offset[0], REACH + offset[1]
        return padded[top : top + self._rows, left : left + self._columns]

    def _padded(self, grid: NDArray[Any], outside: int) -> NDArray[Any]:
        padded = np.full((self._rows + 2 * REACH, self._columns + 2 * REACH), outside, grid.dtype)
        padded[REACH:-REACH, REACH:-REACH] = grid
        return padded


@functools.lru_cache(maxsize=MAPS_KEPT_IN_MEMORY)
def pooled_terrain(level: MapRecord) -> Terrain:
    return Terrain(level)


@functools.cache
def clearing(room: int, step: tuple[int, int] = (0, 0), ahead: int = 0) -> Shape:
    """A square that reaches `room` cells from the origin, drawn out by `ahead` steps."""
    span = range(-room, room + 1)
    cells = {(x + step[0] * along, y + step[1] * along) for along in range(ahead + 1) for x in span for y in span}
    return Shape("open ground of that size", tuple(sorted(cells)))


@functools.cache
def straight_edge(name: str, beyond: str, step: tuple[int, int], depth: int) -> Shape:
    """A lane two cells wide and `depth` long that ends, one step from the origin, at what `beyond` names."""
    lanes = ((0, 0), (abs(step[1]), abs(step[0])))
    lane = tuple((x - step[0] * back, y - step[1] * back) for x, y in lanes for back in range(depth))
    return Shape(name, lane, **{beyond: tuple((x + step[0], y + step[1]) for x, y in lanes)})


@functools.cache
def corner(step: tuple[int, int], depth: int) -> Shape:
    """A square of open ground whose corner, at the origin, is walled on both sides."""
    dx, dy = step
    square = tuple((-dx * x, -dy * y) for x in range(depth) for y in range(depth))
    return Shape("corner", square, walls=((dx, 0), (0, dy), (dx, dy)))


@functools.cache
def gap(step: tuple[int, int]) -> Shape:
    """An opening one cell wide at the origin, with a yard before it and room to come out."""
    dx, dy = step
    yard = tuple((-dx * back + dy * side, -dy * back + dx * side) for back in (1, 2) for side in (-1, 0, 1))
    return Shape("gap", (*yard, step, (2 * dx, 2 * dy)), closed=((dy, dx), (-dy, -dx)))
