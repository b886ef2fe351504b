"""Places in a ViZDoom level, what its lines say of them, and the search for places to stand.

Lengths are map units; the player is 32 wide.
"""

import math
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.errors import InputError
from ...engine_bridge.records import Rows
from ...engine_bridge.vizdoom.declaration import BARRIERS, CATEGORIES, PICKUPS, PLAYER, UNIT
from ..arguments import number
from ..failures import Rejected

_WALL = BARRIERS.index("wall")


class Place(NamedTuple):
    """A point and a heading, in degrees leftwards from east."""

    x: float
    y: float
    angle: float = 0.0

    def ahead(self, distance: float) -> "Place":
        """The place that is so far along its heading."""
        heading, distance = math.radians(self.angle), number("distance", distance)
        return Place(self.x + distance * math.cos(heading), self.y + distance * math.sin(heading), self.angle)

    def turned(self, degrees: float) -> "Place":
        """The same point, facing so much further left."""
        return Place(self.x, self.y, (self.angle + number("degrees", degrees)) % 360)

    def distance_to(self, other: "Place") -> float:
        """The length of the straight line to it."""
        other = as_place(other)
        return math.hypot(other.x - self.x, other.y - self.y)

    def bearing_to(self, other: "Place") -> float:
        """The turn to the left, from -180 to 180, that would face it."""
        other = as_place(other)
        return shortest_turn(math.degrees(math.atan2(other.y - self.y, other.x - self.x)) - self.angle)


def as_place(given: object) -> Place:
    if not isinstance(given, Place):
        raise InputError(f"Expected a Place, such as stage.where(entity) or stage.spot_in_open() gives, not {given!r}.")
    return given


def shortest_turn(degrees: float) -> float:
    return (degrees + 180) % 360 - 180


class Obstacle(NamedTuple):
    distance: float
    is_wall: bool
    """Otherwise it is a ledge."""
    slant: float
    """Degrees away from head-on."""


class Walls:
    """The lines that stop a walk or drop away, as the level begins."""

    def __init__(self, lines: Rows) -> None:
        self._lines = lines = lines[lines["barrier"] != 0]
        # Points are complex numbers, so that turning is a product.
        self._starts = lines["x1"] + 1j * lines["y1"].astype(np.float64)
        self._spans = lines["x2"] + 1j * lines["y2"].astype(np.float64) - self._starts

    def first_ahead(self, place: Place) -> Obstacle:
        to_view = np.exp(-1j * math.radians(place.angle))
        starts, spans = (self._starts - complex(place.x, place.y)) * to_view, self._spans * to_view
        crossed = np.flatnonzero((starts.imag > 0) != (starts.imag + spans.imag > 0))
        starts, spans = starts[crossed], spans[crossed]
        distances = starts.real - starts.imag * spans.real / spans.imag
        distances[distances < 0] = math.inf
        if not np.isfinite(distances).any():
            return Obstacle(math.inf, False, 0.0)
        first = int(distances.argmin())
        slant = math.degrees(math.atan(abs(spans[first].real / spans[first].imag)))
        return Obstacle(float(distances[first]), bool(self._lines["barrier"][crossed[first]] == _WALL), slant)

    def room_at(self, place: Place) -> float:
        return float(self._distances(place).min())

    def light_at(self, place: Place) -> int:
        """That of the nearest line, from 0 to 255."""
        return int(self._lines["light"][self._distances(place).argmin()])

    def _distances(self, place: Place) -> NDArray[np.float64]:
        offsets, spans = complex(place.x, place.y) - self._starts, self._spans
        along = ((offsets * spans.conj()).real / np.maximum(np.abs(spans) ** 2, 1)).clip(0, 1)
        return np.asarray(np.abs(offsets - along * spans))


_TRIES = 400
_ROOM = 28
"""A little more than from the player's centre to its corner."""
_ROOM_FROM_OBJECTS = 72
_LONGEST_WALK = 512
_DIMMEST = 112
_STEEPEST_SLANT = 25
_STRIDE = 24
_PICKUPS = np.isin(CATEGORIES, PICKUPS)


class Spots:
    def __init__(self, walls: Walls, entities: Rows, random: Random) -> None:
        self._walls, self._random = walls, random
        self._points = (entities["x"] + 1j * entities["y"].astype(np.float64)) / UNIT
        self._solid = self._points[~_PICKUPS[entities["category"]] & (entities["entity_id"] != PLAYER)]

    def in_open(self, ahead: float) -> Place:
        for origin, obstacle in ((each, self._walls.first_ahead(each)) for each in self._origins()):
            if (spare := obstacle.distance - ahead - _ROOM) >= 0:
                spot = origin.ahead(self._random.uniform(0, min(spare, _LONGEST_WALK)))
                if self._is_clear(spot, ahead):
                    return spot
        raise Rejected("its level has no such open place", "Ask for less room ahead.")

    def facing_wall(self, distance: float) -> Place:
        for origin, obstacle in ((each, self._walls.first_ahead(each)) for each in self._origins()):
            if obstacle.is_wall and obstacle.slant <= _STEEPEST_SLANT and obstacle.distance >= distance:
                spot = origin.ahead(obstacle.distance - distance)
                if self._is_clear(spot, max(0, distance - 1.5 * _ROOM)):
                    return spot
        raise Rejected("its level has no such place by a wall", f"The distance must be over {_ROOM}, and not huge.")

    def _origins(self) -> Iterator[Place]:
        for _ in range(_TRIES):
            point = self._points[self._random.randrange(len(self._points))]
            yield Place(float(point.real), float(point.imag), self._random.uniform(0, 360))

    def _is_clear(self, spot: Place, ahead: float) -> bool:
        path = [spot.ahead(distance) for distance in np.linspace(0, ahead, 1 + round(ahead / _STRIDE)).tolist()]
        points = np.array([complex(step.x, step.y) for step in path])
        return (
            bool((np.abs(self._solid[:, None] - points) >= _ROOM_FROM_OBJECTS).all())
            and self._walls.light_at(spot) >= _DIMMEST
            and all(self._walls.room_at(step) >= _ROOM for step in path)
        )
