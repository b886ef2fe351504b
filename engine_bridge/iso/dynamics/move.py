"""Chooses each entity's movement branch, in slot order, so that bodies never overlap and never push.

Bodies are squares along the map's axes, never wider than a cell.
"""

from ...compilation import Record, subkernel
from ...records import NOBODY, Rows
from ..codes import Block, Branch, Button, Event
from ..event_log import EventLog, emit
from ..geometry import CELL, FLOOR_PIXELS
from ..kinematics import NO_MOVE, displacement, is_on_map, stride
from ..rulebook import Rules
from ..slots import NO_SLOT
from ..state import EMPTY, ENTITY_SLOTS, State

VEER_LOOKS = (8, 16, 24)
"""A walker who clips a corner by up to this many units is eased around it."""


@subkernel
def move(
    state: State, slot: int, command: int, outcome: Record, bodies: Rows, rules: Rules, cells: Rows, log: EventLog
) -> None:
    entity, body = state.entities[slot], bodies[slot]
    wanted = _wanted_branch(entity, command, outcome, rules)
    outcome.branch = wanted
    if wanted == Branch.IDLE or wanted == Branch.ROOTED:
        return
    dx, dy = displacement(wanted, entity, command, rules)
    is_walled = not ground_fits(cells, body.x + dx, body.y + dy, body.radius)
    blocker = NO_SLOT if is_walled else body_in_the_way(bodies, slot, body.x + dx, body.y + dy)
    if is_walled or blocker != NO_SLOT:
        if wanted == Branch.WALK:
            outcome.branch = _detour(entity, command, is_walled, bodies, rules, cells)
        else:
            outcome.branch = Branch.DASH_BLOCKED if wanted == Branch.DASH else Branch.KNOCKBACK_BLOCKED
        dx, dy = displacement(outcome.branch, entity, command, rules)
        if dx == 0 and dy == 0:
            blocker_id = NOBODY if is_walled else state.entities[blocker].entity_id
            emit(log, Event.BLOCKED, entity.entity_id, blocker_id, entity.x, entity.y)
    body.x += dx
    body.y += dy


@subkernel
def _wanted_branch(entity: Record, command: int, outcome: Record, rules: Rules) -> Branch:
    """The branch if nothing is in the way."""
    if entity.knockback > 0:
        return Branch.KNOCKBACK
    if entity.stun > 0 or outcome.started != Button.NONE:
        return Branch.ROOTED
    if entity.skill != EMPTY:
        is_dashing = entity.windup == 0 and entity.active > 0 and rules.skills[entity.skill].dash > 0
        return Branch.DASH if is_dashing else Branch.ROOTED
    if command == NO_MOVE:
        return Branch.IDLE
    return Branch.WALK if rules.kinds[entity.kind].speed > 0 else Branch.ROOTED


@subkernel
def _detour(entity: Record, command: int, is_walled: bool, bodies: Rows, rules: Rules, cells: Rows) -> Branch:
    """What becomes of a walk that does not fit: a slide if it was diagonal, a veer if it only clipped a corner."""
    direction = command - 1
    if direction % 2 == 0:
        if _is_free(Branch.SLIDE_X, entity, command, bodies, rules, cells):
            return Branch.SLIDE_X
        if _is_free(Branch.SLIDE_Y, entity, command, bodies, rules, cells):
            return Branch.SLIDE_Y
    elif is_walled:
        dx, dy = displacement(Branch.WALK, entity, command, rules)
        for look in VEER_LOOKS:
            for branch, turn in ((Branch.VEER_LEFT, 6), (Branch.VEER_RIGHT, 2)):
                side_x, side_y = stride((direction + turn) % 8, look)
                opens = ground_fits(cells, entity.x + dx + side_x, entity.y + dy + side_y, bodies[entity.slot].radius)
                if opens and _is_free(branch, entity, command, bodies, rules, cells):
                    return branch
    return Branch.BLOCKED_WALL if is_walled else Branch.BLOCKED_BODY


@subkernel
def _is_free(branch: int, entity: Record, command: int, bodies: Rows, rules: Rules, cells: Rows) -> bool:
    dx, dy = displacement(branch, entity, command, rules)
    x, y = entity.x + dx, entity.y + dy
    return (
        ground_fits(cells, x, y, bodies[entity.slot].radius) and body_in_the_way(bodies, entity.slot, x, y) == NO_SLOT
    )


BODY = [("x", "i4"), ("y", "i4"), ("radius", "i4")]
"""Where each slot's body stands as the step goes on; the radius is 0 for corpses and free slots."""


@subkernel
def ground_fits(cells: Rows, x: int, y: int, radius: int) -> bool:
    """Whether a body here is clear of walls and does not hang over a cliff."""
    left, top, right, bottom = x - radius, y - radius, x + radius - 1, y + radius - 1
    if not (is_on_map(cells, left, top) and is_on_map(cells, right, bottom)):
        return False
    a, b = cells[top // CELL, left // CELL], cells[top // CELL, right // CELL]
    c, d = cells[bottom // CELL, left // CELL], cells[bottom // CELL, right // CELL]
    if (a.block | b.block | c.block | d.block) != 0:
        return False
    return bool(max(a.floor, b.floor, c.floor, d.floor) <= min(a.floor, b.floor, c.floor, d.floor) + 1)


@subkernel
def body_in_the_way(bodies: Rows, slot: int, x: int, y: int) -> int:
    """The slot of a body that this slot's would overlap here."""
    radius = bodies[slot].radius
    for other in range(ENTITY_SLOTS):
        body = bodies[other]
        if max(abs(body.x - x), abs(body.y - y)) < radius + body.radius and body.radius > 0 and other != slot:
            return other
    return NO_SLOT


@subkernel
def stops_shot(cells: Rows, x: int, y: int, z: int) -> bool:
    """Walls, solid props and higher ground stop a shot; it flies over water and lower ground."""
    if not is_on_map(cells, x, y):
        return True
    cell = cells[y // CELL, x // CELL]
    return bool(cell.block == Block.EVERYTHING or cell.floor * FLOOR_PIXELS > z + FLOOR_PIXELS)
