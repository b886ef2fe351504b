"""Encodes one view's frames, each as soon as it is given: H.264 by NVENC or x264, or JPEG."""

import functools
from fractions import Fraction

import av
import cv2
import numpy as np
from av.video.codeccontext import VideoCodecContext
from av.video.frame import PictureType

from ....datasets.frames.video import COLOUR_TAGS
from ....engine_bridge.iso.geometry import TICK_RATE, VIEW_HEIGHT, VIEW_WIDTH
from ....engine_bridge.protocol import Pixels, Size
from .jobs import Picture

NVENC, X264 = "h264_nvenc", "libx264"
JPEG_QUALITY = 80
KEY_FRAME_EVERY = 5 * TICK_RATE

# BT.601's U and V. OpenCV's fast path wants three outputs.
_TO_CHROMA = np.array([[-0.148, -0.291, 0.439, 128], [0.439, -0.368, -0.071, 128], [0, 0, 0, 0]], np.float32)
_SHARED = {
    "profile": "baseline",
    "forced-idr": "1",
    "g": str(KEY_FRAME_EVERY),
    "bf": "0",
    "maxrate": "5M",
    "bufsize": "1500k",
    **COLOUR_TAGS,
}
_OPTIONS = {
    NVENC: _SHARED | {"preset": "p1", "tune": "ull", "rc": "vbr", "cq": "18", "zerolatency": "1", "delay": "0"},
    X264: _SHARED | {"preset": "ultrafast", "tune": "zerolatency", "crf": "20", "threads": "1"},
}


@functools.cache
def best_encoder() -> str:
    """PyAV lists NVENC even where no card has it, so only opening it tells."""
    try:
        _opened(NVENC, (VIEW_WIDTH, VIEW_HEIGHT))
    except (av.FFmpegError, ValueError):
        return X264
    return NVENC


class H264Encoder:
    """Gives Annex B. Each frame refers to the last, so every one that is encoded must be sent."""

    def __init__(self) -> None:
        self._context: VideoCodecContext | None = None
        self._count = 0

    def encode(self, pixels: Pixels, tick: int, key_frame: bool = False) -> Picture:
        size = pixels.shape[1], pixels.shape[0]
        if self._context is None or (self._context.width, self._context.height) != size:
            self._context = _any_opened(size)
        frame = av.VideoFrame.from_numpy_buffer(_planes(pixels), "yuv420p")
        frame.pts, self._count = self._count, self._count + 1
        frame.pict_type = PictureType.I if key_frame else PictureType.NONE
        packets = self._context.encode(frame)
        return Picture(tick, b"".join(map(bytes, packets)), any(packet.is_keyframe for packet in packets))


class JpegEncoder:
    def encode(self, pixels: Pixels, tick: int, key_frame: bool = False) -> Picture:
        _, data = cv2.imencode(
            ".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
        )
        return Picture(tick, data.tobytes(), True)


def _planes(pixels: Pixels) -> Pixels:
    """OpenCV takes each 2×2 block's colour from one pixel, which shimmers as the view scrolls, so we average."""
    planes = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420), np.uint8)
    halved = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    planes[len(pixels) :].reshape(2, *halved.shape[:2])[:] = cv2.split(cv2.transform(halved, _TO_CHROMA))[:2]
    return planes


def _any_opened(size: Size) -> VideoCodecContext:
    try:
        return _opened(best_encoder(), size)
    except av.FFmpegError:
        # A card allows only so many NVENC sessions at once.
        return _opened(X264, size)


def _opened(name: str, size: Size) -> VideoCodecContext:
    context = av.CodecContext.create(name, "w")
    assert isinstance(context, VideoCodecContext)
    context.width, context.height = size
    context.pix_fmt = "yuv420p"
    context.framerate, context.time_base = Fraction(TICK_RATE), Fraction(1, TICK_RATE)
    context.options = dict(_OPTIONS[name])
    context.open()
    return context
