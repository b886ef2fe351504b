"""ViZDoom recorded by `isoloom capture`, against ViZDoom recorded as JPEG. vizdoom_capture.py has the method."""

import itertools
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from harness.rounds import Rounds
from vizdoom_capture import run_ours, run_peer


def measure_same_game(folder: Path, scale: float, seconds: float, count: int) -> dict[str, float]:
    def ours(scale: float) -> float:
        with tempfile.TemporaryDirectory(dir=folder) as out:
            return run_ours(scale, Path(out)).frames_per_cpu_second

    def peer(name: str) -> float:
        return run_peer(name, next(seeds[name]), seconds, folder).frames_per_cpu_second

    seeds: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)
    ours(1e-9)  # Imports and compiles.
    rounds = Rounds(
        count,
        {"ours": lambda: ours(scale), "jpeg": lambda: peer("jpeg85_parquet"), "bare": lambda: peer("stepping_only")},
    )
    return {
        "vizdoom_recorded_frames_per_cpu_second": rounds.median("ours"),
        "vizdoom_jpeg_frames_per_cpu_second": rounds.median("jpeg"),
        "vizdoom_recorded_against_jpeg": rounds.ratio("ours", "jpeg"),
        "vizdoom_stepping_against_jpeg": rounds.ratio("bare", "jpeg"),
    }
