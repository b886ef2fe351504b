"""Clears up after a driver that was killed before it could stop its local Ray.

Ray's daemons die with the driver, but their agents would spend a minute trying to report it, and the temporary folder
would stay. This file is also the janitor's program, which loads nothing beyond the standard library.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def janitor_for(parent: int, folder: str) -> Iterator[None]:
    """Once the block ends or this process dies, kill the present children of `parent` and remove `folder`."""
    # Unlike a pid, a handle can never come to mean another process.
    handles = []
    for pid in _children(parent):
        with contextlib.suppress(OSError, AttributeError):
            handles.append(os.pidfd_open(pid))
    command = [sys.executable, "-I", "-S", __file__, folder, *map(str, handles)]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=handles,
        start_new_session=True,
    ):
        for handle in handles:
            os.close(handle)
        yield


def _children(parent: int) -> list[int]:
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(status.read_bytes().rpartition(b")")[2].split()[1]) == parent:
                found.append(int(status.parent.name))
    return found


def _clear_up(folder: str, handles: list[int]) -> None:
    for handle in handles:
        with contextlib.suppress(OSError):
            signal.pidfd_send_signal(handle, signal.SIGKILL)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.read()  # until the driver closes it, or dies
    _clear_up(sys.argv[1], [int(handle) for handle in sys.argv[2:]])
