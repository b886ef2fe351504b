"""The pool that needs no Ray: it runs each task in the calling thread, where a debugger can follow it."""

import bdb
import contextlib
import signal
import traceback
from collections.abc import Callable, Iterable, Iterator
from types import FrameType

from ...engine_bridge.progress import Progress, listening
from ...scenarios.stalls import can_interrupt, is_being_debugged, signalling
from .interface import OnProgress, Outcome, Pool, Retries, Task, Value, WarmUp, failure_from, hang


class _Hung(BaseException):
    """Not an Exception, so that a task's own handlers let it through."""


class InProcessPool(Pool):
    def __init__(self, hang_seconds: float) -> None:
        self._hang_seconds = hang_seconds

    @property
    def workers(self) -> int:
        return 1

    def run(
        self,
        function: Callable[[Task], Value],
        tasks: Iterable[Task],
        *,
        on_progress: OnProgress | None = None,
        warm_up: WarmUp | None = None,
    ) -> Iterator[Outcome[Task, Value]]:
        for number, task in enumerate(tasks):
            if warm_up and number == 0:
                warm_up()
            yield self._finish(function, Retries(task), on_progress)

    def _finish(
        self, function: Callable[[Task], Value], retries: Retries[Task], on_progress: OnProgress | None
    ) -> Outcome[Task, Value]:
        while True:
            progress, patience = Progress(on_progress), retries.patience(self._hang_seconds)
            try:
                with listening(progress), _watchdog(progress, patience):
                    return Outcome(retries.task, None, function(retries.task))
            except _Hung as stuck:
                failure = hang(patience, "".join(traceback.format_tb(stuck.__traceback__)[:-1]))
            except bdb.BdbQuit:
                raise
            except (Exception, SystemExit) as error:
                failure = failure_from(error)
            progress.report(-progress.amount)
            if final := retries.give_up_after(failure):
                return Outcome(retries.task, final)


@contextlib.contextmanager
def _watchdog(progress: Progress, patience: float) -> Iterator[None]:
    """Raise `_Hung` in the block once its progress stops. Only the main thread can be interrupted."""
    if not can_interrupt():
        yield
        return
    is_watching = True

    def interrupt(_number: int, _frame: FrameType | None) -> None:
        if is_watching and not is_being_debugged():
            raise _Hung

    # Schedulers send SIGUSR1 and SIGUSR2, and test runners SIGALRM. Nothing else sends this one.
    wake_up = signal.SIGVTALRM
    earlier_handler = signal.signal(wake_up, interrupt)
    try:
        with signalling(wake_up, min(1.0, patience / 4), when=lambda: progress.silent_seconds > patience):
            try:
                yield
            finally:
                is_watching = False
    finally:
        signal.signal(wake_up, earlier_handler)
