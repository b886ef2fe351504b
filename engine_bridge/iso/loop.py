"""The fast loop, which runs every phase for many ticks a call, and the growing buffers that it records into."""

from enum import auto
from typing import NamedTuple

import numpy as np

from ..compilation import kernel, subkernel
from ..records import NOBODY, Rows
from .codes import Code
from .drivers.choose import choose_inputs
from .drivers.memory import Drivers
from .dynamics.decide import decide
from .event_log import MOST_EVENTS_IN_A_TICK, EventLog, RowBuffer
from .rulebook import Rules
from .slots import NO_SLOT, is_alive, slot_of
from .state import (
    ACTIONS,
    EFFECT_SLOTS,
    EFFECTS,
    EMPTY,
    ENTITIES,
    ENTITY_SLOTS,
    EVENTS,
    HERO_SLOTS,
    WORLD,
    Decisions,
    State,
)
from .update import apply_decisions
from .world_rules import apply_world_rules

FIRST_TICKS = 512
"""New buffers have room for about this many busy ticks."""


class Buffers(NamedTuple):
    """The current state is not in them until the step that leaves it begins: it can still be edited."""

    world: RowBuffer
    entities: RowBuffer
    effects: RowBuffer
    actions: RowBuffer
    events: EventLog


_SPECS = (WORLD, ENTITIES, EFFECTS, ACTIONS, EVENTS)
_MOST_IN_A_TICK = (1, ENTITY_SLOTS, EFFECT_SLOTS, ENTITY_SLOTS, MOST_EVENTS_IN_A_TICK)
_USUAL_IN_A_TICK = (1, ENTITY_SLOTS, 16, ENTITY_SLOTS, 4)


def copy_rows(rows: Rows, room: int = 0) -> Rows:
    """A copy with `room` unset rows after it. Copying bytes is far quicker than numpy's field-by-field copy."""
    copy = np.empty(len(rows) + room, rows.dtype)
    if len(rows):
        np.frombuffer(copy, np.uint8, rows.nbytes)[:] = np.frombuffer(np.ascontiguousarray(rows), np.uint8)
    return copy


def buffers_from(tables: dict[str, Rows], ticks: int = FIRST_TICKS) -> Buffers:
    """Buffers that start with these rows, and have room for about `ticks` more ticks."""
    parts = []
    for spec, most, usual in zip(_SPECS, _MOST_IN_A_TICK, _USUAL_IN_A_TICK, strict=True):
        room, used = 3 * most + ticks * usual, np.zeros(1, np.int64)
        if spec.name in tables:
            used[0] = len(tables[spec.name])
        parts.append(RowBuffer(copy_rows(tables[spec.name], room) if used[0] else np.empty(room, spec.dtype), used))
    return Buffers(*parts)


def tables_in(buffers: Buffers) -> dict[str, Rows]:
    """Views of the rows so far."""
    return {spec.name: rows[: used.item()] for spec, (rows, used) in zip(_SPECS, buffers, strict=True)}


@kernel
def has_room(buffers: Buffers) -> bool:
    """Whether one more step fits, and after it the last state and an intervention's events."""
    return bool(
        len(buffers.world.rows) - buffers.world.used[0] >= 2
        and len(buffers.entities.rows) - buffers.entities.used[0] >= 2 * ENTITY_SLOTS
        and len(buffers.effects.rows) - buffers.effects.used[0] >= 2 * EFFECT_SLOTS
        and len(buffers.actions.rows) - buffers.actions.used[0] >= ENTITY_SLOTS
        and len(buffers.events.rows) - buffers.events.used[0] >= 2 * MOST_EVENTS_IN_A_TICK
    )


@kernel
def write_state(buffers: Buffers, state: State) -> None:
    buffers.world.rows[buffers.world.used[0]] = state.world[0]
    buffers.world.used[0] += 1
    _write_occupied(buffers.entities, state.entities)
    _write_occupied(buffers.effects, state.effects)


@subkernel
def _write_occupied(buffer: RowBuffer, slots: Rows) -> None:
    used = buffer.used[0]
    for slot in range(len(slots)):
        if slots[slot].kind != EMPTY:
            buffer.rows[used] = slots[slot]
            used += 1
    buffer.used[0] = used


@subkernel
def write_actions(buffers: Buffers, state: State, inputs: Rows) -> None:
    for slot in range(ENTITY_SLOTS):
        entity = state.entities[slot]
        if is_alive(entity) or (slot < HERO_SLOTS and entity.kind != EMPTY):
            inputs[slot].tick = state.world[0].tick
            buffers.actions.rows[buffers.actions.used[0]] = inputs[slot]
            buffers.actions.used[0] += 1


class Until(NamedTuple):
    """An event to stop after. Either id may be `NOBODY`, which matches anyone."""

    kinds: int = 0
    """A bit for each `Event` code."""
    source_id: int = NOBODY
    target_id: int = NOBODY


class Stop(Code):
    """Why the loop returned."""

    TIME_UP = auto()
    EVENT = auto()
    BUFFERS_FULL = auto()
    PORTAL = auto()
    """The last tick is unfinished: the heroes are due on the next map."""


class Workspace(NamedTuple):
    inputs: Rows
    decisions: Decisions
    bodies: Rows


@kernel
def run_ticks(
    state: State,
    drivers: Drivers,
    rules: Rules,
    cells: Rows,
    buffers: Buffers,
    work: Workspace,
    given: Rows,
    last_tick: int,
    until: Until,
) -> int:
    """Step and record up to `last_tick`, with the `given` actions in place of those entities' drivers' own."""
    log = buffers.events
    while state.world[0].tick < last_tick:
        if not has_room(buffers):
            return Stop.BUFFERS_FULL.value
        first_event = log.used[0]
        choose_inputs(state, drivers, rules, cells, work.inputs)
        open_step(state, buffers, work.inputs, given)
        decide(state, work.inputs, work.decisions, work.bodies, rules, cells, log)
        apply_decisions(state, work.inputs, work.decisions, rules, cells, log)
        is_leaving = apply_world_rules(state, rules, cells, log)
        stop = close_step(log, first_event, state.world[0].tick - 1, until, is_leaving)
        if stop != Stop.TIME_UP:
            return stop
    return Stop.TIME_UP.value


@subkernel
def open_step(state: State, buffers: Buffers, inputs: Rows, given: Rows) -> None:
    """Put the `given` actions in place of the drivers' own, and record the state with its actions."""
    for index in range(len(given)):
        slot = slot_of(state.entities, given[index].entity_id)
        if slot != NO_SLOT:
            inputs[slot] = given[index]
    write_state(buffers, state)
    write_actions(buffers, state, inputs)


@kernel
def close_step(log: EventLog, first_event: int, tick: int, until: Until, is_leaving: bool) -> int:
    """Give the step's events their tick. Returns a `Stop`, which is `TIME_UP` where there is no reason to stop."""
    events = log.rows[first_event : log.used[0]]
    for event in events:
        event.tick = tick
    if is_leaving:
        return Stop.PORTAL.value
    return Stop.EVENT.value if _has_awaited(events, until) else Stop.TIME_UP.value


@subkernel
def _has_awaited(events: Rows, until: Until) -> bool:
    for event in events:
        is_from = until.source_id == NOBODY or until.source_id == event.source_id
        is_to = until.target_id == NOBODY or until.target_id == event.target_id
        if (until.kinds >> event.kind) & 1 and is_from and is_to:
            return True
    return False
