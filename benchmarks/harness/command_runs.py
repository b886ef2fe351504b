"""Runs isoloom's commands inside a benchmark's own process."""

import contextlib
import io
import os
import time
from pathlib import Path

import pyarrow as pa

from isoloom.pipeline.cli import main


def use_one_core() -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    pa.set_cpu_count(1)


def run_command(*arguments: object) -> float:
    """Returns the seconds that it took."""
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        status = main([*map(str, arguments), "--workers", "0"], standalone_mode=False)
    if status:
        raise SystemExit(status)
    return time.perf_counter() - start


def record_combat(folder: Path, out: str, segments: int, frames: str) -> None:
    """Full-roster combat at 640x480, the scenario with the most going on."""
    recipe = folder / "combat.toml"
    recipe.write_text(f'frames = "{frames}"\n[[mix]]\nscenario = "full_roster_combat"\nsegments = {segments}\n')
    run_command("capture", recipe, "--out", out)
