"""Random 16-frame 640x480 clips on one core, against JPEG q85 in Parquet and x264 made from the same frames.

python benchmarks/reading_clips.py [--segments 96] [--seconds 4] [--rounds 3]
"""

import argparse
import itertools
import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness.command_runs import record_combat, use_one_core

from isoloom.datasets.frames.codec import KEY_FRAME_INTERVAL
from isoloom.datasets.loaders import ClipDataset, Loader
from isoloom.datasets.reader import open_dataset

LENGTH, SEGMENT_TICKS = 16, 32
CLIP_SHAPE = (LENGTH, 480, 640, 3)
JPEG_GROUP_ROWS = 4
"""Small, so that the peer reads little beyond its clip."""


def write_peers(data: str, folder: Path) -> int:
    """One Parquet file of JPEGs, and a video for each segment. Returns how many segments there are."""
    schema, segments = pa.schema({"frame": pa.binary()}), list(open_dataset(data).segments())
    with pq.ParquetWriter(folder / "jpeg.parquet", schema, compression="none", use_dictionary=False) as writer:
        for number, segment in enumerate(segments):
            frames = segment.clip().frames[0]
            quality = [cv2.IMWRITE_JPEG_QUALITY, 85]
            images = [
                cv2.imencode(".jpg", cv2.cvtColor(each, cv2.COLOR_RGB2BGR), quality)[1].tobytes() for each in frames
            ]
            writer.write_table(pa.table({"frame": images}), JPEG_GROUP_ROWS)
            with av.open(str(folder / f"{number}.mp4"), "w") as video:
                stream = video.add_stream(
                    "libx264", 30, {"crf": "18", "preset": "ultrafast", "g": str(KEY_FRAME_INTERVAL)}
                )
                stream.width, stream.height = 640, 480
                for pixels in frames:
                    video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
                video.mux(stream.encode())
    return len(segments)


def random_places(segments: int) -> Iterator[tuple[int, int]]:
    random = np.random.default_rng(0)
    while True:
        yield int(random.integers(segments)), int(random.integers(SEGMENT_TICKS - LENGTH + 1))


def our_clips(data: str) -> Iterator[Any]:
    """Through the PyTorch loader, with checksums verified and actions read, which the peers are spared."""
    loader = Loader(ClipDataset(data, LENGTH, stride=1, split=None), batch_size=1)
    return itertools.chain.from_iterable(itertools.repeat(loader))


def jpeg_clips(folder: Path, segments: int) -> Iterator[Any]:
    file = pq.ParquetFile(folder / "jpeg.parquet")
    for segment, offset in random_places(segments):
        first, clip = segment * SEGMENT_TICKS + offset, np.empty(CLIP_SHAPE, np.uint8)
        groups = range(first // JPEG_GROUP_ROWS, (first + LENGTH - 1) // JPEG_GROUP_ROWS + 1)
        images = file.read_row_groups(groups, use_threads=False)["frame"][first % JPEG_GROUP_ROWS :][:LENGTH]
        for number, image in enumerate(images):
            clip[number] = cv2.imdecode(np.frombuffer(image.as_buffer(), np.uint8), cv2.IMREAD_COLOR_RGB)
        yield clip


def x264_clips(folder: Path, segments: int) -> Iterator[Any]:
    to_rgb = av.video.reformatter.VideoReformatter()
    for segment, offset in random_places(segments):
        clip = np.empty(CLIP_SHAPE, np.uint8)
        with av.open(str(folder / f"{segment}.mp4")) as video:
            video.streams.video[0].thread_count = 1
            for number, frame in enumerate(itertools.islice(video.decode(video=0), offset, offset + LENGTH)):
                clip[number] = to_rgb.reformat(frame, format="rgb24").to_ndarray()
        yield clip


def rate(clips: Iterator[Any], seconds: float) -> float:
    start, count = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        next(clips)
        count += 1
    return count / (time.perf_counter() - start)


def measure(folder: Path, segments: int, seconds: float, rounds: int) -> dict[str, Any]:
    data = str(folder / "data")
    record_combat(folder, data, segments, "stored")
    segments = write_peers(data, folder)
    readers = {
        "stored": our_clips(data),
        "jpeg_parquet": jpeg_clips(folder, segments),
        "x264": x264_clips(folder, segments),
    }
    for clips in readers.values():
        next(clips)
    runs = [{name: rate(clips, seconds) for name, clips in readers.items()} for _ in range(rounds)]
    sizes = {"stored": "data/frames/*", "jpeg_parquet": "*.parquet", "x264": "*.mp4"}
    return {
        "clips_per_second": {name: round(statistics.median(run[name] for run in runs), 1) for name in readers},
        **{
            f"stored_against_{peer}": round(statistics.median(run["stored"] / run[peer] for run in runs), 2)
            for peer in ("jpeg_parquet", "x264")
        },
        "bytes_per_frame": {
            name: sum(file.stat().st_size for file in folder.glob(pattern)) // (segments * SEGMENT_TICKS)
            for name, pattern in sizes.items()
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--segments", type=int, default=96)
    parser.add_argument("--seconds", type=float, default=4, help="for each measurement")
    parser.add_argument("--rounds", type=int, default=3, help="the figures are medians over these")
    options = parser.parse_args()
    use_one_core()
    cv2.setNumThreads(0)
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(Path(folder), options.segments, options.seconds, options.rounds), indent=1))


if __name__ == "__main__":
    main()
