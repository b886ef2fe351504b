"""A session in which models take the place of the dynamics, of the scripted creatures, or of both."""

from typing import Any, Protocol

import numpy as np

from ..compilation import kernel
from ..records import MapRecord, Rows
from .drivers.choose import choose_inputs
from .drivers.memory import Drivers, Task
from .event_log import EventLog
from .geometry import CELL
from .loop import Buffers, Stop, Until, close_step, has_room, open_step
from .rulebook import Rules
from .session import IsoSession
from .state import EMPTY, Decisions, State
from .update import apply_decisions
from .world_rules import apply_world_rules


class Dynamics(Protocol):
    def decide(self, state: State, actions: Rows, level: MapRecord) -> tuple[Decisions, Rows]:
        """The decisions for this tick's rows of `actions`, and its `blocked`, `hit` and `heal` events."""


class Creatures(Protocol):
    def actions(self, state: State, cells: Rows, among: Rows) -> Rows:
        """Rows of `actions` for the living non-heroes whose slot is true in `among`."""


class LearnedSession(IsoSession):
    """Orders, edits, recording, the state update and the world rules are those of any session."""

    def __init__(self, dynamics: Dynamics | None, creatures: Creatures | None, *session: Any) -> None:
        super().__init__(*session)
        self._dynamics, self._creatures = dynamics, creatures

    def _run_ticks(self, given: Rows, last_tick: int, until: Until) -> int:
        while self.tick < last_tick:
            if not has_room(self._buffers):
                return Stop.BUFFERS_FULL
            chosen = given
            if self._creatures:
                chosen = np.concatenate([self._creatures.actions(self.state, self.map.cells, self._unordered()), given])
            if self._dynamics:
                stop = self._step_with(self._dynamics, chosen, until)
            else:
                stop = super()._run_ticks(chosen, self.tick + 1, until)
            if stop != Stop.TIME_UP:
                return stop
        return Stop.TIME_UP

    def _unordered(self) -> Rows:
        """For each slot, whether it plays on its own and not under an order."""
        memories = self._memories
        is_known = memories["entity_id"] == self.state.entities["entity_id"]
        return np.where(
            is_known, (memories["task"] == Task.FIGHT) & (memories["ticks"] != 0), self._default_task == Task.FIGHT
        )

    def _step_with(self, dynamics: Dynamics, given: Rows, until: Until) -> int:
        state, buffers, inputs, cells = self.state, self._buffers, self._work.inputs, self.map.cells
        first_action = int(buffers.actions.used[0])
        _begin_tick(state, self._drivers, self.rules, cells, buffers, inputs, given)
        decisions, events = dynamics.decide(
            state, buffers.actions.rows[first_action : buffers.actions.used[0]], self.map
        )
        return _end_tick(state, inputs, decisions, events, self.rules, cells, buffers.events, until)


@kernel
def _begin_tick(
    state: State, drivers: Drivers, rules: Rules, cells: Rows, buffers: Buffers, inputs: Rows, given: Rows
) -> None:
    choose_inputs(state, drivers, rules, cells, inputs)
    open_step(state, buffers, inputs, given)


@kernel
def _end_tick(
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
