"""The fast loop: drivers, dynamics, state update and world rules, fused, for many ticks a call."""

from enum import auto
from typing import NamedTuple

from ..compilation import kernel, subkernel
from ..records import NOBODY, Rows
from .codes import Code
from .drivers.choose import choose_inputs
from .drivers.minds import Drivers
from .dynamics.decide import decide
from .event_log import EventLog
from .rulebook import Rules
from .slots import NO_SLOT, slot_of
from .state import Decisions, State
from .tape import Tape, has_room, write_actions, write_state
from .update import apply_decisions
from .world_rules import apply_world_rules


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
    TAPE_FULL = auto()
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
    tape: Tape,
    work: Workspace,
    given: Rows,
    last_tick: int,
    until: Until,
) -> int:
    """Step and record up to `last_tick`, with the `given` actions in place of those entities' drivers' own."""
    log = tape.events
    while state.world[0].tick < last_tick:
        if not has_room(tape):
            return Stop.TAPE_FULL.value
        first_event = log.used[0]
        choose_inputs(state, drivers, rules, cells, work.inputs)
        open_step(state, tape, work.inputs, given)
        decide(state, work.inputs, work.decisions, work.bodies, rules, cells, log)
        apply_decisions(state, work.inputs, work.decisions, rules, cells, log)
        is_leaving = apply_world_rules(state, rules, cells, log)
        stop = close_step(log, first_event, state.world[0].tick - 1, until, is_leaving)
        if stop != Stop.TIME_UP:
            return stop
    return Stop.TIME_UP.value


@subkernel
def open_step(state: State, tape: Tape, inputs: Rows, given: Rows) -> None:
    """Put the `given` actions in place of the drivers' own, and record the state with its actions."""
    for index in range(len(given)):
        slot = slot_of(state.entities, given[index].entity_id)
        if slot != NO_SLOT:
            inputs[slot] = given[index]
    write_state(tape, state)
    write_actions(tape, state, inputs)


@subkernel
def close_step(log: EventLog, first_event: int, tick: int, until: Until, is_leaving: bool) -> int:
    """Give the step's events their tick. Returns a `Stop`, which is `TIME_UP` where there is no reason to stop."""
    events = log.rows[first_event : log.used[0]]
    for event in events:
        event.tick = tick
    if is_leaving:
        return Stop.PORTAL.value
    return Stop.EVENT.value if has_awaited(events, until) else Stop.TIME_UP.value


@kernel
def has_awaited(events: Rows, until: Until) -> bool:
    for event in events:
        is_from = until.source_id == NOBODY or until.source_id == event.source_id
        is_to = until.target_id == NOBODY or until.target_id == event.target_id
        if (until.kinds >> event.kind) & 1 and is_from and is_to:
            return True
    return False
