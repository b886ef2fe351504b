"""Finds places to stand, by walking in a straight line from the level's own objects."""

from collections.abc import Iterator
from random import Random

import numpy as np

from ...engine_bridge.records import Rows
from ...engine_bridge.vizdoom.declaration import CATEGORIES, PICKUPS, PLAYER, UNIT
from ..playing.failures import Rejected
from .places import Place, Walls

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
