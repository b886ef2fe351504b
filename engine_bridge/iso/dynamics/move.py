"""Chooses each entity's movement branch, in slot order, so that bodies never overlap and never push."""

from ...compilation import Record, subkernel
from ...records import NOBODY, Rows
from ..codes import Branch, Button, Event
from ..event_log import EventLog, emit
from ..kinematics import NO_MOVE, displacement, stride
from ..rulebook import Rules
from ..slots import NO_SLOT
from ..state import EMPTY, State
from .collision import body_in_the_way, ground_fits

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
