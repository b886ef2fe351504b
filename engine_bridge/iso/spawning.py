"""The world rules that bring entities in: where they appear, and how the population is kept up."""

from ..compilation import kernel, subkernel
from ..records import Rows
from .chance import scramble
from .codes import Block, Mark, Role
from .event_log import EventLog
from .geometry import CELL
from .kinematics import NO_MOVE
from .rulebook import WIDEST_BODY, Rules
from .slots import add_entity, is_alive
from .state import HERO_SLOTS, State

NOWHERE = -1
COMPANIONS_IN_A_MATCH = 2
LAIR_DISTANCE = 6 * CELL
"""Monsters do not appear nearer than this to a hero."""
LAIR_TRIES = 24


@subkernel
def is_vacant(state: State, rules: Rules, cells: Rows, column: int, row: int) -> bool:
    """Whether a body of any size could stand in the middle of this cell."""
    if not (0 <= column < cells.shape[1] and 0 <= row < cells.shape[0]):
        return False
    if cells[row, column].block != Block.NOTHING or cells[row, column].ramp != NO_MOVE:
        return False
    x, y = column * CELL + CELL // 2, row * CELL + CELL // 2
    for other in state.entities:
        if is_alive(other) and max(abs(other.x - x), abs(other.y - y)) < WIDEST_BODY + rules.kinds[other.kind].radius:
            return False
    return True


@subkernel
def vacancy_near(state: State, rules: Rules, cells: Rows, x: int, y: int) -> tuple[int, int]:
    """The middle of the nearest vacant cell, or `NOWHERE`."""
    for ring in range(max(cells.shape[0], cells.shape[1])):
        for down in range(-ring, ring + 1):
            for across in range(-ring, ring + 1, 1 if abs(down) == ring else 2 * ring):
                column, row = x // CELL + across, y // CELL + down
                if is_vacant(state, rules, cells, column, row):
                    return column * CELL + CELL // 2, row * CELL + CELL // 2
    return NOWHERE, NOWHERE


@subkernel
def vacancy_at_mark(state: State, rules: Rules, cells: Rows, mark: int) -> tuple[int, int]:
    """The vacancy nearest to the first cell with this mark, or to the map's middle if it has none."""
    x, y = cells.shape[1] * CELL // 2, cells.shape[0] * CELL // 2
    for index in range(cells.size):
        row, column = divmod(index, cells.shape[1])
        if cells[row, column].mark == mark:
            x, y = column * CELL, row * CELL
            break
    return vacancy_near(state, rules, cells, x, y)


@subkernel
def keep_population(state: State, rules: Rules, cells: Rows, log: EventLog) -> None:
    """Replace the fallen: companions at the start, monsters in a lair away from the heroes."""
    world = state.world[0]
    autonomous = companions = 0
    for entity in state.entities[HERO_SLOTS:]:
        role = rules.kinds[entity.kind].role
        if is_alive(entity) and role != Role.SUMMON:
            autonomous += 1
            companions += role == Role.COMPANION
    for _ in range(world.population - autonomous):
        roll = scramble(scramble(world.spawn_seed + world.tick) + world.next_entity_id)
        if companions < COMPANIONS_IN_A_MATCH:
            companions += 1
            kind = _kind_with_role(rules, Role.COMPANION, roll)
            x, y = vacancy_at_mark(state, rules, cells, Mark.START)
        else:
            kind = _kind_with_role(rules, Role.MONSTER, roll)
            x, y = _quiet_lair(state, rules, cells, roll)
        if x == NOWHERE or add_entity(state, rules, cells, log, kind, x, y, (roll >> 16) % 8) < 0:
            return


@kernel
def populate(state: State, rules: Rules, cells: Rows, log: EventLog) -> None:
    """Give an area its boss, and the rest of its population."""
    for kind in range(len(rules.kinds)):
        if rules.kinds[kind].role == Role.BOSS and rules.kinds[kind].environment == state.world[0].environment:
            x, y = vacancy_at_mark(state, rules, cells, Mark.BOSS)
            if x != NOWHERE:
                add_entity(state, rules, cells, log, kind, x, y, 4)
    keep_population(state, rules, cells, log)


@subkernel
def _kind_with_role(rules: Rules, role: int, roll: int) -> int:
    count = 0
    for row in rules.kinds:
        count += row.role == role
    wanted = roll % count
    kind = -1
    while wanted >= 0:
        kind += 1
        wanted -= rules.kinds[kind].role == role
    return kind


@subkernel
def _quiet_lair(state: State, rules: Rules, cells: Rows, roll: int) -> tuple[int, int]:
    for attempt in range(LAIR_TRIES):
        row, column = divmod(scramble(roll + attempt + 1) % cells.size, cells.shape[1])
        x, y = column * CELL + CELL // 2, row * CELL + CELL // 2
        is_quiet = cells[row, column].mark == Mark.LAIR
        for hero in state.entities[:HERO_SLOTS]:
            if is_alive(hero) and max(abs(hero.x - x), abs(hero.y - y)) < LAIR_DISTANCE:
                is_quiet = False
        if is_quiet and is_vacant(state, rules, cells, column, row):
            return x, y
    return NOWHERE, NOWHERE
