"""Stops an author's loop that never lets the stage run, which the tick limit cannot see."""

import contextlib
import signal
import threading
import time
import traceback
from collections.abc import Callable, Collection, Iterator
from types import FrameType

STALL_SECONDS = 20.0
"""Of processor time, so that neither a busy machine nor a wait in a debugger counts."""
_SLOW_BUT_FINITE = ("numba", "importlib", f"{__package__}.counterfactuals")


class Stalled(BaseException):
    """It is no `Exception`, so that the loop's own `except Exception` cannot hide it."""


@contextlib.contextmanager
def stopping_stalls(authored: Collection[str], progress: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Raise `Stalled` in the `authored` files' code once `progress()` has stood still for too long.

    Only the main thread can be interrupted. On a worker's thread, the pool's hang limit does this job.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    reached: object = None
    since = time.thread_time()

    def look(_number: int, frame: FrameType | None) -> None:
        nonlocal reached, since
        if (now := progress()) != reached or not _is_authors_time(frame, authored):
            reached, since = now, time.thread_time()
        elif time.thread_time() - since > STALL_SECONDS:
            raise Stalled(
                f"It computed for {STALL_SECONDS:g} seconds without a tick passing. Time stands still until the "
                "stage runs: wait with stage.run_until(...), not with a loop."
            )

    earlier_handler = signal.signal(signal.SIGPROF, look)
    earlier_timer = signal.setitimer(signal.ITIMER_PROF, STALL_SECONDS / 20, STALL_SECONDS / 20)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, *earlier_timer)
        # The default handler ends the process, and a last signal may be on its way.
        signal.signal(signal.SIGPROF, earlier_handler or signal.SIG_IGN)


def _is_authors_time(innermost: FrameType | None, authored: Collection[str]) -> bool:
    """Whether the author's code is running, and not waiting for a compiler, an import or a replay."""
    for frame, _ in traceback.walk_stack(innermost):
        if frame.f_code.co_filename in authored:
            return True
        if frame.f_globals.get("__name__", "").startswith(_SLOW_BUT_FINITE):
            return False
    return False
