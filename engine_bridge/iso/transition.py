"""Changes of state that run no dynamics: a step from decisions made elsewhere, and interventions."""

from collections.abc import Callable

import numpy as np

from ..errors import InputError
from ..records import NOBODY, MapRecord, Rows
from .codes import Event
from .event_log import EventLog
from .looks import ENVIRONMENTS
from .rulebook import Rules
from .state import EMPTY, EVENTS, INTERVENTIONS, STATE_FIELDS, STATE_TABLES, Decisions, State
from .update import apply_decisions
from .world_rules import apply_world_rules, arrive

FindMap = Callable[[int], MapRecord]


def advance(state: State, inputs: Rows, decisions: Decisions, rules: Rules, find_map: FindMap, log: EventLog) -> None:
    """Turn state t into state t + 1, in place, with no movement, collision or combat code.

    `inputs` has an action row for each entity slot. The log is left holding this step's events.
    """
    level = find_map(int(state.world["map_id"][0]))
    log.used[0] = 0
    apply_decisions(state, inputs, decisions, rules, level.cells, log)
    if apply_world_rules(state, rules, level.cells, log):
        enter_map(state, rules, find_map(level.next_map_id), log)


def enter_map(state: State, rules: Rules, level: MapRecord, log: EventLog) -> None:
    arrive(state, rules, level.cells, log, level.map_id, ENVIRONMENTS.index(level.environment))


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
