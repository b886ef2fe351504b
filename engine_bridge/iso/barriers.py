"""Doors, and walls that break: entities that fill a cell. One that is shut is alive, and one that is open is dead.

So collision, storage, tokens and pictures treat them as they treat any body, and a map's own cells never change.
"""

from ..compilation import Record, kernel, subkernel
from ..records import NOBODY, Rows
from .codes import Block, Branch, Event, Mark
from .event_log import EventLog, emit
from .geometry import CELL, LEVEL_PIXELS, STEP_X, STEP_Y
from .kinematics import is_on_map
from .rulebook import OWN_KINDS, Rules
from .slots import NO_SLOT, add_entity, is_alive, reset_entity
from .state import HERO_SLOTS, NEVER, State

MOST_MAP_DOORS = 12
"""With a match's population, they leave four slots for corpses and summons."""
OPENING_TICKS = 6
"""A blow shuts only a door that had been open this long, so never one that it broke open."""
_ALONG_X, _ALONG_Y = 3, 5


@subkernel
def may_have_barriers(rules: Rules) -> bool:
    """Asked first, so that a game with no added kinds does not look through its slots for them on every tick."""
    return len(rules.kinds) > OWN_KINDS


@subkernel
def barrier_at(state: State, rules: Rules, x: int, y: int) -> int:
    """The slot of the shut door or standing wall in the cell of this point."""
    for entity in state.entities:
        if rules.kinds[entity.kind].barrier and is_alive(entity) and _is_in_cell(entity, x, y):
            return int(entity.slot + 0)
    return NO_SLOT


@subkernel
def _is_in_cell(barrier: Record, x: int, y: int) -> bool:
    return bool(x // CELL == barrier.x // CELL and y // CELL == barrier.y // CELL)


@subkernel
def work_door(state: State, door: Record, rules: Rules, cells: Rows, log: EventLog) -> None:
    """A hero opens a door by walking into it, and shuts it by ending a basic attack at it from the next cell.

    An open door also shuts at its `expires_at`. None shuts on a body.
    """
    tick = state.world[0].tick
    is_due, shutter = door.expires_at != NEVER and door.expires_at <= tick, NOBODY
    for hero in state.entities[:HERO_SLOTS]:
        kind = rules.kinds[hero.kind]
        if is_alive(door):
            is_hindered = Branch.SLIDE_X.value <= hero.branch <= Branch.BLOCKED_BODY.value
            if is_hindered and _faces(hero, door, kind.radius + kind.speed):
                door.hp, door.hit_by = 0, hero.entity_id
        elif hero.skill == kind.skills[1] and hero.windup + hero.active == 0 and hero.recovery == 1:
            begun = tick - (rules.skills[hero.skill].active + rules.skills[hero.skill].recovery)
            if door.died_at + OPENING_TICKS <= begun and _faces(hero, door, CELL):
                is_due, shutter = True, hero.entity_id
    if is_due and not is_alive(door) and _is_clear(state, door, rules):
        emit(log, Event.SHUT, shutter, door.entity_id, door.x, door.y)
        reset_entity(state, rules, cells, door.slot, door.entity_id, door.kind, door.x, door.y)


@subkernel
def _faces(hero: Record, door: Record, reach: int) -> bool:
    is_level = hero.z < door.z + LEVEL_PIXELS and door.z < hero.z + LEVEL_PIXELS
    return is_level and _is_in_cell(door, hero.x + STEP_X[hero.facing] * reach, hero.y + STEP_Y[hero.facing] * reach)


@subkernel
def _is_clear(state: State, door: Record, rules: Rules) -> bool:
    for other in state.entities:
        reach = rules.kinds[door.kind].radius + rules.kinds[other.kind].radius
        if is_alive(other) and max(abs(other.x - door.x), abs(other.y - door.y)) < reach:
            return False
    return True


@kernel
def facing_between_walls(cells: Rows, x: int, y: int, otherwise: int) -> int:
    """A barrier faces along the way that it bars."""
    sides = 0
    for direction in range(1, 8, 2):
        near_x, near_y = x + STEP_X[direction] * CELL, y + STEP_Y[direction] * CELL
        if is_on_map(cells, near_x, near_y):
            cell = cells[near_y // CELL, near_x // CELL]
            if cell.block != Block.NOTHING or cell.mark == Mark.DOOR:
                sides += 1 if STEP_X[direction] else -1
    return otherwise | 1 if sides == 0 else _ALONG_Y if sides > 0 else _ALONG_X


@kernel
def add_map_doors(state: State, rules: Rules, cells: Rows, log: EventLog) -> None:
    """Shut, on each cell that is marked for one."""
    for kind in range(len(rules.kinds)):
        if rules.kinds[kind].opens:
            for index in range(cells.size):
                row, column = divmod(index, cells.shape[1])
                x, y = column * CELL + CELL // 2, row * CELL + CELL // 2
                if cells[row, column].mark == Mark.DOOR:
                    add_entity(state, rules, cells, log, kind, x, y, facing_between_walls(cells, x, y, _ALONG_X))
            return
