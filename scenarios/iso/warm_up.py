"""Fills the time before the author's part begins, and leaves every actor exactly as the author placed it.

A segment may start up to its whole length before its moment, so that much must have been played.
"""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from ...engine_bridge.iso.drivers.memory import Order, Task
from ...engine_bridge.iso.geometry import CELL, DIRECTIONS
from ...engine_bridge.iso.rulebook import COMPANIONS, MONSTERS
from ...engine_bridge.iso.session import IsoSession
from ...engine_bridge.iso.session_kernels import keep_around
from ...engine_bridge.iso.state import ENTITY_SLOTS, HERO_SLOTS, NEVER
from ...engine_bridge.iso.world_rules import RESPAWN_TICKS
from ..failures import Rejected
from .actors import Actor
from .spots import Spot, direction_code, turned
from .terrain import Terrain, clearing

_BYSTANDER_CELLS = (3.5, 7.5)
"""A bystander keeps the first distance from all of the action, and is within the second of some of it."""
_MOST_LEGS = 12


class _Leg(NamedTuple):
    """A walk out and back again, after a pause."""

    pause: int
    direction: str
    ticks: int


def add_bystanders(
    session: IsoSession, terrain: Terrain, action: Sequence[Spot], count: int, random: Random
) -> list[int]:
    """Up to `count` harmless wanderers around the action. Returns their ids."""
    if not count or not action:
        return []
    cells = terrain.find(clearing(0)).copy()
    points = np.array([(spot.x, spot.y) for spot in action], np.int64)
    cells = cells[: keep_around(cells, points, *(int(cells_away * CELL) for cells_away in _BYSTANDER_CELLS))]
    # Half of the slots stay free for what the author spawns later.
    room = (ENTITY_SLOTS - HERO_SLOTS) // 2 - np.count_nonzero(session.state.entities["kind"][HERO_SLOTS:])
    ids = []
    for place in random.sample(range(len(cells)), max(0, min(count, len(cells), int(room)))):
        x, y = cells[place].tolist()
        ids.append(session.spawn(random.choice(MONSTERS + COMPANIONS), x, y, random.randrange(8)))
        session.set_order(ids[-1], Order(Task.WANDER, x=x, y=y))
    return ids


def play_warm_up(session: IsoSession, terrain: Terrain, actors: Sequence[Actor], ticks: int, random: Random) -> None:
    """One hero paces about, where there is room, and ends by walking up to its place."""
    living = [actor for actor in actors if actor.alive]
    heroes = [actor for actor in living if actor.kind in session.hero_classes]
    pacer = random.choice(heroes) if heroes else None
    legs = _plan_legs(terrain, pacer, living, ticks, random) if pacer else []
    _wait(session, ticks - sum(leg.pause + 2 * leg.ticks for leg in legs))
    if pacer is None or not legs:
        return
    place = pacer.position
    for leg in legs:
        _wait(session, leg.pause)
        for direction in (leg.direction, turned(leg.direction, 4)):
            session.set_order(pacer.id, Order(Task.HOLD, 1 + direction_code(direction), ticks=leg.ticks))
            _wait(session, leg.ticks)
    if pacer.position != place:
        raise Rejected("a bystander got in the way")


def _plan_legs(terrain: Terrain, pacer: Actor, living: Sequence[Actor], ticks: int, random: Random) -> list[_Leg]:
    """Planned from the last to the first. The last comes back along the hero's facing, which restores it."""
    place, radius, speed = pacer.position, pacer.radius, pacer.speed
    others = [(other.position, other.radius + radius) for other in living if other is not pacer]
    legs: list[_Leg] = []
    for attempt in range(_MOST_LEGS):
        direction = random.choice(DIRECTIONS) if legs else turned(pacer.facing, 4)
        leg = _Leg(random.choice((0, 0, 2, 5, 9)), direction, random.randint(3, 12 if attempt < 2 or legs else 5))
        if leg.pause + 2 * leg.ticks > ticks:
            break
        # A diagonal stride is rounded up.
        end = place.toward(direction, leg.ticks * (speed + 1) / CELL)
        if terrain.is_level(place, end, radius) and not any(_is_in_box(spot, place, end, gap) for spot, gap in others):
            legs.append(leg)
            ticks -= leg.pause + 2 * leg.ticks
        elif not legs and attempt >= 3:
            break
    return legs[::-1]


def _is_in_box(spot: Spot, start: Spot, end: Spot, margin: int) -> bool:
    across = min(start.x, end.x) - margin <= spot.x <= max(start.x, end.x) + margin
    return across and min(start.y, end.y) - margin <= spot.y <= max(start.y, end.y) + margin


def _wait(session: IsoSession, ticks: int) -> None:
    """Let time pass, without letting a hero who was placed dead come back."""
    died_at, kinds = session.state.entities["died_at"], session.state.entities["kind"]
    fallen = [slot for slot in range(HERO_SLOTS) if kinds.item(slot) and died_at.item(slot) != NEVER]
    stretch = RESPAWN_TICKS // 3 if fallen else max(ticks, 1)
    for done in range(0, ticks, stretch):
        session.run(min(stretch, ticks - done))
        if fallen and any(died_at[slot] < session.tick - RESPAWN_TICKS // 2 for slot in fallen):
            with session.editing():
                died_at[fallen] = session.tick
