"""The lossless codec: each frame is the last one, shifted by the camera's move, plus the runs of pixels that changed.

Frames are windows onto one flat canvas, so a shift moves the window and copies nothing. A group of frames begins with
a key frame and is one zstd stream, flushed after each frame, so a reader fetches a group only as far as the frame that
it wants. Frames that come with a palette have a code of their own.
"""

import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import zstandard
from numpy.typing import NDArray

from ...engine_bridge.errors import IsoloomError
from ...engine_bridge.frame_hints import BLOCK_BITS, PalettedFrame, TrackedFrame
from ...engine_bridge.protocol import Frame, Pixels, Size
from .paletted import PalettedEncoder, decode_paletted
from .runs import SPARE_BYTES, apply_bytes, apply_pixels, code_pixels, find_runs, no_colours, take_bytes

KEY_FRAME_INTERVAL = 32

BYTES, PALETTED, PIXELS = range(3)
"""A frame's `code`. `PIXELS` is for a `TrackedFrame`, whose camera's move is exact, so that what changed is new.

Other frames, such as scaled ones, often change back to what they were, and zstd finds that best in plain `BYTES`.
"""

CODED_FRAME = np.dtype(
    [
        *((name, "<i4") for name in ("camera_x", "camera_y")),
        *((name, "<u4") for name in ("length_bytes", "changed_bytes", "bytes", "code")),
    ]
)
"""What decoding a frame needs besides its data: the sizes of its two parts, its size once compressed, and its code.

A paletted frame has no first part, and is a group by itself.
"""

_ZSTD = {
    # The window spans a whole group. Level 1 would save a tenth of the bytes, for nearly half as much time again.
    BYTES: zstandard.ZstdCompressionParameters.from_level(-2, window_log=21, hash_log=16, min_match=7),
    # Few matches are left to find, so a table that stays in the processor's cache is enough.
    PIXELS: zstandard.ZstdCompressionParameters.from_level(1, window_log=19, hash_log=10, min_match=7),
}
_END_BLOCKS = 8
"""They follow a frame's blocks and are always touched, which stops a search that reads eight flags at a time."""
_per_thread = threading.local()


class Coded(NamedTuple):
    data: bytes
    is_key: bool
    header: tuple[int, int, int, int, int, int]
    """A `CODED_FRAME`."""


