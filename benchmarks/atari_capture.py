"""`isoloom capture` beside Minari's collector, on whole games of Breakout with random actions, on one core.

Our row is the whole command. Minari's rows are its collector and `create_dataset`. Both seed each game by default,
which makes the emulator load its ROM again; the row `minari_unseeded` turns that off, and cannot be replayed.
"""

import argparse
import contextlib
import json
import os
import sys
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ale_py
import gymnasium
import minari
from harness.command_runs import run_command, use_one_core
from harness.rounds import Rounds

from isoloom.datasets.reader import open_dataset

GAME = "ALE/Breakout-v5"
OURS, LOSSLESS = "isoloom", ("minari_hdf5", "minari_arrow")


def run_ours(games: int, folder: Path) -> int:
    recipe = folder / "recipe.toml"
    recipe.write_text(f'engine = "gymnasium:{GAME}"\n[[mix]]\nscenario = "random_play"\nsegments = {games}\n')
    run_command("capture", recipe, "--out", folder / "data", "--ignore-space")
    return sum(shard.summary.frames for shard in open_dataset(folder / "data").shards)


def run_minari(data_format: str, games: int, folder: Path, jpeg: bool = False, seeded: bool = True) -> int:
    os.environ["MINARI_DATASETS_PATH"] = str(folder)
    env, frames = minari.DataCollector(gymnasium.make(GAME), data_format=data_format, jpeg_encoding=jpeg), games
    for _ in range(games):
        env.reset(options={"minari_autoseed": seeded})
        while True:
            frames += 1
            if any(env.step(env.action_space.sample())[2:4]):
                break
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(sys.stderr):
        env.create_dataset("breakout-v0")
    env.close()
    return frames


RECORDERS: dict[str, Callable[[int, Path], int]] = {
    OURS: run_ours,
    "minari_hdf5": partial(run_minari, "hdf5"),
    "minari_arrow": partial(run_minari, "arrow"),
    "minari_jpeg": partial(run_minari, "hdf5", jpeg=True),
    "minari_unseeded": partial(run_minari, "hdf5", seeded=False),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--games", type=int, default=40, help="for each row, in each round")
    options = parser.parse_args()
    use_one_core()
    gymnasium.register_envs(ale_py)
    sizes = defaultdict[str, float](float)

    def rate(name: str, games: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            started = time.process_time()
            frames = RECORDERS[name](games, Path(folder))
            seconds = time.process_time() - started
            sizes[name] = sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file()) / frames
        return frames / seconds

    for name in RECORDERS:
        rate(name, 1)  # Imports and compiles, and tests once whether the game is deterministic.
    rounds = Rounds(options.rounds, {name: partial(rate, name, options.games) for name in RECORDERS})
    rows = {
        name: {
            "frames_per_cpu_second": round(rounds.median(name)),
            "ours_over_it": round(rounds.ratio(OURS, name), 2),
            "bytes_per_frame": round(sizes[name]),
        }
        for name in RECORDERS
    }
    goal = all(rounds.ratio(OURS, name) >= 1 and sizes[OURS] < sizes[name] for name in LOSSLESS)
    print(json.dumps({**rows, "no_slower_and_smaller_than_lossless_minari": goal}))


if __name__ == "__main__":
    main()
