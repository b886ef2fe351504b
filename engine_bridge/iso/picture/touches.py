"""Notes which blocks of a frame the compositor wrote to, for the encoder."""

import numpy as np
from numpy.typing import NDArray

from ...compilation import kernel, subkernel
from ...records import Rows
from ...tracked_frames import BLOCK_BITS
from ..geometry import VIEW_HEIGHT, VIEW_WIDTH
from .blit import Box, Corner, box_of, revealed_edges


@kernel
def note_touches(touched: NDArray[np.uint8], moved: Corner, table: Rows, wiped: Rows, stamped: Rows) -> None:
    """The edges that came into view, and the boxes of the last frame's stamps and of this one's."""
    for edge in revealed_edges(moved):
        _note(touched, edge)
    for stamp in wiped:
        _note(touched, box_of(stamp, table, moved))
    for stamp in stamped:
        _note(touched, box_of(stamp, table, (0, 0)))


@subkernel
def _note(touched: NDArray[np.uint8], box: Box) -> None:
    left, right = max(box[0], 0), min(box[2], VIEW_WIDTH)
    for y in range(max(box[1], 0), min(box[3], VIEW_HEIGHT) if left < right else 0):
        block, last = 3 * (y * VIEW_WIDTH + left) >> BLOCK_BITS, 3 * (y * VIEW_WIDTH + right) - 1 >> BLOCK_BITS
        while block <= last:
            touched[block] = 1
            block += 1
