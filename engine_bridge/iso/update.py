"""The state update: bookkeeping that turns a step's decisions into the next state.

It decides nothing about movement, collision or combat, so a model's decisions serve as well as the engine's.
"""

from ..compilation import Record, kernel, subkernel
from ..records import NOBODY, Rows
from .codes import Button, ClockStep, Event, Impact, Team
from .event_log import EventLog, emit, emit_for_effect
from .kinematics import NO_MOVE, displacement, ground_height, stride
from .rulebook import PORTAL_EFFECT, WIDEST_BODY, Rules
from .slots import NO_SLOT, is_alive, release, remove_effect, slot_of
from .state import (
    EFFECT_SLOTS,
    EMPTY,
    ENTITY_SLOTS,
    FADE_TICKS,
    KNOCKBACK_TICKS,
    PORTAL_LOOP_TICKS,
    PORTAL_OPENING_TICKS,
    Decisions,
    State,
)


@kernel
def apply_decisions(state: State, inputs: Rows, decisions: Decisions, rules: Rules, cells: Rows, log: EventLog) -> None:
    """Take the state from tick t to t + 1, short of the world rules. `inputs` has an action row for each slot."""
    state.world[0].tick += 1
    for slot in range(ENTITY_SLOTS):
        entity, outcome = state.entities[slot], decisions.outcomes[slot]
        if entity.kind != EMPTY:
            entity.tick += 1
            _move(state, entity, outcome, inputs[slot].move, rules, cells, log)
            _run_clocks(entity, outcome, rules, log)
            _take_blows(entity, outcome)
            entity.anim_mode = outcome.anim_mode
            entity.anim_phase = outcome.anim_phase
    for slot in range(EFFECT_SLOTS):
        if state.effects[slot].kind != EMPTY:
            _advance_effect(state, slot, decisions.impacts[slot], rules, log)
    for slot in range(ENTITY_SLOTS):
        if decisions.outcomes[slot].launch and state.entities[slot].skill != EMPTY:
            release(state, state.entities[slot], state.entities[slot].skill, rules, cells, log)


@subkernel
def _move(state: State, entity: Record, outcome: Record, move: int, rules: Rules, cells: Rows, log: EventLog) -> None:
    dx, dy = displacement(outcome.branch, entity, move, rules)
    entity.branch = outcome.branch
    if rules.kinds[entity.kind].barrier:
        return
    entity.facing = outcome.facing
    if dx == 0 and dy == 0:
        return
    entity.x += dx
    entity.y += dy
    entity.z = ground_height(cells, entity.x, entity.y)
    x, y = entity.x, entity.y
    for other in state.entities:
        # Hardly anyone is this near, so this test comes first.
        gap = max(abs(x - other.x), abs(y - other.y))
        if gap <= WIDEST_BODY and other.kind != EMPTY and not is_alive(other):
            gap_before = max(abs(x - dx - other.x), abs(y - dy - other.y))
            if gap <= rules.kinds[other.kind].radius < gap_before and other.team != Team.OBJECTS:
                emit(log, Event.CORPSE_CROSSED, entity.entity_id, other.entity_id, other.x, other.y)


@subkernel
def _run_clocks(entity: Record, outcome: Record, rules: Rules, log: EventLog) -> None:
    started = outcome.started
    if started != Button.NONE:
        entity.skill = rules.kinds[entity.kind].skills[started]
        emit(log, Event.CAST, entity.entity_id, NOBODY, entity.x, entity.y).skill = entity.skill
    skill = rules.skills[entity.skill]
    entity.cooldown_1 = skill.cooldown if started == Button.SKILL_1 else max(entity.cooldown_1 - 1, 0)
    entity.cooldown_2 = skill.cooldown if started == Button.SKILL_2 else max(entity.cooldown_2 - 1, 0)
    entity.cooldown_3 = skill.cooldown if started == Button.SKILL_3 else max(entity.cooldown_3 - 1, 0)
    entity.windup = stepped_clock(entity.windup, outcome.windup, skill.windup)
    entity.active = stepped_clock(entity.active, outcome.active, skill.active)
    entity.recovery = stepped_clock(entity.recovery, outcome.recovery, skill.recovery)
    if entity.windup == 0 and entity.active == 0 and entity.recovery == 0:
        entity.skill = EMPTY


@subkernel
def stepped_clock(clock: int, step: int, full: int) -> int:
    if step == ClockStep.COUNT_DOWN:
        return max(clock - 1, 0)
    if step == ClockStep.LOAD:
        return full
    return 0 if step == ClockStep.CLEAR else clock


@subkernel
def _take_blows(entity: Record, outcome: Record) -> None:
    entity.damage = outcome.damage
    entity.hp = max(0, min(entity.hp + outcome.heal, entity.max_hp) - outcome.damage)
    if outcome.damage > 0:
        entity.hit_by = outcome.hit_by
    entity.stun = max(entity.stun - 1, outcome.stun + 0)
    entity.slow = max(entity.slow - 1, outcome.slow + 0)
    entity.knockback = max(entity.knockback - 1, 0)
    if outcome.knock != NO_MOVE:
        entity.knockback = KNOCKBACK_TICKS
        entity.knock_direction = outcome.knock - 1


@subkernel
def _advance_effect(state: State, slot: int, impact: int, rules: Rules, log: EventLog) -> None:
    effect = state.effects[slot]
    skill = rules.skills[effect.kind]
    effect.tick += 1
    effect.age += 1
    effect.impact = impact
    if effect.kind == PORTAL_EFFECT:
        if effect.age == PORTAL_OPENING_TICKS + PORTAL_LOOP_TICKS:
            effect.age = PORTAL_OPENING_TICKS
        return
    if effect.fade > 0:
        effect.fade += 1
        if effect.fade > FADE_TICKS:
            remove_effect(state, slot)
        return
    if impact == Impact.STRUCK or impact == Impact.STOPPED_BY_BODY:
        effect.landed = 1
    if impact == Impact.STOPPED_BY_WALL:
        emit_for_effect(log, Event.SHOT_BLOCKED, effect, NOBODY, 0)
    is_stopped = impact == Impact.STOPPED_BY_BODY or impact == Impact.STOPPED_BY_WALL
    is_over = effect.age >= skill.lifetime
    had_last_chance = effect.age == 1 if skill.pulse == 0 else is_stopped or is_over
    if had_last_chance and skill.damage > 0 and not effect.landed:
        emit_for_effect(log, Event.MISS, effect, NOBODY, 0)
    if is_stopped:
        effect.fade = 1
    elif is_over:
        remove_effect(state, slot)
    else:
        _carry_effect(state, effect, skill)


@subkernel
def _carry_effect(state: State, effect: Record, skill: Record) -> None:
    dx, dy = stride(effect.facing, skill.speed)
    effect.x += dx
    effect.y += dy
    owner_slot = slot_of(state.entities, effect.owner_id) if skill.follows else NO_SLOT
    if owner_slot != NO_SLOT:
        owner = state.entities[owner_slot]
        effect.x, effect.y, effect.z = owner.x, owner.y, owner.z
