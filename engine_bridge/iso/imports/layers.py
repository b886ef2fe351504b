"""Lays each visible layer of a Tiled map out as pieces on cells, and says which layers are ground."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...tiled.model import ImageLayer, Layer, MapObject, ObjectLayer, TiledMap, TileLayer
from ...tiled.pictures import Picture, TilePictures, tinted
from ..art.folder.alpha import premultiplied
from ..geometry import CELL_HEIGHT, CELL_WIDTH
from .pieces import Piece, rescaled, step_on_screen
from .settings import MapSettings, is_yes

FARTHEST_ART = 1024
"""How many pixels from its cell a tile may reach, once rescaled."""
LARGEST_IMAGE = 8192
MOST_LAYERS = 256
MOST_TILES = 1_000_000
MOST_PAINT = 8_000_000_000
"""The pixels of all the tiles on a map, each counted wherever it is placed."""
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
        self._tiled, self._pictures = tiled, TilePictures(tiled)
        self._numbers: dict[tuple[tuple[int, int, int, int], bytes], int] = {}
        self._paint = self._art = 0
        shown = [layer for layer in tiled.layers if layer.visible and not is_data(layer, settings)]
        require_at_most(MOST_LAYERS, len(shown), "visible layers")
        placed = sum(np.count_nonzero(layer.gids) for layer in shown if isinstance(layer, TileLayer))
        require_at_most(MOST_TILES, int(placed), "visible tiles")
        still_ground, has_tiles = True, False
        for layer in shown:
            if not (cells := self._cells(layer)):
                continue
            is_low = all(self.pieces[number].rise() <= LOW for number in {n for held in cells.values() for n in held})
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
            if thing.gid and thing.visible and (cell := cell_under(thing, self._tiled)) is not None:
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


def is_data(layer: Layer, settings: MapSettings) -> bool:
    """Such a layer describes the map, and is never drawn."""
    return is_named(layer, "collision", settings) or is_named(layer, "height", settings)


def cell_under(thing: MapObject, tiled: TiledMap) -> Cell | None:
    """The cell that an object's position is in. A tile is placed by its foot, the near corner of its cell."""
    x, y = (math.floor(value - 0.5 * bool(thing.gid)) for value in (thing.x, thing.y))
    return (x, y) if 0 <= x < tiled.width and 0 <= y < tiled.height else None


def cells_of(thing: MapObject, tiled: TiledMap) -> tuple[list[int], list[int]]:
    """The rows and columns of the cells whose middles a shape covers; if none, of the cell that it is in."""
    if not thing.gid and thing.shape != "point":
        # Twice its size, since a turn on the screen stretches a shape on the map.
        reach = 2 * (thing.width + thing.height + max((abs(x) + abs(y) for x, y in thing.points), default=0)) + 1
        ys, xs = np.mgrid[
            _span(thing.y - reach, thing.y + reach, tiled.height), _span(thing.x - reach, thing.x + reach, tiled.width)
        ]
        if (inside := thing.covers(xs + 0.5, ys + 0.5)).any():
            return ys[inside].tolist(), xs[inside].tolist()
    cell = cell_under(thing, tiled)
    return ([], []) if cell is None else ([cell[1]], [cell[0]])


def _span(low: float, high: float, side: int) -> slice:
    return slice(int(min(max(low, 0), side)), int(min(max(high + 1, 0), side)))


def _declared_ground(layer: Layer, settings: MapSettings) -> bool | None:
    if (declared := settings.value("ground", layer.properties)) is not None:
        return is_yes(declared)
    is_raised = settings.value("height", layer.properties) is not None
    return True if is_raised or is_named(layer, "ground", settings) else None
