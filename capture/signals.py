"""Turns Ctrl-C and SIGTERM into one exception, so that a command cleans up and ends promptly."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from types import FrameType

GRACE_SECONDS = 10.0
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Stopped(KeyboardInterrupt):
    """The user or a scheduler asked the command to stop."""

    def __init__(self, number: int) -> None:
        super().__init__(f"Stopped by {signal.Signals(number).name}.")
        self.exit_status = 128 + number


@contextlib.contextmanager
def stop_on_signals() -> Iterator[None]:
    """Raise `Stopped` at the first signal, and end the process if cleaning up outlasts the grace period."""
    deadlines: list[threading.Timer] = []

    def stop(number: int, _frame: FrameType | None) -> None:
        stopped = Stopped(number)
        # Wrappers such as `timeout` pass a signal on, so it often comes twice. Cleaning up must survive that.
        if deadlines:
            return
        # The exception can be swallowed, by user code or a destructor, and storage may not answer. Workers share the
        # driver's fate, so even this exit leaves none behind.
        deadlines.append(threading.Timer(GRACE_SECONDS, os._exit, [stopped.exit_status]))
        deadlines[0].daemon = True
        deadlines[0].start()
        raise stopped

    on_main_thread = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, stop) for number in _STOP_SIGNALS if on_main_thread}
    try:
        yield
    finally:
        for deadline in deadlines:
            deadline.cancel()
        for number, handler in earlier.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