class Encoder:
    """Encodes runs of consecutive frames of one size."""

    def __init__(self, size: Size) -> None:
        self._size, self._frame_bytes = size, 3 * size[0] * size[1]
        self._canvas = np.empty(3 * self._frame_bytes + SPARE_BYTES, np.uint8)
        self._lengths = np.empty(self._frame_bytes // 4 + 32, np.uint8)
        self._modes = np.empty(self._frame_bytes // 3 + SPARE_BYTES, np.uint8)
        self._colours = np.empty(self._frame_bytes + SPARE_BYTES, np.uint8)
        self._compressors = {code: zstandard.ZstdCompressor(compression_params=way) for code, way in _ZSTD.items()}
        self._key_origin = self._last_origin = self._room = 0
        self._touched = np.ones((self._frame_bytes >> BLOCK_BITS) + 1 + _END_BLOCKS, np.uint8)
        self._next_place: tuple[object, int] | None = None
        self._paletted = PalettedEncoder(size)

    def cut(self) -> None:
        """Make the next frame a key frame."""
        self._room = 0

    def encode(self, frame: Frame) -> Coded:
        width, height = self._size
        if frame.pixels.shape != (height, width, 3) or frame.pixels.dtype != np.uint8:
            found = f"{frame.pixels.dtype}{list(frame.pixels.shape)}"
            raise IsoloomError(f"The engine drew a frame of {found} instead of uint8[{height}, {width}, 3].")
        if isinstance(frame, PalettedFrame):
            self.cut()
            data, raw_bytes = self._paletted.encode(frame)
            return Coded(data, True, (*frame.camera, 0, raw_bytes, len(data), PALETTED))
        size, origin = self._frame_bytes, _origin(width, *map(int, frame.camera))
        is_key = not self._room or max(abs(origin - self._key_origin), abs(origin - self._last_origin)) >= size
        code = PIXELS if isinstance(frame, TrackedFrame) else BYTES
        if is_key:
            self._stream, self._recent = self._compressors[code].compressobj(), no_colours()
            self._key_origin, self._room = origin, KEY_FRAME_INTERVAL
        shift = origin - self._last_origin
        known = (0, 0) if is_key else (max(0, -shift), min(size, size - shift))
        window = self._canvas[size + origin - self._key_origin :][:size]
        pixels, touched = np.ascontiguousarray(frame.pixels).reshape(-1).view(), self._touched_in(frame)
        pixels.flags.writeable = False  # Some cameras' frames are read-only, and one compiled kernel serves both.
        lengths = self._lengths[: find_runs(pixels, touched, window, *known, self._lengths)]
        self._last_origin, self._room = origin, self._room - 1
        if code == PIXELS:
            modes, colours = code_pixels(window, width, lengths, self._recent, self._modes, self._colours)
            data = self._compress(lengths, self._modes[:modes], self._colours[:colours])
        else:
            modes, colours = 0, take_bytes(window, lengths, self._colours)
            data = self._compress(lengths) + self._compress(self._colours[:colours])
        return Coded(data, is_key, (*frame.camera, len(lengths), modes + colours, len(data), code))

    def _touched_in(self, frame: Frame) -> NDArray[np.uint8]:
        """The blocks to search. The camera's word on them is good only if no frame of its film was left out."""
        expected, self._next_place = self._next_place, None
        self._touched[:-_END_BLOCKS] = 1
        if isinstance(frame, TrackedFrame):
            self._next_place = frame.place[0], frame.place[1] + 1
            if frame.place == expected:
                self._touched[:-_END_BLOCKS] = 0
                frame.mark_touched(self._touched)
        return self._touched

    def _compress(self, *parts: NDArray[np.uint8]) -> bytes:
        stream = self._stream
        return b"".join(
            [*(stream.compress(part.data) for part in parts), stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)]
        )


def decode_group(data: bytes | memoryview, headers: NDArray[np.void], size: Size) -> Iterator[Pixels]:
    """A group's first frames, one for each header. Each is valid until the next; bad data raises `ValueError`."""
    width, height = size
    frame_bytes = 3 * width * height
    coded = headers.tolist()
    if len(coded) == 1 and headers["code"][0] == PALETTED:
        yield decode_paletted(data, int(headers["changed_bytes"][0]), size)
        return
    origins = [_origin(width, x, y) for x, y, *_ in coded]
    lowest, raw_bytes = min(origins), sum(lengths + changed for _, _, lengths, changed, *_ in coded)
    if max(origins) - lowest > 2 * frame_bytes or raw_bytes > len(coded) * (2 * frame_bytes + 32):
        raise ValueError("its index does not describe frames of this size")
    canvas = np.empty(max(origins) - lowest + frame_bytes + SPARE_BYTES, np.uint8)
    raw, colours = _decompress(data, raw_bytes), (no_colours(), np.empty(width * height + 1, np.uint32))
    for origin, (_, _, length_bytes, changed_bytes, _, code) in zip(origins, coded, strict=True):
        window = canvas[origin - lowest :][:frame_bytes]
        runs = window, raw[:length_bytes], raw[length_bytes:][:changed_bytes]
        if not (apply_bytes(*runs) if code == BYTES else apply_pixels(*runs, width, *colours)):
            raise ValueError("a frame's runs do not fit it")
        raw = raw[length_bytes + changed_bytes :]
        yield window.reshape(height, width, 3)


def warm_up() -> None:
    """Compile or load the kernels."""
    tracked = TrackedFrame(np.zeros((4, 4, 3), np.uint8), (0, 0))
    tracked.place = None, 0
    for frame in (tracked, Frame(*tracked)):
        coded = Encoder((4, 4)).encode(frame)
        next(decode_group(coded.data, np.array([coded.header], CODED_FRAME), (4, 4)))


def _origin(width: int, camera_x: int, camera_y: int) -> int:
    return 3 * (camera_y * width + camera_x)


def _decompress(data: bytes | memoryview, raw_bytes: int) -> NDArray[np.uint8]:
    if not hasattr(_per_thread, "decompressor"):
        _per_thread.decompressor = zstandard.ZstdDecompressor()
    raw = np.empty(raw_bytes + SPARE_BYTES, np.uint8)[:raw_bytes]
    try:
        filled = _per_thread.decompressor.stream_reader(data).readinto(raw.data)
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from None
    if filled != raw_bytes:
        raise ValueError("a group of frames ends early")
    return raw
