"""One run on the actors: hands out tasks, watches each attempt, and decides what its end means."""

import dataclasses
import itertools
import pickle
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import Generic

import ray
from ray.exceptions import ActorUnavailableError, RayError

from ...engine_bridge.cache import report_compiling
from .actors import Actor, Actors
from .interface import OnProgress, Outcome, Retries, Task, TaskFailure, Value, WarmUp, crash, hang
from .worker import Job, Report, pickled

_ROUND_SECONDS = 0.5
_REPORTS_A_SECOND = 200  # over all workers, however many
_WARM_UP_SECONDS = 1800.0
_MOST_LOST_NODES = 20  # for one task; by then it is what brings them down
_NOTICE_SECONDS = 30.0

_attempt_numbers = itertools.count()


@dataclasses.dataclass
class _Retries(Retries[Task]):
    crash_sites: list[tuple[str | None, TaskFailure]] = dataclasses.field(default_factory=list)
    lost_nodes: int = 0


@dataclasses.dataclass
class _Attempt(Generic[Task]):
    retries: _Retries[Task]
    number: int
    preparing: bool
    """The worker is loading the job and warming up, before the task itself."""
    heard_at: float
    progress: int = 0
    unreachable: bool = False


class Dispatch(Generic[Task, Value]):
    def __init__(
        self,
        actors: Actors,
        function: Callable[[Task], Value],
        tasks: Iterator[Task],
        on_progress: OnProgress | None,
        warm_up: WarmUp | None,
        hang_seconds: float,
        notify: Callable[[str], object],
    ) -> None:
        self._actors = actors
        self._tasks = tasks
        self._on_progress = on_progress
        self._hang_seconds = hang_seconds
        self._notify = notify
        self._job_name = secrets.token_hex(8)
        self._job = ray.put(pickled(Job(self._job_name, function, warm_up)))
        self._waiting: deque[_Retries[Task]] = deque()
        self._running: dict[Actor, _Attempt[Task]] = {}
        self._finished: deque[Outcome[Task, Value]] = deque()
        self._capacity = actors.capacity
        self._starved_since = time.monotonic()
        self._abandoned = False

    def outcomes(self) -> Iterator[Outcome[Task, Value]]:
        next_round = 0.0
        self._hand_out()
        while self._waiting or self._running:
            for actor, reply in self._actors.replies(max(0.0, next_round - time.monotonic())):
                self._receive(actor, reply)
            if time.monotonic() >= next_round:
                self._make_round()
                next_round = time.monotonic() + max(_ROUND_SECONDS, self._capacity / 1000)
            self._hand_out()
            while self._finished:
                yield self._finished.popleft()
                if self._abandoned:
                    raise RuntimeError("A pool serves one run at a time, and another has begun.")

    def abandon(self) -> None:
        """Stop whatever is still running, since nobody waits for it any more."""
        if self._abandoned:
            return
        self._abandoned = True
        while self._running:
            self._actors.stop(self._running.popitem()[0])
        self._actors.withdraw_demand(0)

    @property
    def _report_seconds(self) -> float:
        return min(self._hang_seconds / 4, max(_ROUND_SECONDS, len(self._running) / _REPORTS_A_SECOND))

    def _hand_out(self) -> None:
        room = self._capacity - len(self._waiting) - len(self._running)
        self._waiting.extend(map(_Retries, itertools.islice(self._tasks, max(0, room))))
        while self._waiting and self._actors.idle:
            self._start(self._waiting.popleft())

    def _start(self, retries: _Retries[Task]) -> None:
        actor, number, wait = self._actors.idle.pop(), next(_attempt_numbers), self._report_seconds
        preparing = actor.job_name != self._job_name
        self._running[actor] = _Attempt(retries, number, preparing, time.monotonic())
        if preparing:
            call = actor.handle.prepare.remote(number, wait, self._job)
        else:
            # Ray passes bytes as they are, and is much slower over each argument of any other kind.
            call = actor.handle.start.remote(pickle.dumps((number, wait, pickled(retries.task))))
        self._actors.expect(actor, call)

    def _watch(self, actor: Actor, attempt: _Attempt[Task]) -> None:
        attempt.unreachable = False
        self._actors.expect(actor, actor.handle.watch.remote(attempt.number, self._report_seconds))

    def _receive(self, actor: Actor, reply: "futures.Future[Report | None]") -> None:
        attempt = self._running[actor]
        try:
            report = reply.result()
        except ActorUnavailableError:
            attempt.unreachable = True  # a hiccup of the network or a death: later rounds will tell which
        except RayError as error:
            self._lose(actor, crash(str(error)), blameless=getattr(error, "preempted", False))
        else:
            if report is None:
                self._lose(actor, crash("The task never reached its worker."), blameless=True)
            else:
                self._read(actor, attempt, report)

    def _read(self, actor: Actor, attempt: _Attempt[Task], report: Report) -> None:
        self._advance(report.progress - attempt.progress)
        attempt.progress, attempt.heard_at = report.progress, time.monotonic()
        for news in report.compiling:
            report_compiling(news)
        if report.pickled_value is not None:
            self._actors.mark_idle(actor)
            del self._running[actor]
            if attempt.preparing:
                actor.job_name = self._job_name
                self._waiting.appendleft(attempt.retries)
            else:
                self._finished.append(Outcome(attempt.retries.task, None, pickle.loads(report.pickled_value)))
        elif report.failure:
            self._actors.mark_idle(actor)
            ends_run = report.failure.ends_run or attempt.preparing
            self._count(self._withdraw(actor), dataclasses.replace(report.failure, ends_run=ends_run))
        elif report.silent_seconds > self._patience(attempt):
            self._lose(actor, hang(self._patience(attempt), report.stack))
        else:
            self._watch(actor, attempt)

    def _patience(self, attempt: _Attempt[Task]) -> float:
        patience = attempt.retries.patience(self._hang_seconds)
        return max(patience, _WARM_UP_SECONDS) if attempt.preparing else patience

    def _make_round(self) -> None:
        """Attend to all that no reply announces: nodes that came or went, and workers that do not answer."""
        now = time.monotonic()
        self._actors.nodes.follow()
        self._capacity = self._actors.capacity
        for actor, attempt in list(self._running.items()):
            if not self._actors.nodes.is_admitted(actor.node_id):
                self._lose(actor, crash("Its node left the cluster."), blameless=True)
            elif now - attempt.heard_at > self._patience(attempt) + self._report_seconds:
                self._lose(actor, hang(self._patience(attempt), "Its worker stopped answering."))
            elif attempt.unreachable:
                self._watch(actor, attempt)
        self._actors.resize(len(self._waiting) + len(self._running))
        self._explain_starvation(now)

    def _explain_starvation(self, now: float) -> None:
        if self._running or self._actors.idle:
            self._starved_since = now
        elif now - self._starved_since > _NOTICE_SECONDS:
            self._notify(f"Waiting for a worker to start. The cluster has {self._actors.nodes.cores} usable CPUs.")
            self._starved_since = now + 10 * _NOTICE_SECONDS

    def _lose(self, actor: Actor, failure: TaskFailure, blameless: bool = False) -> None:
        """The worker is dead, or is to be. That counts against the task only if its node lives on."""
        self._actors.stop(actor)
        retries = self._withdraw(actor)
        # A node's death is known some time after its workers', so earlier crashes are judged afresh.
        living = self._actors.nodes.living()
        for site in [site for site in retries.crash_sites if site[0] not in living]:
            retries.crash_sites.remove(site)
            retries.failures.remove(site[1])
            retries.lost_nodes += 1
        if (blameless or actor.node_id not in living) and retries.lost_nodes < _MOST_LOST_NODES:
            retries.lost_nodes += 1
            self._waiting.appendleft(retries)
            return
        what = "hung" if failure.kind == "hang" else "died"
        self._notify(f"A worker {what} on {self._actors.nodes.name_of(actor.node_id)}, and is replaced.")
        if retries.lost_nodes < _MOST_LOST_NODES:
            retries.crash_sites.append((actor.node_id, failure))
        self._count(retries, failure)

    def _withdraw(self, actor: Actor) -> _Retries[Task]:
        attempt = self._running.pop(actor)
        self._advance(-attempt.progress)
        return attempt.retries

    def _count(self, retries: _Retries[Task], failure: TaskFailure) -> None:
        if final := retries.give_up_after(failure):
            self._finished.append(Outcome(retries.task, final))
        else:
            self._waiting.append(retries)

    def _advance(self, amount: int) -> None:
        if amount and self._on_progress:
            self._on_progress(amount)
