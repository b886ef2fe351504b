"""The frame codec alone, on one core, against JPEG q85, PNG and plain zstd on the same 640x480 combat frames.

python benchmarks/frame_codec.py [--segments 32] [--rounds 3]
"""

import argparse
import io
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import zstandard
from harness.command_runs import record_combat, use_one_core

from isoloom.datasets.frames.codec import warm_up
from isoloom.datasets.frames.frame_file import FrameFile, FrameFileWriter
from isoloom.datasets.reader import Clip, open_dataset
from isoloom.engine_bridge.protocol import Frame

PEER_STRIDE = 8
"""The peers code each frame alone, so every eighth one is enough to measure them."""


def fastest(work: Callable[[], Any], rounds: int) -> tuple[float, Any]:
    times = []
    for _ in range(rounds):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def ours(clip: Clip, rounds: int) -> list[float]:
    """Frames, bytes, and seconds to encode and to decode. Each decoded frame is copied out, as a reader's is."""
    assert clip.frames is not None and clip.cameras is not None
    frames = [Frame(pixels, (x, y)) for pixels, (x, y) in zip(clip.frames[0], clip.cameras[0].tolist(), strict=True)]
    target = np.zeros_like(clip.frames[0])

    def encode() -> bytes:
        writer = FrameFileWriter(file := io.BytesIO(), (640, 480))
        list(writer.add(0, 0, 0, frames))
        writer.finish()
        return file.getvalue()

    def decode() -> None:
        for number, frame in enumerate(FrameFile.from_bytes(data).decode(range(len(frames)))):
            target[number] = frame.pixels

    encoding, data = fastest(encode, rounds)
    decoding, _ = fastest(decode, rounds)
    assert np.array_equal(target, clip.frames[0])
    return [len(frames), len(data), encoding, decoding]


def peer(encode: Callable[[Any], Any], decode: Callable[[Any], Any]) -> Callable[[Clip, int], list[float]]:
    def measure(clip: Clip, rounds: int) -> list[float]:
        assert clip.frames is not None
        frames = clip.frames[0, ::PEER_STRIDE]
        encoding, coded = fastest(lambda: list(map(encode, frames)), rounds)
        return [len(frames), sum(map(len, coded)), encoding, fastest(lambda: list(map(decode, coded)), rounds)[0]]

    return measure


def image(suffix: str, *options: int) -> Callable[[Clip, int], list[float]]:
    return peer(
        lambda pixels: cv2.imencode(suffix, pixels, options)[1], lambda data: cv2.imdecode(data, cv2.IMREAD_COLOR)
    )


CODECS = {
    "isoloom": ours,
    "jpeg_q85": image(".jpg", cv2.IMWRITE_JPEG_QUALITY, 85),
    "png": image(".png", cv2.IMWRITE_PNG_COMPRESSION, 6),
    "zstd_1": peer(lambda pixels: zstandard.compress(pixels, 1), zstandard.decompress),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--segments", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the best of these")
    options = parser.parse_args()
    use_one_core()
    cv2.setNumThreads(0)
    warm_up()
    totals = {name: np.zeros(4) for name in CODECS}
    with tempfile.TemporaryDirectory() as folder:
        record_combat(Path(folder), f"{folder}/data", options.segments, "on-demand")
        for segment in open_dataset(f"{folder}/data").segments():
            clip = segment.clip()
            for name, measure in CODECS.items():
                totals[name] += measure(clip, options.rounds)
    figures = {
        name: {
            "bytes_per_frame": round(size / frames),
            "encoded_per_second": round(frames / encoding),
            "decoded_per_second": round(frames / decoding),
        }
        for name, (frames, size, encoding, decoding) in totals.items()
    }
    against_png = round(figures["isoloom"]["bytes_per_frame"] / figures["png"]["bytes_per_frame"], 3)
    print(json.dumps({**figures, "bytes_against_png": against_png}, indent=1))


if __name__ == "__main__":
    main()
