"""The lossless codec: each frame is the last one, shifted by the camera's move, plus the runs of bytes that changed.

Frames are windows onto one flat canvas, so a shift moves the window and copies nothing. A group of frames begins with
a key frame and is one zstd stream, flushed after each frame: a sprite that was seen before is found again, and a
reader fetches a group only as far as the frame that it wants. Frames that come with a palette have a code of their own.
"""

import threading
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import zstandard
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from ...engine_bridge.compilation import kernel, subkernel
from ...engine_bridge.errors import IsoloomError
from ...engine_bridge.frame_hints import BLOCK_BITS, PalettedFrame, TrackedFrame
from ...engine_bridge.numba_internals import leading_zeros, raw_memcpy, trailing_zeros
from ...engine_bridge.protocol import Frame, Pixels, Size
from .paletted import PalettedEncoder, decode_paletted

KEY_FRAME_INTERVAL = 32

CODED_FRAME = np.dtype(
    [("camera_x", "<i4"), ("camera_y", "<i4"), ("length_bytes", "<u4"), ("changed_bytes", "<u4"), ("bytes", "<u4")]
)
"""What decoding a frame needs besides its data: the sizes of its two parts, and its size once compressed.

A paletted frame has no first part, and is a group by itself.
"""

# The window spans a whole group. Level 1 would save a tenth of the bytes, for nearly half as much time again.
_ZSTD = zstandard.ZstdCompressionParameters.from_level(-2, window_log=21, hash_log=16, min_match=7)
_END_BLOCKS = 8
"""They follow a frame's blocks and are always touched, which stops a search that reads eight flags at a time."""
_per_thread = threading.local()


class Coded(NamedTuple):
    data: bytes
    is_key: bool
    header: tuple[int, int, int, int, int]
    """A `CODED_FRAME`."""


class Encoder:
    """Encodes runs of consecutive frames of one size."""

    def __init__(self, size: Size) -> None:
        self._size, self._frame_bytes = size, 3 * size[0] * size[1]
        self._canvas = np.empty(3 * self._frame_bytes, np.uint8)
        self._lengths = np.empty(self._frame_bytes // 4 + 32, np.uint8)
        self._changed = np.empty(self._frame_bytes, np.uint8)
        self._compressor = zstandard.ZstdCompressor(compression_params=_ZSTD)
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
            return Coded(data, True, (*frame.camera, 0, raw_bytes, len(data)))
        size, origin = self._frame_bytes, _origin(width, *map(int, frame.camera))
        is_key = not self._room or max(abs(origin - self._key_origin), abs(origin - self._last_origin)) >= size
        if is_key:
            self._stream, self._key_origin, self._room = self._compressor.compressobj(), origin, KEY_FRAME_INTERVAL
        shift = origin - self._last_origin
        known = (0, 0) if is_key else (max(0, -shift), min(size, size - shift))
        window = self._canvas[size + origin - self._key_origin :][:size]
        pixels, touched = np.ascontiguousarray(frame.pixels).reshape(-1).view(), self._touched_in(frame)
        pixels.flags.writeable = False  # Some cameras' frames are read-only, and one compiled kernel serves both.
        length_bytes, changed_bytes = take_changes(pixels, touched, window, *known, self._lengths, self._changed)
        self._last_origin, self._room = origin, self._room - 1
        data = self._compress(self._lengths[:length_bytes]) + self._compress(self._changed[:changed_bytes])
        return Coded(data, is_key, (*frame.camera, length_bytes, changed_bytes, len(data)))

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

    def _compress(self, part: NDArray[np.uint8]) -> bytes:
        return self._stream.compress(part.data) + self._stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)


def decode_group(data: bytes | memoryview, headers: NDArray[np.void], size: Size) -> Iterator[Pixels]:
    """A group's first frames, one for each header. Each is valid until the next; bad data raises `ValueError`."""
    width, height = size
    frame_bytes = 3 * width * height
    coded = headers.tolist()
    if len(coded) == 1 and not headers["length_bytes"][0]:
        yield decode_paletted(data, int(headers["changed_bytes"][0]), size)
        return
    origins = [_origin(width, x, y) for x, y, *_ in coded]
    lowest, raw_bytes = min(origins), sum(lengths + changed for _, _, lengths, changed, _ in coded)
    if max(origins) - lowest > 2 * frame_bytes or raw_bytes > len(coded) * (2 * frame_bytes + 32):
        raise ValueError("its index does not describe frames of this size")
    canvas = np.empty(max(origins) - lowest + frame_bytes, np.uint8)
    raw = _decompress(data, raw_bytes)
    for origin, (_, _, length_bytes, changed_bytes, _) in zip(origins, coded, strict=True):
        window = canvas[origin - lowest :][:frame_bytes]
        if not apply_changes(window, raw[:length_bytes], raw[length_bytes:][:changed_bytes]):
            raise ValueError("a frame's runs do not fit it")
        raw = raw[length_bytes + changed_bytes :]
        yield window.reshape(height, width, 3)


