"""Frames as an MP4 that shows the same colours in every player."""

import itertools
from collections.abc import Iterable, Mapping
from fractions import Fraction

import av
from av.container import OutputContainer

from ...engine_bridge.protocol import Pixels

_SRGB = {"color_primaries": "bt709", "color_trc": "iec61966-2-1"}
COLOUR_TAGS = _SRGB | {"colorspace": "smpte170m", "color_range": "tv"}
"""BT.601, which FFmpeg and OpenCV convert to. A player that is not told guesses BT.709 at HD sizes."""


def encode_h264(
    container: OutputContainer,
    frames: Iterable[Pixels],
    rate: Fraction | int,
    options: Mapping[str, str],
    lossless: bool = False,
) -> None:
    """`options` are x264's. Lossy video is 4:2:0, which every player shows, and its odd sides grow by a pixel."""
    remaining = iter(frames)
    first = next(remaining)
    height, width = first.shape[:2]
    if lossless:
        stream = container.add_stream("libx264rgb", rate, {**options, **_SRGB, "crf": "0"})
        layout = width, height, "rgb24"
    else:
        stream = container.add_stream("libx264", rate, {**options, **COLOUR_TAGS})
        layout = width + width % 2, height + height % 2, "yuv420p"
    assert isinstance(stream, av.VideoStream)
    stream.width, stream.height, stream.pix_fmt = layout
    for number, pixels in enumerate(itertools.chain([first], remaining)):
        frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
        frame.pts = number
        container.mux(stream.encode(frame))
    container.mux(stream.encode())
