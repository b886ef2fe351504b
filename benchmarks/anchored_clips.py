"""Anchored 81-frame clips with cameras and captions against plain ones, through the public loader on one core.

    python benchmarks/anchored_clips.py [DATA]

DATA is the quickstart's dataset, whose segments are shorter than a clip. Without it, ordinary combat is recorded twice:
in such segments, and in stored segments of 82 ticks, from which a plain clip is decoded and needs no state.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

from harness.command_runs import run_command, use_one_core
from harness.rounds import Rounds

from isoloom.datasets.loaders import ClipDataset, Loader

LENGTH, CLIPS, ROUNDS, GOAL = 81, 96, 5, 0.8
EXTRAS = {"anchor": "moment", "cameras": True, "captions": True}
RECIPE = 'segment_ticks = {ticks}\nclip_ticks = 81\n[[mix]]\nscenario = "full_roster_combat"\nsegments = 100\n'


def frames_a_second(data: str, **options: Any) -> float:
    """In CPU time, over the start of an epoch of a newly opened dataset, so that reading its rows is paid for."""
    batches = iter(Loader(ClipDataset(data, LENGTH, split=None, **options), batch_size=1))
    next(batches)
    start = time.process_time()
    frames = sum(batch["frames"].shape[2] for _, batch in zip(range(CLIPS), batches, strict=False))
    return frames / (time.process_time() - start)


def compare(name: str, data: str) -> bool:
    rounds = Rounds(ROUNDS, {"plain": partial(frames_a_second, data), "rich": partial(frames_a_second, data, **EXTRAS)})
    ratio = rounds.ratio("rich", "plain")
    print(f"| {name} | {rounds.median('plain'):,.0f} | {rounds.median('rich'):,.0f} | {ratio:.0%} |", flush=True)
    return ratio >= GOAL


def main() -> int:
    use_one_core()
    print("| Frames a second | Plain | Anchored, with cameras and captions | Ratio |\n|---|---:|---:|---:|")
    met = [compare("The quickstart", data) for data in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder:
        for ticks in () if met else (32, 82):
            recipe, data = Path(folder, "combat.toml"), f"{folder}/{ticks}"
            recipe.write_text(RECIPE.format(ticks=ticks))
            run_command("capture", recipe, "--out", data)
            met.append(compare(f"Combat, in segments of {ticks} ticks", data))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
