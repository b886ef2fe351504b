"""Arithmetic that decides nothing: steps along directions, what each branch means, ground height, hashing."""

from ..compilation import Record, subkernel
from ..records import Rows
from .codes import Branch
from .geometry import CELL, FLOOR_PIXELS, LEVEL_PIXELS, STEP_X, STEP_Y
from .rulebook import Rules

KNOCKBACK_SPEED = 14
NO_MOVE = 0
"""A `move` is a direction plus one."""


@subkernel
def stride(direction: int, length: int) -> tuple[int, int]:
    """The displacement of `length` units in a direction."""
    if direction % 2 == 0:
        length = (length * 181 + 128) >> 8  # over the square root of two
    return STEP_X[direction] * length, STEP_Y[direction] * length


@subkernel
def direction_of(dx: int, dy: int) -> int:
    """The direction nearest to a displacement."""
    step_x = 0 if 12 * abs(dx) < 5 * abs(dy) else (1 if dx >= 0 else -1)
    step_y = 0 if 12 * abs(dy) < 5 * abs(dx) else (1 if dy >= 0 else -1)
    direction = 0
    while STEP_X[direction] != step_x or STEP_Y[direction] != step_y:
        direction += 1
    return direction


@subkernel
def displacement(branch: int, entity: Record, move: int, rules: Rules) -> tuple[int, int]:
    """How far a branch takes an entity, from its own state and action alone."""
    if branch == Branch.KNOCKBACK:
        return stride(entity.knock_direction, KNOCKBACK_SPEED)
    if branch == Branch.DASH:
        return stride(entity.facing, rules.skills[entity.skill].dash)
    if move == NO_MOVE:
        return 0, 0
    speed = rules.kinds[entity.kind].speed
    if entity.slow > 0:
        speed = (speed + 1) // 2
    direction = move - 1
    if branch == Branch.VEER_LEFT:
        return stride((direction + 6) % 8, (speed + 1) // 2)
    if branch == Branch.VEER_RIGHT:
        return stride((direction + 2) % 8, (speed + 1) // 2)
    dx, dy = stride(direction, speed)
    keeps_x = branch == Branch.WALK or branch == Branch.SLIDE_X
    keeps_y = branch == Branch.WALK or branch == Branch.SLIDE_Y
    return (dx if keeps_x else 0), (dy if keeps_y else 0)


@subkernel
def is_on_map(cells: Rows, x: int, y: int) -> bool:
    return bool(0 <= x < cells.shape[1] * CELL and 0 <= y < cells.shape[0] * CELL)


@subkernel
def ground_height(cells: Rows, x: int, y: int) -> int:
    """In pixels. A ramp rises evenly by one level across its cell."""
    if not is_on_map(cells, x, y):
        return 0
    cell = cells[y // CELL, x // CELL]
    height: int = cell.floor * FLOOR_PIXELS
    if cell.ramp == NO_MOVE:
        return height
    uphill = cell.ramp - 1
    past_middle = STEP_X[uphill] * (x % CELL - CELL // 2) + STEP_Y[uphill] * (y % CELL - CELL // 2)
    return max(0, height + int(past_middle * LEVEL_PIXELS // CELL))


_LOW_32 = 0xFFFFFFFF


@subkernel
def scramble(value: int) -> int:
    """A well-mixed 32-bit number. The multipliers are small enough that int64 never overflows."""
    value &= _LOW_32
    value = ((value ^ (value >> 16)) * 0x21F0AAAD) & _LOW_32
    value = ((value ^ (value >> 15)) * 0x735A2D97) & _LOW_32
    return value ^ (value >> 15)
