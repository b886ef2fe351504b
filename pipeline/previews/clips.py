"""Frames for people to watch: as a clip, or as a picture in a page."""

import base64
import io
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import OutputContainer

from ...datasets.frames.video import encode_h264
from ...engine_bridge.errors import InputError
from ...engine_bridge.protocol import Pixels

CLIP_SUFFIXES = (".mp4", ".gif")

_JPEG_QUALITY = 92
_LOSSLESS_BYTES = 320 * 240 * 3


def side_by_side(views: Sequence[Pixels]) -> Pixels:
    """Players' views of one tick as one picture: up to three in a row, and more in a grid."""
    across = len(views) if len(views) <= 3 else math.ceil(math.sqrt(len(views)))
    height, width, _ = views[0].shape
    picture = np.zeros((math.ceil(len(views) / across) * height, across * width, 3), np.uint8)
    for place, view in enumerate(views):
        row, column = divmod(place, across)
        picture[row * height : (row + 1) * height, column * width : (column + 1) * width] = view
    return picture


def labelled(pixels: Pixels, text: str) -> Pixels:
    """A copy with white text on black in its top left corner."""
    picture, scale = pixels.copy(), max(0.4, pixels.shape[1] / 900)
    (width, height), descent = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    picture[: height + descent + 8, : width + 12] = 0
    cv2.putText(picture, text, (6, height + 4), cv2.FONT_HERSHEY_SIMPLEX, scale, (255, 255, 255), 1, cv2.LINE_AA)
    return picture


def check_clip_path(path: str | Path) -> None:
    if Path(path).suffix.lower() not in CLIP_SUFFIXES:
        raise InputError(f"Cannot write a clip to {path}: its name must end in {' or '.join(CLIP_SUFFIXES)}.")


def write_clip(path: str | Path, frames: Iterable[Pixels], fps: int) -> None:
    """Write an MP4 or a GIF, as the name says. Nothing is written unless every frame could be encoded."""
    check_clip_path(path)
    clip = encode_clip(frames, fps, Path(path).suffix.lower())
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(clip)


def encode_clip(frames: Iterable[Pixels], fps: int, suffix: str = ".mp4") -> bytes:
    remaining = iter(frames)
    first = next(remaining, None)
    if first is None:
        raise InputError("There are no frames to make a clip of.")
    clip = io.BytesIO()
    with av.open(clip, "w", format=suffix.lstrip(".")) as container:
        frames = itertools.chain([first], remaining)
        if suffix == ".gif":
            _encode_gif(container, frames, first.shape[1], first.shape[0], fps)
        else:
            encode_h264(container, frames, fps, {"preset": "veryfast", "crf": "20"})
    return clip.getvalue()


def _encode_gif(container: OutputContainer, frames: Iterator[Pixels], width: int, height: int, fps: int) -> None:
    stream = container.add_stream("gif", rate=fps)
    assert isinstance(stream, av.VideoStream)
    stream.width, stream.height, stream.pix_fmt = width, height, "pal8"
    graph = _palette_filter(width, height, fps)
    for number, pixels in enumerate(frames):
        frame = av.VideoFrame.from_ndarray(pixels.copy(), format="rgb24")
        frame.pts = number
        graph.push(frame)
    graph.push(None)
    while True:
        try:
            container.mux(stream.encode(graph.vpull()))
        except av.EOFError:
            break
    container.mux(stream.encode())


def _palette_filter(width: int, height: int, fps: int) -> av.filter.Graph:
    """Chooses the 256 colours from the clip itself; GIF's fixed palette ruins dark scenes."""
    graph = av.filter.Graph()
    source = graph.add("buffer", f"video_size={width}x{height}:pix_fmt=rgb24:time_base=1/{fps}")
    split, palette, mapped = graph.add("split"), graph.add("palettegen"), graph.add("paletteuse", "dither=none")
    source.link_to(split)
    split.link_to(mapped, 0, 0)
    split.link_to(palette, 1, 0)
    palette.link_to(mapped, 0, 1)
    mapped.link_to(graph.add("buffersink"))
    graph.configure()
    return graph


def picture_url(pixels: Pixels) -> str:
    """Small pictures are sent exactly. Large ones would take too long to play."""
    colours = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    kind, options = (
        ("png", ()) if pixels.size <= _LOSSLESS_BYTES else ("jpeg", (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY))
    )
    return f"data:image/{kind};base64,{base64.b64encode(cv2.imencode(f'.{kind}', colours, options)[1].data).decode()}"