def warm_up() -> None:
    """Compile or load both kernels."""
    coded = Encoder((4, 4)).encode(Frame(np.zeros((4, 4, 3), np.uint8), (0, 0)))
    next(decode_group(coded.data, np.array([coded.header], CODED_FRAME), (4, 4)))


def _origin(width: int, camera_x: int, camera_y: int) -> int:
    return 3 * (camera_y * width + camera_x)


def _decompress(data: bytes | memoryview, raw_bytes: int) -> NDArray[np.uint8]:
    if not hasattr(_per_thread, "decompressor"):
        _per_thread.decompressor = zstandard.ZstdDecompressor()
    raw = np.empty(raw_bytes, np.uint8)
    try:
        filled = _per_thread.decompressor.stream_reader(data).readinto(raw.data)
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from None
    if filled != raw_bytes:
        raise ValueError("a group of frames ends early")
    return raw


Bytes: TypeAlias = NDArray[np.uint8]


@intrinsic  # type: ignore[untyped-decorator]
def _word(_: Any, array: Any, offset: Any) -> Any:
    """The eight bytes at any offset, as one number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.int64(array, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def _copy(_: Any, target: Any, target_offset: Any, source: Any, source_offset: Any, count: Any) -> Any:
    """`memcpy`, which slice assignment does not become."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        to = builder.gep(context.make_array(target)(context, builder, values[0]).data, [values[1]])
        origin = builder.gep(context.make_array(source)(context, builder, values[2]).data, [values[3]])
        raw_memcpy(builder, to, origin, values[4], 1)
        return context.get_dummy_value()

    return types.void(target, types.int64, source, types.int64, types.int64), generate


@kernel
def take_changes(
    frame: Bytes, touched: Bytes, canvas: Bytes, start: int, stop: int, lengths: Bytes, changed: Bytes
) -> tuple[int, int]:
    """Make `canvas` equal `frame`, noting how. Only its bytes from `start` to `stop` are known beforehand.

    `lengths` gets pairs of varints (bytes to skip, bytes to replace), and `changed` the new bytes.
    Returns how much of each was filled. Blocks that are not `touched` are taken to be equal, unread.
    """
    last_word = stop - 8
    done = run_start = length_bytes = changed_bytes = 0
    position = start
    while run_start < len(frame):
        while position <= last_word and _word(frame, position) != _word(canvas, position):
            position += 8
        run_stop = position if position <= last_word else len(frame)
        if start < position <= last_word:
            run_stop -= leading_zeros(_word(frame, position - 8) ^ _word(canvas, position - 8)) >> 3
        count = run_stop - run_start
        length_bytes = _put_varint(lengths, _put_varint(lengths, length_bytes, run_start - done), count)
        _copy(changed, changed_bytes, frame, run_start, count)
        _copy(canvas, run_start, frame, run_start, count)
        changed_bytes += count
        done = run_stop
        position = run_start = _next_difference(frame, touched, canvas, max(position, run_stop), last_word)
    return length_bytes, changed_bytes


@kernel
def apply_changes(canvas: Bytes, lengths: Bytes, changed: Bytes) -> bool:
    """The reverse of `take_changes`. False, with nothing out of bounds touched, if the runs do not fit."""
    position = taken = cursor = 0
    while cursor < len(lengths):
        skipped, cursor = _get_varint(lengths, cursor)
        count, cursor = _get_varint(lengths, cursor)
        position += skipped
        if position + count > len(canvas) or taken + count > len(changed):
            return False
        _copy(canvas, position, changed, taken, count)
        position += count
        taken += count
    return taken == len(changed)


@subkernel
def _next_difference(frame: Bytes, touched: Bytes, canvas: Bytes, position: int, last_word: int) -> int:
    """The first byte that differs, or the first that no whole known word covers."""
    while position + 24 <= last_word:
        if not touched[position >> BLOCK_BITS] | touched[position + 31 >> BLOCK_BITS]:
            # By whole steps, so that the runs are the same as a full search would find.
            position += min(_next_touched(touched, position), last_word + 8) - position & ~31
            continue
        difference = 0
        for offset in range(0, 32, 8):
            difference |= _word(frame, position + offset) ^ _word(canvas, position + offset)
        if difference:
            break
        position += 32
    while position <= last_word:
        difference = _word(frame, position) ^ _word(canvas, position)
        if difference:
            return int(position + (trailing_zeros(difference) >> 3))
        position += 8
    return position


@subkernel
def _next_touched(touched: Bytes, position: int) -> int:
    block = position >> BLOCK_BITS
    while not _word(touched, block):
        block += 8
    return int(block + (trailing_zeros(_word(touched, block)) >> 3) << BLOCK_BITS)


@subkernel
def _put_varint(target: Bytes, cursor: int, value: int) -> int:
    while value >= 128:
        target[cursor] = value & 127 | 128
        value >>= 7
        cursor += 1
    target[cursor] = value
    return cursor + 1


@subkernel
def _get_varint(source: Bytes, cursor: int) -> tuple[int, int]:
    value = shift = 0
    while cursor < len(source) and shift <= 28:
        byte = int(source[cursor])
        value |= (byte & 127) << shift
        shift += 7
        cursor += 1
        if byte < 128:
            break
    return value, cursor
