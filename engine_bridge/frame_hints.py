"""Frames that tell the encoder more than their pixels, so that they are stored in less time and space.

A `TrackedFrame` says where it may differ from the one before. A `PalettedFrame` has at most 256 colours.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from .compilation import kernel
from .protocol import Frame, Pixels, Size

BLOCK_BITS = 6
"""A block is 64 of a frame's bytes, taken in the order in which they lie."""


class TrackedFrame(Frame):
    mark_touched: Callable[[NDArray[np.uint8]], None]
    """Given a flag for each block, sets those that may differ from the previous frame, shifted by the camera's move.

    Like the pixels, it is valid until the next frame is asked for.
    """
    place: tuple[object, int]
    """Its film and its number there, which show whether the frame that the encoder saw last is the previous one."""


class PalettedFrame(Frame):
    """A frame whose `pixels` equal `colours[indices]`."""

    indices: NDArray[np.uint8]
    colours: Pixels


class Palette:
    """Makes frames of one size, each valid until the next."""

    def __init__(self, colours: Pixels, size: Size) -> None:
        self._colours = colours
        self._words = np.zeros(256, np.uint32)
        self._words.view(np.uint8).reshape(256, 4)[: len(colours), :3] = colours
        self._bytes = np.empty(3 * size[0] * size[1] + 1, np.uint8)
        self._pixels = self._bytes[:-1].reshape(size[1], size[0], 3)

    def frame(self, indices: NDArray[np.uint8]) -> PalettedFrame:
        if indices.shape != self._pixels.shape[:2] or indices.dtype != np.uint8:
            raise ValueError(f"indices must be uint8{list(self._pixels.shape[:2])}")
        _paint(np.ascontiguousarray(indices).reshape(-1), self._words, self._bytes)
        frame = PalettedFrame(self._pixels, (0, 0))
        frame.indices, frame.colours = indices, self._colours
        return frame


@intrinsic  # type: ignore[untyped-decorator]
def _put_word(_: Any, array: Any, offset: Any, word: Any) -> Any:
    """Write four bytes at any offset."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        builder.store(values[2], builder.bitcast(address, ir.IntType(32).as_pointer()), align=1)
        return context.get_dummy_value()

    return types.void(array, types.int64, types.uint32), generate


@kernel
def _paint(indices: NDArray[np.uint8], words: NDArray[np.uint32], pixels: NDArray[np.uint8]) -> None:
    """Each pixel's spare fourth byte is overwritten by the next, so `pixels` needs one byte more."""
    whole = len(indices) & ~7
    for first in range(0, whole, 8):
        for place in range(first, first + 8):
            _put_word(pixels, 3 * place, words[indices[np.uint64(place)]])
    for place in range(whole, len(indices)):
        _put_word(pixels, 3 * place, words[indices[place]])
