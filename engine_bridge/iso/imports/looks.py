"""Flattens all that a map draws on a cell into two looks, its ground and its prop, each named by its pixels.

Tiled draws layer after layer. The game draws all ground and then all props, each from the farthest cell to the nearest,
so that figures can stand among them. Where it draws a lower layer's piece last, what covers it is cut out of it.
"""

import functools
import hashlib
import itertools
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...records import Rows
from ..geometry import CELL_HEIGHT, CELL_WIDTH, FLOOR_PIXELS
from .content import IMPORTED, MOST_LOOKS, Look
from .layers import LOW, MOST_ART, Cell, LaidLayer, Layout, require_at_most
from .pieces import HALF_OPAQUE, Box, Piece, around, hidden_by, overlap, stacked, step_on_screen

_FLOORS_TO_WHITE = 20
_DIAMOND = (-CELL_WIDTH // 2, -CELL_HEIGHT // 2, CELL_WIDTH // 2, CELL_HEIGHT // 2)
_ROWS, _COLUMNS = np.mgrid[_DIAMOND[1] : _DIAMOND[3], _DIAMOND[0] : _DIAMOND[2]]
_INSIDE_DIAMOND = abs(2 * _COLUMNS + 1) + 2 * abs(2 * _ROWS + 1) < CELL_WIDTH - 8


class Cover(NamedTuple):
    """A piece of a higher layer, and the pixels to its cell."""

    piece: int
    right: int
    down: int


class _Stack(NamedTuple):
    """All that decides a look."""

    is_ground: bool
    pieces: tuple[tuple[int, tuple[Cover, ...]], ...]
    drawn_floor: int
    """The height that the art already shows, by which the game must not raise it again."""
    lifted_floor: int
    """The height to which the game raises ground that was drawn flat."""


def add_looks(cells: Rows, layout: Layout, lifted: NDArray[np.bool_]) -> list[Look]:
    """Fill in `ground` and `prop`, counting from 1 through the looks that it returns, which are sorted by name."""
    covers = find_covers(layout)
    held: dict[tuple[bool, Cell], list[tuple[int, tuple[Cover, ...]]]] = defaultdict(list)
    for level, layer in enumerate(layout.layers):
        for cell, numbers in layer.cells.items():
            held[layer.is_ground, cell] += [
                (number, tuple(covers.get((level, cell, number), ()))) for number in numbers
            ]
    drawn_floors, lifts = (cells["floor"] * ~lifted).tolist(), (cells["floor"] * lifted).tolist()
    places: dict[_Stack, list[Cell]] = defaultdict(list)
    for (is_ground, (x, y)), pieces in held.items():
        places[_Stack(is_ground, tuple(pieces), drawn_floors[y][x], is_ground * lifts[y][x])].append((x, y))
    require_at_most(MOST_LOOKS, len(places), "different looks")
    boxes = (around(layout.pieces[number].box for number, _ in stack.pieces) for stack in places)
    require_at_most(MOST_ART, sum((box[2] - box[0]) * (box[3] - box[1]) for box in boxes), "pixels of distinct art")
    looks = {stack: look for stack in places if (look := _flattened(stack, layout)) is not None}
    by_name = {look.name: look for look in sorted(looks.values(), key=lambda look: look.name)}
    codes = {name: code for code, name in enumerate(by_name, start=1)}
    for stack, look in looks.items():
        xs, ys = zip(*places[stack], strict=True)
        cells["ground" if stack.is_ground else "prop"][ys, xs] = codes[look.name]
    return list(by_name.values())


def drawn_cells(layout: Layout, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """The cells that have something to stand on under their middle. A large tile covers several."""

    @functools.cache
    def covered(number: int) -> list[Cell]:
        piece = layout.pieces[number]
        steps = _cells_under(piece)
        # A tile of one cell's width that covers several middles is a block, and only the first is on its top.
        is_one_cell = (0, 0) in steps and abs(piece.pixels.shape[1] - CELL_WIDTH) < CELL_WIDTH // 4
        return steps[:1] if is_one_cell else [(0, 0), *steps]

    drawn = np.zeros(shape, np.bool_)
    is_low = [piece.rise() <= LOW for piece in layout.pieces]
    # An image behind a floor of tiles is a backdrop.
    has_floor = any(layer.is_ground and not layer.is_image for layer in layout.layers)
    for layer in (layer for layer in layout.layers if not (has_floor and layer.is_image)):
        for (x, y), numbers in layer.cells.items():
            for number in numbers:
                if layer.is_ground or is_low[number]:
                    _mark(drawn, x, y, covered(number))
    return drawn


def painted_cells(layout: Layout, drawn: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The `drawn` cells, and those whose only footing is a backdrop or tall art, such as a bridge with rails."""

    @functools.cache
    def footing(number: int) -> list[Cell]:
        """The cells under the diamond that a piece stands on, which is as wide as it is. It only hides the others."""
        left, _, right, bottom = layout.pieces[number].box
        return [
            (x, y)
            for x, y in _cells_under(layout.pieces[number])
            for across, down in [step_on_screen(x, y)]
            if abs(2 * across - left - right) + abs(4 * (bottom - down) - (right - left)) < right - left
        ]

    @functools.cache
    def under(number: int) -> list[Cell]:
        """An image is cut into rectangles, and the middles of half the cells lie where their corners meet."""
        return [*_cells_under(layout.pieces[number]), *_cells_under(layout.pieces[number].moved(1, 1))]

    painted = drawn.copy()
    for layer in layout.layers:
        for (x, y), numbers in layer.cells.items():
            for number in numbers:
                _mark(painted, x, y, under(number) if layer.is_image else [(0, 0), *footing(number)])
    return painted


def _cells_under(piece: Piece) -> list[Cell]:
    """From its own cell, the steps to those whose middle it covers."""
    reach = max(map(abs, piece.box)) // CELL_HEIGHT * 2 + 1
    xs, ys = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    right, down = step_on_screen(xs, ys)
    alphas = np.pad(piece.pixels[..., 3], 1)
    rows, columns = (down - piece.top + 1).clip(0, len(alphas) - 1), right - piece.left + 1
    solid = alphas[rows, columns.clip(0, alphas.shape[1] - 1)] >= HALF_OPAQUE
    return list(zip(xs[solid].tolist(), ys[solid].tolist(), strict=True))


def _mark(mask: NDArray[np.bool_], x: int, y: int, steps: list[Cell]) -> None:
    for across, along in steps:
        if 0 <= y + along < mask.shape[0] and 0 <= x + across < mask.shape[1]:
            mask[y + along, x + across] = True


def _flattened(stack: _Stack, layout: Layout) -> Look | None:
    pieces = []
    for number, covers in stack.pieces:
        cutters = (layout.pieces[cover.piece].moved(cover.right, cover.down) for cover in covers)
        pieces.append(functools.reduce(hidden_by, cutters, layout.pieces[number]))
    piece = stacked(pieces).moved(0, stack.drawn_floor * FLOOR_PIXELS).trimmed()
    if not piece.pixels.size:
        return None
    piece = _brightened(piece, stack.lifted_floor)
    colour = _mean_colour(piece)
    if stack.lifted_floor % 2:
        fill = Piece(np.full((CELL_HEIGHT, CELL_WIDTH, 4), (*colour, 255), np.uint8), *_DIAMOND[:2])
        piece, role = fill._replace(pixels=stacked([fill, piece]).cut(_DIAMOND)), "slope"
    elif stack.is_ground:
        role = "floor" if (piece.cut(_DIAMOND)[_INSIDE_DIAMOND, 3] >= HALF_OPAQUE).all() else "patch"
    else:
        role = "decal" if piece.rise() <= LOW else "prop"
    digest = hashlib.sha256(repr((role, piece.box)).encode() + piece.pixels.tobytes()).hexdigest()
    return Look(f"{IMPORTED}{role}_{digest[:12]}", role, piece, colour)


def _brightened(piece: Piece, floor: int) -> Piece:
    """Higher ground is paler, or its far edge would not show against the same tile below."""
    pixels = piece.pixels.astype(np.int32)
    return piece._replace(pixels=(pixels + (pixels[..., 3:] - pixels) * floor // _FLOORS_TO_WHITE).astype(np.uint8))


def _mean_colour(piece: Piece) -> tuple[int, int, int]:
    red, green, blue, alpha = piece.pixels.sum(axis=(0, 1), dtype=np.int64).tolist()
    return min(red * 255 // alpha, 255), min(green * 255 // alpha, 255), min(blue * 255 // alpha, 255)


_MOST_MEETINGS = 50_000_000
_NOTICEABLE = 96
"""A smaller overlap, in pixels, is the fringe of a tile, and not worth a look of its own."""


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
