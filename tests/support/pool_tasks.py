"""Tasks that misbehave on request. They count their attempts in files, which outlive the process that wrote them."""

import os
import signal
import time
from pathlib import Path

from isoloom.capture.pool import report_progress
from isoloom.datasets.storage.faults import DiskFullError
from isoloom.engine_bridge.cache import COMPILING, report_compiling
from isoloom.engine_bridge.errors import InputError, IsoloomError


class OddError(IsoloomError):
    """It cannot be unpickled, since its constructor does not take its `args`."""

    def __init__(self, left, right):
        super().__init__(f"{left} against {right}")


def attempts(folder, name):
    """The ids of the processes that have begun this task, in order."""
    log = Path(folder, name)
    return [int(pid) for pid in log.read_text().split()] if log.exists() else []


def note(folder, name):
    with open(Path(folder, name), "a") as log:
        log.write(f"{os.getpid()}\n")
    return len(attempts(folder, name))


def behave(folder, name):
    """Do what the task's name says, always or (with `_once`) at the first attempt only. Returns the name."""
    attempt = note(folder, name)
    report_progress(1)
    if not name.endswith("_once") or attempt == 1:
        _BEHAVIOURS.get(name.removesuffix("_once"), lambda: None)()
    report_progress(9)
    return name


def wait_at_gate(folder, name):
    """Keep reporting, and writing to `<name>.alive`, until the folder has a file called `open`."""
    note(folder, name)
    while not Path(folder, "open").exists():
        note(folder, f"{name}.alive")
        report_progress()
        time.sleep(0.05)
    return name, node_id()


def node_id():
    import ray

    return ray.get_runtime_context().get_node_id()


def thread_counts(_task):
    import cv2
    import numba
    import pyarrow

    return cv2.getNumThreads(), numba.config.NUMBA_NUM_THREADS, pyarrow.cpu_count()


class CountedContext:
    """Notes each process that unpickles it."""

    def __init__(self, folder):
        self.folder = folder

    def __setstate__(self, state):
        self.__dict__.update(state)
        note(self.folder, "unpickled")

    def __call__(self, task):
        time.sleep(0.02)
        return os.getpid()


def compile_slowly(folder):
    """Stands for a kernel cache that has no lock: whoever finds it empty fills it."""
    if not Path(folder, "cache").exists():
        note(folder, "compiled")
        time.sleep(1.5)
        Path(folder, "cache").touch()
    note(folder, "warmed")


def _raise(error):
    raise error


def _creep():
    for _ in range(30):
        time.sleep(0.1)
        report_progress()


def _sleep_for_ever():
    while True:
        time.sleep(0.05)


_BEHAVIOURS = {
    "verdict": lambda: _raise(InputError("Line 3 of your file is wrong.")),
    "odd": lambda: _raise(OddError("this", "that")),
    "bug": lambda: 1 / 0,
    "exit": lambda: _raise(SystemExit(3)),
    "io": lambda: _raise(OSError("The mount went away.")),
    "full": lambda: _raise(DiskFullError("The disk is full.")),
    "creep": _creep,
    "hang": _sleep_for_ever,
    "die": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "freeze": lambda: os.kill(os.getpid(), signal.SIGSTOP),
}


def compile_until_heard(heard):
    report_compiling(COMPILING)
    while not heard.exists():
        report_progress()
        time.sleep(0.05)
