"""Runs the `isoloom` command as a user would, and counts its time."""

import os
import subprocess
import sys

from isoloom.engine_bridge.errors import IsoloomError


def cpu_minutes() -> float:
    """Of this process and of the commands that it has run."""
    return sum(os.times()[:4]) / 60


def isoloom(*arguments: object) -> str:
    """On one thread. Returns what it printed."""
    command = [
        sys.executable,
        "-c",
        "from isoloom.pipeline.cli import main; main(prog_name='isoloom')",
        *map(str, arguments),
    ]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    if done.returncode:
        raise IsoloomError(f"`isoloom {arguments[0]}` failed, as it says above. Run the same command again to go on.")
    return done.stdout
