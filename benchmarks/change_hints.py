"""Would the encoder gain from being told where the compositor drew? Microseconds a frame, on 640×480 combat.

The compositor knows the boxes of the sprites that it wiped and stamped, and the edges that came into view. The encoder
could search only those, or take them whole and not search at all. Making the hints is not timed, which favours both.

python benchmarks/change_hints.py [--segments 64]
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import zstandard
from harness.command_runs import record_combat, use_one_core

from isoloom.datasets.frames import codec
from isoloom.datasets.frames.runs import take_changes
from isoloom.datasets.reader import Segment, open_dataset
from isoloom.engine_bridge.iso.picture import compositor
from isoloom.engine_bridge.protocol import Frame

WIDTH, HEIGHT = 640, 480


def hinted_frames(segment: Segment, camera: Any) -> Iterator[tuple[Frame, np.ndarray]]:
    """Each frame, with a mask of the pixels that the compositor may have touched."""
    ticks, record = range(segment.start_tick, segment.start_tick + segment.ticks), segment.episode.record()
    with (
        mock.patch.object(compositor, "wipe", wraps=compositor.wipe) as wipe,
        mock.patch.object(compositor, "stamp_sprites", wraps=compositor.stamp_sprites) as stamp,
    ):
        for frame in camera.film(record, segment.player, ticks):
            *_, (right, down), sprites, wiped = wipe.call_args.args
            touched = np.ones((HEIGHT, WIDTH), bool)
            touched[max(-down, 0) : max(HEIGHT - down, 0), max(-right, 0) : max(WIDTH - right, 0)] = False
            for stamps, across, up in ((wiped, right, down), (stamp.call_args.args[-1], 0, 0)):
                for each, box in zip(stamps, sprites[stamps["sprite"]], strict=True):
                    x, y = each["x"] - across, each["y"] - up
                    rows = slice(max(y + box["top"], 0), max(y + box["bottom"], 0))
                    touched[rows, max(x + box["left"], 0) : max(x + box["right"], 0)] = True
            yield frame, touched


def measure(segment: Segment, camera: Any, totals: Counter[str]) -> None:
    def timed(name: str, work: Callable[..., Any], *arguments: Any, share: float = 1) -> Any:
        start = time.thread_time()
        result = work(*arguments)
        totals[name] += 1e6 * share * (time.thread_time() - start)
        return result

    def compress(data: bytes) -> bytes:
        return stream.compress(data) + stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)

    encoder, stream = (
        codec.Encoder((WIDTH, HEIGHT)),
        zstandard.ZstdCompressor(compression_params=codec._ZSTD).compressobj(),
    )
    scratch = np.empty(64, np.uint8)
    for frame, touched in hinted_frames(segment, camera):
        totals["searching_bytes"] += len(timed("searching_us", encoder.encode, frame).data)
        pixels = frame.pixels.reshape(-1)
        same = (pixels, pixels.copy(), 0, len(pixels), scratch, scratch.copy())
        timed("scanning_untouched_pixels_us", take_changes, *same, share=1 - touched.mean())
        totals["whole_boxes_bytes"] += len(timed("whole_boxes_us", compress, frame.pixels[touched].tobytes()))
        totals["touched_percent"] += 100 * touched.mean()
        totals["frames"] += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--segments", type=int, default=64)
    options = parser.parse_args()
    use_one_core()
    codec.warm_up()
    totals: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        record_combat(Path(folder), f"{folder}/data", 8 * options.segments, "on-demand")
        dataset = open_dataset(f"{folder}/data")
        for segment in list(dataset.segments())[::8]:
            measure(segment, dataset.camera(), totals)
    frames = totals.pop("frames")
    print(json.dumps({name: round(total / frames) for name, total in totals.items()}, indent=1))


if __name__ == "__main__":
    main()
