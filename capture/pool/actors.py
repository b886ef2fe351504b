"""The set of Ray actors: starts as many as there is work for, and stops those that died or may not work."""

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
_FAILED_ROUNDS_OF_STARTING = 10

_RemoteWorker: Any = ray.remote(Worker)


@dataclasses.dataclass(eq=False)
class Actor:
    handle: Any
    node_id: str | None = None
    """None until the actor has found a core and started."""
    job_name: str | None = None
    idle_since: float = 0.0


class Actors:
    def __init__(self, nodes: Nodes, limit: int | None, elastic: bool) -> None:
        self.nodes = nodes
        self.idle: deque[Actor] = deque()
        self._limit = limit
        self._elastic = elastic
        self._all: set[Actor] = set()
        self._starting: set[Actor] = set()
        self._replies: queue.SimpleQueue[tuple[Actor, futures.Future[Any]]] = queue.SimpleQueue()
        self._start_error: RayError | None = None
        self._failed_rounds = 0

    @property
    def capacity(self) -> int:
        """How many actors to ask for, given the work. Those that find no core are the demand an autoscaler sees."""
        cores = self.nodes.cores
        return self._limit or cores + max(4, cores // 4)

    def expect(self, actor: Actor, call: Any) -> None:
        """Have the reply to this call come out of `replies`. Unlike `ray.wait`, its cost is flat in the actors."""
        call.future().add_done_callback(lambda reply: self._replies.put((actor, reply)))

    def replies(self, timeout: float) -> Iterator[tuple[Actor, "futures.Future[Any]"]]:
        """Wait for a reply, then give all that have come from working actors."""
        try:
            arrived = [self._replies.get(timeout=timeout)]
        except queue.Empty:
            return
        arrived += [self._replies.get() for _ in range(self._replies.qsize())]
        for actor, reply in arrived:
            if actor in self._starting:
                self._note_started(actor, reply)
            elif actor in self._all:
                yield actor, reply

    def mark_idle(self, actor: Actor) -> None:
        actor.idle_since = time.monotonic()
        self.idle.append(actor)

    def stop(self, actor: Actor) -> None:
        self._all.discard(actor)
        self._starting.discard(actor)
        ray.kill(actor.handle)

    def resize(self, tasks: int) -> None:
        """Fit the actors to this many unfinished tasks, and to the nodes that there are now."""
        self._require_progress_in_starting()
        for actor in [actor for actor in self._starting if actor.node_id]:
            self._place(actor)
        self._stop_idle(lambda actor: not self.nodes.is_admitted(actor.node_id))
        wanted = min(tasks, self.capacity)
        for _ in range(wanted - len(self._all)):
            self._start()
        if self._elastic:
            self.withdraw_demand(wanted)
            self._stop_idle(lambda actor: time.monotonic() - actor.idle_since > _IDLE_SECONDS)

    def withdraw_demand(self, wanted: int) -> None:
        """Cancel actors that have neither a core nor a task waiting for them, so that no node is bought for them."""
        surplus = max(0, len(self._all) - max(wanted, self.nodes.cores))
        for actor in [actor for actor in self._starting if not actor.node_id][:surplus]:
            self.stop(actor)

    def close(self) -> None:
        for actor in list(self._all):
            self.stop(actor)

    def _start(self) -> None:
        refused = self.nodes.refused
        selector = {"ray.io/node-id": f"!in({','.join(refused)})"} if refused else None
        # Task events would list every progress report in Ray's dashboard, and slow the driver.
        options = _RemoteWorker.options(
            num_cpus=1, num_gpus=int(self.nodes.with_gpus), label_selector=selector, enable_task_events=False
        )
        actor = Actor(options.remote())
        self._all.add(actor)
        self._starting.add(actor)
        self.expect(actor, actor.handle.node_id.remote())

    def _note_started(self, actor: Actor, reply: "futures.Future[str]") -> None:
        try:
            actor.node_id = reply.result()
        except RayError as error:
            self._start_error = error
            self.stop(actor)
        else:
            self._failed_rounds = 0
            if self.nodes.is_admitted(actor.node_id):
                self._place(actor)

    def _place(self, actor: Actor) -> None:
        if self.nodes.is_admitted(actor.node_id):
            self._starting.remove(actor)
            self.mark_idle(actor)
        elif not self.nodes.is_undecided(actor.node_id):
            self.stop(actor)

    def _stop_idle(self, is_unwanted: Callable[[Actor], bool]) -> None:
        for actor in [actor for actor in self.idle if is_unwanted(actor)]:
            self.idle.remove(actor)
            self.stop(actor)

    def _require_progress_in_starting(self) -> None:
        error, self._start_error = self._start_error, None
        self._failed_rounds += error is not None
        if error and self._failed_rounds >= _FAILED_ROUNDS_OF_STARTING and self._all == self._starting:
            raise IsoloomError(f"Workers keep dying as they start. Try --workers 0. Ray says: {error}")
