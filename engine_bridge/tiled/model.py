"""A Tiled map in memory, on a diamond grid, the same however it was saved."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..user_files import ImageFile

FLIPPED_HORIZONTALLY, FLIPPED_VERTICALLY, FLIPPED_DIAGONALLY = 1 << 31, 1 << 30, 1 << 29
GID_MASK = 0x0FFFFFFF

Properties: TypeAlias = Mapping[str, Any]
"""Text, numbers and booleans; a value of a custom class is a mapping of those."""
Colour: TypeAlias = tuple[int, int, int, int]
Point: TypeAlias = tuple[float, float]
Shape: TypeAlias = Literal["rectangle", "ellipse", "point", "polygon", "polyline", "text", "tile"]
Coordinates: TypeAlias = NDArray[np.floating[Any]]


@dataclass(frozen=True, eq=False)
class Tile:
    tileset: str
    id: int
    """Its number in its tileset, from 0."""
    class_name: str
    properties: Properties
    has_collision_shapes: bool
    image: ImageFile
    region: tuple[int, int, int, int]
    """Left, top, width and height in the image. An animated tile has its first frame's."""
    transparent: Colour | None
    offset: tuple[int, int]
    """How far it is drawn to the right and down, in pixels."""
    fills_cell: bool
    """It is drawn at the size of the map's cells, not its own."""
    keeps_aspect: bool
    alignment: Point
    """The point that lands on a tile object's position, as fractions of the width and height."""


@dataclass(frozen=True)
class MapObject:
    """Positions and sizes are in cells: the cell (0, 0) reaches from 0 to 1 on both axes."""

    name: str
    class_name: str
    shape: Shape
    x: float
    y: float
    width: float
    height: float
    rotation: float
    """Degrees clockwise about (x, y), on the screen."""
    visible: bool
    gid: int
    points: tuple[Point, ...]
    """A polygon's or polyline's corners, from (x, y)."""
    foot: Point
    """From (x, y) to where a tile object stands, which is the bottom corner of its cell."""
    properties: Properties
    cell_aspect: float
    """A cell's width over its height, which rotating on the screen depends on."""

    @property
    def cell(self) -> tuple[int, int]:
        """The one that it stands on, which may be beyond the map."""
        back = 0.5 if self.shape == "tile" else 0
        return math.floor(self.x + self.foot[0] - back), math.floor(self.y + self.foot[1] - back)

    def covers(self, xs: Coordinates, ys: Coordinates) -> NDArray[np.bool_]:
        """Which of these points it covers. A line is a cell wide, and anything else without an area covers one cell."""
        across, down = self._unrotated(xs - self.x, ys - self.y)
        if self.shape == "polygon":
            return _inside(self.points, across, down)
        if self.shape == "polyline":
            return _near(self.points, across, down)
        if self.shape in ("rectangle", "ellipse") and min(self.width, self.height) > 1e-6:
            across, down = across / self.width, down / self.height
            if self.shape == "ellipse":
                return np.asarray(np.hypot(across - 0.5, down - 0.5) <= 0.5)
            return (across >= 0) & (across < 1) & (down >= 0) & (down < 1)
        return np.asarray((np.floor(xs) == self.cell[0]) & (np.floor(ys) == self.cell[1]))

    def _unrotated(self, xs: Coordinates, ys: Coordinates) -> tuple[Coordinates, Coordinates]:
        if not self.rotation:
            return xs, ys
        sine, cosine = math.sin(math.radians(self.rotation)), math.cos(math.radians(self.rotation))
        right, down = (xs - ys) * self.cell_aspect, xs + ys
        right, down = (right * cosine + down * sine) / self.cell_aspect, down * cosine - right * sine
        return (down + right) / 2, (down - right) / 2


def _inside(corners: tuple[Point, ...], xs: Coordinates, ys: Coordinates) -> NDArray[np.bool_]:
    inside = np.zeros(xs.shape, np.bool_)
    for (x0, y0), (x1, y1) in zip(corners, corners[1:] + corners[:1], strict=True):
        side = ((x1 - x0) * (ys - y0) - (xs - x0) * (y1 - y0)) * math.copysign(1, y1 - y0)
        inside ^= ((y0 > ys) != (y1 > ys)) & (side > 0)
    return inside


def _near(corners: tuple[Point, ...], xs: Coordinates, ys: Coordinates) -> NDArray[np.bool_]:
    near = np.zeros(xs.shape, np.bool_)
    for (x0, y0), (x1, y1) in pairwise(corners):
        dx, dy = x1 - x0, y1 - y0
        along = np.clip(((xs - x0) * dx + (ys - y0) * dy) / max(dx * dx + dy * dy, 1e-9), 0, 1)
        near |= np.hypot(xs - x0 - along * dx, ys - y0 - along * dy) <= 0.5
    return near


@dataclass(frozen=True, eq=False)
class Layer:
    """Everything here but the name and class already includes what the layer's groups hand down."""

    name: str = ""
    groups: tuple[str, ...] = ()
    """Outermost first."""
    class_name: str = ""
    properties: Properties = field(default_factory=dict)
    visible: bool = True
    opacity: float = 1.0
    tint: tuple[float, ...] = (1.0, 1.0, 1.0, 1.0)
    """Factors for red, green, blue and alpha."""
    offset: Point = (0.0, 0.0)
    """Pixels to the right and down."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TileLayer(Layer):
    gids: NDArray[np.uint32]
    """[height, width] of the map, with the flip bits; 0 is empty."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ObjectLayer(Layer):
    objects: tuple[MapObject, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class ImageLayer(Layer):
    image: ImageFile | None
    """None if the layer has none, or is hidden."""
    transparent: Colour | None
    corner: Point
    """The image's top-left corner, in pixels from the top corner of the cell (0, 0)."""
    repeat: tuple[bool, bool]


@dataclass(frozen=True, eq=False)
class TiledMap:
    path: Path
    width: int
    height: int
    coordinates: NDArray[np.int64]
    """[height, width, 2]: what Tiled calls each cell, which differs on infinite maps and on staggered ones."""
    outside: NDArray[np.bool_]
    """[height, width]: the cells that only fill the grid around a staggered map."""
    tile_size: tuple[int, int]
    properties: Properties
    layers: tuple[Layer, ...]
    """Bottom first, without the groups themselves. Hidden ones are here too."""
    tiles: Mapping[int, Tile]
    """Every tile in use, by its gid without flip bits."""

    def tile(self, gid: int) -> Tile:
        return self.tiles[int(gid) & GID_MASK]
