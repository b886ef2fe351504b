"""ViZDoom reports no events, so they are worked out from each pair of states and the action between them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..records import NOBODY, Rows
from .declaration import CATEGORIES, FULL_ANGLE, KINDS, PICKUPS, PLAYER, SLOTS, UNIT
from .game import Action, Status

_INSTANT_WEAPONS = tuple(map(SLOTS.index, ("pistol", "shotgun", "chaingun")))
_FORWARD_PUSH, _SIDE_PUSH = (25 * UNIT / 32, 50 * UNIT / 32), (24 * UNIT / 32, 40 * UNIT / 32)
"""What a held key adds to the player's velocity in a tick, walking and running."""
_SIGNS = (0, 1, -1)
"""By the code of `move` or `strafe`."""
_LONGEST_STEP = 48 * UNIT
_TICKS_HELD_BY_TELEPORTER = 18
_REACH = 80 * UNIT
_MONSTER, _BLOOD = CATEGORIES.index("Monster"), KINDS.index("Blood")
_PICKUPS = np.isin(CATEGORIES, PICKUPS)


class State(NamedTuple):
    status: Status
    entities: Rows
    """By id, so the player is first."""


class Event(NamedTuple):
    kind: str
    source_id: int = PLAYER
    target_id: int = NOBODY
    amount: int = 0


class EventFinder:
    """For one episode."""

    def __init__(self) -> None:
        self._held_until = 0

    def find(self, before: State, action: Action, after: State, staged: bool, changed: bool) -> Iterator[Event]:
        """`staged` says that the tick had interventions, and `changed` that an object came, went or died."""
        if damage := after.status.damage_taken - before.status.damage_taken:
            yield Event("hurt", NOBODY, PLAYER, damage)
        # A blow pushes the player too, and so would pass for an obstacle.
        if not staged and self._is_blocked(before, action, after) and not damage:
            yield Event("blocked")
        yield from _shooting(before, after)
        if changed:
            yield from _deaths_and_pickups(before.entities, after.entities)

    def _is_blocked(self, before: State, action: Action, after: State) -> bool:
        """Free movement is exactly the velocity plus the keys' push. Blocked, over half of that push is lost."""
        was, now = before.entities[PLAYER], after.entities[PLAYER]
        east, north = int(now["x"]) - int(was["x"]), int(now["y"]) - int(was["y"])
        if math.hypot(east, north) > _LONGEST_STEP:
            self._held_until = action.tick + _TICKS_HELD_BY_TELEPORTER + 1
        if not (action.move or action.strafe) or not after.status.on_ground or action.tick < self._held_until:
            return False
        runs = bool(action.run)
        push = complex(_SIGNS[action.move] * _FORWARD_PUSH[runs], _SIGNS[action.strafe] * _SIDE_PUSH[runs])
        push *= math.e ** (1j * math.tau * int(now["angle"]) / FULL_ANGLE)
        gained = complex(east - int(was["velocity_x"]), north - int(was["velocity_y"]))
        return (gained / push).real < 0.5


def _shooting(before: State, after: State) -> Iterator[Event]:
    was, now = before.status, after.status
    spent = max(was.bullets - now.bullets, was.shells - now.shells, was.rockets - now.rockets, was.cells - now.cells)
    if spent > 0:
        yield Event("shot", amount=spent)
    if damage := now.damage_dealt - was.damage_dealt:
        yield Event("hit", PLAYER, _who_bled(before.entities, after.entities), damage)
    elif spent > 0 and now.weapon in _INSTANT_WEAPONS:
        yield Event("miss")


def _who_bled(before: Rows, after: Rows) -> int:
    """The monster that all new blood is nearest to, if there is just one."""
    blood = after[(after["kind"] == _BLOOD) & (after["entity_id"] > before["entity_id"][-1])]
    monsters = before[(before["category"] == _MONSTER) & (before["dead"] == 0)]
    if not len(monsters):
        return NOBODY
    distances = [_distances(monsters, drop) for drop in blood]
    nearest = {int(monsters["entity_id"][each.argmin()]) for each in distances if each.min() < _REACH}
    return nearest.pop() if len(nearest) == 1 else NOBODY


def _deaths_and_pickups(before: Rows, after: Rows) -> Iterator[Event]:
    now = after[np.searchsorted(after["entity_id"], before["entity_id"]).clip(max=len(after) - 1)]
    stays = now["entity_id"] == before["entity_id"]
    for entity_id in before["entity_id"][stays & (now["dead"] > before["dead"])].tolist():
        yield Event("death", NOBODY, entity_id)
    gone = before[~stays & _PICKUPS[before["category"]]]
    for entity_id in gone["entity_id"][_distances(gone, after[PLAYER]) < _REACH].tolist():
        yield Event("pickup", PLAYER, entity_id)


def _distances(rows: Rows, one: np.void) -> Rows:
    return np.asarray(np.hypot(rows["x"] - np.float64(one["x"]), rows["y"] - np.float64(one["y"])))
