"""One tick of the dynamics, phase by phase."""

import numpy as np

from ...compilation import kernel
from ...records import Rows
from ..codes import Branch, Impact
from ..event_log import EventLog
from ..rulebook import Rules
from ..slots import is_alive
from ..state import EFFECT_SLOTS, EMPTY, ENTITY_SLOTS, OUTCOMES, Decisions, State
from .animate import animate, animate_corpse
from .attack import attack, steer
from .collision import BODY
from .move import move
from .strike import strike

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
