"""Finds the frames that show imported art whose cell lies outside the renderer's window."""

import numpy as np
from numpy.typing import NDArray

from ...records import Rows
from ..geometry import CELL_HEIGHT, FLOOR_PIXELS, VIEW_HEIGHT, VIEW_WIDTH, camera_corner
from ..looks import LOOKS
from ..picture.window import WINDOW_CELLS, window_origin
from .content import Content
from .pieces import step_on_screen

_FRAMES_AT_ONCE = 64


class Overhang:
    """Goes by each look's bounding box, so it may count a frame in which only an empty corner reaches the view."""

    def __init__(self, content: Content, cells: Rows) -> None:
        boxes = np.array([(0, 0, 0, 0)] * len(LOOKS) + [look.piece.box for look in content.looks])
        codes = np.stack([cells["ground"], cells["prop"]])
        part, self._y, self._x = np.nonzero((codes >= len(LOOKS)) & (codes < len(boxes)))
        right, down = step_on_screen(self._x, self._y)
        down = down + CELL_HEIGHT // 2 - cells["floor"][self._y, self._x].astype(np.int64) * FLOOR_PIXELS
        self._boxes = boxes[codes[part, self._y, self._x]].T + np.stack([right, down, right, down])

    def frames(self, x: NDArray[np.int64], y: NDArray[np.int64]) -> int:
        """How many of these frames lack some art. They are the hero's positions, from the first frame of a pair."""
        starts = range(0, len(x), _FRAMES_AT_ONCE)
        return sum(self._count(x[at : at + _FRAMES_AT_ONCE], y[at : at + _FRAMES_AT_ONCE]) for at in starts)

    def _count(self, x: NDArray[np.int64], y: NDArray[np.int64]) -> int:
        left, top = camera_corner(x, y)
        near = _meets(self._boxes, left.min(), top.min(), left.max(), top.max())
        shown = _meets(self._boxes[:, near, None], left, top, left, top)
        firsts = np.arange(len(x)) // 2 * 2
        origin_x, origin_y = window_origin(x[firsts], y[firsts])
        across, along = self._x[near, None] - origin_x, self._y[near, None] - origin_y
        outside = (np.minimum(across, along) < 0) | (np.maximum(across, along) >= WINDOW_CELLS)
        return int(np.count_nonzero((shown & outside).any(axis=0)))


def _meets(boxes: Rows, left: Rows, top: Rows, last_left: Rows, last_top: Rows) -> NDArray[np.bool_]:
    """Whether boxes reach a view whose corner is anywhere between two places."""
    across = (boxes[2] > left) & (boxes[0] < last_left + VIEW_WIDTH)
    return np.asarray(across & (boxes[3] > top) & (boxes[1] < last_top + VIEW_HEIGHT))
