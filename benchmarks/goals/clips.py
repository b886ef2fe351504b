"""Random 16-frame 640×480 clips drawn from state through the public loader, against copying as many bytes."""

import itertools
from pathlib import Path

import numpy as np
from harness.command_runs import record_combat
from harness.rounds import Rounds, rate

from isoloom.datasets.loaders import ClipDataset, Loader

LENGTH = 16


def measure_clips(folder: Path, segments: int, seconds: float, count: int) -> dict[str, float]:
    """The clips are the start of a shuffled epoch, so reading and decoding their state is paid for as it is needed."""
    data = str(folder / "on-demand")
    record_combat(folder, data, segments, "on-demand")
    clips = itertools.chain.from_iterable(itertools.repeat(Loader(ClipDataset(data, LENGTH, split=None), batch_size=1)))
    source = next(clips)["frames"].numpy().copy()
    target = np.ones_like(source)

    def copy_clip() -> int:
        target[:] = source
        return LENGTH

    def read_clip() -> int:
        return next(clips)["frames"].shape[2]

    rounds = Rounds(count, {"copy": lambda: rate(copy_clip, seconds / 4), "read": lambda: rate(read_clip, 2 * seconds)})
    return {
        "on_demand_frames_per_second": rounds.median("read"),
        "copied_frames_per_second": rounds.median("copy"),
        "on_demand_against_copy": rounds.ratio("read", "copy"),
    }
