"""One tick of the dynamics, phase by phase, and the last phase: the animation that goes with the step."""

import numpy as np

from ...compilation import Record, kernel, subkernel
from ...records import Rows
from ..codes import ANIM_PHASES, Anim, Branch, Button, Impact
from ..event_log import EventLog
from ..rulebook import Rules
from ..slots import is_alive
from ..state import EFFECT_SLOTS, EMPTY, ENTITY_SLOTS, OUTCOMES, Decisions, State
from ..update import stepped_clock
from .combat import attack, steer, strike
from .move import BODY, move

_NO_OUTCOME = OUTCOMES.empty(1)


def blank_bodies() -> Rows:
    """Working space for `decide`."""
    return np.zeros(ENTITY_SLOTS, BODY)


@kernel
def decide(
    state: State, inputs: Rows, decisions: Decisions, bodies: Rows, rules: Rules, cells: Rows, log: EventLog
) -> None:
    """Fill `decisions` for this state and these inputs (an action row for each slot)."""
    outcomes = decisions.outcomes
    for slot in range(ENTITY_SLOTS):
        entity, body = state.entities[slot], bodies[slot]
        outcomes[slot] = _NO_OUTCOME[0]
        outcomes[slot].facing = entity.facing
        body.x, body.y = entity.x, entity.y
        body.radius = rules.kinds[entity.kind].radius if is_alive(entity) else 0

    for slot in range(EFFECT_SLOTS):
        effect = state.effects[slot]
        is_live = effect.kind != EMPTY and effect.fade == 0
        decisions.impacts[slot] = strike(state, effect, outcomes, rules, cells, log) if is_live else Impact.NONE

    for slot in range(ENTITY_SLOTS):
        entity, action, outcome = state.entities[slot], inputs[slot], outcomes[slot]
        if is_alive(entity):
            steer(entity, action.move, outcome)
            attack(entity, action.button, outcome, rules)
            move(state, slot, action.move, outcome, bodies, rules, cells, log)
            animate(entity, outcome, rules)
        elif entity.kind != EMPTY:
            outcome.branch = Branch.DEAD
            animate_corpse(entity, outcome)


PHASES_PER_CLOCK = ANIM_PHASES[Anim.ATTACK] // 3
LAST_HIT_PHASE = ANIM_PHASES[Anim.HIT] - 1
LAST_DEATH_PHASE = ANIM_PHASES[Anim.DEATH] - 1


@subkernel
def animate_corpse(entity: Record, outcome: Record) -> None:
    outcome.anim_mode = Anim.DEATH
    outcome.anim_phase = min(entity.anim_phase + 1, LAST_DEATH_PHASE)


@subkernel
def animate(entity: Record, outcome: Record, rules: Rules) -> None:
    was_flinching = entity.anim_mode == Anim.HIT
    if entity.stun > 0 or entity.knockback > 0:
        outcome.anim_mode = Anim.HIT
        outcome.anim_phase = min(entity.anim_phase + 1, LAST_HIT_PHASE) if was_flinching else 0
    elif outcome.started != Button.NONE:
        outcome.anim_mode = Anim.ATTACK if outcome.started == Button.ATTACK else Anim.CAST
    elif entity.skill != EMPTY and stepped_clock(entity.recovery, outcome.recovery, 0) > 0:
        outcome.anim_mode = Anim.ATTACK if entity.skill == rules.kinds[entity.kind].skills[1] else Anim.CAST
        outcome.anim_phase = _skill_phase(entity, outcome, rules.skills[entity.skill])
    elif entity.damage > 0 or (was_flinching and entity.anim_phase < LAST_HIT_PHASE):
        outcome.anim_mode = Anim.HIT
        outcome.anim_phase = 0 if entity.damage > 0 else entity.anim_phase + 1
    else:
        is_still = outcome.branch == Branch.IDLE or outcome.branch == Branch.ROOTED
        outcome.anim_mode = Anim.IDLE if is_still else Anim.WALK
        if outcome.anim_mode == entity.anim_mode:
            outcome.anim_phase = (entity.anim_phase + 1) % ANIM_PHASES[entity.anim_mode]


@subkernel
def _skill_phase(entity: Record, outcome: Record, skill: Record) -> int:
    """Each clock spans a third of the animation, however long it runs."""
    third, left, full = 0, stepped_clock(entity.windup, outcome.windup, 0), skill.windup
    if left == 0:
        third, left, full = 1, stepped_clock(entity.active, outcome.active, 0), skill.active
    if left == 0:
        third, left, full = 2, stepped_clock(entity.recovery, outcome.recovery, 0), skill.recovery
    return third * PHASES_PER_CLOCK + int(max(full - left, 0) * PHASES_PER_CLOCK // full)
