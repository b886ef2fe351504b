"""Runs an isoloom command in a process of its own, and watches its time, memory and commits."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from isoloom.datasets.storage.commits import ShardSummary, commit_key
from isoloom.datasets.storage.ledger import committed_shards
from isoloom.datasets.storage.store import Store

ISOLOOM = [sys.executable, "-c", "from isoloom.pipeline.cli import main; main()"]
WARM_UP_RECIPE = '[[mix]]\nscenario = "full_roster_combat"\nsegments = 4\n'


@dataclass
class Watched:
    result: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0
    memory: dict[str, list[tuple[float, int]]] = field(default_factory=dict)
    """For the driver, the largest worker and all processes together: resident bytes by wall-clock time."""
    cpu_seconds: dict[int, float] = field(default_factory=dict)
    """By process, as last seen: Ray's are not waited for, so the system does not add them up."""

    def peak_mb(self, who: str, start: float = 0.0, stop: float = float("inf")) -> int:
        return max((size for at, size in self.memory[who] if start <= at <= stop), default=0) // 10**6


def watch(
    *arguments: object,
    on_look: Callable[[Watched, psutil.Process], object] = lambda *_: None,
    look_seconds: float = 0.25,
) -> Watched:
    watched, started = Watched(memory={"driver": [], "worker": [], "all": []}), time.perf_counter()
    with tempfile.TemporaryFile() as output:
        driver = psutil.Popen([*ISOLOOM, *map(str, arguments), "--json"], stdout=output)
        try:
            while True:
                with contextlib.suppress(psutil.Error):
                    _look(driver, watched)
                    watched.seconds = time.perf_counter() - started
                    on_look(watched, driver)
                with contextlib.suppress(psutil.TimeoutExpired):
                    status = driver.wait(look_seconds)
                    break
        except BaseException:
            driver.terminate()
            driver.wait()
            raise
        watched.seconds = time.perf_counter() - started
        if status:
            raise subprocess.CalledProcessError(status, driver.args)
        output.seek(0)
        watched.result = json.load(output)
    return watched


def warm_up(folder: Path) -> None:
    """Compiles the kernels and generates the art, which a machine does once."""
    (folder / "warm.toml").write_text(WARM_UP_RECIPE)
    watch("run", folder / "warm.toml", "--out", folder / "warm", "--workers", 0)


def commit_times(data: Path) -> list[tuple[float, ShardSummary]]:
    """When each shard was committed, and its summary, in order of time."""
    shards = committed_shards(Store(data)).values()
    times = [((data / commit_key(shard.name)).stat().st_mtime, shard) for shard in shards]
    return sorted(times, key=lambda pair: pair[0])


def _look(driver: psutil.Process, watched: Watched) -> None:
    now, own = time.time(), driver.memory_info().rss
    processes = driver.children(recursive=True)
    children = [(child.name(), child.memory_info().rss) for child in processes]
    watched.cpu_seconds |= {each.pid: sum(each.cpu_times()[:2]) for each in (driver, *processes)}
    watched.memory["driver"].append((now, own))
    watched.memory["worker"].append((now, max((size for name, size in children if "Worker" in name), default=0)))
    watched.memory["all"].append((now, own + sum(size for _, size in children)))
