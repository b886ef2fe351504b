"""From the command to its first shard, with the kernels compiled and not, and to the end of `--help`."""

import os
import shutil
import signal
import statistics
import subprocess
import time
from pathlib import Path

from harness.watched_runs import ISOLOOM

from isoloom.datasets.storage.commits import COMMITS

_LOOK_SECONDS = 0.05
_HELP_RUNS = 7


def measure_start_up(folder: Path, count: int, cold: bool) -> dict[str, float]:
    """`isoloom run` with its defaults, Ray included. It inherits this process's cores."""
    figures = {
        "help_seconds": statistics.median(_help_seconds() for _ in range(_HELP_RUNS)),
        "first_shard_seconds": statistics.median(_first_shard_seconds(folder / "start") for _ in range(count)),
    }
    if cold:
        figures["cold_first_shard_seconds"] = _first_shard_seconds(folder / "start", ISOLOOM_CACHE=str(folder / "cold"))
    return figures


def _help_seconds() -> float:
    start = time.perf_counter()
    subprocess.run([*ISOLOOM, "--help"], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def _first_shard_seconds(data: Path, **environment: str) -> float:
    start = time.perf_counter()
    command = [*ISOLOOM, "run", "--out", str(data)]
    with subprocess.Popen(command, env=os.environ | environment, stderr=subprocess.PIPE, text=True) as run:
        while not any((data / COMMITS).glob("*.json")):
            if run.poll() is not None:
                raise SystemExit(f"isoloom run ended before its first shard:\n{run.communicate()[1]}")
            time.sleep(_LOOK_SECONDS)
        seconds = time.perf_counter() - start
        run.send_signal(signal.SIGTERM)
        run.communicate()
    shutil.rmtree(data)
    return seconds
