"""The compiled halves of a tick, before and after a model has decided what moves and what is hit."""

from ..compilation import kernel
from ..records import Rows
from .drivers.choose import choose_inputs
from .drivers.memory import Drivers
from .event_log import EventLog
from .geometry import CELL
from .loop import Buffers, Until, close_step, open_step
from .rulebook import Rules
from .state import EMPTY, Decisions, State
from .update import apply_decisions
from .world_rules import apply_world_rules


@kernel
def begin_tick(
    state: State, drivers: Drivers, rules: Rules, cells: Rows, buffers: Buffers, inputs: Rows, given: Rows
) -> None:
    choose_inputs(state, drivers, rules, cells, inputs)
    open_step(state, buffers, inputs, given)


@kernel
def end_tick(
    state: State,
    inputs: Rows,
    decisions: Decisions,
    events: Rows,
    rules: Rules,
    cells: Rows,
    log: EventLog,
    until: Until,
) -> int:
    first_event = log.used[0]
    for index in range(len(events)):
        log.rows[first_event + index] = events[index]
    log.used[0] += len(events)
    apply_decisions(state, inputs, decisions, rules, cells, log)
    for entity in state.entities:
        # A model may walk through the outer wall, and compiled code indexes the map unchecked.
        if entity.kind != EMPTY:
            entity.x = min(max(entity.x, 0), cells.shape[1] * CELL - 1)
            entity.y = min(max(entity.y, 0), cells.shape[0] * CELL - 1)
    is_leaving = apply_world_rules(state, rules, cells, log)
    return close_step(log, first_event, state.world[0].tick - 1, until, is_leaving)
