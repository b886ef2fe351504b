"""The growing arrays that an episode is recorded into."""

from typing import NamedTuple

import numpy as np

from ..compilation import kernel, subkernel
from ..records import Rows
from .event_log import MOST_EVENTS_IN_A_TICK, EventLog
from .slots import is_alive
from .state import ACTIONS, EFFECT_SLOTS, EFFECTS, EMPTY, ENTITIES, ENTITY_SLOTS, EVENTS, HERO_SLOTS, WORLD, State

FIRST_TICKS = 256
"""A new tape has room for about this many busy ticks."""


class Track(NamedTuple):
    rows: Rows
    used: Rows


class Tape(NamedTuple):
    """The current state is not on the tape until the step that leaves it begins: it can still be edited."""

    world: Track
    entities: Track
    effects: Track
    actions: Track
    events: EventLog


_SPECS = (WORLD, ENTITIES, EFFECTS, ACTIONS, EVENTS)
_MOST_IN_A_TICK = (1, ENTITY_SLOTS, EFFECT_SLOTS, ENTITY_SLOTS, MOST_EVENTS_IN_A_TICK)
_USUAL_IN_A_TICK = (1, ENTITY_SLOTS, 16, ENTITY_SLOTS, 4)


def copy_rows(rows: Rows, room: int = 0) -> Rows:
    """A copy with `room` unset rows after it. Copying bytes is far quicker than numpy's field-by-field copy."""
    copy = np.empty(len(rows) + room, rows.dtype)
    copy[: len(rows)].view(np.uint8)[:] = np.ascontiguousarray(rows).view(np.uint8)
    return copy


def tape_from(tables: dict[str, Rows], ticks: int = FIRST_TICKS) -> Tape:
    """A tape that starts with these rows, and has room for about `ticks` more ticks."""
    tracks = []
    for spec, most, usual in zip(_SPECS, _MOST_IN_A_TICK, _USUAL_IN_A_TICK, strict=True):
        rows = tables.get(spec.name, spec.empty())
        tracks.append((copy_rows(rows, 3 * most + ticks * usual), np.array([len(rows)], np.int64)))
    return Tape(Track(*tracks[0]), Track(*tracks[1]), Track(*tracks[2]), Track(*tracks[3]), EventLog(*tracks[4]))


def tables_on(tape: Tape) -> dict[str, Rows]:
    """Views of the rows so far."""
    return {spec.name: rows[: used[0]] for spec, (rows, used) in zip(_SPECS, tape, strict=True)}


@kernel
def has_room(tape: Tape) -> bool:
    """Whether one more step fits, and after it the last state and an intervention's events."""
    return bool(
        len(tape.world.rows) - tape.world.used[0] >= 2
        and len(tape.entities.rows) - tape.entities.used[0] >= 2 * ENTITY_SLOTS
        and len(tape.effects.rows) - tape.effects.used[0] >= 2 * EFFECT_SLOTS
        and len(tape.actions.rows) - tape.actions.used[0] >= ENTITY_SLOTS
        and len(tape.events.rows) - tape.events.used[0] >= 2 * MOST_EVENTS_IN_A_TICK
    )


@kernel
def write_state(tape: Tape, state: State) -> None:
    tape.world.rows[tape.world.used[0]] = state.world[0]
    tape.world.used[0] += 1
    _write_occupied(tape.entities, state.entities)
    _write_occupied(tape.effects, state.effects)


@subkernel
def _write_occupied(track: Track, slots: Rows) -> None:
    used = track.used[0]
    for slot in range(len(slots)):
        if slots[slot].kind != EMPTY:
            track.rows[used] = slots[slot]
            used += 1
    track.used[0] = used


@subkernel
def write_actions(tape: Tape, state: State, inputs: Rows) -> None:
    for slot in range(ENTITY_SLOTS):
        entity = state.entities[slot]
        if is_alive(entity) or (slot < HERO_SLOTS and entity.kind != EMPTY):
            inputs[slot].tick = state.world[0].tick
            tape.actions.rows[tape.actions.used[0]] = inputs[slot]
            tape.actions.used[0] += 1
