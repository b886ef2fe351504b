"""A frame that can say where it may differ from the one before, so that the encoder need not search the rest."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .protocol import Frame

BLOCK_BITS = 6
"""A block is 64 of a frame's bytes, taken in the order in which they lie."""


class TrackedFrame(Frame):
    mark_touched: Callable[[NDArray[np.uint8]], None]
    """Given a flag for each block, sets those that may differ from the previous frame, shifted by the camera's move.

    Like the pixels, it is valid until the next frame is asked for.
    """
    place: tuple[object, int]
    """Its film and its number there, which show whether the frame that the encoder saw last is the previous one."""
