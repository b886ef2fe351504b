"""A small picture of a whole map, turned the way that players see it."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from ...protocol import Pixels
from ...records import Rows
from ..geometry import CELL
from .atlas import Atlas, load_atlas
from .compositor import survey
from .site import TOP_FLOOR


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
    site = survey(cells).cells[1:-1, 1:-1]
    brightness = (0.9 + 0.6 * site["floor"] / TOP_FLOOR) * np.where(_standing(atlas)[site["prop"]], 0.35, 1)
    colours = np.minimum(_ground_colours(atlas)[site["ground"]] * brightness[..., None], 255).astype(np.uint8)
    side = width / sum(cells.shape)
    origin = side * cells.shape[0]
    # OpenCV counts from pixel centres, and cells from their corners.
    turn = np.array([[side, -side, origin - 0.5], [side / 2, side / 2, side / 2 - 0.5]])
    pixels = cv2.warpAffine(colours, turn, (width, (width + 1) // 2), flags=cv2.INTER_NEAREST)
    return Minimap(np.asarray(pixels, np.uint8), side / CELL, origin)


def _ground_colours(atlas: Atlas) -> Rows:
    middles = atlas.textures.tiles[atlas.textures.looks["tile"], 8:24, 16:48]
    return np.stack([(middles >> shift & 0xFF).mean((1, 2)) for shift in (0, 8, 16)], 1)


def _standing(atlas: Atlas) -> Rows:
    looks = atlas.textures.looks
    standing: Rows = (looks["prop"] > 0) & (looks["flat"] == 0)
    return standing
