"""Puts a map's cells and objects on the game's diamond grid, from either of Tiled's two isometric ones."""

import cmath
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .model import Point, Shape, Tile
from .schema import LONGEST_SIDE, MapDocument, ObjectDocument

_ELLIPSE_CORNERS = 64


class Extent(NamedTuple):
    """The part of Tiled's own grid that a map takes."""

    x: int
    y: int
    width: int
    height: int


class Geometry(NamedTuple):
    """These fields of a `MapObject`."""

    shape: Shape
    x: float
    y: float
    rotation: float
    points: tuple[Point, ...] = ()
    foot: Point = (0.0, 0.0)


class DiamondGrid:
    """Tiled's `isometric` orientation, which is the game's own."""

    alignment = "bottom"
    """Of tile objects, unless their tileset has one."""

    def __init__(self, document: MapDocument, extent: Extent) -> None:
        if not (0 < extent.width <= LONGEST_SIDE and 0 < extent.height <= LONGEST_SIDE):
            raise InputError(
                f"It is {extent.width}×{extent.height} cells, and a side must have from 1 to {LONGEST_SIDE}. Resize it."
            )
        self._extent = extent
        self.tile_size = document.tilewidth, document.tileheight
        self.rows, self.columns = np.mgrid[extent.y : extent.y + extent.height, extent.x : extent.x + extent.width]
        self.outside = np.zeros(self.rows.shape, np.bool_)
        # Tiled measures image layers from the corner of the box around the map's declared size.
        self.image_corner: Point = (
            -(document.height + extent.x - extent.y) * document.tilewidth / 2,
            -(extent.x + extent.y) * document.tileheight / 2,
        )

    def cells(self, gids: NDArray[np.uint32]) -> NDArray[np.uint32]:
        return gids

    def geometry(self, own: ObjectDocument, shape: Shape, size: Point, tile: Tile | None) -> Geometry:
        cell = self.tile_size[1]  # Both axes are measured in the tile's height.
        points = tuple((corner.x / cell, corner.y / cell) for corner in own.polygon or own.polyline or ())
        return Geometry(shape, own.x / cell - self._extent.x, own.y / cell - self._extent.y, own.rotation, points)


class StaggeredGrid:
    """The same diamonds, numbered along the screen's rows and columns. They take the middle of a larger diamond grid.

    With the stagger axis y, rows are half a cell apart and every other one is moved half a cell to the right.
    With the axis x, the same holds for columns, which are moved down.
    """

    alignment = "bottomleft"

    def __init__(self, document: MapDocument, extent: Extent) -> None:
        self._extent, self._axis_is_x = extent, document.staggeraxis == "x"
        self._even = int(document.staggerindex == "even")
        self._check_size()
        # Tiled steps by whole pixels for half a cell.
        self.tile_size = width, height = document.tilewidth // 2 * 2, document.tileheight // 2 * 2
        if not (width and height):
            raise InputError("A staggered map's cells must be at least 2×2 pixels. Set its tile size in Tiled.")
        rows, columns = np.mgrid[extent.y : extent.y + extent.height, extent.x : extent.x + extent.width]
        xs, ys = self._on_diamond(columns, rows)
        left, top, right, bottom = int(xs.min()), int(ys.min()), int(xs.max()), int(ys.max())
        self._places = ys - top, xs - left
        ys, xs = np.mgrid[top : bottom + 1, left : right + 1]
        self.columns, self.rows = self._in_tiled(xs, ys)
        self.outside = np.ones(xs.shape, np.bool_)
        self.outside[self._places] = False
        self.image_corner: Point = -(left - top + 1 + self._even) * width / 2, -(left + top) * height / 2

    def cells(self, gids: NDArray[np.uint32]) -> NDArray[np.uint32]:
        turned = np.zeros(self.outside.shape, np.uint32)
        turned[self._places] = gids
        return turned

    def geometry(self, own: ObjectDocument, shape: Shape, size: Point, tile: Tile | None) -> Geometry:
        """Objects are measured on the screen, so rectangles and ellipses lie askew to the cells and become polygons."""
        width, height = size
        position = complex(own.x, own.y) + complex(*self.image_corner)
        turn = cmath.rect(1, math.radians(own.rotation))
        if tile:
            foot = complex((0.5 - tile.alignment[0]) * width, (1 - tile.alignment[1]) * height)
            return Geometry(shape, *self._in_cells(position), own.rotation, foot=self._in_cells(foot * turn))
        corners = [complex(corner.x, corner.y) for corner in own.polygon or own.polyline or ()]
        if shape in ("rectangle", "ellipse") and min(size) > 0:
            position += complex(width, height) / 2 * turn
            corners = (_rectangle if shape == "rectangle" else _ellipse)(width / 2, height / 2)
            shape = "polygon"
        return Geometry(shape, *self._in_cells(position), 0, tuple(self._in_cells(each * turn) for each in corners))

    def _check_size(self) -> None:
        _, _, width, height = self._extent
        side = height + width // 2 if self._axis_is_x else width + height // 2
        if not (width and height and side <= LONGEST_SIDE):
            rule = "height plus half its width" if self._axis_is_x else "width plus half its height"
            raise InputError(
                f"It is {width}×{height} staggered cells. A side must have at least 1, and its {rule}, which is "
                f"{side}, at most {LONGEST_SIDE}. Resize it."
            )

    def _on_diamond(self, columns: Any, rows: Any) -> tuple[Any, Any]:
        # Half cells on the screen, from the diamond grid's first cell.
        if self._axis_is_x:
            right, down = columns - self._even, 2 * rows + (columns + self._even) % 2
        else:
            right, down = 2 * columns + (rows + self._even) % 2 - self._even, rows
        return (down + right) // 2, (down - right) // 2

    def _in_tiled(self, xs: Any, ys: Any) -> tuple[Any, Any]:
        right, down = xs - ys + self._even, xs + ys
        return (right, down // 2) if self._axis_is_x else (right // 2, down)

    def _in_cells(self, pixels: complex) -> Point:
        right, down = pixels.real / self.tile_size[0], pixels.imag / self.tile_size[1]
        return down + right, down - right


Grid = DiamondGrid | StaggeredGrid
GRIDS: dict[str, type[Grid]] = {"isometric": DiamondGrid, "staggered": StaggeredGrid}


def _rectangle(across: float, down: float) -> list[complex]:
    """Snapped to the grid, it runs through cells' middles. It takes those on its sides, and not those at its corners.

    So the box around one cell is that cell alone, and a box half a cell wide is still a wall.
    """
    out, cut = 0.01, 0.1
    top_right = [complex(across - cut, -down - out), complex(across + out, cut - down)]
    right = top_right + [corner.conjugate() for corner in reversed(top_right)]
    return right + [-corner for corner in right]


def _ellipse(across: float, down: float) -> list[complex]:
    angles = (math.tau * corner / _ELLIPSE_CORNERS for corner in range(_ELLIPSE_CORNERS))
    return [complex(across * math.cos(angle), down * math.sin(angle)) for angle in angles]
