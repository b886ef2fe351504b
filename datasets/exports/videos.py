"""An MP4 for each clip, beside a JSON file with its actions."""

import itertools
import json
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av

from ...engine_bridge.protocol import EngineSpec
from .items import Item

CRF = 18
KEY_FRAME_INTERVAL = 32


def write_videos(items: Iterable[Item], folder: Path, stem: str, spec: EngineSpec) -> Iterator[Path]:
    (folder / stem).mkdir()
    for item in items:
        video, facts = (folder / stem / f"{item.key}{suffix}" for suffix in (".mp4", ".json"))
        _encode(item, video, Fraction(spec.tick_rate, item.options.skip))
        facts.write_text(json.dumps(item.facts()), encoding="utf-8")
        yield from (video, facts)


def _encode(item: Item, path: Path, rate: Fraction) -> None:
    codec, pixel_format, crf = ("libx264rgb", "rgb24", 0) if item.options.lossless else ("libx264", "yuv420p", CRF)
    frames = item.frames()
    first = next(frames)
    with av.open(str(path), "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream(
            codec, rate, {"crf": str(crf), "preset": "veryfast", "g": str(KEY_FRAME_INTERVAL)}
        )
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width = first.shape[:2]
        stream.pix_fmt = pixel_format
        stream.codec_context.thread_count = 1
        for number, pixels in enumerate(itertools.chain([first], frames)):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
