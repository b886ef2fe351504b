"""The long-lived actor. Tasks run on a thread of their own, so that it can report on one that is slow or stuck."""

import os
import pickle
import queue
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable
from concurrent import futures
from typing import Any, NamedTuple

import ray

from ...engine_bridge.cache import cache_folder, cache_lock, watching_compilation
from ...engine_bridge.progress import Progress, listening
from .cores import limit_library_threads
from .interface import TaskFailure, WarmUp, failure_from


class Job(NamedTuple):
    """What the tasks of one run share."""

    name: str
    function: Callable[[Any], Any]
    warm_up: WarmUp | None


class Report(NamedTuple):
    """How an attempt stands. It is over once it has a value or a failure."""

    progress: int
    silent_seconds: float = 0.0
    pickled_value: bytes | None = None
    failure: TaskFailure | None = None
    stack: str = ""
    compiling: tuple[str, ...] = ()
    """What `watching_compilation` has heard since the last report."""


def pickled(value: object) -> bytes:
    """Unlike plain pickle, this carries lambdas and what a script defines."""
    return bytes(ray.cloudpickle.dumps(value))  # type: ignore[no-untyped-call]


class Worker:
    def __init__(self) -> None:
        limit_library_threads()
        self._waiting: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        # Ray may end a stopped actor by leaving Python, which would wait for ever for an executor's stuck thread.
        self._runner = threading.Thread(target=_run_each, args=(self._waiting,), name="isoloom-task", daemon=True)
        self._runner.start()
        self._job: Job | None = None
        self._attempt: tuple[int, Progress, futures.Future[bytes]] | None = None
        self._compiling: deque[str] = deque()

    def node_id(self) -> str:
        return str(ray.get_runtime_context().get_node_id())

    def prepare(self, number: int, wait: float, pickled_job: bytes) -> Report | None:
        """Begin to load a job and warm up for it, and report as `watch` does."""
        return self._begin(number, wait, self._load, pickled_job)

    def start(self, order: bytes) -> Report | None:
        """Begin a task of the loaded job, and report as `watch` does."""
        number, wait, pickled_task = pickle.loads(order)
        return self._begin(number, wait, self._work, pickled_task)

    def watch(self, number: int, wait: float) -> Report | None:
        """Report as soon as the attempt is over, or after `wait` seconds. None if it never arrived here."""
        if self._attempt is None or self._attempt[0] != number:
            return None
        _, progress, result = self._attempt
        try:
            error = result.exception(wait)
        except TimeoutError:
            silence = progress.silent_seconds
            stack = self._stack() if silence > wait else ""
            return Report(progress.amount, silence, stack=stack, compiling=self._take_news())
        if error is not None:
            return Report(progress.amount, failure=failure_from(error), compiling=self._take_news())
        return Report(progress.amount, pickled_value=result.result(), compiling=self._take_news())

    def _take_news(self) -> tuple[str, ...]:
        return tuple(self._compiling.popleft() for _ in range(len(self._compiling)))

    def _begin(self, number: int, wait: float, step: Callable[[bytes], object], argument: bytes) -> Report | None:
        progress, result = Progress(), futures.Future[bytes]()
        self._compiling.clear()

        def attempt() -> None:
            try:
                with listening(progress), watching_compilation(self._compiling.append):
                    value = pickled(step(argument))
            except BaseException as error:
                result.set_exception(error)
            else:
                result.set_result(value)

        self._attempt = number, progress, result
        self._waiting.put(attempt)
        return self.watch(number, wait)

    def _load(self, pickled_job: bytes) -> None:
        self._job = None  # the last one's memory goes first
        self._job = job = pickle.loads(pickled_job)
        if job.warm_up:
            _warm_up_in_turn(job.name, job.warm_up)
        limit_library_threads()

    def _work(self, pickled_task: bytes) -> object:
        assert self._job is not None
        return self._job.function(pickle.loads(pickled_task))

    def _stack(self) -> str:
        frame = sys._current_frames().get(self._runner.ident or 0)
        return f"Process {os.getpid()} was at:\n" + "".join(traceback.format_stack(frame)) if frame else ""


def _run_each(waiting: queue.SimpleQueue[Callable[[], None]]) -> None:
    while True:
        waiting.get()()


def _warm_up_in_turn(job_name: str, warm_up: WarmUp) -> None:
    """The first worker on a machine compiles while the others wait; then they all load from its cache at once."""
    warmed = cache_folder() / "pool-warm-up.job"
    with cache_lock("pool-warm-up"):
        if not warmed.exists() or warmed.read_text() != job_name:
            warm_up()
            warmed.write_text(job_name)
            return
    warm_up()
