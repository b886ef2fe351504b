"""Clears up after a driver that was killed before it could stop its local Ray.

Ray's daemons die with the driver, but their agents would spend a minute trying to report it, and the temporary folder
would stay. This file is also the program that does it, which loads nothing beyond the standard library.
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
def cleaning_up(folder: str) -> Iterator[None]:
    """Once the block ends or this process dies, kill the Ray that was started in `folder`, and remove that."""
    # Unlike a pid, a handle can never come to mean another process.
    handles = []
    for pid in _ray_processes(folder):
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


def _ray_processes(folder: str) -> list[int]:
    """This process's children that were told of the folder, and their children."""
    parents, daemons = {}, set()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            pid = int(process.name)
            parents[pid] = int((process / "stat").read_bytes().rpartition(b")")[2].split()[1])
            if parents[pid] == os.getpid() and os.fsencode(folder) in (process / "cmdline").read_bytes():
                daemons.add(pid)
    return [pid for pid, parent in parents.items() if pid in daemons or parent in daemons]


def _clear_up(folder: str, handles: list[int]) -> None:
    for handle in handles:
        with contextlib.suppress(OSError):
            signal.pidfd_send_signal(handle, signal.SIGKILL)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Slurm sends it to every process of a job.
    sys.stdin.read()  # until the driver closes it, or dies
    _clear_up(sys.argv[1], [int(handle) for handle in sys.argv[2:]])
