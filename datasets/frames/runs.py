"""The codec's kernels: find the runs of pixels that changed, and say each pixel in as few bytes as is quick.

A pixel is the one to its left, the one above, one of 256 recent colours, or a new colour. That takes two bits, then no
byte, one or three. Which it is cannot be foreseen, so the loops over pixels never branch on it.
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
_LEFT, _ABOVE, _RECENT, _NEW = range(4)
_BYTES_TAKEN = 0b11_01_00_00
"""Two bits for each of those modes."""
_PLACES = 256
_RGB = 0xFFFFFF


def no_colours() -> Colours:
    """The recent colours as a group begins. One more place takes the writes that are not meant to count."""
    return np.zeros(_PLACES + 1, np.uint32)


def _address(context: Any, builder: Any, bits: int, kind: Any, array: Any, offset: Any) -> Any:
    address = builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
    return builder.bitcast(address, ir.IntType(bits).as_pointer())


def _loader(bits: int) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def load(_: Any, array: Any, offset: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = builder.load(_address(context, builder, bits, array, *values), align=1)
            return builder.zext(value, ir.IntType(64))

        return types.int64(array, types.int64), generate

    return load


def _storer(bits: int) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address = _address(context, builder, bits, array, *values[:2])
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
        to = _address(context, builder, 8, target, *values[:2])
        origin = _address(context, builder, 8, source, *values[2:4])
        raw_memcpy(builder, to, origin, values[4], 1)
        return context.get_dummy_value()

    return types.void(target, types.int64, source, types.int64, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def _either(_: Any, test: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen if test else otherwise`, which LLVM is told not to turn into a branch."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choice = builder.select(builder.icmp_signed("!=", values[0], values[0].type(0)), *values[1:])
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return types.int64(types.int64, types.int64, types.int64), generate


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
            mode = _either(colour ^ _get32(recent, place), _NEW, _RECENT)
            mode = _either(colour ^ left, _either(colour ^ above, mode, _ABOVE), _LEFT)
            _put32(recent, _either(mode & 2, place, _PLACES), colour)
            _put32(colours, filled, _either(mode & 1, colour, place))
            _put8(modes, pixels, mode)
            filled += _BYTES_TAKEN >> 2 * mode & 3
            left, position, pixels = colour, position + 3, pixels + 1
    _put32(modes, pixels, 0)
    for byte in range(pixels + 3 >> 2):
        _put8(modes, byte, _get32(modes, 4 * byte) * 0x01041040 >> 24)
    return pixels + 3 >> 2, filled


@kernel
def apply_pixels(canvas: Bytes, lengths: Bytes, coded: Bytes, width: int, recent: Colours, given: Colours) -> bool:
    """The reverse of `code_pixels`. False, with nothing out of bounds touched, if the runs do not fit.

    `given` is room for one colour more than the canvas has pixels.
    """
    cursor = pixels = end = 0
    while cursor < len(lengths):
        skipped, cursor = _get_varint(lengths, cursor)
        count, cursor = _get_varint(lengths, cursor)
        pixels, end = pixels + count // 3, end + skipped + count
        if end > len(canvas) or count % 3:
            return False
    if not _read_colours(coded, pixels, recent, given):
        return False
    cursor = position = bit = taken = 0
    while cursor < len(lengths):
        skipped, cursor = _get_varint(lengths, cursor)
        count, cursor = _get_varint(lengths, cursor)
        position += skipped
        colour, end = _pixel(canvas, position - 3), position + count
        while position < end:
            mode = _get8(coded, bit >> 3) >> (bit & 7)
            colour = _either(mode & 1, _pixel(canvas, position - 3 * width), colour)
            colour = _either(mode & 2, _get32(given, taken), colour)
            _put24(canvas, position, colour)
            position, bit, taken = position + 3, bit + 2, taken + (mode >> 1 & 1)
    return True


@subkernel
def _read_colours(coded: Bytes, pixels: int, recent: Colours, given: Colours) -> bool:
    """List the recent and new colours, passing over the pixels that copy a neighbour."""
    cursor, listed = pixels + 3 >> 2, 0
    for first in range(0, pixels if cursor <= len(coded) else 0, 28):
        modes = _word(coded, first >> 2) & (1 << 2 * min(28, pixels - first)) - 1
        waiting = modes >> 1 & 0x55555555555555
        while waiting:
            if cursor > len(coded):
                return False
            is_new, word = modes >> trailing_zeros(waiting) & 1, _get32(coded, cursor) & _RGB
            _put32(recent, _either(is_new, _place_of(word), _PLACES), word)
            _put32(given, listed, _either(is_new, word, _get32(recent, word & 255)))
            waiting, listed, cursor = waiting & waiting - 1, listed + 1, cursor + 1 + 2 * is_new
    return cursor == len(coded)


@subkernel
def _pixel(canvas: Bytes, position: int) -> int:
    """Before the first, all are black."""
    return int(_get32(canvas, position) & _RGB) if position >= 0 else 0


@subkernel
def _place_of(colour: int) -> int:
    return colour * 0x9E3779B1 >> 24 & _PLACES - 1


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
