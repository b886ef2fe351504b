"""Ends a command whose scenario cannot be interrupted. It is started as a script, and imports none of our code.

It reads a `+` whenever the author's code is seen to be running, and a `-` when nothing is to be watched.
"""

import os
import select
import signal
import sys

_POLLS = 60


def main(command: int, seconds: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    is_watching, silent = False, 0
    # Polls are counted, and not the clock read, so that a suspended command is not charged for its absence.
    while silent < _POLLS:
        if not select.select([0], [], [], seconds / _POLLS)[0]:
            silent += is_watching
        elif signs := os.read(0, 1 << 16):
            is_watching, silent = signs.endswith(b"+"), 0
        else:
            return
    if os.getppid() == command:
        print(
            f"\nError: The scenario has hung for {seconds:g} seconds and cannot be interrupted, so this command "
            "ends. Look for a call that never returns, or for a loop with a bare `except:`.",
            file=sys.stderr,
            flush=True,
        )
        os.kill(command, signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]))
