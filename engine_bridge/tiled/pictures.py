"""What Tiled draws for a tile, a tile object or an image layer, at the map's own scale."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..user_files import ImageFile
from .model import (
    FLIPPED_DIAGONALLY,
    FLIPPED_HORIZONTALLY,
    FLIPPED_VERTICALLY,
    Colour,
    ImageLayer,
    Layer,
    MapObject,
    Point,
    TiledMap,
)


class Picture(NamedTuple):
    pixels: NDArray[np.uint8]
    """[height, width, 4], RGBA that is not premultiplied."""
    left: int
    top: int


class TilePictures:
    """Decodes each image once, when it is first needed. A layer's offset and tint are left to the caller."""

    def __init__(self, tiled: TiledMap) -> None:
        self._map = tiled
        self._decoded: dict[ImageFile, NDArray[np.uint8]] = {}

    def of_tile(self, gid: int) -> Picture:
        """Placed from the centre of its cell."""
        tile, cell = self._map.tile(gid), self._map.tile_size
        size = cell if tile.fills_cell else tile.region[2:]
        return self._in_box(int(gid), size, (-(cell[0] // 2), cell[1] - cell[1] // 2))

    def of_object(self, thing: MapObject) -> Picture:
        """A tile object, placed from its position."""
        across, down = self._map.tile(thing.gid).alignment
        width, height = thing.width * self._map.tile_size[1], thing.height * self._map.tile_size[1]
        picture = self._in_box(thing.gid, (width, height), (-across * width, (1 - down) * height))
        return _rotated(picture, thing.rotation) if thing.rotation % 360 else picture

    def of_image_layer(self, layer: ImageLayer) -> Picture | None:
        """Placed from the top corner of the cell (0, 0), and not repeated."""
        if layer.image is None:
            return None
        pixels = _keyed(self._pixels(layer.image), layer.transparent)
        return Picture(pixels, round(layer.corner[0]), round(layer.corner[1]))

    def _in_box(self, gid: int, box: Point, bottom_left: Point) -> Picture:
        tile = self._map.tile(gid)
        left, top, width, height = tile.region
        pixels = _keyed(self._pixels(tile.image)[top : top + height, left : left + width], tile.transparent)
        scale_x, scale_y = box[0] / width, box[1] / height
        if tile.keeps_aspect:
            scale_x = scale_y = min(scale_x, scale_y)
        size = max(round(width * scale_x), 1), max(round(height * scale_y), 1)
        if size != (width, height):
            pixels = np.array(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR))
        if gid & FLIPPED_DIAGONALLY:
            pixels, box = pixels.swapaxes(0, 1), (box[1], box[0])
        pixels = pixels[:: -1 if gid & FLIPPED_VERTICALLY else 1, :: -1 if gid & FLIPPED_HORIZONTALLY else 1]
        return Picture(
            np.ascontiguousarray(pixels),
            round(bottom_left[0] + tile.offset[0] * scale_x + (box[0] - pixels.shape[1]) / 2),
            round(bottom_left[1] + tile.offset[1] * scale_y - (box[1] + pixels.shape[0]) / 2),
        )

    def _pixels(self, image: ImageFile) -> NDArray[np.uint8]:
        if image not in self._decoded:
            self._decoded[image] = image.pixels()
        return self._decoded[image]


def tinted(pixels: NDArray[np.uint8], layer: Layer) -> NDArray[np.uint8]:
    """With the layer's tint and opacity."""
    factors = np.array(layer.tint) * (1, 1, 1, layer.opacity)
    return pixels if (factors == 1).all() else (pixels * factors + 0.5).astype(np.uint8)


def _keyed(pixels: NDArray[np.uint8], transparent: Colour | None) -> NDArray[np.uint8]:
    """A copy, in which the transparent colour is clear."""
    pixels = pixels.copy()
    if transparent:
        pixels[(pixels[..., :3] == transparent[:3]).all(-1)] = 0
    return pixels


def _rotated(picture: Picture, degrees: float) -> Picture:
    """Turned clockwise about the point that it is placed from."""
    height, width = picture.pixels.shape[:2]
    turned = Image.fromarray(picture.pixels).rotate(-degrees, Image.Resampling.BILINEAR, expand=True)
    sine, cosine = math.sin(math.radians(degrees)), math.cos(math.radians(degrees))
    x, y = picture.left + width / 2, picture.top + height / 2
    left, top = x * cosine - y * sine - turned.width / 2, x * sine + y * cosine - turned.height / 2
    return Picture(np.array(turned), round(left), round(top))
