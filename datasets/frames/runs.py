"""Kernels that find the runs of bytes in which a frame differs from its prediction, and put them back."""

from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from ...engine_bridge.compilation import kernel, subkernel
from ...engine_bridge.numba_internals import leading_zeros, raw_memcpy, trailing_zeros
from ...engine_bridge.tracked_frames import BLOCK_BITS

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
