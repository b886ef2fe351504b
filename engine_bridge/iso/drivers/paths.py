"""Path finding: straight where the way is clear, else down a breadth-first distance field.

Paths go round walls that can break. They go round shut doors too, but for heroes, who open them.
"""

import functools

import numpy as np

from ...compilation import Record, kernel, subkernel
from ...records import MapRecord, Rows
from ..barriers import may_have_barriers
from ..dynamics.move import ground_fits
from ..geometry import CELL, STEP_X, STEP_Y
from ..kinematics import NO_MOVE, direction_of, is_on_map, scramble
from ..rulebook import Rules
from ..slots import is_alive
from ..state import HERO_SLOTS, State
from .memory import DOOR, FOR_HEROES, FOR_OTHERS, OPEN_MAP, STANDING, WALL, Paths, blank_paths

UNREACHED = 0xFFFF
PROBE = 24
_PLAY = 3
"""A barrier's body is a little narrower than its cell."""
FARTHEST_STRAIGHT = 8 * CELL


@kernel
def find_exits(cells: Rows, exits: Rows) -> None:
    """Mark the directions in which the widest body can go from each cell's middle to its neighbour's."""
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            exits[row, column] = 0
            for direction in range(8):
                x = column * CELL + (1 + STEP_X[direction]) * (CELL // 2)
                y = row * CELL + (1 + STEP_Y[direction]) * (CELL // 2)
                if ground_fits(cells, x, y, CELL // 4):
                    exits[row, column] |= 1 << direction


@subkernel
def note_barriers(state: State, paths: Paths, rules: Rules, cells: Rows) -> None:
    """If any has come, gone, opened or shut since the last call, forget the ways that were found."""
    key, size = 0, cells.size
    for entity in state.entities:
        if rules.kinds[entity.kind].barrier and is_alive(entity):
            key = scramble(scramble(key + entity.kind) + entity.y // CELL * paths.width + entity.x // CELL)
    if key == paths.searches[0].barriers:
        return
    for search in paths.searches:
        search.goal, search.barriers = -1, key
    for cell in range(size):
        paths.exits[FOR_HEROES * size + cell] = paths.exits[FOR_OTHERS * size + cell] = paths.exits[cell]
        paths.exits[STANDING * size + cell] = 0
    for entity in state.entities:
        kind = rules.kinds[entity.kind]
        if kind.barrier and is_alive(entity) and is_on_map(cells, entity.x, entity.y):
            column, row = entity.x // CELL, entity.y // CELL
            paths.exits[STANDING * size + row * paths.width + column] = DOOR if kind.opens else WALL
            for layer in range(FOR_OTHERS if kind.opens else FOR_HEROES, FOR_OTHERS + 1):
                _bar(paths, layer, column, row, cells)


@subkernel
def _bar(paths: Paths, layer: int, column: int, row: int, cells: Rows) -> None:
    """Close the ways into a cell, and those that cut its corners."""
    for direction in range(8):
        x, y = column - STEP_X[direction], row - STEP_Y[direction]
        if is_on_map(cells, x * CELL, y * CELL):
            for turn in range(-(direction % 2), direction % 2 + 1):
                paths.exits[layer * cells.size + y * paths.width + x] &= 0xFF - (1 << (direction + turn) % 8)


@subkernel
def is_barred(paths: Paths, entity: Record, dx: int, dy: int, radius: int, least: int, cells: Rows) -> bool:
    """Whether a square that goes straight from the entity meets a `DOOR` or more, or a `WALL`, before its last cell."""
    length, last = max(abs(dx), abs(dy)), (entity.y + dy) // CELL * paths.width + (entity.x + dx) // CELL
    for along in range(PROBE // 2, length, PROBE // 2):
        for corner in range(0, 8, 2):
            x = entity.x + dx * along // length + STEP_X[corner] * radius
            y = entity.y + dy * along // length + STEP_Y[corner] * radius
            cell = y // CELL * paths.width + x // CELL
            if is_on_map(cells, x, y) and cell != last and paths.exits[STANDING * cells.size + cell] >= least:
                return True
    return False


@kernel
def field_to(paths: Paths, layer: int, goal: int, start: int) -> int:
    """Where in `paths.distances` the steps to the goal are. Cells are numbered row by row.

    The search goes only as far as `start` (with -1, everywhere), and is taken up again if a later start is farther.
    """
    first = layer * paths.distances.shape[1]
    key = first + goal
    index = scramble(key) % len(paths.searches)
    search, distances, queue = paths.searches[index], paths.distances[index], paths.queues[index]
    if search.goal != key:
        for cell in range(len(distances)):
            distances[cell] = UNREACHED
        distances[goal] = 0
        queue[0], search.goal = goal, key
        search.head, search.tail = 0, 1
    width = paths.width
    head, tail = search.head, search.tail
    while head < tail and (start < 0 or distances[start] == UNREACHED):
        here = queue[head]
        head += 1
        for direction in range(1, 8, 2):
            there = here + STEP_Y[direction] * width + STEP_X[direction]
            if (paths.exits[first + here] >> direction) & 1 and distances[there] == UNREACHED:
                distances[there] = distances[here] + 1
                queue[tail] = there
                tail += 1
    search.head, search.tail = head, tail
    return index


@subkernel
def head_for(entity: Record, x: int, y: int, paths: Paths, rules: Rules, cells: Rows) -> int:
    """The move that takes an entity towards a point."""
    dx, dy = x - entity.x, y - entity.y
    radius = rules.kinds[entity.kind].radius
    is_hero = entity.slot < HERO_SLOTS
    if not (is_on_map(cells, x, y) and is_on_map(cells, entity.x, entity.y)) or (
        _is_clear(entity, dx, dy, radius, cells)
        and not (
            may_have_barriers(rules)
            and is_barred(paths, entity, dx, dy, radius - _PLAY, WALL if is_hero else DOOR, cells)
        )
    ):
        return 1 + direction_of(dx, dy)
    layer = (FOR_HEROES if is_hero else FOR_OTHERS) if may_have_barriers(rules) else OPEN_MAP
    width = cells.shape[1]
    column, row = entity.x // CELL, entity.y // CELL
    distances = paths.distances[field_to(paths, layer, y // CELL * width + x // CELL, row * width + column)]
    best, least = -1, distances[row * width + column]
    for direction in range(8):
        if (paths.exits[layer * cells.size + row * width + column] >> direction) & 1:
            distance = distances[(row + STEP_Y[direction]) * width + column + STEP_X[direction]]
            if distance < least:
                best, least = direction, distance
    if best < 0:
        return 1 + direction_of(dx, dy)
    return _line_up(
        (column + STEP_X[best]) * CELL + CELL // 2 - entity.x,
        (row + STEP_Y[best]) * CELL + CELL // 2 - entity.y,
        CELL // 2 - radius + 12,
    )


@subkernel
def _line_up(dx: int, dy: int, slack: int) -> int:
    """Go diagonally until one axis is within `slack`, so as to meet gaps and ramps head on."""
    dx, dy = (0 if abs(dx) <= slack else dx // abs(dx)), (0 if abs(dy) <= slack else dy // abs(dy))
    return NO_MOVE if dx == 0 and dy == 0 else 1 + direction_of(dx, dy)


@subkernel
def _is_clear(entity: Record, dx: int, dy: int, radius: int, cells: Rows) -> bool:
    length = max(abs(dx), abs(dy))
    if length > FARTHEST_STRAIGHT:
        return False
    for along in range(PROBE // 2, length, PROBE):
        if not ground_fits(cells, entity.x + dx * along // length, entity.y + dy * along // length, radius):
            return False
    return True


def exits_in(cells: Rows) -> Rows:
    """For each cell, a bit for each direction in which a walker can leave it."""
    exits = np.empty(cells.shape, np.uint8)
    find_exits(cells, exits)
    return exits


@functools.lru_cache(maxsize=2048)
def exits_of(level: MapRecord) -> Rows:
    return exits_in(level.cells)


def walking_distances(exits: Rows, column: int, row: int) -> Rows:
    """Steps along the axes from one cell to each other, or -1 where there is no way."""
    paths = blank_paths(exits, fields=1)
    distances = paths.distances[field_to(paths, OPEN_MAP, int(row) * exits.shape[1] + int(column), -1)]
    return np.where(distances == UNREACHED, -1, distances.astype(np.int32)).reshape(exits.shape)
