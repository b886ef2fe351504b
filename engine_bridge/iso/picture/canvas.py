"""The canvas that painted scenery is kept in. It wraps round, so its size is fixed whatever the map's."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compilation import subkernel
from ..geometry import VIEW_HEIGHT, VIEW_WIDTH
from .lanes import WIDTH, copy_bytes, load, store, store_rgb
from .sprites import top_byte

CANVAS_WIDTH, CANVAS_HEIGHT = 2048, 1024
CANVAS_STRIDE = CANVAS_WIDTH + 64
"""The first heights of a row are repeated after its last, and rows do not all share the same cache lines."""
PATCH_SIDE = 64


class Canvas(NamedTuple):
    """A square patch of the plane has one place here, and evicts what was there."""

    colours: NDArray[np.uint8]
    heights: NDArray[np.uint8]
    """Of two things on a pixel of an isometric view the higher is the nearer, so these serve as the depth buffer."""
    held: NDArray[np.int64]
    """For each place, the key of the cells that were painted there, and the patch's column and row on the plane."""
    patch: NDArray[np.uint32]
    """The patch being painted, flat, as 0xHHBBGGRR with the height in the top byte."""


def blank_canvas() -> Canvas:
    return Canvas(
        colours=np.zeros(CANVAS_HEIGHT * CANVAS_STRIDE * 3, np.uint8),
        heights=np.zeros(CANVAS_HEIGHT * CANVAS_STRIDE, np.uint8),
        held=np.full((CANVAS_HEIGHT // PATCH_SIDE, CANVAS_WIDTH // PATCH_SIDE, 3), -1, np.int64),
        patch=np.zeros(PATCH_SIDE * PATCH_SIDE + WIDTH, np.uint32),
    )


@subkernel
def canvas_index(x: int, y: int) -> int:
    """Where a pixel of the plane is kept."""
    return (y & CANVAS_HEIGHT - 1) * CANVAS_STRIDE + (x & CANVAS_WIDTH - 1)


@subkernel
def keep_patch(canvas: Canvas, left: int, top: int) -> None:
    for row in range(PATCH_SIDE):
        first = canvas_index(left, top + row)
        for column in range(0, PATCH_SIDE, WIDTH):
            pixels = load(canvas.patch, row * PATCH_SIDE + column)
            store_rgb(canvas.colours, 3 * (first + column), pixels)
            store(canvas.heights, first + column, top_byte(pixels))
        if left % CANVAS_WIDTH == 0:
            store(canvas.heights, first + CANVAS_WIDTH, load(canvas.heights, first))


@subkernel
def copy_scenery(
    frame: NDArray[np.uint8], colours: NDArray[np.uint8], corner: tuple[int, int], box: tuple[int, int, int, int]
) -> None:
    """Fill a box of the frame (left, top, right, bottom) with bare scenery."""
    left, count = max(box[0], 0), min(box[2], VIEW_WIDTH) - max(box[0], 0)
    before_wrap = min(count, CANVAS_WIDTH - (corner[0] + left) % CANVAS_WIDTH)
    for y in range(max(box[1], 0), min(box[3], VIEW_HEIGHT) if count > 0 else 0):
        at = 3 * (y * VIEW_WIDTH + left)
        copy_bytes(frame, at, colours, 3 * canvas_index(corner[0] + left, corner[1] + y), 3 * before_wrap)
        if before_wrap < count:
            rest = 3 * (count - before_wrap)
            copy_bytes(frame, at + 3 * before_wrap, colours, 3 * canvas_index(0, corner[1] + y), rest)
