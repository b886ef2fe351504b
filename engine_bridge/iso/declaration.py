"""What the isometric engine declares, and checks of rows against it. Importing this compiles nothing.

Whatever reaches the kernels from outside passes these checks, since compiled code does not check its indices.
"""

import numpy as np

from ..errors import InputError
from ..protocol import Abilities, EngineSpec
from ..records import MapRecord, Rows, TableSpec, Vocabulary
from . import codes, state
from .codes import ANIM_PHASES
from .geometry import DIRECTIONS, MAX_MAP_SIDE, TICK_RATE
from .looks import ENVIRONMENTS, LOOKS
from .rulebook import KINDS, SKILLS
from .state import CELLS, EFFECTS, EMPTY, ENTITIES, WORLD, State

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
    "event": codes.Event.names()[: codes.Event.OPENED],
    "impact": codes.Impact.names(),
    "mark": codes.Mark.names()[: codes.Mark.DOOR],
    "portal": codes.Portal.names(),
    "team": codes.Team.names()[: codes.Team.OBJECTS],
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


HIGHEST_FLOOR = 4


def check_rows(rows: Rows, table: TableSpec, vocabulary: Vocabulary = VOCABULARY) -> None:
    if not isinstance(rows, np.ndarray) or rows.dtype != table.dtype:
        raise InputError(f"Rows of `{table.name}` must be an array with that table's dtype, {table.dtype}.")
    for column in table.fields:
        if column.enum and rows.size and rows[column.name].max() >= len(vocabulary[column.enum]):
            raise InputError(
                f"`{table.name}.{column.name}` holds the code {rows[column.name].max()}; "
                f"use 0 to {len(vocabulary[column.enum]) - 1}."
            )


def check_map(level: MapRecord, vocabulary: Vocabulary = VOCABULARY) -> None:
    check_rows(level.cells, CELLS, vocabulary)
    if level.cells.ndim != 2 or not all(1 <= side <= MAX_MAP_SIDE for side in level.cells.shape):
        raise InputError(f"A map must be 1 to {MAX_MAP_SIDE} cells a side, and this one is {level.cells.shape}.")
    if level.environment not in ENVIRONMENTS or level.cells["floor"].max() > HIGHEST_FLOOR:
        raise InputError(f"A map needs floors from 0 to {HIGHEST_FLOOR} and one of the environments {ENVIRONMENTS}.")


def check_state(state: State, vocabulary: Vocabulary = VOCABULARY) -> None:
    for rows, table in zip(state, (WORLD, ENTITIES, EFFECTS), strict=True):
        check_rows(rows, table, vocabulary)
    for rows in (state.entities, state.effects):
        slots = np.flatnonzero(rows["kind"] != EMPTY)
        if (rows["slot"][slots] != slots).any() or (rows["tick"][slots] != state.world["tick"][0]).any():
            raise InputError("Each row of the state must carry its own slot and the world's tick.")
    if (state.entities["anim_phase"] >= np.array(ANIM_PHASES)[state.entities["anim_mode"]]).any():
        raise InputError(f"An `anim_phase` is past the end of its animation; their lengths are {ANIM_PHASES}.")
