"""Skills: how they start and run their three clocks, and what their effects do to bodies and walls.

All damage and healing comes from here, measured where things stand in state t.
"""

from ...compilation import Record, subkernel
from ...records import Rows
from ..barriers import barrier_at, may_have_barriers
from ..codes import Button, ClockStep, Event, Impact
from ..event_log import EventLog, emit_for_effect
from ..geometry import LEVEL_PIXELS, STEP_X, STEP_Y
from ..kinematics import NO_MOVE, direction_of, stride
from ..rulebook import Rules, concerns, harms
from ..slots import NO_SLOT, is_alive
from ..state import EMPTY, ENTITY_SLOTS, State
from .move import stops_shot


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


MOST_IN_A_TICK = 30_000
"""Damage and healing are 16-bit."""

_concerns, _harms = subkernel(concerns), subkernel(harms)


@subkernel
def strike(state: State, effect: Record, outcomes: Rows, rules: Rules, cells: Rows, log: EventLog) -> Impact:
    skill = rules.skills[effect.kind]
    impact = Impact.NONE
    is_due = effect.age == 0 if skill.pulse == 0 else effect.age % skill.pulse == 0
    if is_due:
        impact = _strike_bodies(state, effect, outcomes, rules, log)
    slot = barrier_at(state, rules, effect.x, effect.y) if may_have_barriers(rules) and skill.speed > 0 else NO_SLOT
    if slot != NO_SLOT:
        # No shot pierces a door, or passes it between two pulses.
        if impact == Impact.NONE and _harms(skill):
            _land(effect, state.entities[slot], outcomes[slot], rules, log)
        return Impact.STOPPED_BY_BODY
    if skill.speed > 0 and impact == Impact.NONE:
        dx, dy = stride(effect.facing, skill.speed)
        if stops_shot(cells, effect.x + dx, effect.y + dy, effect.z) or stops_shot(cells, effect.x, effect.y, effect.z):
            return Impact.STOPPED_BY_WALL
    return impact


@subkernel
def _strike_bodies(state: State, effect: Record, outcomes: Rows, rules: Rules, log: EventLog) -> Impact:
    skill = rules.skills[effect.kind]
    stops_at_first = skill.speed > 0 and not skill.pierces
    impact, nearest, nearest_distance = Impact.NONE, NO_SLOT, 0
    for slot in range(ENTITY_SLOTS):
        entity = state.entities[slot]
        is_concerned = is_alive(entity) and _concerns(entity.team == effect.team, skill.heal > 0, _harms(skill))
        if not (is_concerned and _reaches(effect, skill, entity, rules)):
            continue
        distance = abs(entity.x - effect.x) + abs(entity.y - effect.y)
        if not stops_at_first:
            _land(effect, entity, outcomes[slot], rules, log)
            impact = Impact.STRUCK
        elif nearest == NO_SLOT or distance < nearest_distance:
            nearest, nearest_distance = slot, distance
    if nearest == NO_SLOT:
        return impact
    _land(effect, state.entities[nearest], outcomes[nearest], rules, log)
    return Impact.STOPPED_BY_BODY


@subkernel
def _reaches(effect: Record, skill: Record, entity: Record, rules: Rules) -> bool:
    dx, dy = entity.x - effect.x, entity.y - effect.y
    reach = skill.radius + rules.kinds[entity.kind].radius
    if dx * dx + dy * dy > reach * reach:
        return False
    if skill.speed == 0 and (entity.z >= effect.z + LEVEL_PIXELS or effect.z >= entity.z + LEVEL_PIXELS):
        return False
    if not skill.cone:
        return True
    ahead_x, ahead_y = STEP_X[effect.facing], STEP_Y[effect.facing]
    ahead = dx * ahead_x + dy * ahead_y
    # Within 60 degrees, the cosine's square is at least a quarter.
    return bool(ahead >= 0 and 4 * ahead * ahead >= (dx * dx + dy * dy) * (ahead_x * ahead_x + ahead_y * ahead_y))


@subkernel
def _land(effect: Record, entity: Record, outcome: Record, rules: Rules, log: EventLog) -> None:
    skill = rules.skills[effect.kind]
    if entity.team == effect.team:
        healed = min(skill.heal, entity.max_hp - entity.hp - outcome.heal)
        if healed > 0:
            outcome.heal += healed
            emit_for_effect(log, Event.HEAL, effect, entity.entity_id, healed)
        return
    emit_for_effect(log, Event.HIT, effect, entity.entity_id, skill.damage)
    outcome.damage = min(outcome.damage + skill.damage, MOST_IN_A_TICK)
    if skill.damage > 0:
        outcome.hit_by = effect.owner_id
    if skill.slow >= entity.slow and skill.slow > outcome.slow:
        outcome.slow = skill.slow
    if rules.kinds[entity.kind].steadfast:
        return
    if skill.stun >= entity.stun and skill.stun > outcome.stun:
        outcome.stun = skill.stun
    if skill.knocks:
        is_aimed = skill.speed > 0 or skill.cone or skill.dash > 0
        outcome.knock = 1 + (effect.facing + 0 if is_aimed else direction_of(entity.x - effect.x, entity.y - effect.y))
