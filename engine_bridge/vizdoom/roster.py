"""Turns the game's objects into rows of `entities`, with ids that depend on nothing before the episode."""

import functools

import numpy as np
from numpy.typing import NDArray

from ..compilation import kernel
from ..records import Rows
from .declaration import ENTITIES, FULL_ANGLE, PLAYER, UNIT
from .kinds import classify
from .shared_memory import Sighting

_SELF = b"Self"


class Roster:
    """One episode's objects. Most ticks have the same ones as the last, so what is known of them is kept."""

    def __init__(self) -> None:
        self._entity_ids: dict[int, int] = {}
        self._listed = b""
        self._blank = ENTITIES.empty()
        self.has_changed = False
        """Whether an object came, went or died in the last sighting."""

    def rows(self, tick: int, sighting: Sighting) -> Rows:
        objects = sighting.objects
        listed = objects["id"].tobytes() + objects["name"].tobytes()
        self.has_changed = listed != self._listed
        if self.has_changed:
            self._listed = listed
            self._learn(objects)
        rows = np.frombuffer(bytearray(self._blank), ENTITIES.dtype)
        _fill(rows, tick, objects, self._order)
        rows["visible"][[PLAYER, *(self._places[one] for one in sighting.in_view if one in self._places)]] = 1
        return rows

    def _learn(self, objects: Rows) -> None:
        game_ids, categories = objects["id"].tolist(), objects["category"].tolist()
        known = self._entity_ids
        if not known:
            known[game_ids[categories.index(_SELF)]] = PLAYER
        entity_ids = np.array([known.setdefault(game_id, len(known)) for game_id in game_ids])
        self._order = np.argsort(entity_ids)
        self._places = dict(zip(objects["id"][self._order].tolist(), range(len(objects)), strict=True))
        codes = b"".join(map(_codes, objects["name"].tolist(), categories))
        self._blank = blank = ENTITIES.empty(len(objects))
        blank["entity_id"] = entity_ids[self._order]
        blank["kind"], blank["category"], blank["dead"] = np.frombuffer(codes, np.uint8).reshape(-1, 3)[self._order].T


@functools.cache
def _codes(name: bytes, category: bytes) -> bytes:
    return bytes(classify(name.decode(), category.decode()))


@kernel
def _fill(rows: Rows, tick: int, objects: Rows, order: NDArray[np.intp]) -> None:
    for place in range(len(rows)):
        row, one = rows[place], objects[order[place]]
        row.tick, row.sector = tick, one.sector
        row.x, row.y, row.z = one.x * UNIT, one.y * UNIT, one.z * UNIT
        row.velocity_x, row.velocity_y = one.velocity_x * UNIT, one.velocity_y * UNIT
        row.velocity_z = one.velocity_z * UNIT
        # ViZDoom divides by the largest angle, not by a circle.
        row.angle = round(one.angle * ((FULL_ANGLE - 1) / 360))
