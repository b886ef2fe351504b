"""Lays a Tiled map's visible layers out as pieces on cells, and finds the cells that its objects cover."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...tiled.model import ImageLayer, Layer, MapObject, ObjectLayer, Point, Tile, TiledMap, TileLayer
from ...tiled.pictures import Picture, TilePictures, tinted
from ...tiled.settings import MapSettings, folded, is_yes
from ..art.sheets import premultiplied
from ..geometry import CELL_HEIGHT, CELL_WIDTH
from .pieces import Piece, rescaled, step_on_screen

FARTHEST_ART = 1024
"""How many pixels from its cell a tile may reach, once rescaled."""
LARGEST_IMAGE = 8192
MOST_LAYERS = 256
MOST_TILES = 1_000_000
MOST_PAINT = 8_000_000_000
"""The pixels of all the tiles on a map, each counted wherever it is placed."""
MOST_OBJECT_PIXELS = 2_000_000_000
"""Of all tile objects, at the map's own scale. Each is rescaled by itself, since it can stand anywhere in a cell."""
MOST_ART = 100_000_000
"""The pixels of its distinct pictures."""
LOW = CELL_HEIGHT // 2 + 4
"""Art that rises no higher than this above its cell's middle lies on the ground."""

Cell = tuple[int, int]


class LaidLayer(NamedTuple):
    is_ground: bool
    is_image: bool
    cells: dict[Cell, list[int]]
    """For each x and y, the numbers of its pieces, in drawing order."""


