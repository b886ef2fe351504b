"""A session in which models take the place of the dynamics, of the scripted creatures, or of both.

A model's call costs much the same for one world as for several, so the sessions of one engine can step together.
"""

from collections.abc import Sequence
from typing import Any, Protocol, Self

import numpy as np

from ..records import MapRecord, Rows
from ..tokens.excerpts import join_rows
from .declaration import check_rows
from .drivers.memory import Task
from .learned_tick import begin_tick, end_tick
from .loop import Stop, Until, has_room
from .session import IsoSession
from .state import ACTIONS, Decisions, State

_NO_EVENT = Until()


class Dynamics(Protocol):
    """One episode's."""

    @classmethod
    def decide(cls, worlds: Sequence[tuple[Self, State, Rows, MapRecord]]) -> Sequence[tuple[Decisions, Rows]]:
        """For each world, from this tick's rows of `actions`: the decisions, and its `blocked`, `hit` and `heal`."""


class Creatures(Protocol):
    """One episode's."""

    @classmethod
    def drive(cls, worlds: Sequence[tuple[Self, State, Rows, Rows]]) -> Sequence[Rows]:
        """For each world, from its cells and a flag for each slot: rows of `actions` for those living non-heroes."""


class LearnedSession(IsoSession):
    """Orders, edits, recording, the state update and the world rules are those of any session."""

    def __init__(self, dynamics: Dynamics | None, creatures: Creatures | None, *session: Any) -> None:
        super().__init__(*session)
        self._dynamics, self._creatures = dynamics, creatures

    @classmethod
    def step_together(cls, sessions: Sequence[Self], actions: Sequence[Rows], ticks: int = 1) -> None:
        """As `step` on each of these sessions of one engine, with each model called for all of them at once."""
        if not sessions:
            return
        for rows in actions:
            check_rows(rows, ACTIONS)
        for _ in range(ticks):
            for session in sessions:
                session._unedited = None
                if not has_room(session._buffers):
                    session._grow_buffers()
            for session, stop in zip(sessions, cls._tick(sessions, actions, _NO_EVENT), strict=True):
                if stop == Stop.PORTAL:
                    session._take_portal(_NO_EVENT)

    def _run_ticks(self, given: Rows, last_tick: int, until: Until) -> int:
        while self.tick < last_tick:
            if not has_room(self._buffers):
                return Stop.BUFFERS_FULL
            (stop,) = self._tick([self], [given], until)
            if stop != Stop.TIME_UP:
                return stop
        return Stop.TIME_UP

    @classmethod
    def _tick(cls, sessions: Sequence[Self], given: Sequence[Rows], until: Until) -> list[int]:
        """Each session's `Stop`."""
        creatures: Any = sessions[0]._creatures
        dynamics: Any = sessions[0]._dynamics
        if creatures:
            driven = creatures.drive([(one._creatures, one.state, one.map.cells, one._unordered()) for one in sessions])
            given = [join_rows(both) for both in zip(driven, given, strict=True)]
        pairs = zip(sessions, given, strict=True)
        if not dynamics:
            return [IsoSession._run_ticks(one, rows, one.tick + 1, until) for one, rows in pairs]
        decided = dynamics.decide([(one._dynamics, one.state, one._begin_tick(rows), one.map) for one, rows in pairs])
        return [one._end_tick(own[0], own[1], until) for one, own in zip(sessions, decided, strict=True)]

    def _unordered(self) -> Rows:
        """For each slot, whether it plays on its own and not under an order."""
        memories = self._memories
        is_known = memories["entity_id"] == self.state.entities["entity_id"]
        fights = (memories["task"] == Task.FIGHT.value) & (memories["ticks"] != 0)
        return np.where(is_known, fights, self._default_task == Task.FIGHT)

    def _begin_tick(self, given: Rows) -> Rows:
        """Returns the tick's rows of `actions`."""
        rows, used = self._buffers.actions
        first = used[0]
        begin_tick(self.state, self._drivers, self.rules, self.map.cells, self._buffers, self._work.inputs, given)
        return rows[first : used[0]]

    def _end_tick(self, decisions: Decisions, events: Rows, until: Until) -> int:
        inputs, log = self._work.inputs, self._buffers.events
        return end_tick(self.state, inputs, decisions, events, self.rules, self.map.cells, log, until)
