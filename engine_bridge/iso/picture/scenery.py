"""Everything in a frame that does not move, painted when first seen and kept in a canvas of fixed size."""

import hashlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...records import Rows
from ..geometry import DIRECTIONS, VIEW_HEIGHT, VIEW_WIDTH
from ..looks import LOOKS
from .atlas import Atlas
from .blit import CANVAS_HEIGHT, CANVAS_WIDTH
from .patches import PATCH_HEIGHT, PATCH_WIDTH, Canvas, paint_missing
from .terrain import SITE_CELL, TOP_FLOOR, Site


class Place(NamedTuple):
    """Cells made safe to index with, and a key that follows from their content."""

    site: Site
    key: int


def survey(cells: Rows, origin: tuple[int, int] = (0, 0)) -> Place:
    """The place whose `cells[0, 0]` is this cell of the map. Codes that name nothing count as `none`."""
    bordered = np.zeros((cells.shape[0] + 2, cells.shape[1] + 2), SITE_CELL)
    inside = bordered[1:-1, 1:-1]
    for name, codes in (("ground", len(LOOKS)), ("prop", len(LOOKS)), ("ramp", len(DIRECTIONS) + 1)):
        inside[name] = np.where(cells[name] < codes, cells[name], 0)
    inside["floor"], inside["light"] = np.minimum(cells["floor"], TOP_FLOOR), cells["light"]
    site = Site(bordered, int(origin[0]) - 1, int(origin[1]) - 1)
    digest = hashlib.sha256(repr((bordered.shape, site[1:])).encode() + bordered.tobytes()).digest()
    return Place(site, int.from_bytes(digest[:8], "little") >> 1)


class Scenery:
    def __init__(self, atlas: Atlas) -> None:
        self._atlas = atlas
        self._canvas = Canvas(
            colours=np.zeros((CANVAS_HEIGHT, CANVAS_WIDTH * 3), np.uint8),
            heights=np.zeros((CANVAS_HEIGHT, CANVAS_WIDTH), np.uint8),
            held=np.full((CANVAS_HEIGHT // PATCH_HEIGHT, CANVAS_WIDTH // PATCH_WIDTH, 3), -1, np.int64),
            patch=np.zeros((PATCH_HEIGHT, PATCH_WIDTH), np.uint32),
        )

    @property
    def heights(self) -> NDArray[np.uint8]:
        """The height at each pixel of the plane, wrapped round; right for the view that was last copied."""
        return self._canvas.heights

    def copy_view(self, frame: NDArray[np.uint8], place: Place, corner_x: int, corner_y: int) -> None:
        """Fill a [480, 640 × 3] frame with the scenery whose top left is this pixel of the plane."""
        atlas = self._atlas
        paint_missing(
            self._canvas, place.key, corner_x, corner_y, place.site, atlas.textures, atlas.sprites, atlas.reach
        )
        for rows, canvas_rows in _unwrapped(corner_y, VIEW_HEIGHT, CANVAS_HEIGHT):
            for columns, canvas_columns in _unwrapped(3 * corner_x, 3 * VIEW_WIDTH, 3 * CANVAS_WIDTH):
                frame[rows, columns] = self._canvas.colours[canvas_rows, canvas_columns]


def _unwrapped(start: int, length: int, period: int) -> list[tuple[slice, slice]]:
    """The one or two pieces of a span, each as its place in the span and in the canvas."""
    start %= period
    fits = min(length, period - start)
    pieces = [(slice(0, fits), slice(start, start + fits))]
    return pieces if fits == length else [*pieces, (slice(fits, length), slice(0, length - fits))]
