"""One tick of the drivers: each entity carries out a scenario's order, or plays on its own."""

from ...compilation import Record, kernel, subkernel
from ...records import Rows
from ..barriers import may_have_barriers
from ..codes import Button, Driver, Team
from ..dynamics.combat import can_act, is_ready
from ..kinematics import NO_MOVE, direction_of
from ..rulebook import Rules
from ..slots import NO_SLOT, is_alive, slot_of
from ..state import EMPTY, ENTITY_SLOTS, HERO_SLOTS, State
from .memory import Drivers, Paths, Task, chance, memory_of, roll
from .paths import head_for, note_barriers
from .tactics import (
    AT_HEEL,
    FIRST_STYLE,
    engage,
    gap_between,
    play_companion,
    play_hero,
    play_monster,
    turn_if_stuck,
)


@kernel
def choose_inputs(state: State, drivers: Drivers, rules: Rules, cells: Rows, inputs: Rows) -> None:
    """Fill in an action row for each slot."""
    if may_have_barriers(rules):
        note_barriers(state, drivers.paths, rules, cells)
    for slot in range(ENTITY_SLOTS):
        entity, action = state.entities[slot], inputs[slot]
        action.entity_id = entity.entity_id
        action.move, action.button, action.driver = NO_MOVE, Button.NONE, Driver.NONE
        if entity.kind != EMPTY and (slot < HERO_SLOTS or is_alive(entity)):
            memory = memory_of(drivers, entity)
            action.driver = _drive(state, entity, memory, drivers.paths, rules, cells)
            action.move, action.button = memory.move, memory.button


@subkernel
def _drive(state: State, entity: Record, memory: Record, paths: Paths, rules: Rules, cells: Rows) -> int:
    """Set the memory's keys for this tick, and return the `Driver` that chose them."""
    if memory.ticks == 0 or (entity.team == Team.OBJECTS and memory.task == Task.FIGHT):
        memory.task = Task.STAND
    memory.ticks -= memory.ticks > 0
    memory.hold -= 1
    memory.roam_ticks -= 1
    if memory.task != Task.FIGHT:
        _follow_order(state, entity, memory, paths, rules, cells)
        return Driver.ORDER.value
    turn_if_stuck(entity, memory)
    if entity.slot < HERO_SLOTS:
        memory.style = max(memory.style, FIRST_STYLE)
        play_hero(state, entity, memory, paths, rules, cells)
        return int(memory.style)
    memory.button = Button.NONE
    is_monster = entity.team == Team.MONSTERS
    if not can_act(entity):
        memory.move = NO_MOVE
    elif memory.hold <= 0 and is_monster:
        play_monster(state, entity, memory, paths, rules, cells)
    elif memory.hold <= 0:
        play_companion(state, entity, memory, paths, rules, cells)
    return Driver.MONSTER.value if is_monster else Driver.COMPANION.value


THINK_TICKS = 2
WANDER_LEASH = 48


@subkernel
def _follow_order(state: State, entity: Record, memory: Record, paths: Paths, rules: Rules, cells: Rows) -> None:
    target_slot = slot_of(state.entities, memory.target_id)
    target = state.entities[max(target_slot, 0)]
    memory.button = Button.NONE
    if _is_done(entity, target, target_slot != NO_SLOT, memory, rules):
        memory.task = Task.STAND
    if memory.task == Task.STAND:
        memory.move = NO_MOVE
    elif memory.task == Task.HOLD:
        memory.move, memory.button = memory.order_move, memory.order_button
    elif memory.task == Task.CAST:
        memory.move = NO_MOVE
        if can_act(entity) and is_ready(entity, memory.order_button, rules):
            aim = 1 + direction_of(target.x - entity.x, target.y - entity.y)
            memory.move = memory.order_move if target_slot == NO_SLOT else aim
            memory.button = memory.order_button
            memory.task = Task.STAND
    else:
        turn_if_stuck(entity, memory)
        if memory.hold <= 0:
            memory.hold = THINK_TICKS
            _pursue(entity, target, memory, paths, rules, cells)


@subkernel
def _is_done(entity: Record, target: Record, has_target: bool, memory: Record, rules: Rules) -> bool:
    if memory.task == Task.WALK_TO:
        gap = max(abs(memory.x - entity.x), abs(memory.y - entity.y))
        return bool(gap <= rules.kinds[entity.kind].speed)
    needs_target = memory.task == Task.ATTACK or memory.task == Task.FOLLOW
    return bool(needs_target and not (has_target and is_alive(target)))


@subkernel
def _pursue(entity: Record, target: Record, memory: Record, paths: Paths, rules: Rules, cells: Rows) -> None:
    if memory.task == Task.WALK_TO:
        memory.move = head_for(entity, memory.x, memory.y, paths, rules, cells)
    elif memory.task == Task.ATTACK:
        memory.move, memory.button = engage(entity, target, memory.order_button, memory, paths, rules, cells)
    elif memory.task == Task.WANDER:
        _wander(entity, memory)
    elif gap_between(entity, target) > AT_HEEL:
        memory.move = head_for(entity, target.x, target.y, paths, rules, cells)
    else:
        memory.move = NO_MOVE


@subkernel
def _wander(entity: Record, memory: Record) -> None:
    if memory.x == 0 and memory.y == 0:
        memory.x, memory.y = entity.x, entity.y
    dx, dy = memory.x - entity.x, memory.y - entity.y
    if chance(memory, 25):
        memory.move, memory.hold = NO_MOVE, 4 + roll(memory, 24)
    else:
        memory.move = 1 + (direction_of(dx, dy) if max(abs(dx), abs(dy)) > WANDER_LEASH else roll(memory, 8))
        memory.hold = 3 + roll(memory, 4)
