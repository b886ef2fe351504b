"""Composes 640×480 frames: scenery from the canvas, then sprites."""

import hashlib
import threading

import numpy as np
from numpy.typing import NDArray

from ...protocol import Pixels
from ...records import Rows
from ..geometry import DIRECTIONS, VIEW_HEIGHT, VIEW_WIDTH
from .atlas import Atlas
from .blit import STAMP, Corner, stamp_sprites, wipe
from .canvas import blank_canvas
from .lanes import WIDTH
from .patches import paint_missing
from .site import LOOK_CODES, SITE_CELL, TOP_FLOOR, Site
from .touches import note_touches

_FRAME_BYTES = 3 * VIEW_WIDTH * VIEW_HEIGHT
_NO_STAMPS = np.zeros(0, STAMP)


def survey(cells: Rows, origin: tuple[int, int] = (0, 0)) -> Site:
    """Cells made safe to index with, given the map's cell at `cells[0, 0]`. Codes that name nothing count as `none`."""
    bordered = np.zeros((cells.shape[0] + 2, cells.shape[1] + 2), SITE_CELL)
    inside = bordered[1:-1, 1:-1]
    for name, codes in (("ground", LOOK_CODES), ("prop", LOOK_CODES), ("ramp", len(DIRECTIONS) + 1)):
        inside[name] = np.where(cells[name] < codes, cells[name], 0)
    inside["floor"], inside["light"] = np.minimum(cells["floor"], TOP_FLOOR), cells["light"]
    first_x, first_y = int(origin[0]) - 1, int(origin[1]) - 1
    digest = hashlib.sha256(repr((bordered.shape, first_x, first_y)).encode() + bordered.tobytes()).digest()
    return Site(bordered, first_x, first_y, int.from_bytes(digest[:8], "little") >> 1)


class Screen:
    """Holds one frame after another, as a window that slides along a flat buffer as the camera moves.

    Scenery that stays in view is then already in place, and only the new edges and the old sprites are wiped.
    """

    def __init__(self) -> None:
        self.stamps = _NO_STAMPS
        self.last_change: tuple[Corner, Rows, Rows, Rows]
        """What made this frame of the one before: the move, the sprites' table, and the stamps wiped and drawn."""
        self._buffer = np.empty(3 * _FRAME_BYTES + 3 * WIDTH, np.uint8)
        self._start = _FRAME_BYTES
        self._corner, self._key = (0, 0), -1

    def slide(self, key: int, corner: Corner) -> tuple[Pixels, Corner]:
        """The flat window for this view, and how far it has moved: by its whole height if nothing can be kept."""
        right, down = corner[0] - self._corner[0], corner[1] - self._corner[1]
        self._start += 3 * (down * VIEW_WIDTH + right)
        if key != self._key or not 0 <= self._start <= 2 * _FRAME_BYTES:
            self._start, self.stamps, (right, down) = _FRAME_BYTES, _NO_STAMPS, (0, VIEW_HEIGHT)
        self._corner, self._key = corner, key
        return self._buffer[self._start :], (right, down)

    def mark_touched(self, blocks: NDArray[np.uint8]) -> None:
        note_touches(blocks, *self.last_change)


class Compositor:
    def __init__(self, atlas: Atlas) -> None:
        self._atlas = atlas
        self._canvas = blank_canvas()
        self._lock = threading.Lock()

    def compose(self, screen: Screen, site: Site, corner: Corner, stamps: Rows) -> Pixels:
        """The frame, which is read-only because the screen's next one is made from it."""
        atlas, canvas = self._atlas, self._canvas
        frame, moved = screen.slide(site.key, corner)
        with self._lock:
            paint_missing(canvas, corner, site, atlas.textures, atlas.sprites, atlas.reach)
            wipe(frame, canvas.colours, corner, moved, atlas.sprites.table, screen.stamps)
            stamp_sprites(frame, canvas.heights, corner, atlas.sprites, stamps)
        screen.last_change = moved, atlas.sprites.table, screen.stamps, stamps
        screen.stamps = stamps
        pixels = frame[:_FRAME_BYTES].reshape(VIEW_HEIGHT, VIEW_WIDTH, 3)
        pixels.flags.writeable = False
        return pixels
