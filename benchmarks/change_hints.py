"""What the encoder gains from being told where the compositor drew: microseconds and bytes a frame, on 640×480 combat.

`hinted` is what capture does: it searches only the blocks that were drawn on. `full_search` is not told. `no_search`
compresses those blocks whole; gathering them is not timed, and it stores no positions, both of which favour it.

python benchmarks/change_hints.py [--segments 64]
"""

import argparse
import json
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import zstandard
from harness.command_runs import record_combat, use_one_core

from isoloom.datasets.frames.codec import _ZSTD, Encoder
from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.frame_hints import BLOCK_BITS, TrackedFrame
from isoloom.engine_bridge.protocol import Frame

Steps = Iterator[Callable[[], bytes]]
"""For each frame, the work to time."""

ENCODER = Encoder((640, 480))
COMPRESSOR = zstandard.ZstdCompressor(compression_params=_ZSTD)


def hinted(film: Iterable[Frame]) -> Steps:
    ENCODER.cut()
    return (lambda frame=frame: ENCODER.encode(frame).data for frame in film)


def full_search(film: Iterable[Frame]) -> Steps:
    return hinted(Frame(*frame) for frame in film)


def no_search(film: Iterable[TrackedFrame]) -> Steps:
    stream = COMPRESSOR.compressobj()

    def compress(data: bytes) -> bytes:
        return stream.compress(data) + stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)

    for frame in film:
        blocks = frame.pixels.reshape(-1, 1 << BLOCK_BITS)
        frame.mark_touched(touched := np.zeros(len(blocks), np.uint8))
        yield partial(compress, blocks[touched > 0].tobytes())


def measure(data: str) -> dict[str, dict[str, int]]:
    dataset, totals = open_dataset(data), defaultdict[str, Counter[str]](Counter)
    for number, segment in enumerate(list(dataset.segments())[::8]):
        ticks, record = range(segment.start_tick, segment.start_tick + segment.ticks), segment.episode.record()
        for way in (hinted, full_search, no_search):
            for step in way(dataset.camera().film(record, segment.player, ticks)):
                start = time.thread_time()
                size = len(step())
                if number:  # The first segment loads the kernels.
                    totals[way.__name__].update(microseconds=1e6 * (time.thread_time() - start), bytes=size, frames=1)
    return {
        name: {unit: round(total[unit] / total["frames"]) for unit in ("microseconds", "bytes")}
        for name, total in totals.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--segments", type=int, default=64)
    options = parser.parse_args()
    use_one_core()
    with tempfile.TemporaryDirectory() as folder:
        record_combat(Path(folder), f"{folder}/data", 8 * (options.segments + 1), "on-demand")
        print(json.dumps(measure(f"{folder}/data"), indent=1))


if __name__ == "__main__":
    main()
