"""Stops an author's loop or wait that never lets the stage run, which the tick limit cannot see."""

import bdb
import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Collection, Iterator
from types import FrameType

from . import hang_guard
from .staging import counterfactuals

STALL_SECONDS = 20.0
"""Of processor time, so that a busy machine does not count."""
WAIT_SECONDS = 20.0
"""Asleep or blocked in the author's own code."""
HANG_SECONDS = 60.0
"""In a call that no signal interrupts, or in a loop that has caught `Stalled`."""

_LOOKS = 20
_IDLE_SHARE = 0.02
"""A thread that used less of the time between two looks was waiting."""
_SLOW_BUT_FINITE = ("numba", "importlib", "bdb", counterfactuals.__name__, "isoloom.engine_bridge.iso.art")


class Stalled(BaseException):
    """It is no `Exception`, so that the loop's own `except Exception` cannot hide it."""


@contextlib.contextmanager
def stopping_stalls(
    authored: Collection[str], progress: Callable[[], object] = lambda: None, may_wait: bool = False
) -> Iterator[None]:
    """Raise `Stalled` in the `authored` files' code once `progress()` has stood still for too long.

    Only the main thread can be interrupted. On a worker's thread, and with `may_wait` for code that sleeps, the pool's
    hang limit does this job.
    """
    if not can_interrupt():
        yield
        return
    earlier_handler = signal.signal(signal.SIGPROF, _Watch(authored, progress).look)
    earlier_timer = signal.setitimer(signal.ITIMER_PROF, STALL_SECONDS / _LOOKS, STALL_SECONDS / _LOOKS)
    _tell_guard(b"+")
    try:
        # That timer counts processor time, so it never wakes a sleeper.
        with contextlib.nullcontext() if may_wait else signalling(signal.SIGPROF, WAIT_SECONDS / _LOOKS):
            yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, *earlier_timer)
        # The default handler ends the process, and a last signal may be on its way.
        signal.signal(signal.SIGPROF, earlier_handler or signal.SIG_IGN)
        _tell_guard(b"-")


_guards: list["subprocess.Popen[bytes]"] = []


@contextlib.contextmanager
def ending_hangs() -> Iterator[None]:
    """For a command: kill this process, with a message, if `stopping_stalls` cannot stop the author's code."""
    if not can_interrupt():
        yield
        return
    script = [sys.executable, "-I", "-S", hang_guard.__file__, str(os.getpid()), str(HANG_SECONDS)]
    with subprocess.Popen(script, stdin=subprocess.PIPE, bufsize=0) as guard:
        _guards.append(guard)
        try:
            yield
        finally:
            _guards.pop().kill()


def _tell_guard(sign: bytes) -> None:
    for guard in _guards:
        assert guard.stdin
        with contextlib.suppress(BrokenPipeError):
            guard.stdin.write(sign)


def can_interrupt() -> bool:
    """Only the main thread handles signals, and Windows cannot send it any."""
    return threading.current_thread() is threading.main_thread() and hasattr(signal, "pthread_kill")


@contextlib.contextmanager
def signalling(number: int, seconds: float, when: Callable[[], bool] = lambda: True) -> Iterator[None]:
    """During the block, send this thread a signal every so many seconds, if `when()` holds."""
    finished, target = threading.Event(), threading.get_ident()

    def send() -> None:
        while not finished.wait(seconds):
            if when():
                signal.pthread_kill(target, number)

    sender = threading.Thread(target=send, name="isoloom-watchdog", daemon=True)
    sender.start()
    try:
        yield
    finally:
        finished.set()
        sender.join()


def is_being_debugged() -> bool:
    return isinstance(getattr(sys.gettrace(), "__self__", None), bdb.Bdb) or "debugpy" in sys.modules


class _Watch:
    def __init__(self, authored: Collection[str], progress: Callable[[], object]) -> None:
        self._authored, self._progress = authored, progress
        self._reached: object = None
        self._computed = self._waited = 0.0
        self._clocks = time.thread_time(), time.monotonic()

    def look(self, _number: int, frame: FrameType | None) -> None:
        before, self._clocks = self._clocks, (time.thread_time(), time.monotonic())
        computed, passed = (now - then for now, then in zip(self._clocks, before, strict=True))
        callees = _called_by_author(frame, self._authored)
        if (reached := self._progress()) != self._reached or callees is None:
            self._reached, self._computed, self._waited = reached, 0.0, 0.0
            _tell_guard(b"-" if callees is None or is_being_debugged() else b"+")
            return
        self._computed += computed
        # An engine may wait for another process. And a suspended command must not be charged for all its absence.
        is_ours = any(module.startswith("isoloom.") for module in callees)
        if computed < _IDLE_SHARE * passed and not is_ours and not is_being_debugged():
            self._waited += min(passed, WAIT_SECONDS / _LOOKS)
        if self._computed > STALL_SECONDS:
            raise _stalled(f"computed for {STALL_SECONDS:g}", "a loop")
        if self._waited > WAIT_SECONDS:
            raise _stalled(f"waited for {WAIT_SECONDS:g}", "sleep")
        _tell_guard(b"-" if is_being_debugged() else b"+")


def _stalled(what: str, means: str) -> Stalled:
    return Stalled(
        f"It {what} seconds without a tick passing. Time stands still until the stage runs: wait with "
        f"stage.run_until(...), not with {means}."
    )


def _called_by_author(innermost: FrameType | None, authored: Collection[str]) -> list[str] | None:
    """The modules that the author's code is inside. None if it is not running, or waits for what is sure to end."""
    modules: list[str] = []
    for frame, _ in traceback.walk_stack(innermost):
        if frame.f_code.co_filename in authored:
            return modules
        modules.append(frame.f_globals.get("__name__", ""))
        if modules[-1].startswith(_SLOW_BUT_FINITE):
            break
    return None
