"""Pictures at the game's scale, in integer arithmetic so that every machine makes the same ones."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry import CELL_HEIGHT, CELL_WIDTH

Rgba = NDArray[np.uint8]
Box = tuple[int, int, int, int]
"""Left, top, right and bottom, the last two exclusive."""

HALF_OPAQUE = 128


class Piece(NamedTuple):
    """A picture, and where its corner is from the middle of a cell."""

    pixels: Rgba
    """[height, width, 4], with the colour premultiplied."""
    left: int
    top: int

    @property
    def box(self) -> Box:
        return self.left, self.top, self.left + self.pixels.shape[1], self.top + self.pixels.shape[0]

    @property
    def area(self) -> int:
        return self.pixels.size // 4

    def moved(self, right: int, down: int) -> "Piece":
        return Piece(self.pixels, self.left + right, self.top + down)

    def cut(self, box: Box) -> Rgba:
        """What it shows in this box, and nothing around it."""
        shown = np.zeros((box[3] - box[1], box[2] - box[0], 4), np.uint8)
        if (shared := overlap(self.box, box)) is not None:
            shown[_slices(shared, box)] = self.pixels[_slices(shared, self.box)]
        return shown

    def trimmed(self) -> "Piece":
        """Without its empty margins; an empty piece has no pixels at all."""
        rows, columns = (np.flatnonzero(self.pixels[..., 3].any(axis)).tolist() for axis in (1, 0))
        if not rows:
            return Piece(self.pixels[:0, :0], 0, 0)
        inside = self.pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        return Piece(np.ascontiguousarray(inside), self.left + columns[0], self.top + rows[0])

    def rise(self) -> int:
        """How far above the cell's middle its solid part reaches."""
        rows = np.flatnonzero((self.pixels[..., 3] >= HALF_OPAQUE).any(axis=1))
        return -self.top - int(rows[0]) if len(rows) else 0


def overlap(one: Box, other: Box) -> Box | None:
    box = max(one[0], other[0]), max(one[1], other[1]), min(one[2], other[2]), min(one[3], other[3])
    return box if box[0] < box[2] and box[1] < box[3] else None


def around(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def step_on_screen(x: Any, y: Any) -> tuple[Any, Any]:
    """The pixels from a cell to the one so many further along each axis (numbers or arrays)."""
    return (x - y) * CELL_WIDTH // 2, (x + y) * CELL_HEIGHT // 2


def stacked(pieces: Sequence[Piece]) -> Piece:
    """Each one over those before it."""
    box = around(piece.box for piece in pieces)
    pixels = pieces[0].cut(box)
    for piece in pieces[1:]:
        above = piece.cut(box)
        pixels = above + _behind(pixels, above)
    return Piece(pixels, box[0], box[1])


def hidden_by(piece: Piece, cover: Piece) -> Piece:
    """Only what shows through the cover, so that drawing it over the cover looks like drawing it under."""
    return Piece(_behind(piece.pixels, cover.cut(piece.box)), piece.left, piece.top)


def rescaled(pixels: Rgba, left: int, top: int, tile_size: tuple[int, int]) -> Piece:
    """A premultiplied picture of a map whose cells have this size, stretched to fit the game's."""
    pixels, top = _resampled(pixels, top, tile_size[1], CELL_HEIGHT)
    turned, left = _resampled(pixels.swapaxes(0, 1), left, tile_size[0], CELL_WIDTH)
    return Piece(turned.swapaxes(0, 1), left, top).trimmed()


def _resampled(pixels: Rgba, start: int, old: int, new: int) -> tuple[Rgba, int]:
    """Rows from `start` on, when `old` of them become `new`: each is the mean of what it covers. And its new start."""
    if old == new:
        return pixels, start
    first, stop = start * new // old, -(-(start + len(pixels)) * new // old)
    whole, part = np.divmod((np.arange(first, stop + 1) * old - start * new).clip(0, len(pixels) * new), new)
    result = np.empty((stop - first, *pixels.shape[1:]), np.uint8)
    for channel in range(4):
        padded = np.pad(pixels[..., channel], ((1, 1), (0, 0)))
        below_edges = np.cumsum(padded, axis=0, dtype=np.int32)[whole] * new + padded[whole + 1] * part[:, None]
        result[..., channel] = (np.diff(below_edges, axis=0) + old // 2) // old
    return result, first


def _behind(pixels: Rgba, cover: Rgba) -> Rgba:
    return (pixels * (255 - cover[..., 3:]).astype(np.uint16) // 255).astype(np.uint8)


def _slices(part: Box, whole: Box) -> tuple[slice, slice]:
    return slice(part[1] - whole[1], part[3] - whole[1]), slice(part[0] - whole[0], part[2] - whole[0])
