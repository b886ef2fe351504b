"""Capture on one core, end to end with files written, against ViZDoom in the same run.

python benchmarks/capture_speed.py [--seconds 5] [--rounds 3]
"""

import argparse
import io
import json
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from peers import vizdoom_jpeg_parquet, vizdoom_stepping
from PIL import Image

from isoloom.capture.driver import Capture, CaptureOptions
from isoloom.capture.planning import make_plan
from isoloom.capture.recipes.loading import load_recipe
from isoloom.capture.recording import Recorder
from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.store import Store

RECIPE = 'frames = "{frames}"\n[[mix]]\nscenario = "full_roster_combat"\nsegments = 1_000_000\n'
SEGMENTS_INSPECTED = 64


class Recording:
    """Records the shards of one plan in their order, as a worker does, for a while at a time."""

    def __init__(self, folder: Path, frames: str) -> None:
        recipe = folder / f"{frames}.toml"
        recipe.write_text(RECIPE.format(frames=frames))
        self.store, plan = Store(str(folder / frames)), make_plan(load_recipe(str(recipe)))
        self._recorder = Recorder(self.store, Capture(self.store, plan, CaptureOptions()).prepare(), plan)
        self._shards = plan.shards()
        self._recorder.warm_up()
        self._recorder.record(next(self._shards))

    def rate(self, counted: str, seconds: float) -> float:
        start, count = time.perf_counter(), 0
        while time.perf_counter() - start < seconds:
            count += getattr(self._recorder.record(next(self._shards)), counted)
        return count / (time.perf_counter() - start)


def inspect_frames(store: Store) -> dict[str, float]:
    dataset = open_dataset(store)
    segments = list(dataset.segments())
    moved, png_bytes = [], []
    for index in np.random.default_rng(0).choice(len(segments), min(SEGMENTS_INSPECTED, len(segments)), replace=False):
        clip = segments[index].clip()
        moved += np.diff(clip.cameras[0], axis=0).any(axis=1).tolist()
        png = io.BytesIO()
        Image.fromarray(clip.frames[0, index % len(clip.ticks)]).save(png, "PNG")
        png_bytes.append(png.tell())
    stored = sum(store.list("frames").values()) / sum(shard.summary.frames for shard in dataset.shards)
    return {
        "camera_moving_share": round(statistics.mean(moved), 3),
        "bytes_per_frame": round(stored),
        "png_bytes_per_frame": round(statistics.mean(png_bytes)),
        "bytes_against_png": round(stored / statistics.mean(png_bytes), 3),
    }


def living_entities_per_tick(store: Store) -> float:
    shard = open_dataset(store).shards[-1]
    health = shard.table("entities", ["hp"])["hp"].to_numpy()
    return round(np.count_nonzero(health) / shard.table("world", ["tick"]).num_rows, 1)


def measure(folder: Path, seconds: float, rounds: int) -> dict[str, Any]:
    stored, state_only = Recording(folder, "stored"), Recording(folder, "none")
    # Each pair is measured back to back, since a shared machine's speed drifts.
    runs = [
        {
            "vizdoom_jpeg_parquet_frames_per_second": vizdoom_jpeg_parquet(seconds),
            "stored_frames_per_second": stored.rate("frames", seconds),
            "vizdoom_ticks_per_second": vizdoom_stepping(seconds),
            "state_only_ticks_per_second": state_only.rate("ticks", seconds),
        }
        for _ in range(rounds)
    ]
    frame_ratios = [run["stored_frames_per_second"] / run["vizdoom_jpeg_parquet_frames_per_second"] for run in runs]
    tick_ratios = [run["state_only_ticks_per_second"] / run["vizdoom_ticks_per_second"] for run in runs]
    return {
        **{name: round(statistics.median(run[name] for run in runs)) for name in runs[0]},
        "stored_against_vizdoom_jpeg": round(statistics.median(frame_ratios), 2),
        "state_only_against_vizdoom_stepping": round(statistics.median(tick_ratios), 1),
        "living_entities_per_tick": living_entities_per_tick(state_only.store),
        **inspect_frames(stored.store),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5, help="for each measurement")
    parser.add_argument("--rounds", type=int, default=3, help="the figures are medians over these")
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    pa.set_cpu_count(1)
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(Path(folder), options.seconds, options.rounds), indent=1))


if __name__ == "__main__":
    main()
