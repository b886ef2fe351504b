"""What the isometric engine declares to storage and audit. Importing it compiles nothing."""

from ..protocol import Abilities, EngineSpec
from . import codes, state
from .geometry import DIRECTIONS, TICK_RATE
from .looks import ENVIRONMENTS, LOOKS
from .rulebook import KINDS, SKILLS

RULES_VERSION = 1
"""Raise it whenever the same recipe would record other rows."""
PICTURE_VERSION = 1

MOVES = ("none", *DIRECTIONS)

VOCABULARY = {
    "kind": KINDS,
    "skill": SKILLS,
    "look": LOOKS,
    "environment": ENVIRONMENTS,
    "direction": DIRECTIONS,
    "move": MOVES,
    "state_field": state.STATE_FIELDS,
    "anim_mode": codes.Anim.names(),
    "block": codes.Block.names(),
    "branch": codes.Branch.names(),
    "button": codes.Button.names(),
    "clock_step": codes.ClockStep.names(),
    "driver": codes.Driver.names(),
    "event": codes.Event.names(),
    "impact": codes.Impact.names(),
    "mark": codes.Mark.names(),
    "portal": codes.Portal.names(),
    "team": codes.Team.names(),
}

SPEC = EngineSpec(
    name="iso",
    rules_version=RULES_VERSION,
    picture_version=PICTURE_VERSION,
    tick_rate=TICK_RATE,
    abilities=Abilities(restore=True, draw_from_state=True, deterministic=True),
    tables=(*state.STATE_TABLES, state.ACTIONS, state.EVENTS, state.INTERVENTIONS),
    vocabulary=VOCABULARY,
    map_cells=state.CELLS,
)
