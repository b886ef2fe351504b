"""Finds where Tiled's drawing order and the game's would show different things.

Tiled draws layer after layer. The game draws all ground and then all props, each from the farthest cell to the nearest,
so that figures can stand among them. Where it draws a lower layer's piece last, what covers it is cut out of it.
"""

import functools
import itertools
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ..geometry import CELL_HEIGHT, CELL_WIDTH
from .layers import Cell, LaidLayer, Layout, require_at_most
from .pieces import HALF_OPAQUE, Box, around, overlap, step_on_screen

_MOST_MEETINGS = 50_000_000
_NOTICEABLE = 96
"""A smaller overlap, in pixels, is the fringe of a tile, and not worth a look of its own."""


class Cover(NamedTuple):
    """A piece of a higher layer, and the pixels to its cell."""

    piece: int
    right: int
    down: int


def find_covers(layout: Layout) -> dict[tuple[int, Cell, int], list[Cover]]:
    """What must be cut out of a piece, by its layer, cell and number."""
    covers, meetings = defaultdict(list), 0
    extents = [_extent(layout, layer) for layer in layout.layers]

    @functools.cache
    def is_covered(piece: int, cover: Cover) -> bool:
        lower, upper = layout.pieces[piece], layout.pieces[cover.piece].moved(cover.right, cover.down)
        if (box := overlap(lower.box, upper.box)) is None:
            return False
        alphas = np.minimum(lower.cut(box)[..., 3], upper.cut(box)[..., 3])
        return int(np.count_nonzero(alphas >= HALF_OPAQUE)) >= _NOTICEABLE

    for (level, lower), (_, upper) in itertools.combinations(enumerate(layout.layers), 2):
        if lower.is_ground and not upper.is_ground:
            continue
        extent, anywhere = extents[level], upper.is_ground and not lower.is_ground
        steps = {number: _steps(layout.pieces[number].box, extent, anywhere) for number in _numbers(upper)}
        meetings += sum(len(steps[number]) + 1 for numbers in upper.cells.values() for number in numbers)
        require_at_most(_MOST_MEETINGS, meetings, "places where tiles of two layers may overlap")
        for (x, y), numbers in sorted(upper.cells.items()):
            for number in numbers:
                for across, along in steps[number]:
                    for piece in lower.cells.get(cell := (x + across, y + along), ()):
                        if is_covered(piece, cover := Cover(number, *step_on_screen(-across, -along))):
                            covers[level, cell, piece].append(cover)
    return covers


def _numbers(layer: LaidLayer) -> set[int]:
    return {number for numbers in layer.cells.values() for number in numbers}


def _extent(layout: Layout, layer: LaidLayer) -> Box:
    return around(layout.pieces[number].box for number in _numbers(layer))


def _steps(box: Box, extent: Box, anywhere: bool) -> list[Cell]:
    """The cells from which art of this extent could meet the box: all, or those drawn after the box's own."""
    half_width, half_height = CELL_WIDTH // 2, CELL_HEIGHT // 2
    files = range((box[0] - extent[2]) // half_width + 1, -((extent[0] - box[2]) // half_width))
    ranks = range((box[1] - extent[3]) // half_height + 1, -((extent[1] - box[3]) // half_height))
    return [
        ((rank + file) // 2, (rank - file) // 2)
        for rank, file in itertools.product(ranks, files)
        if (rank + file) % 2 == 0 and (anywhere or (rank, file) > (0, 0))
    ]
