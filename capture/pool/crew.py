"""The set of actors: hires as many as there is work for, and lets go of those that died or may not work."""

import dataclasses
import queue
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import Any

import ray
from ray.exceptions import RayError

from ...engine_bridge.errors import IsoloomError
from .nodes import Nodes
from .worker import Worker

_IDLE_SECONDS = 120.0  # then a shared cluster gets the core back
_FAILED_ROUNDS_OF_HIRING = 10

_Actor: Any = ray.remote(Worker)


@dataclasses.dataclass(eq=False)
class Member:
    actor: Any
    node_id: str | None = None
    """None until the actor has found a core and started."""
    job_name: str | None = None
    idle_since: float = 0.0


class Crew:
    def __init__(self, nodes: Nodes, limit: int | None, elastic: bool) -> None:
        self.nodes = nodes
        self.idle: deque[Member] = deque()
        self._limit = limit
        self._elastic = elastic
        self._members: set[Member] = set()
        self._newcomers: set[Member] = set()
        self._replies: queue.SimpleQueue[tuple[Member, futures.Future[Any]]] = queue.SimpleQueue()
        self._start_error: RayError | None = None
        self._failed_rounds = 0

    @property
    def capacity(self) -> int:
        """How many actors to ask for, given the work. Those that find no core are the demand an autoscaler sees."""
        cores = self.nodes.cores
        return self._limit or cores + max(4, cores // 4)

    def expect(self, member: Member, call: Any) -> None:
        """Have the reply to this call come out of `replies`. Unlike `ray.wait`, it costs the same for any crew."""
        call.future().add_done_callback(lambda reply: self._replies.put((member, reply)))

    def replies(self, timeout: float) -> Iterator[tuple[Member, "futures.Future[Any]"]]:
        """Wait for a reply, then give all that have come from working members."""
        try:
            arrived = [self._replies.get(timeout=timeout)]
        except queue.Empty:
            return
        arrived += [self._replies.get() for _ in range(self._replies.qsize())]
        for member, reply in arrived:
            if member in self._newcomers:
                self._welcome(member, reply)
            elif member in self._members:
                yield member, reply

    def rest(self, member: Member) -> None:
        member.idle_since = time.monotonic()
        self.idle.append(member)

    def dismiss(self, member: Member) -> None:
        self._members.discard(member)
        self._newcomers.discard(member)
        ray.kill(member.actor)

    def resize(self, tasks: int) -> None:
        """Fit the crew to this many unfinished tasks, and to the nodes that there are now."""
        self._require_progress_in_hiring()
        for member in [member for member in self._newcomers if member.node_id]:
            self._place(member)
        self._dismiss_idle(lambda member: not self.nodes.is_admitted(member.node_id))
        wanted = min(tasks, self.capacity)
        for _ in range(wanted - len(self._members)):
            self._hire()
        if self._elastic:
            self.withdraw_demand(wanted)
            self._dismiss_idle(lambda member: time.monotonic() - member.idle_since > _IDLE_SECONDS)

    def withdraw_demand(self, wanted: int) -> None:
        """Cancel actors that have neither a core nor a task waiting for them, so that no node is bought for them."""
        surplus = max(0, len(self._members) - max(wanted, self.nodes.cores))
        for member in [member for member in self._newcomers if not member.node_id][:surplus]:
            self.dismiss(member)

    def close(self) -> None:
        for member in list(self._members):
            self.dismiss(member)

    def _hire(self) -> None:
        refused = self.nodes.refused
        selector = {"ray.io/node-id": f"!in({','.join(refused)})"} if refused else None
        # Task events would list every progress report in Ray's dashboard, and slow the driver.
        actor = _Actor.options(
            num_cpus=1, num_gpus=int(self.nodes.with_gpus), label_selector=selector, enable_task_events=False
        )
        member = Member(actor.remote())
        self._members.add(member)
        self._newcomers.add(member)
        self.expect(member, member.actor.node_id.remote())

    def _welcome(self, member: Member, reply: "futures.Future[str]") -> None:
        try:
            member.node_id = reply.result()
        except RayError as error:
            self._start_error = error
            self.dismiss(member)
        else:
            self._failed_rounds = 0
            if self.nodes.is_admitted(member.node_id):
                self._place(member)

    def _place(self, member: Member) -> None:
        if self.nodes.is_admitted(member.node_id):
            self._newcomers.remove(member)
            self.rest(member)
        elif not self.nodes.is_undecided(member.node_id):
            self.dismiss(member)

    def _dismiss_idle(self, is_unwanted: Callable[[Member], bool]) -> None:
        for member in [member for member in self.idle if is_unwanted(member)]:
            self.idle.remove(member)
            self.dismiss(member)

    def _require_progress_in_hiring(self) -> None:
        error, self._start_error = self._start_error, None
        self._failed_rounds += error is not None
        if error and self._failed_rounds >= _FAILED_ROUNDS_OF_HIRING and self._members == self._newcomers:
            raise IsoloomError(f"Workers keep dying as they start. Try --workers 0. Ray says: {error}")
