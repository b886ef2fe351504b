"""Carries out a scenario's orders."""

from ...compilation import Record, subkernel
from ...records import Rows
from ..codes import Button
from ..dynamics.attack import can_act, is_ready
from ..kinematics import NO_MOVE, direction_of
from ..rulebook import Rules
from ..slots import NO_SLOT, is_alive, slot_of
from ..state import State
from .creatures import AT_HEEL
from .minds import Paths, Task, chance, roll
from .paths import head_for
from .tactics import engage, gap_between, wriggle_if_stuck

THINK_TICKS = 2
WANDER_LEASH = 48


@subkernel
def obey(state: State, entity: Record, mind: Record, paths: Paths, rules: Rules, cells: Rows) -> None:
    target_slot = slot_of(state.entities, mind.target_id)
    target = state.entities[max(target_slot, 0)]
    mind.button = Button.NONE
    if _is_done(entity, target, target_slot != NO_SLOT, mind, rules):
        mind.task = Task.STAND
    if mind.task == Task.STAND:
        mind.move = NO_MOVE
    elif mind.task == Task.HOLD:
        mind.move, mind.button = mind.order_move, mind.order_button
    elif mind.task == Task.CAST:
        mind.move = NO_MOVE
        if can_act(entity) and is_ready(entity, mind.order_button, rules):
            aim = 1 + direction_of(target.x - entity.x, target.y - entity.y)
            mind.move = mind.order_move if target_slot == NO_SLOT else aim
            mind.button = mind.order_button
            mind.task = Task.STAND
    else:
        wriggle_if_stuck(entity, mind)
        if mind.hold <= 0:
            mind.hold = THINK_TICKS
            _pursue(entity, target, mind, paths, rules, cells)


@subkernel
def _is_done(entity: Record, target: Record, has_target: bool, mind: Record, rules: Rules) -> bool:
    if mind.task == Task.WALK_TO:
        gap = max(abs(mind.x - entity.x), abs(mind.y - entity.y))
        return bool(gap <= rules.kinds[entity.kind].speed)
    needs_target = mind.task == Task.ATTACK or mind.task == Task.FOLLOW
    return bool(needs_target and not (has_target and is_alive(target)))


@subkernel
def _pursue(entity: Record, target: Record, mind: Record, paths: Paths, rules: Rules, cells: Rows) -> None:
    if mind.task == Task.WALK_TO:
        mind.move = head_for(entity, mind.x, mind.y, paths, rules, cells)
    elif mind.task == Task.ATTACK:
        mind.move, mind.button = engage(entity, target, mind.order_button, mind, paths, rules, cells)
    elif mind.task == Task.WANDER:
        _wander(entity, mind)
    elif gap_between(entity, target) > AT_HEEL:
        mind.move = head_for(entity, target.x, target.y, paths, rules, cells)
    else:
        mind.move = NO_MOVE


@subkernel
def _wander(entity: Record, mind: Record) -> None:
    if mind.x == 0 and mind.y == 0:
        mind.x, mind.y = entity.x, entity.y
    dx, dy = mind.x - entity.x, mind.y - entity.y
    if chance(mind, 25):
        mind.move, mind.hold = NO_MOVE, 4 + roll(mind, 24)
    else:
        mind.move = 1 + (direction_of(dx, dy) if max(abs(dx), abs(dy)) > WANDER_LEASH else roll(mind, 8))
        mind.hold = 3 + roll(mind, 4)
