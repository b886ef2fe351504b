"""Changes made from outside the rules, as rows that can be applied again."""

import numpy as np

from ..errors import InputError
from ..records import NOBODY, Rows
from .codes import Event
from .state import EMPTY, EVENTS, INTERVENTIONS, STATE_FIELDS, STATE_TABLES, State

_TARGETS = [(index, column.name) for index, table in enumerate(STATE_TABLES) for column in table.fields]


def changes_between(before: State, after: State, tick: int) -> Rows:
    """The interventions that turn one state into the other."""
    changed_tables = [old.tobytes() != new.tobytes() for old, new in zip(before, after, strict=True)]
    changes = [
        (tick, field, slot, after[table][name][slot])
        for field, (table, name) in enumerate(_TARGETS)
        if changed_tables[table]
        for slot in np.flatnonzero(before[table][name] != after[table][name])
    ]
    return np.array(changes, INTERVENTIONS.dtype)


def spawns_between(before: State, after: State) -> Rows:
    """A `spawn` event for each entity that only the later state has."""
    old, new = before.entities, after.entities
    spawned = new[(new["kind"] != EMPTY) & ((old["kind"] == EMPTY) | (old["entity_id"] != new["entity_id"]))]
    events = EVENTS.empty(len(spawned))
    events["kind"] = Event.SPAWN
    events["target_id"] = events["effect_id"] = NOBODY
    events["source_id"], events["x"], events["y"] = spawned["entity_id"], spawned["x"], spawned["y"]
    return events


def apply_interventions(state: State, interventions: Rows) -> None:
    for _, field, slot, value in interventions.tolist():
        if field >= len(STATE_FIELDS) or slot >= len(state[_TARGETS[field][0]]):
            raise InputError(f"An intervention names field {field} of slot {slot}, which the state does not have.")
        table, name = _TARGETS[field]
        state[table][name][slot] = value
