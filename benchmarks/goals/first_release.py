"""Stored frames against the first release: each in its own process, taking turns at the same shards."""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from isoloom.pipeline.console import note

COMMIT = "ba33d0b"
_BENCHMARKS = Path(__file__).resolve().parents[1]


def measure_first_release(folder: Path, shards: int) -> dict[str, float]:
    """Nothing, where the release cannot be had."""
    release = folder / "release" / "isoloom"
    if not _unpack(release):
        note(f"Skipping the first release: git cannot find commit {COMMIT} here. It needs a clone with its history.")
        return {}
    with (
        _recorder(folder / "today", _BENCHMARKS) as today,
        _recorder(folder / "then", release / "benchmarks", release.parent) as then,
    ):
        turns = np.array([(today(), then()) for _ in range(1 + shards)])[1:]  # The first overlaps the other's start.
    frames, seconds, size = turns.sum(axis=0).T
    rates, sizes = (frames / seconds).tolist(), (size / frames).tolist()
    return {
        "stored_frames_per_cpu_second": rates[0],
        "first_release_frames_per_cpu_second": rates[1],
        "stored_against_first_release": rates[0] / rates[1],
        "stored_bytes_per_frame": sizes[0],
        "first_release_bytes_per_frame": sizes[1],
        "bytes_against_first_release": sizes[0] / sizes[1],
    }


def _unpack(package: Path) -> bool:
    """The repository's top folders are the parts of the package."""
    try:
        archive = subprocess.run(["git", "archive", COMMIT], cwd=_BENCHMARKS.parent, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return False
    package.mkdir(parents=True)
    subprocess.run(["tar", "-x"], cwd=package, input=archive.stdout, check=True)
    (package / "__init__.py").touch()  # Or Python would merge it with the installed one.
    return True


@contextlib.contextmanager
def _recorder(folder: Path, *path: Path) -> Iterator[Callable[[], list[float]]]:
    """Gives a function that records the next shard, and returns its frames, CPU-seconds and bytes."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("shard_timer.py")), str(folder)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as child:

        def record() -> list[float]:
            assert child.stdin and child.stdout
            with contextlib.suppress(BrokenPipeError):
                child.stdin.write(b"\n")
            if not (answer := child.stdout.readline()):
                raise SystemExit(f"Recording with the code in {path[0].parent} failed; its error is above.")
            return list(json.loads(answer))

        yield record
