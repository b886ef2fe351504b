"""The cells that the objects of a Tiled map stand on or cover."""

import math

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...tiled.model import MapObject, ObjectLayer, Point, TiledMap

_MOST_WORK = 1_000_000_000
"""Each shape's corners times the cells around it, over the whole map."""


def objects_of(tiled: TiledMap) -> list[MapObject]:
    return [thing for layer in tiled.layers if isinstance(layer, ObjectLayer) for thing in layer.objects]


def cell_under(thing: MapObject, tiled: TiledMap) -> tuple[int, int] | None:
    """The cell that an object's position is in. A tile is placed by its foot, the near corner of its cell."""
    x, y = (math.floor(value - 0.5 * bool(thing.gid)) for value in (thing.x, thing.y))
    return (x, y) if 0 <= x < tiled.width and 0 <= y < tiled.height else None


def cells_of(thing: MapObject, tiled: TiledMap) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The rows and columns of the cells whose middles a shape covers; if none, of the cell that it is in."""
    if _has_extent(thing):
        ys, xs = np.mgrid[_around(thing, tiled)]
        if (inside := thing.covers(xs + 0.5, ys + 0.5)).any():
            return ys[inside], xs[inside]
    xs, ys = np.array(cell_under(thing, tiled) or (), np.int64).reshape(2, -1)
    return ys, xs


def check_shapes(tiled: TiledMap) -> None:
    """A small file can hold shapes that would take hours to turn into cells."""
    work = 0
    for thing in filter(_has_extent, objects_of(tiled)):
        rows, columns = _around(thing, tiled)
        work += (rows.stop - rows.start) * (columns.stop - columns.start) * max(len(thing.points), 4)
    if work > _MOST_WORK:
        raise InputError(
            f"Its shapes are too many or too intricate: their corners times the cells around them make {work:,}, and "
            f"the limit is {_MOST_WORK:,}. Simplify them, or paint them as a layer of tiles."
        )


def _has_extent(thing: MapObject) -> bool:
    return thing.shape not in ("tile", "point")


def _around(thing: MapObject, tiled: TiledMap) -> tuple[slice, slice]:
    """Rows and columns that hold all of a shape."""
    corners: tuple[Point, ...] = thing.points or ((0, 0), (thing.width, thing.height))
    if thing.rotation:
        # A turn on the screen stretches a shape on the map, by as much as a cell is wider than it is tall.
        reach = max(math.hypot(*corner) for corner in corners) * max(thing.cell_aspect, 1 / thing.cell_aspect)
        corners = ((-reach, -reach), (reach, reach))
    xs, ys = zip(*((thing.x + x, thing.y + y) for x, y in corners), strict=True)
    return _span(min(ys), max(ys), tiled.height), _span(min(xs), max(xs), tiled.width)


def _span(low: float, high: float, side: int) -> slice:
    """With a cell to spare, since a line is a cell wide."""
    return slice(int(min(max(low - 1, 0), side)), int(min(max(high + 2, 0), side)))
