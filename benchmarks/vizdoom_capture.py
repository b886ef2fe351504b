"""`isoloom capture` on ViZDoom beside the usual ways of recording it, on one core, in rounds that take turns.

All play the deathmatch level at skill 3 and 640x480, with no status bar or sway, pressing keys at random and keeping
every frame. Processor time includes the game's own processes. Our row is the whole command, with starting its games and
storing every object. The other rows store no objects and their start is not timed; raw_zstd stores not even actions.
"""

import argparse
import gc
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import av
import psutil
import zstandard
from harness import peers
from harness.command_runs import run_command, use_one_core

from isoloom.datasets.reader import open_dataset

RECIPE = Path(__file__).with_name("recipes") / "vizdoom_arena.toml"
OURS, YARDSTICK = "isoloom", "raw_zstd"
Ticks = Iterator[tuple[Any, list[float]]]


class Run(NamedTuple):
    frames: int
    wall_seconds: float
    cpu_seconds: float
    bytes: int

    @property
    def frames_per_cpu_second(self) -> float:
        return self.frames / self.cpu_seconds


def cpu_seconds() -> float:
    """Of this process and of its children, living or ended."""
    me = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in (me, *me.children(recursive=True)))


def stepping(ticks: Ticks, path: Path) -> None:
    for _ in ticks:
        pass


def raw_zstd(ticks: Ticks, path: Path) -> None:
    compressor = zstandard.ZstdCompressor(level=1)
    with path.open("wb") as file:
        for state, _ in ticks:
            file.write(compressor.compress(state.screen_buffer))


def x264(preset: str, ticks: Ticks, path: Path) -> None:
    with av.open(path, "w", "mp4") as container:
        stream = container.add_stream("libx264", 35, options={"crf": "18", "preset": preset})
        stream.width, stream.height, stream.pix_fmt, stream.codec_context.thread_count = 640, 480, "yuv420p", 1
        for state, _ in ticks:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(state.screen_buffer, "rgb24")))
        container.mux(stream.encode())


PEERS: dict[str, Callable[[Ticks, Path], object]] = {
    YARDSTICK: raw_zstd,
    "stepping_only": stepping,
    "jpeg85_parquet": partial(peers.write_parquet, format="JPEG", quality=85),
    "png_parquet": partial(peers.write_parquet, format="PNG"),
    "x264_ultrafast": partial(x264, "ultrafast"),
    "x264_default": partial(x264, "medium"),
}


def run_peer(name: str, seed: int, seconds: float, folder: Path) -> Run:
    path, frames = folder / name, 0

    def counted(ticks: Ticks) -> Ticks:
        nonlocal frames
        for tick in ticks:
            frames += 1
            yield tick

    path.touch()
    with peers.deathmatch() as game:
        for setting in ("movebob 0", "r_drawfuzz 0"):
            game.send_game_command(setting)
        game.set_seed(seed)
        game.new_episode()
        wall, cpu = time.perf_counter(), cpu_seconds()
        PEERS[name](counted(peers.ticks(game, seconds)), path)
        return Run(frames, time.perf_counter() - wall, cpu_seconds() - cpu, path.stat().st_size)


def run_ours(scale: float, folder: Path) -> Run:
    cpu = cpu_seconds()
    wall = run_command("capture", RECIPE, "--out", folder / OURS, "--scale", scale, "--ignore-space")
    cpu = cpu_seconds() - cpu
    gc.collect()  # Ends its games.
    shards = [shard.summary for shard in open_dataset(folder / OURS).shards]
    return Run(sum(shard.frames for shard in shards), wall, cpu, sum(shard.bytes for shard in shards))


def figures(runs: list[Run], yardstick: list[Run]) -> dict[str, float]:
    """Medians over the rounds. A ratio compares two runs of one round."""
    rates = [run.frames_per_cpu_second for run in runs]
    ratios = [rate / other.frames_per_cpu_second for rate, other in zip(rates, yardstick, strict=True)]
    return {
        "frames_per_second": round(statistics.median(run.frames / run.wall_seconds for run in runs), 1),
        "frames_per_cpu_second": round(statistics.median(rates), 1),
        "times_raw_zstd": round(statistics.median(ratios), 2),
        "kilobytes_per_frame": round(sum(run.bytes for run in runs) / sum(run.frames for run in runs) / 1000, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=10, help="for each of the other rows, in each round")
    parser.add_argument("--scale", type=float, default=1, help="of our 8,192 frames a round")
    options = parser.parse_args()
    use_one_core()
    with tempfile.TemporaryDirectory() as folder:
        run_ours(1e-9, Path(folder))  # Imports and compiles.
    runs: dict[str, list[Run]] = {name: [] for name in (OURS, *PEERS)}
    for seed in range(options.rounds):
        with tempfile.TemporaryDirectory() as folder:
            runs[OURS].append(run_ours(options.scale, Path(folder)))
            for name in PEERS:
                runs[name].append(run_peer(name, seed, options.seconds, Path(folder)))
    rows = {name: figures(each, runs[YARDSTICK]) for name, each in runs.items()}
    print(json.dumps({**rows, "no_slower_than_raw_zstd": rows[OURS]["times_raw_zstd"] >= 1}))


if __name__ == "__main__":
    main()
