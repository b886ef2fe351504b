"""A small picture of a whole map, turned the way that players see it."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from ...protocol import Pixels
from ...records import Rows
from ..codes import Block
from ..geometry import CELL
from .atlas import load_atlas
from .compositor import site_of
from .terrain import TOP_FLOOR

_OPEN_GLOW = 56
"""Added to imported ground that can be walked on, which may be nearly black."""


class Minimap(NamedTuple):
    pixels: Pixels
    scale: float
    """Pixels across for each world unit of x − y."""
    origin: float
    """The column of the map's first corner."""

    def locate(self, x: Any, y: Any) -> tuple[Any, Any]:
        """The column and row of a world position (numbers or arrays)."""
        x, y = x * self.scale, y * self.scale
        return self.origin + x - y, (x + y) / 2


def minimap(art: bytes, cells: Rows, width: int = 256) -> Minimap:
    """The map at this width and half the height: higher ground is brighter, and what stands in the way is dark."""
    atlas = load_atlas(art)
    site = site_of(cells).cells[1:-1, 1:-1]
    ground, prop = (atlas.textures.looks[site[name]] for name in ("ground", "prop"))
    if ground["imported"].any():
        # Imported art does not say what it is: a wall may be painted on the ground, and an arch can be walked under.
        in_the_way = cells["block"] != Block.NOTHING
        colours = _channels(atlas.textures.cliffs[ground["cliff"], 0, 0]) + _OPEN_GLOW * ~in_the_way[..., None]
    else:
        in_the_way = (prop["prop"] > 0) & (prop["flat"] == 0)
        colours = _channels(atlas.textures.tiles[:, 8:24, 16:48]).mean((1, 2))[ground["tile"]]
    brightness = (0.9 + 0.6 * site["floor"] / TOP_FLOOR) * np.where(in_the_way, 0.35, 1)
    colours = np.minimum(colours * brightness[..., None], 255).astype(np.uint8)
    side = width / sum(cells.shape)
    origin = side * cells.shape[0]
    # OpenCV counts from pixel centres, and cells from their corners.
    turn = np.array([[side, -side, origin - 0.5], [side / 2, side / 2, side / 2 - 0.5]])
    pixels = cv2.warpAffine(colours, turn, (width, (width + 1) // 2), flags=cv2.INTER_NEAREST)
    return Minimap(np.asarray(pixels, np.uint8), side / CELL, origin)


def _channels(colours: Rows) -> Rows:
    return np.stack([colours >> shift & 0xFF for shift in (0, 8, 16)], -1)
