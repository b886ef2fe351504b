"""The ground of a stage: searches a map for cells with a given shape around them, and reads maps drawn in text."""

import functools
import inspect
import math
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.errors import InputError
from ...engine_bridge.iso.codes import Block, Mark
from ...engine_bridge.iso.geometry import CELL, DIRECTIONS, MAX_MAP_SIDE
from ...engine_bridge.iso.looks import LOOKS, THEMES
from ...engine_bridge.iso.maps import MAPS_KEPT_IN_MEMORY
from ...engine_bridge.iso.state import CELLS
from ...engine_bridge.records import MapRecord, Rows
from .spots import Spot, step_of

Offsets = tuple[tuple[int, int], ...]

REACH = 16
"""No shape looks farther than this many cells from its origin."""
_CLOSED = -9
_LEVEL = 2


@dataclass(frozen=True, eq=False)
class Shape:
    """What must be at each offset from a cell of open, level ground. Each is made once, so it is known by identity."""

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
        is_flat = (cells["block"] == Block.NOTHING) & (cells["ramp"] == 0) & (cells["mark"] != Mark.DOOR)
        self._floors = self._padded(np.where(is_flat, cells["floor"].astype(np.int8), np.int8(_CLOSED)), _CLOSED)
        self._blocks = self._padded(cells["block"], Block.EVERYTHING)
        self._found: dict[Shape, NDArray[np.int16]] = {}

    def find(self, shape: Shape) -> NDArray[np.int16]:
        """The middle of every cell that has this shape around it, as rows of x and y."""
        if shape not in self._found:
            if len(self._found) >= 64:
                self._found.clear()
            rows, columns = np.divmod(np.flatnonzero(self._matches(shape)).astype(np.int32), self._columns)
            self._found[shape] = (np.stack([columns, rows], axis=1) * CELL + CELL // 2).astype(np.int16)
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


LEVELS = {".": 0, "1": 1, "2": 2}
RAMPS = {"^": "ne", ">": "se", "v": "sw", "<": "nw"}
"""The direction in which each rises, as seen on the screen."""
WALL, SOLID, LIQUID = "#", "o", "~"
RESPAWN_LETTER = "S"
_LEGEND = "# wall, o solid prop, ~ liquid, . ground, 1 and 2 higher ground, ^ > v < ramps, A to Z named spots"
_DECORATED_PER_256 = 18


def parse_drawing(text: str, environment: str, random: Random) -> tuple[Rows, dict[str, Spot]]:
    """The cells, in one environment's looks, and the middle of each lettered cell."""
    signs = _signs(text)
    cells = np.zeros(signs.shape, CELLS.dtype)
    cells["floor"] = 2 * _levels(signs)
    cells["block"][signs == LIQUID] = Block.WALKERS
    cells["block"][(signs == WALL) | (signs == SOLID)] = Block.EVERYTHING
    cells["mark"][signs == RESPAWN_LETTER] = Mark.START
    cells["light"] = 240
    _add_ramps(cells, signs)
    _add_looks(cells, signs, environment, random)
    return cells, _letters(signs)


def _signs(text: str) -> Rows:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"draw_map takes a text with one character for each cell: {_LEGEND}.")
    lines = [line.strip() for line in inspect.cleandoc(text).strip().splitlines()]
    if max(len(lines), *map(len, lines)) > MAX_MAP_SIDE:
        size = f"{max(map(len, lines)):,} by {len(lines):,}"
        raise InputError(f"This map is {size} cells; the limit is {MAX_MAP_SIDE} a side.")
    for number, line in enumerate(lines, start=1):
        if len(line) != len(lines[0]):
            raise InputError(f"Row {number} of the map has {len(line)} cells, and the first has {len(lines[0])}.")
        for sign in sorted(set(line) - {*LEVELS, *RAMPS, WALL, SOLID, LIQUID}):
            if not "A" <= sign <= "Z":
                raise InputError(f"Row {number} of the map has the unknown sign {sign!r}. Use: {_LEGEND}.")
    return np.array([list(line) for line in lines])


def _levels(signs: Rows) -> Rows:
    """A sign that gives no height takes that of the nearest ground on its left, or else on its right."""
    levels = np.zeros(signs.shape, np.uint8)
    for row, line in enumerate(signs.tolist()):
        level = next((LEVELS[sign] for sign in line if sign in LEVELS), 0)
        for column, sign in enumerate(line):
            levels[row, column] = level = LEVELS.get(sign, level)
    return levels


def _add_ramps(cells: Rows, signs: Rows) -> None:
    floors = np.pad(cells["floor"].astype(int), 1, constant_values=-9)
    for row, column in np.argwhere(np.isin(signs, list(RAMPS))).tolist():
        uphill = RAMPS[signs[row, column]]
        dx, dy = step_of(uphill)
        foot, top = floors[row + 1 - dy, column + 1 - dx], floors[row + 1 + dy, column + 1 + dx]
        if top != foot + 2:
            raise InputError(
                f"The ramp in row {row + 1}, column {column + 1} must point at ground one level above that behind it."
            )
        cells["floor"][row, column], cells["ramp"][row, column] = foot + 1, DIRECTIONS.index(uphill) + 1


def _add_looks(cells: Rows, signs: Rows, environment: str, random: Random) -> None:
    theme = THEMES[environment]
    variant, sprinkle = np.frombuffer(random.randbytes(2 * signs.size), np.uint8).reshape(2, *signs.shape)
    is_ramp = cells["ramp"] > 0
    is_bare = (cells["block"] == Block.NOTHING) & ~is_ramp
    for field, where, looks in (
        ("ground", np.ones(signs.shape, bool), theme.grounds),
        ("ground", signs == LIQUID, (theme.liquid,)),
        ("ground", is_ramp, (theme.ramp,)),
        ("prop", is_bare & (sprinkle < _DECORATED_PER_256), theme.decorations),
        ("prop", signs == SOLID, theme.solids),
        ("prop", signs == WALL, theme.walls),
    ):
        codes = np.array([LOOKS.index(f"{environment}/{look}") for look in looks])
        cells[field][where] = codes[variant[where] % len(codes)]


def _letters(signs: Rows) -> dict[str, Spot]:
    spots: dict[str, Spot] = {}
    for row, column in np.argwhere(np.char.isupper(signs)).tolist():
        if (letter := str(signs[row, column])) in spots:
            raise InputError(f"The letter {letter} marks two cells of the map; give each spot its own.")
        spots[letter] = Spot(column * CELL + CELL // 2, row * CELL + CELL // 2)
    return spots
