"""Starts skills, runs their three clocks, and turns the entity."""

from ...compilation import Record, subkernel
from ..codes import Button, ClockStep
from ..kinematics import NO_MOVE
from ..rulebook import Rules
from ..state import EMPTY


@subkernel
def can_act(entity: Record) -> bool:
    return bool(entity.skill == EMPTY and entity.stun == 0 and entity.knockback == 0)


@subkernel
def is_ready(entity: Record, button: int, rules: Rules) -> bool:
    """Whether this button has a skill, and its cooldown is over."""
    cooldowns = (0, 0, entity.cooldown_1 + 0, entity.cooldown_2 + 0, entity.cooldown_3 + 0)
    return bool(rules.kinds[entity.kind].skills[button] != EMPTY and cooldowns[button] == 0)


@subkernel
def steer(entity: Record, command: int, outcome: Record) -> None:
    if command != NO_MOVE and can_act(entity):
        outcome.facing = command - 1


@subkernel
def attack(entity: Record, button: int, outcome: Record, rules: Rules) -> None:
    if can_act(entity):
        if button != Button.NONE and is_ready(entity, button, rules):
            outcome.started = button
            outcome.windup = outcome.active = outcome.recovery = ClockStep.LOAD
    elif entity.stun > 0 or entity.knockback > 0:
        outcome.windup = outcome.active = outcome.recovery = ClockStep.CLEAR
    elif entity.windup > 0:
        outcome.windup = ClockStep.COUNT_DOWN
        outcome.launch = entity.windup == 1
    elif entity.active > 0:
        outcome.active = ClockStep.COUNT_DOWN
    else:
        outcome.recovery = ClockStep.COUNT_DOWN
