"""Composes 640×480 frames: draws stamps over the scenery of a map, each frame over the one before."""

import threading
import weakref

import numpy as np
import xxhash
from numpy.typing import NDArray

from ...compilation import kernel
from ...protocol import Pixels
from ...records import MapRecord, Rows
from ..geometry import DIRECTIONS, VIEW_HEIGHT, VIEW_WIDTH
from .atlas import Atlas
from .blit import STAMP, VIEW, Corner, mark_written, stamp_sprites, wipe
from .canvas import CANVAS_HEIGHT, CANVAS_WIDTH, Canvas, Reach, blank_canvas, paint_box
from .lanes import WIDTH, copy_bytes
from .sprites import Sprites
from .terrain import LOOK_CODES, SITE_CELL, TOP_FLOOR, Site, Textures

_FRAME_BYTES = 3 * VIEW_WIDTH * VIEW_HEIGHT
_NO_STAMPS = np.zeros(0, STAMP)
_NO_FRAMES = np.zeros((0, VIEW_HEIGHT, VIEW_WIDTH, 3), np.uint8)
_NOWHERE = -(1 << 62)
"""The start of a window of which nothing can be kept."""

_sites: "weakref.WeakKeyDictionary[MapRecord, tuple[int, Site]]" = weakref.WeakKeyDictionary()


def site_of(cells: Rows, origin: tuple[int, int] = (0, 0)) -> Site:
    """Cells made safe to index with, given the map's cell at `cells[0, 0]`. Codes that name nothing count as `none`."""
    bordered = np.zeros((cells.shape[0] + 2, cells.shape[1] + 2), SITE_CELL)
    inside = bordered[1:-1, 1:-1]
    for name, codes in (("ground", LOOK_CODES), ("prop", LOOK_CODES), ("ramp", len(DIRECTIONS) + 1)):
        inside[name] = np.where(cells[name] < codes, cells[name], 0)
    inside["floor"], inside["light"] = np.minimum(cells["floor"], TOP_FLOOR), cells["light"]
    first_x, first_y = int(origin[0]) - 1, int(origin[1]) - 1
    key = xxhash.xxh3_64_intdigest(repr((bordered.shape, first_x, first_y)).encode() + bordered.tobytes())
    return Site(bordered, first_x, first_y, key >> 1)


def site_of_map(level: MapRecord) -> Site:
    """It is kept for as long as the map is, unless its cells are edited, and takes as much memory."""
    digest = xxhash.xxh3_64_intdigest(np.ascontiguousarray(level.cells).view(np.uint8).data)
    if (kept := _sites.get(level)) is None or kept[0] != digest:
        kept = _sites[level] = digest, site_of(level.cells)
    return kept[1]


class Screen:
    """Holds one frame after another, as a window that slides along a flat buffer as the camera moves.

    Scenery that stays in view is then already in place, and only the new edges and the old sprites are wiped.
    """

    def __init__(self) -> None:
        self.buffer = np.empty(3 * _FRAME_BYTES + 3 * WIDTH, np.uint8)
        self.start, self.corner, self.key, self.stamps = _NOWHERE, (0, 0), -1, _NO_STAMPS
        self.last_change: tuple[Corner, Rows, Rows, Rows]
        """What made this frame of the one before: the move, the sprites' table, and the stamps wiped and drawn."""

    def mark_touched(self, blocks: NDArray[np.uint8]) -> None:
        mark_written(blocks, *self.last_change)


class Compositor:
    def __init__(self, atlas: Atlas) -> None:
        self._atlas = atlas
        self._canvas = blank_canvas()
        self._lock = threading.Lock()

    def compose(self, screen: Screen, site: Site, corner: Corner, stamps: Rows) -> Pixels:
        """The frame, which is read-only because the screen's next one is made from it."""
        if site.key != screen.key:
            screen.start, screen.stamps = _NOWHERE, _NO_STAMPS
        screen.start, moved = self._draw(_NO_FRAMES, screen, site, np.array([(*corner, 0, len(stamps))], VIEW), stamps)
        screen.last_change = moved, self._atlas.sprites.table, screen.stamps, stamps
        screen.corner, screen.key, screen.stamps = corner, site.key, stamps
        pixels = screen.buffer[screen.start : screen.start + _FRAME_BYTES].reshape(VIEW_HEIGHT, VIEW_WIDTH, 3)
        pixels.flags.writeable = False
        return pixels

    def compose_into(self, frames: Pixels, site: Site, views: Rows, stamps: Rows) -> None:
        """Fill one of these frames, which must be contiguous, with each view."""
        if frames.shape != (len(views), *_NO_FRAMES.shape[1:]) or frames.dtype != np.uint8 or not frames.flags.carray:
            raise ValueError(f"frames must be a contiguous, writable uint8{[len(views), *_NO_FRAMES.shape[1:]]}")
        self._draw(frames, Screen(), site, views, stamps)

    def scenery(self, site: Site, corner: Corner) -> tuple[Pixels, NDArray[np.uint8]]:
        """A view with nobody in it, and the height of each of its pixels."""
        pixels = self.compose(Screen(), site, corner, _NO_STAMPS)
        rows = (corner[1] + np.arange(VIEW_HEIGHT)) % CANVAS_HEIGHT
        first, heights = corner[0] % CANVAS_WIDTH, self._canvas.heights.reshape(CANVAS_HEIGHT, -1)[:, :CANVAS_WIDTH]
        wrapped = max(first + VIEW_WIDTH - CANVAS_WIDTH, 0)
        return pixels, np.hstack([heights[rows, first : first + VIEW_WIDTH], heights[rows, :wrapped]])

    def _draw(self, frames: Pixels, screen: Screen, site: Site, views: Rows, stamps: Rows) -> tuple[int, Corner]:
        shown = screen.buffer, screen.start, screen.corner, screen.stamps
        art = self._atlas.textures, self._atlas.sprites, self._atlas.reach
        with self._lock:
            return _draw_views(frames, *shown, views, stamps, self._canvas, site, *art)


@kernel
def _draw_views(
    frames: Pixels,
    buffer: NDArray[np.uint8],
    start: int,
    corner: Corner,
    shown: Rows,
    views: Rows,
    stamps: Rows,
    canvas: Canvas,
    site: Site,
    textures: Textures,
    sprites: Sprites,
    reach: Reach,
) -> tuple[int, Corner]:
    """Draw the views in turn on a screen, and copy each to `frames` if there are any.

    Returns where the window now starts, and how far it last moved: by its whole height if nothing could be kept.
    """
    moved = (0, 0)
    for number in range(len(views)):
        view = views[number]
        moved, corner = (view.left - corner[0], view.top - corner[1]), (view.left, view.top)
        start += 3 * (moved[1] * VIEW_WIDTH + moved[0])
        if not 0 <= start <= 2 * _FRAME_BYTES:
            start, moved = _FRAME_BYTES, (0, VIEW_HEIGHT)
        box = view.left, view.top, view.left + VIEW_WIDTH, view.top + VIEW_HEIGHT
        paint_box(canvas, box, site, textures, sprites, reach)
        frame = buffer[start:]
        wipe(frame, canvas.colours, corner, moved, sprites.table, shown)
        shown = stamps[view.first_stamp : view.end_stamp]
        stamp_sprites(frame, canvas.heights, corner, sprites, shown)
        if len(frames):  # One long copy is twice as fast as drawing there row by row.
            copy_bytes(frames, number * _FRAME_BYTES, frame, 0, _FRAME_BYTES)
    return start, moved
