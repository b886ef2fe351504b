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
        for index in range(len(given)):
            slot = slot_of(state.entities, given[index].entity_id)
            if slot != NO_SLOT:
                work.inputs[slot] = given[index]
        write_state(tape, state)
        write_actions(tape, state, work.inputs)
        decide(state, work.inputs, work.decisions, work.bodies, rules, cells, log)
        apply_decisions(state, work.inputs, work.decisions, rules, cells, log)
        is_leaving = apply_world_rules(state, rules, cells, log)
        was_seen = _close_events(log, first_event, state.world[0].tick - 1, until)
        if is_leaving:
            return Stop.PORTAL.value
        if was_seen:
            return Stop.EVENT.value
    return Stop.TIME_UP.value


@subkernel
def _close_events(log: EventLog, first: int, tick: int, until: Until) -> bool:
    """Give the new events their tick, and say whether one is what the caller waits for."""
    was_seen = False
    for event in log.rows[first : log.used[0]]:
        event.tick = tick
        is_from = until.source_id == NOBODY or until.source_id == event.source_id
        is_to = until.target_id == NOBODY or until.target_id == event.target_id
        if (until.kinds >> event.kind) & 1 and is_from and is_to:
            was_seen = True
    return was_seen
