"""Effects meet bodies and walls. All damage and healing comes from here, measured where things stand in state t."""

from ...compilation import Record, subkernel
from ...records import Rows
from ..codes import Event, Impact
from ..event_log import EventLog, emit_for_effect
from ..geometry import LEVEL_PIXELS, STEP_X, STEP_Y
from ..kinematics import direction_of, stride
from ..rulebook import Rules
from ..slots import NO_SLOT, is_alive
from ..state import ENTITY_SLOTS, State
from .collision import stops_shot

MOST_IN_A_TICK = 30_000
"""Damage and healing are 16-bit."""


@subkernel
def strike(state: State, effect: Record, outcomes: Rows, rules: Rules, cells: Rows, log: EventLog) -> Impact:
    skill = rules.skills[effect.kind]
    impact = Impact.NONE
    is_due = effect.age == 0 if skill.pulse == 0 else effect.age % skill.pulse == 0
    if is_due:
        impact = _strike_bodies(state, effect, outcomes, rules, log)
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
        if not (is_alive(entity) and _concerns(effect, skill, entity) and _reaches(effect, skill, entity, rules)):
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
def _concerns(effect: Record, skill: Record, entity: Record) -> bool:
    if entity.team == effect.team:
        return bool(skill.heal > 0)
    return bool(skill.damage > 0 or skill.stun > 0 or skill.slow > 0 or skill.knocks > 0)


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
