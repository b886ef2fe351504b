"""Records all of `agora2` with on-demand frames and two stops, then verifies, audits, queries and trains from it.

python benchmarks/whole_corpus.py FOLDER [--scale 1] [--workers N] [--train-steps 500]

It takes three core-hours and 15 GB. Run it again to resume: FOLDER/figures.json keeps what each step has cost so far.
"""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import psutil
from harness.watched_runs import Watched, warm_up, watch

from isoloom.capture.signals import Stopped, stop_on_signals
from isoloom.datasets.storage.commits import COMMITS
from isoloom.datasets.storage.store import Store

QUERY = "SELECT episode_id, tick, entity_id, kind FROM entities WHERE branch = 'knockback_blocked' AND slow > 0\n"
STOPS = 2
ESTIMATED_STEPS = ("capture", "tokenize", "audit")
LOADERS = {
    "clips": ("ClipDataset(data, 16)", 8),
    "simulator": ("SimulatorDataset(data)", 256),
    "renderer": ("RendererDataset(data)", 16),
}
FIRST_BATCH = """
import os, sys
from isoloom.datasets.loaders import *
data = sys.argv[1]
next(batches := iter(Loader({}, {})))
os._exit(0)
"""
_SAVE_SECONDS = 5


class Figures:
    """What has been measured, in a file that a kill leaves whole."""

    def __init__(self, folder: Path, scale: float) -> None:
        self._store = Store(folder)
        kept = json.loads(self._store.read("figures.json")) if self._store.exists("figures.json") else {}
        self.values: dict[str, Any] = {"scale": scale, "stops": 0, "steps": {}} | kept
        if self.values["scale"] != scale:
            sys.exit(f"{folder} was begun with --scale {self.values['scale']}. Give that, or another folder.")

    def save(self) -> None:
        self._store.write("figures.json", json.dumps(self.values, indent=1).encode())

    def step(self, name: str, *arguments: object, stop_at: tuple[Path, int] | None = None) -> None:
        """Run a command unless it has finished before. `stop_at` ends it once a folder has so many files."""
        step = self.values["steps"].setdefault(name, {"runs": 0, "core_hours": 0.0, "hours": 0.0, "peak_mb": {}})
        if "result" in step:
            return
        before, saved_at = dict(step), 0.0
        step["runs"] += 1

        def note(watched: Watched, driver: psutil.Process) -> None:
            nonlocal saved_at
            step["core_hours"] = before["core_hours"] + sum(watched.cpu_seconds.values()) / 3600
            step["hours"] = before["hours"] + watched.seconds / 3600
            for who, sizes in watched.memory.items():
                step["peak_mb"][who] = max(step["peak_mb"].get(who, 0), sizes[-1][1] // 10**6 if sizes else 0)
            if watched.seconds - saved_at > _SAVE_SECONDS:
                saved_at = watched.seconds
                self.save()
                if stop_at and stop_at[0].is_dir() and len(os.listdir(stop_at[0])) >= stop_at[1]:
                    driver.terminate()

        try:
            step["result"] = _brief(watch(*arguments, on_look=note, look_seconds=1).result)
        except subprocess.CalledProcessError as error:
            if not stop_at or error.returncode != Stopped(signal.SIGTERM).exit_status:
                sys.exit(f"The step {name} failed. Run this again to resume.")
            self.values["stops"] += 1
        finally:
            self.save()


def _brief(result: dict[str, Any]) -> dict[str, Any]:
    """A command's plain figures, and the checks that an audit failed."""
    failed = [check["name"] for check in result.get("checks", ()) if check["status"] == "fail"]
    plain = {key: value for key, value in result.items() if isinstance(value, int | float | str)}
    return plain | ({"failed_checks": failed} if "checks" in result else {})


def first_batch_seconds(data: Path, dataset: str, batch_size: int) -> float:
    """In a new process, imports included."""
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", FIRST_BATCH.format(dataset, batch_size), data], check=True)
    return round(time.perf_counter() - start, 1)


def measure(folder: Path, scale: float, workers: int | None, train_steps: int) -> dict[str, Any]:
    figures, data, query = Figures(folder, scale), folder / "data", folder / "knocked.sql"
    values, steps = figures.values, figures.values["steps"]
    recipe = ("agora2", "--frames", "on-demand", "--scale", scale, "--out", data)
    pool = () if workers is None else ("--workers", workers)
    query.write_text(QUERY)
    warm_up(folder)
    figures.step("dry_run", "run", *recipe, "--dry-run")
    estimate = steps["dry_run"]["result"]
    for stop in range(values["stops"], STOPS):
        shards = estimate["shards"] * (stop + 1) // (STOPS + 1)
        figures.step("capture", "capture", *recipe, *pool, stop_at=(data / COMMITS, shards))
    figures.step("capture", "capture", *recipe, *pool)
    for name in ("tokenize", "audit", "verify"):
        figures.step(name, name, data, *pool)
    figures.step("find", "find", data, query)
    if "first_batch_seconds" not in values:
        values["first_batch_seconds"] = {name: first_batch_seconds(data, *loader) for name, loader in LOADERS.items()}
    figures.step("train", "train", "simulator", data, "--out", folder / "models", "--steps", train_steps)
    sizes = Store(data).list()
    values["estimated"] = {key: estimate[key] for key in ("segments", "core_hours", "bytes", "files")}
    values["measured"] = {
        "segments": steps["capture"]["result"]["segments"],
        "core_hours": sum(steps[name]["core_hours"] for name in ESTIMATED_STEPS),
        "bytes": sum(sizes.values()),
        "files": len(sizes),
        "peak_mb": max(steps[name]["peak_mb"]["all"] for name in ESTIMATED_STEPS),
    }
    figures.save()
    return values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1.0, help="0.25 records a quarter")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--train-steps", type=int, default=500)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(Stopped), stop_on_signals():
        figures = measure(options.folder.absolute(), options.scale, options.workers, options.train_steps)
        return print(json.dumps(figures, indent=1))
    sys.exit("Stopped. Run this again to resume.")


if __name__ == "__main__":
    main()
