"""Places and directions, as an author speaks of them: distances in cells, directions as seen on the screen."""

import math
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from ...engine_bridge.errors import InputError
from ...engine_bridge.iso.geometry import CELL, DIRECTIONS, MAX_MAP_SIDE, STEP_X, STEP_Y
from ..arguments import code_of, number, whole_number

Direction: TypeAlias = str

AXIS_DIRECTIONS = DIRECTIONS[1::2]
"""Along the map's axes: square on to walls, gaps and cliffs."""
CORNER_DIRECTIONS = DIRECTIONS[::2]
"""Across the map's axes: into corners."""
_FARTHEST = 4 * MAX_MAP_SIDE
_STEPS = [(x, y, math.sqrt(x * x + y * y)) for x, y in zip(STEP_X, STEP_Y, strict=True)]
"""By direction, each with its length."""


def direction_code(direction: object) -> int:
    return code_of("direction", direction, DIRECTIONS)


def step_of(direction: object) -> tuple[int, int]:
    """One cell's step on the map."""
    code = direction_code(direction)
    return STEP_X[code], STEP_Y[code]


def turned(direction: Direction, eighths: int) -> Direction:
    """The direction so many eighths of a turn clockwise; 4 is the opposite one."""
    return DIRECTIONS[(direction_code(direction) + whole_number("eighths", eighths, -64, 64)) % 8]


@dataclass(frozen=True)
class Spot:
    """A position in world units, 64 to a cell. One that was found by a feature faces it."""

    x: int
    y: int
    facing: Direction | None = None
    distance: float = 0
    """Cells to the wall, corner, edge or middle of the gap that it faces."""

    def __post_init__(self) -> None:
        if type(self.x) is not int or type(self.y) is not int or abs(self.x) + abs(self.y) > _FARTHEST * CELL:
            for name, value in (("x", self.x), ("y", self.y)):
                checked = number(f"A spot's {name}", value, -_FARTHEST * CELL, _FARTHEST * CELL)
                object.__setattr__(self, name, round(checked))

    @property
    def position(self) -> "Spot":
        return self

    def toward(self, direction: Direction, cells: float) -> "Spot":
        """The spot so many cells away in that direction, with the same facing."""
        dx, dy, step = _STEPS[direction_code(direction)]
        length = number("cells", cells, -_FARTHEST, _FARTHEST) * CELL / step
        return Spot(self.x + round(dx * length), self.y + round(dy * length), self.facing)

    def ahead(self, cells: float, right: float = 0) -> "Spot":
        """The spot so many cells along its facing, and to the right of it. Either may be negative."""
        if self.facing is None:
            raise InputError("This spot faces nowhere, so nothing is ahead of it; use toward(direction, cells).")
        spot = self.toward(self.facing, cells)
        return spot if type(right) is int and not right else spot.toward(turned(self.facing, 2), right)

    def distance_to(self, place: "Place") -> float:
        """In cells."""
        other = position_of(place)
        return math.sqrt((other.x - self.x) ** 2 + (other.y - self.y) ** 2) / CELL

    def direction_to(self, place: "Place") -> Direction:
        """The nearest of the eight directions."""
        other = position_of(place)
        dx, dy = other.x - self.x, other.y - self.y
        along = [(dx * x + dy * y) / step for x, y, step in _STEPS]
        return DIRECTIONS[along.index(max(along))]


class Place(Protocol):
    """A spot, or an actor where it stands now."""

    @property
    def position(self) -> Spot: ...


def position_of(place: Place) -> Spot:
    position = getattr(place, "position", None)
    if not isinstance(position, Spot):
        raise InputError(f"Expected a spot or an actor, not {place!r}. Make a spot with Spot(x, y) or stage.spot_...")
    return position
