"""Calls a function as a worker would: in a new process, with another order of sets."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from .errors import IsoloomError

Answer = TypeVar("Answer")

_PATIENCE_SECONDS = 900
_WORKER = f"import sys; from {__name__} import answer; answer(sys.argv[1])"


def call_in_fresh_process(function: Callable[[], Answer], hash_seed: str) -> Answer:
    environment = os.environ | {"PYTHONHASHSEED": hash_seed, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    # Files, not pipes: a game may print anything, and a process that it started would hold a pipe open.
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("wb") as log:
        message = Path(folder, "message")
        message.write_bytes(pickle.dumps(function))
        command = [sys.executable, "-P", "-c", _WORKER, str(message)]
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, timeout=_PATIENCE_SECONDS
        )
        if done.returncode:
            reason = Path(log.name).read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
            raise IsoloomError(
                f"The engine fails in a new process, as it would on a worker: {reason or f'status {done.returncode}'}"
            )
        answered: Answer = pickle.loads(message.read_bytes())
        return answered


def answer(message: str) -> None:
    """Replace the function in this file with what it returns."""
    Path(message).write_bytes(pickle.dumps(pickle.loads(Path(message).read_bytes())()))