class Layout:
    def __init__(self, tiled: TiledMap, settings: MapSettings) -> None:
        self.pieces: list[Piece] = []
        self.layers: list[LaidLayer] = []
        self._tiled, self._pictures, self._settings = tiled, TilePictures(tiled), settings
        self._numbers: dict[tuple[tuple[int, int, int, int], bytes], int] = {}
        self._paint = self._art = 0
        shown = [layer for layer in tiled.layers if layer.visible and not _is_only_data(layer, tiled, settings)]
        _check_size(shown, tiled)
        still_ground, has_tiles = True, False
        for layer in shown:
            if not (cells := self._cells(layer)):
                continue
            is_low = all(self.pieces[number].rise() <= LOW for number in {n for held in cells.values() for n in held})
            if is_low and is_named(layer, "collision", settings):
                continue  # Flat markers, where walls would stand up.
            is_first = not has_tiles and not isinstance(layer, ObjectLayer)
            declared = _declared_ground(layer, settings)
            is_ground = still_ground and (is_first or is_low) if declared is None else declared
            self.layers.append(LaidLayer(is_ground, isinstance(layer, ImageLayer), cells))
            still_ground, has_tiles = still_ground and is_ground, has_tiles or isinstance(layer, TileLayer)

    def _cells(self, layer: Layer) -> dict[Cell, list[int]]:
        cells: dict[Cell, list[int]] = {}
        for cell, number in self._placements(layer):
            if area := self.pieces[number].area:
                self._paint += area
                require_at_most(MOST_PAINT, self._paint, "pixels to paint")
                cells.setdefault(cell, []).append(number)
        return cells

    def _placements(self, layer: Layer) -> Iterator[tuple[Cell, int]]:
        if isinstance(layer, TileLayer):
            return self._tiles(layer)
        if isinstance(layer, ObjectLayer):
            return self._objects(layer)
        return self._image(layer) if isinstance(layer, ImageLayer) else iter(())

    def _tiles(self, layer: TileLayer) -> Iterator[tuple[Cell, int]]:
        for gid in np.unique(layer.gids[layer.gids > 0]).tolist():
            number = self._number(self._near(self._pictures.of_tile(gid), layer))
            for y, x in np.argwhere(layer.gids == gid).tolist():
                yield (x, y), number

    def _objects(self, layer: ObjectLayer) -> Iterator[tuple[Cell, int]]:
        width, height = self._tiled.tile_size
        for thing in sorted(layer.objects, key=lambda thing: thing.x + thing.y):
            is_drawn = thing.gid and thing.visible and not is_door(thing, self._settings)
            if is_drawn and (cell := cell_under(thing, self._tiled)) is not None:
                x, y = thing.x - cell[0] - 0.5, thing.y - cell[1] - 0.5
                picture = self._pictures.of_object(thing)
                yield cell, self._number(self._near(picture, layer, (x - y) * width / 2, (x + y) * height / 2))

    def _image(self, layer: ImageLayer) -> Iterator[tuple[Cell, int]]:
        """The image, cut into the rectangles around every other cell, which meet without overlapping."""
        if (picture := self._pictures.of_image_layer(layer)) is None:
            return
        self._require_within(LARGEST_IMAGE, picture.pixels.shape[1], picture.pixels.shape[0], layer)
        image = self._rescaled(picture, layer, 0, -self._tiled.tile_size[1] / 2)
        if not image.pixels.size:
            return
        periods = np.array(picture.pixels.shape[1::-1]) * (CELL_WIDTH, CELL_HEIGHT) // self._tiled.tile_size
        lines = [np.arange(side) - side // 2 for side in (CELL_WIDTH, CELL_HEIGHT)]
        padded = np.pad(image.pixels, ((1, 1), (1, 1), (0, 0)))
        for y, x in np.ndindex(self._tiled.height, self._tiled.width):
            if (x + y) % 2 == 0:
                axes = zip(lines, step_on_screen(x, y), image.box, layer.repeat, periods.clip(1), strict=False)
                columns, rows = (
                    (line + step - start) % period if repeats else line + step - start
                    for line, step, start, repeats, period in axes
                )
                pixels = padded.take(rows + 1, 0, mode="clip").take(columns + 1, 1, mode="clip")
                yield (x, y), self._number(Piece(pixels, int(lines[0][0]), int(lines[1][0])).trimmed())

    def _near(self, picture: Picture, layer: Layer, right: float = 0, down: float = 0) -> Piece:
        left, top = picture.left + layer.offset[0] + right, picture.top + layer.offset[1] + down
        height, width = picture.pixels.shape[:2]
        self._require_within(FARTHEST_ART, max(-left, left + width), max(-top, top + height), layer)
        return self._rescaled(picture, layer, right, down)

    def _require_within(self, limit: int, across: float, down: float, layer: Layer) -> None:
        reach = max(across * CELL_WIDTH / self._tiled.tile_size[0], down * CELL_HEIGHT / self._tiled.tile_size[1])
        if reach > limit:
            raise InputError(
                f"Art in the layer {layer.name!r} reaches {reach:,.0f} pixels once cells are {CELL_WIDTH}×"
                f"{CELL_HEIGHT}; the limit is {limit:,}. Check the layer's offset and the map's tile size, or hide it."
            )

    def _rescaled(self, picture: Picture, layer: Layer, right: float, down: float) -> Piece:
        left, top = picture.left + layer.offset[0] + right, picture.top + layer.offset[1] + down
        pixels = premultiplied(tinted(picture.pixels, layer))
        return rescaled(pixels, math.floor(left + 0.5), math.floor(top + 0.5), self._tiled.tile_size)

    def _number(self, piece: Piece) -> int:
        number = self._numbers.setdefault((piece.box, piece.pixels.tobytes()), len(self.pieces))
        if number == len(self.pieces):
            self._art += piece.area
            require_at_most(MOST_ART, self._art, "pixels of distinct art")
            self.pieces.append(piece)
        return number


def require_at_most(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise InputError(f"It has over {limit:,} {what}, which is the limit. Hide or merge some layers, or split it.")


def is_named(layer: Layer, meaning: str, settings: MapSettings) -> bool:
    return settings.means(meaning, layer.name, layer.class_name, *layer.groups)


def is_door(thing: MapObject, settings: MapSettings) -> bool:
    return settings.means("door", thing.class_name) or is_yes(settings.value("door", thing.properties))


def is_marker(tile: Tile) -> bool:
    """Whether it is from a tileset like Flare's, which is for painting collision and not for showing."""
    return "collision" in folded(tile.tileset)


def _is_only_data(layer: Layer, tiled: TiledMap, settings: MapSettings) -> bool:
    """Whether it just describes the map. A collision layer may also be the one that the walls are drawn in."""
    if not is_named(layer, "collision", settings):
        return is_named(layer, "height", settings)
    if isinstance(layer, TileLayer):
        return any(is_marker(tiled.tile(gid)) for gid in np.unique(layer.gids[layer.gids > 0]).tolist())
    if isinstance(layer, ObjectLayer):
        return any(is_marker(tiled.tile(thing.gid)) for thing in layer.objects if thing.gid)
    return True


def _check_size(shown: Sequence[Layer], tiled: TiledMap) -> None:
    require_at_most(MOST_LAYERS, len(shown), "visible layers")
    placed = sum(np.count_nonzero(layer.gids) for layer in shown if isinstance(layer, TileLayer))
    require_at_most(MOST_TILES, int(placed), "visible tiles")
    things = (thing for layer in shown if isinstance(layer, ObjectLayer) for thing in layer.objects if thing.gid)
    pixels = sum(thing.width * thing.height for thing in things) * tiled.tile_size[1] ** 2
    require_at_most(MOST_OBJECT_PIXELS, int(pixels), "pixels in its tile objects")


def _declared_ground(layer: Layer, settings: MapSettings) -> bool | None:
    if (declared := settings.value("ground", layer.properties)) is not None:
        return is_yes(declared)
    is_raised = settings.value("height", layer.properties) is not None
    return True if is_raised or is_named(layer, "ground", settings) else None


_MOST_WORK = 1_000_000_000
"""Each shape's corners times the cells around it, over the whole map."""


def objects_of(tiled: TiledMap) -> list[MapObject]:
    return [thing for layer in tiled.layers if isinstance(layer, ObjectLayer) for thing in layer.objects]


def cell_under(thing: MapObject, tiled: TiledMap) -> tuple[int, int] | None:
    x, y = thing.cell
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
