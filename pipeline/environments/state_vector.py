"""The state vector: what a hero knows of itself and its surroundings, in numbers from -1 to 1."""

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.compilation import Record, kernel, subkernel
from ...engine_bridge.iso.codes import Block, Portal, Role, Team
from ...engine_bridge.iso.geometry import CELL, DIRECTIONS, LEVEL_PIXELS, STEP_X, STEP_Y
from ...engine_bridge.iso.rulebook import HERO_CLASSES, KINDS, PORTAL_EFFECT, Rules
from ...engine_bridge.iso.state import EFFECT_SLOTS, EMPTY, State
from ...engine_bridge.records import Rows

SIGHT = 8 * CELL
GOAL_SIGHT = 64 * CELL
WINDOW = 11
_HIGHEST = 2 * LEVEL_PIXELS

_PLACE = [("present", "f4"), ("offset", "f4", 2), ("rise", "f4"), ("heading", "f4", 2), ("is_enemy", "f4")]
_BODY = np.dtype([*_PLACE, ("is_boss", "f4"), ("health", "f4"), ("winding_up", "f4")])

PARTS = (
    ("hero_class", "f4", len(HERO_CLASSES), "One-hot"),
    ("health", "f4", (), "The share left"),
    ("facing", "f4", len(DIRECTIONS), "One-hot"),
    ("cooldowns", "f4", 3, "The share left of each special skill's wait"),
    ("hindered", "f4", 3, "Using a skill; stunned or thrown; slowed"),
    ("in_cell", "f4", 2, "Where it is in its cell"),
    ("goal", "f4", 2, "The offset of the portal, or else of the boss. 1 is 64 cells"),
    ("portal_open", "f4", (), "Whether the portal can be entered"),
    ("bodies", _BODY, 12, "The living within 8 cells, nearest first. An offset of 1 is 8 cells; a rise, two levels"),
    ("effects", _PLACE, 8, "The nearest shots and areas, likewise"),
    ("blocked", "f4", (WINDOW, WINDOW), "The cells around it, as [y, x]. 0.5 stops walkers, and 1 stops shots too"),
    ("heights", "f4", (WINDOW, WINDOW), "Their height above the hero"),
)
STATE = np.dtype([part[:3] for part in PARTS])
"""The vector's parts: `vector.view(STATE)["health"]`."""
LENGTH = STATE.itemsize // 4

_CLASS_KINDS = np.array([KINDS.index(name) for name in HERO_CLASSES])
_HEADINGS = np.array([STEP_X, STEP_Y]).T.copy()
_UNSEEN = SIGHT**2 + 1


def sense(state: State, rules: Rules, cells: Rows, slot: int) -> NDArray[np.float32]:
    parts = np.zeros(1, STATE)
    _sense(state, rules, cells, slot, parts, parts["bodies"][0], parts["effects"][0], np.empty(EFFECT_SLOTS, np.int64))
    return parts.view(np.float32)


@kernel
def _sense(
    state: State, rules: Rules, cells: Rows, slot: int, parts: Rows, bodies: Rows, effects: Rows, distances: Rows
) -> None:
    hero = state.entities[slot]
    _sense_self(parts[0], hero, rules)
    _sense_goal(parts[0], hero, state, rules)
    _sense_ground(parts[0], hero, cells)

    for index, other in enumerate(state.entities):
        distances[index] = _distance(other, hero) if other.hp > 0 and index != slot else _UNSEEN
    for number, body in enumerate(bodies):
        index = _take_nearest(distances[: len(state.entities)])
        if index < 0:
            break
        other = state.entities[index]
        _place(bodies, number, other, hero)
        body.is_boss, body.winding_up = rules.kinds[other.kind].role == Role.BOSS, other.windup > 0
        body.health = _clipped(other.hp / other.max_hp)

    for index, effect in enumerate(state.effects):
        is_live = effect.kind != EMPTY and effect.kind != PORTAL_EFFECT and effect.fade == 0
        distances[index] = _distance(effect, hero) if is_live else _UNSEEN
    for number in range(len(effects)):
        index = _take_nearest(distances)
        if index < 0:
            break
        _place(effects, number, state.effects[index], hero)


@subkernel
def _sense_self(parts: Record, hero: Record, rules: Rules) -> None:
    for number in range(len(_CLASS_KINDS)):
        parts.hero_class[number] = hero.kind == _CLASS_KINDS[number]
    parts.health = _clipped(hero.hp / hero.max_hp)
    parts.facing[hero.facing] = 1
    for number, left in enumerate((hero.cooldown_1, hero.cooldown_2, hero.cooldown_3)):
        full = rules.skills[rules.kinds[hero.kind].skills[2 + number]].cooldown
        parts.cooldowns[number] = _clipped(left / max(full, 1))
    parts.hindered[0], parts.hindered[2] = hero.skill != EMPTY, hero.slow > 0
    parts.hindered[1] = hero.stun > 0 or hero.knockback > 0
    parts.in_cell[0], parts.in_cell[1] = hero.x % CELL / CELL, hero.y % CELL / CELL


@subkernel
def _sense_goal(parts: Record, hero: Record, state: State, rules: Rules) -> None:
    parts.portal_open = state.world[0].portal == Portal.OPEN
    for effect in state.effects:
        if effect.kind == PORTAL_EFFECT:
            _note_offset(parts.goal, effect, hero, GOAL_SIGHT)
            return
    for other in state.entities:
        if other.hp > 0 and rules.kinds[other.kind].role == Role.BOSS:
            _note_offset(parts.goal, other, hero, GOAL_SIGHT)
            return


@subkernel
def _sense_ground(parts: Record, hero: Record, cells: Rows) -> None:
    for row in range(WINDOW):
        for column in range(WINDOW):
            y, x = hero.y // CELL + row - WINDOW // 2, hero.x // CELL + column - WINDOW // 2
            if 0 <= y < cells.shape[0] and 0 <= x < cells.shape[1]:
                parts.blocked[row, column] = cells[y, x].block / Block.EVERYTHING.value
                parts.heights[row, column] = _clipped((cells[y, x].floor * (LEVEL_PIXELS / 2) - hero.z) / _HIGHEST)
            else:
                parts.blocked[row, column] = 1


@subkernel
def _distance(thing: Record, hero: Record) -> int:
    """Squared."""
    dx, dy = thing.x - hero.x, thing.y - hero.y
    return int(dx * dx + dy * dy)


@subkernel
def _take_nearest(distances: Rows) -> int:
    """The place of the least distance in sight, which it strikes out; or -1."""
    nearest, least = -1, _UNSEEN
    for index in range(len(distances)):
        if distances[index] < least:
            nearest, least = index, distances[index]
    if nearest >= 0:
        distances[nearest] = _UNSEEN
    return nearest


@subkernel
def _place(places: Rows, number: int, thing: Record, hero: Record) -> None:
    place = places[number]
    place.present = 1
    _note_offset(place.offset, thing, hero, SIGHT)
    place.rise = _clipped((float(thing.z) - float(hero.z)) / _HIGHEST)
    place.heading[0], place.heading[1] = _HEADINGS[thing.facing, 0], _HEADINGS[thing.facing, 1]
    place.is_enemy = thing.team != hero.team and thing.team != Team.OBJECTS


@subkernel
def _note_offset(offset: Rows, thing: Record, hero: Record, unit: int) -> None:
    offset[0], offset[1] = _clipped((thing.x - hero.x) / unit), _clipped((thing.y - hero.y) / unit)


@subkernel
def _clipped(value: float) -> float:
    return min(max(value, -1.0), 1.0)
