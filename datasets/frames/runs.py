"""The codec's kernels: find the runs of pixels that changed, and say each pixel in as few bytes as is quick.

A pixel is the one to its left, the one above, one of 256 recent colours, or a new colour. That takes two bits, then no
byte, one or three. Which it is cannot be foreseen, so the loops over pixels choose by arithmetic and never branch.
"""

from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from ...engine_bridge.compilation import kernel, subkernel
from ...engine_bridge.frame_hints import BLOCK_BITS
from ...engine_bridge.numba_internals import leading_zeros, raw_memcpy, trailing_zeros

Bytes: TypeAlias = NDArray[np.uint8]
Colours: TypeAlias = NDArray[np.uint32]

SPARE_BYTES = 8
"""Memory that must follow a canvas or coded pixels, since they are read and written in whole words."""
_RECENT = 256
_RGB = 0xFFFFFF


def no_colours() -> Colours:
    """The recent colours as a group begins. The second half takes the writes that are not meant to count."""
    return np.zeros(2 * _RECENT, np.uint32)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, bits: int) -> Any:
    address = builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
    return builder.bitcast(address, ir.IntType(bits).as_pointer())


def _loader(bits: int) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def load(_: Any, array: Any, offset: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = builder.load(_address(context, builder, array, *values, bits), align=1)
            return builder.zext(value, ir.IntType(64))

        return types.int64(array, types.int64), generate

    return load


def _storer(bits: int) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address = _address(context, builder, array, *values[:2], bits)
            builder.store(builder.trunc(values[2], ir.IntType(bits)), address, align=1)
            return context.get_dummy_value()

        return types.void(array, types.int64, types.int64), generate

    return store


# So many bits at any element of an array, with no test for a negative index.
_get8, _get32, _word = map(_loader, (8, 32, 64))
_put8, _put24, _put32 = map(_storer, (8, 24, 32))


@intrinsic  # type: ignore[untyped-decorator]
def _copy(_: Any, target: Any, target_offset: Any, source: Any, source_offset: Any, count: Any) -> Any:
    """`memcpy`, which slice assignment does not become."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        to, origin = (
            _address(context, builder, target, *values[:2], 8),
            _address(context, builder, source, *values[2:4], 8),
        )
        raw_memcpy(builder, to, origin, values[4], 1)
        return context.get_dummy_value()

    return types.void(target, types.int64, source, types.int64, types.int64), generate


@kernel
def find_runs(frame: Bytes, touched: Bytes, canvas: Bytes, start: int, stop: int, lengths: Bytes) -> int:
    """Make `canvas` equal `frame`, noting where. Only its bytes from `start` to `stop` are known beforehand.

    `lengths` gets pairs of varints (bytes to skip, bytes to replace), in whole pixels.
    Returns how much of it was filled. Blocks that are not `touched` are taken to be equal, unread.
    """
    last_word = stop - 8
    done = run_start = filled = 0
    position = start
    while run_start < len(frame):
        while position <= last_word and _word(frame, position) != _word(canvas, position):
            position += 8
        run_stop = position if position <= last_word else len(frame)
        if start < position <= last_word:
            run_stop -= leading_zeros(_word(frame, position - 8) ^ _word(canvas, position - 8)) >> 3
        first, end = run_start // 3 * 3, (run_stop + 2) // 3 * 3
        filled = _put_varint(lengths, _put_varint(lengths, filled, first - done), end - first)
        _copy(canvas, first, frame, first, end - first)
        done = end
        position = run_start = _next_difference(frame, touched, canvas, max(position, end), last_word)
    return filled


@kernel
def code_pixels(
    canvas: Bytes, width: int, lengths: Bytes, recent: Colours, modes: Bytes, colours: Bytes
) -> tuple[int, int]:
    """Code the pixels of these runs. Returns how much of `modes` and of `colours` was filled."""
    cursor = position = pixels = filled = 0
    while cursor < len(lengths):
        skipped, cursor = _get_varint(lengths, cursor)
        count, cursor = _get_varint(lengths, cursor)
        position += skipped
        left, end = _pixel(canvas, position - 3), position + count
        while position < end:
            colour, above = _get32(canvas, position) & _RGB, _pixel(canvas, position - 3 * width)
            place = _place_of(colour)
            not_left = _differ(colour, left)
            not_near = not_left & _differ(colour, above)
            is_new = not_near & _differ(colour, _get32(recent, place))
            _put32(recent, place + _RECENT + (_RECENT * not_near), colour)
            _put32(colours, filled, place ^ (place ^ colour) & is_new)
            _put8(modes, pixels, -not_left - not_near - is_new)
            filled -= not_near + 2 * is_new
            left, position, pixels = colour, position + 3, pixels + 1
    _put32(modes, pixels, 0)
    for byte in range(pixels + 3 >> 2):
        _put8(modes, byte, _get32(modes, 4 * byte) * 0x01041040 >> 24)
    return pixels + 3 >> 2, filled


@kernel
def apply_pixels(canvas: Bytes, lengths: Bytes, coded: Bytes, width: int, recent: Colours) -> bool:
    """The reverse of `code_pixels`. False, with nothing out of bounds touched, if the runs do not fit."""
    cursor = total = end = 0
    while cursor < len(lengths):
        skipped, cursor = _get_varint(lengths, cursor)
        count, cursor = _get_varint(lengths, cursor)
        total, end = total + count // 3, end + skipped + count
        if end > len(canvas) or count % 3:
            return False
    cursor = position = pixels = 0
    taken = total + 3 >> 2
    while cursor < len(lengths):
        skipped, cursor = _get_varint(lengths, cursor)
        count, cursor = _get_varint(lengths, cursor)
        position += skipped
        colour, end = _pixel(canvas, position - 3), position + count
        while position < end:
            if taken > len(coded):
                return False
            mode, given = _get8(coded, pixels >> 2) >> 2 * (pixels & 3) & 3, _get32(coded, taken) & _RGB
            is_odd, not_near = -(mode & 1), -(mode >> 1)
            above, known = _pixel(canvas, position - 3 * width), _get32(recent, given & 255)
            colour = (colour & ~is_odd | above & is_odd) & ~not_near | (known & ~is_odd | given & is_odd) & not_near
            _put32(recent, _place_of(given) + _RECENT + _RECENT * (is_odd & not_near), given)
            _put24(canvas, position, colour)
            taken += mode + (mode & 1) - 1 & not_near
            position, pixels = position + 3, pixels + 1
    return taken == len(coded)


@subkernel
def _pixel(canvas: Bytes, position: int) -> int:
    """Before the first, all are black."""
    return int(_get32(canvas, position) & _RGB) if position >= 0 else 0


@subkernel
def _place_of(colour: int) -> int:
    return colour * 0x9E3779B1 >> 24 & _RECENT - 1


@subkernel
def _differ(one: int, other: int) -> int:
    """All ones or all zeros."""
    return -(one ^ other) >> 63


@kernel
def take_bytes(canvas: Bytes, lengths: Bytes, changed: Bytes) -> int:
    """Gather the bytes of these runs as they are. Returns how many."""
    cursor = position = filled = 0
    while cursor < len(lengths):
        skipped, cursor = _get_varint(lengths, cursor)
        count, cursor = _get_varint(lengths, cursor)
        _copy(changed, filled, canvas, position + skipped, count)
        position, filled = position + skipped + count, filled + count
    return filled


@kernel
def apply_bytes(canvas: Bytes, lengths: Bytes, changed: Bytes) -> bool:
    """The reverse of `take_bytes`, as safe as `apply_pixels`."""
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
