"""Hands actors' orders to the compiled drivers, and calls the policies that are written in Python."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from ...engine_bridge.errors import InputError
from ...engine_bridge.iso.codes import Driver, Event
from ...engine_bridge.iso.declaration import SPEC
from ...engine_bridge.iso.drivers.memory import Order, Task
from ...engine_bridge.iso.loop import Until
from ...engine_bridge.iso.session import IsoSession
from ...engine_bridge.iso.state import ACTIONS, EMPTY
from ..arguments import code_of
from ..staging.counterfactuals import Input, action_row

Command: TypeAlias = Order | str | Callable[[], Input | None]
"""An order, a hero's style, or a function that gives each tick's input."""


class Orders:
    def __init__(self, session: IsoSession) -> None:
        self._session = session
        self._waiting: dict[int, Command] = {}
        self._policies: dict[int, Callable[[], Input | None]] = {}
        self._is_asking = False

    def give(self, entity: int, command: Command) -> None:
        """It takes effect with the next `run`, so that none is used up during the warm-up."""
        self._waiting[entity] = command

    def is_done(self, entity: int) -> bool:
        return (
            entity not in self._waiting and entity not in self._policies and self._session.task_of(entity) == Task.STAND
        )

    def run(self, ticks: int, stop_at: Sequence[str] = ()) -> None:
        """Simulate this many ticks, or fewer if an event of a kind in `stop_at` may have come."""
        if self._is_asking:
            raise InputError("A policy gives one tick's input, and cannot run the stage itself.")
        until = Until(sum({1 << code_of("event", kind, Event.names()) for kind in stop_at}))
        end = self._session.tick + ticks
        self._hand_over()
        while self._policies and self._session.tick < end:
            self._step_policies()
            self._hand_over()
            if until.kinds:
                return
        if end > self._session.tick:
            self._session.run(end - self._session.tick, until)

    def _hand_over(self) -> None:
        present = self._present() if self._waiting else []
        for entity, command in self._waiting.items():
            self._policies.pop(entity, None)
            if entity not in present:
                continue
            if callable(command):
                self._policies[entity] = command
            elif isinstance(command, str):
                self._session.set_style(entity, command)
            else:
                self._session.set_order(entity, command)
        self._waiting.clear()

    def _step_policies(self) -> None:
        present, self._is_asking = self._present(), True
        try:
            given = {entity: policy() for entity, policy in self._policies.items() if entity in present}
        finally:
            self._is_asking = False
        actions = ACTIONS.empty(len(given))
        for place, (entity, values) in enumerate(given.items()):
            actions[place : place + 1] = action_row(SPEC, entity, {} if values is None else values)
        actions["driver"] = Driver.CALLBACK
        self._session.step(actions)

    def _present(self) -> list[int]:
        entities = self._session.state.entities
        return list(entities["entity_id"][entities["kind"] != EMPTY].tolist())
