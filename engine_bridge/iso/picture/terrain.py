"""Paints one cell's ground, ramp and cliff faces into a patch of scenery, from the cell and its neighbours.

It paints in strips that are a set of lanes wide.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compilation import Record, subkernel
from ...records import Rows
from ..geometry import CELL_HEIGHT, CELL_WIDTH, FLOOR_PIXELS, STEP_X, STEP_Y
from .lanes import WIDTH, Lanes, counting, gather, lane, load, store, where
from .sprites import scaled

TOP_FLOOR = 4

SITE_CELL = np.dtype([("ground", "u2"), ("prop", "u2"), ("floor", "i1"), ("ramp", "i1"), ("light", "i2")])
LOOK = np.dtype(
    [(name, "i4") for name in ("tile", "tile_frames", "tile_facings", "layer", "cliff", "cliff_frames")]
    + [(name, "i4") for name in ("prop", "prop_frames", "shadow", "shadow_frames", "flat", "encloses", "imported")]
)
"""Where a look's textures and sprites are, and its sheets' properties."""
LOOK_CODES = 1 << 16
"""The table of looks has a row for every code that a cell can hold, so that kernels need not check one."""


class Site(NamedTuple):
    """Cells with a border of empty ones, which stands for everything outside."""

    cells: Rows
    first_x: int
    first_y: int
    """The map coordinates of `cells[0, 0]`."""
    key: int
    """A hash of all the above."""


@subkernel
def cell_at(site: Site, x: int, y: int) -> Record:
    rows, columns = site.cells.shape
    return site.cells[min(max(y - site.first_y, 0), rows - 1), min(max(x - site.first_x, 0), columns - 1)]


@subkernel
def place_in_block(x: int, y: int) -> int:
    return x % 3 + y % 3 * 3


@subkernel
def tile_of(look: Record, ramp: int, place: int) -> int:
    return int(look.tile + max(ramp - 1, 0) % look.tile_facings * look.tile_frames + place % look.tile_frames)


@subkernel
def exposure(floor: int) -> int:
    """Higher ground is brighter, out of 256, which is one of the things that make it read as higher."""
    return 216 + 10 * min(floor, TOP_FLOOR)


@subkernel
def borders(site: Site, looks: Rows, x: int, y: int) -> tuple[int, int, int]:
    """The neighbours whose ground spills over this cell, that ground's tile, and the neighbours below a cliff.

    A set of neighbours has a bit for each direction.
    """
    cell = cell_at(site, x, y)
    own_layer = top_layer = looks[cell.ground].layer
    spilling = spill_tile = dropping = 0
    for direction in range(8 if cell.ramp == 0 and own_layer > 0 else 0):
        other = cell_at(site, x + STEP_X[direction], y + STEP_Y[direction])
        look = looks[other.ground]
        if other.floor + (other.ramp != 0) < cell.floor:
            dropping |= 1 << direction
        elif other.floor == cell.floor and look.layer > own_layer:
            spilling |= 1 << direction
            if look.layer > top_layer:
                top_layer, spill_tile = look.layer, tile_of(look, 0, place_in_block(x, y))
    return spilling, spill_tile, dropping


@subkernel
def corner_of(site: Site, looks: Rows, x: int, y: int, toward_x: int, toward_y: int) -> tuple[int, int]:
    """The height and the light at a cell's corner. Walls and cliffs shade their foot."""
    cell = cell_at(site, x, y)
    floor = cell.floor
    if cell.ramp:
        rise = STEP_X[cell.ramp - 1] * toward_x + STEP_Y[cell.ramp - 1] * toward_y
        floor = max(floor + min(max(rise, -1), 1), 0)
    light, sunlight = 4, exposure(floor)
    for step_y in (0, toward_y):
        for step_x in (0, toward_x):
            other = cell_at(site, x + step_x, y + step_y)
            light += other.light
            if other.floor - (other.ramp != 0) > floor or looks[other.prop].encloses:
                # The sun stands to the west, so what lies that way casts the deeper shade.
                sunlight -= 44 if step_x == min(toward_x, 0) else 22
    return floor * FLOOR_PIXELS, light * sunlight >> 10


CLIFF_ROWS = 64
HALF_WIDTH, HALF_HEIGHT = CELL_WIDTH // 2, CELL_HEIGHT // 2
TILE_SIZE = CELL_WIDTH * CELL_HEIGHT
LIGHT_STEPS = ~7
"""Light is rounded to these, so that textures repeat exactly and frames compress."""
_BRINK_ROWS = 14
_NORTH_EAST, _NORTH_WEST = 1 << 1, 1 << 7


class Patch(NamedTuple):
    """A rectangle of the plane that is being painted. Its sides lie on the middles or tips of cells."""

    pixels: NDArray[np.uint32]
    """Flat, as 0xHHBBGGRR with the height in the top byte."""
    left: int
    top: int
    width: int
    height: int


class Textures(NamedTuple):
    """What scenery is painted with. Textures are [which, row, column], and colours 0xBBGGRR."""

    looks: Rows
    tiles: NDArray[np.uint32]
    cliffs: NDArray[np.uint32]
    nearness: NDArray[np.uint8]
    """For each set of neighbours, how close a tile's pixel is to them: 128 along a straight edge."""
    fringe: NDArray[np.uint8]
    """Noise that roughens edges, for each cell of a 3×3 block."""
    is_lit: bool = True
    """Without light a texel's colour comes through exactly, so colours can stand for numbers."""


class _Surface(NamedTuple):
    """Which of each kind of texture a cell uses."""

    tile: int
    spill_tile: int
    cliff: int
    place: int
    spilling: int
    dropping: int
    is_sloped: bool


class _Edge(NamedTuple):
    """The far or the near edge of a cell's top, in each column of a strip."""

    row: Lanes
    height: Lanes
    light: Lanes


@subkernel
def paint_cell(patch: Patch, left: int, top: int, site: Site, textures: Textures, x: int, y: int) -> None:
    """Paint the cell whose level-0 diamond has its bounding box at (`left`, `top`) of the patch."""
    cell, looks, place = cell_at(site, x, y), textures.looks, place_in_block(x, y)
    look = looks[cell.ground]
    spilling, spill_tile, dropping = borders(site, looks, x, y)
    cliff = (look.cliff + (x - y) % 3 % look.cliff_frames) * CLIFF_ROWS * CELL_WIDTH
    surface = _Surface(tile_of(look, cell.ramp, place), spill_tile, cliff, place, spilling, dropping, cell.ramp != 0)
    north, south = corner_of(site, looks, x, y, -1, -1), corner_of(site, looks, x, y, 1, 1)
    for side in (-1, 1):
        start = HALF_WIDTH * (side > 0)
        if not 0 <= left + start < patch.width:
            continue
        tip = corner_of(site, looks, x, y, side, -side)
        below = cell_at(site, x + (side > 0), y + (side < 0))
        foot = max(below.floor - (below.ramp != 0), 0) * FLOOR_PIXELS
        for column in range(start, start + HALF_WIDTH, WIDTH):
            inward = counting(column) if side < 0 else CELL_WIDTH - 1 - counting(column)
            half = inward + 1 >> 1
            far, near = (
                _edge(tip, north, inward, top + HALF_HEIGHT - half),
                _edge(tip, south, inward, top + HALF_HEIGHT + half),
            )
            if textures.is_lit and dropping & (_NORTH_WEST if side < 0 else _NORTH_EAST):
                _shade_brink(patch, left + column, far)
            _paint_top(patch, left + column, textures, surface, column, half, far, near)
            if max(tip[0], south[0]) > foot:
                _paint_face(patch, left + column, textures, cliff + column, near, foot, cell.light)


@subkernel
def _edge(tip: tuple[int, int], middle: tuple[int, int], inward: Lanes, level_row: Lanes) -> _Edge:
    share = 2 * inward + 1
    height = tip[0] + ((middle[0] - tip[0]) * share + 32 >> 6)
    return _Edge(level_row - height, height, tip[1] + ((middle[1] - tip[1]) * share >> 6))


@subkernel
def _rows(patch: Patch, first: Lanes, end: Lanes) -> range:
    """The rows of the patch that a strip touches. Its edges are straight, so the outer lanes bound them."""
    top, bottom = min(lane(first, 0), lane(first, WIDTH - 1)), max(lane(end, 0), lane(end, WIDTH - 1))
    return range(max(top - 1, 0), min(bottom + 1, patch.height))


@subkernel
def _paint_top(
    patch: Patch, at: int, textures: Textures, surface: _Surface, column: int, half: Lanes, far: _Edge, near: _Edge
) -> None:
    span = where(near.row > far.row, near.row - far.row, 1)
    dimming, climb = (near.light - far.light << 8) // span, (near.height - far.height << 8) // span
    stretch, tile = (half << 9) // span, surface.tile * TILE_SIZE
    first_row = lane(far.row - (HALF_HEIGHT - half), 0)
    for row in _rows(patch, far.row, near.row):
        down = row - far.row
        inside = (down >= 0) & (row < near.row)
        light, height = far.light + (dimming * down >> 8), far.height
        texel = ((row - first_row) & CELL_HEIGHT - 1) * CELL_WIDTH + column
        if surface.is_sloped:
            tile_row = (HALF_HEIGHT - half + (stretch * down >> 8)) & CELL_HEIGHT - 1
            colour = gather(textures.tiles, tile, tile_row * CELL_WIDTH + counting(column))
            height = height + (climb * down >> 8)
        else:
            colour = load(textures.tiles, tile + texel)
        if surface.spilling | surface.dropping:
            fringe = load(textures.fringe, surface.place * TILE_SIZE + texel)
            cover = load(textures.nearness, surface.spilling * TILE_SIZE + texel) - fringe
            colour = where(cover > 0, load(textures.tiles, surface.spill_tile * TILE_SIZE + texel), colour)
            light = where((cover > -14) & (cover <= 0), light * 3 >> 2, light)
            on_rim = load(textures.nearness, surface.dropping * TILE_SIZE + texel) > 84 + (fringe >> 2)
            colour = where(on_rim, load(textures.cliffs, surface.cliff + column), colour)
        _put(patch, row * patch.width + at, inside, _lit(textures, colour, light) | height << 24)


@subkernel
def _lit(textures: Textures, colour: Lanes, light: Lanes) -> Lanes:
    return scaled(colour, light & LIGHT_STEPS) if textures.is_lit else colour


@subkernel
def _paint_face(patch: Patch, at: int, textures: Textures, texel: int, edge: _Edge, foot: int, light: int) -> None:
    """A cliff, from a cell's near edge down to the height `foot`, where it is darker."""
    for row in _rows(patch, edge.row, edge.row + edge.height - foot):
        down = row - edge.row + 1
        above_foot = edge.height - down - foot
        rock = gather(textures.cliffs, texel, (down & CLIFF_ROWS - 1) * CELL_WIDTH + counting(0))
        shade = light * where(above_foot < 10, 176 + 8 * above_foot, 256) >> 8
        colour = _lit(textures, rock, shade) | above_foot + foot << 24
        _put(patch, row * patch.width + at, (down > 0) & (above_foot >= 0), colour)


@subkernel
def _shade_brink(patch: Patch, at: int, edge: _Edge) -> None:
    """A cliff that faces away shows no face, so the ground behind its edge is darkened instead."""
    for row in _rows(patch, edge.row - _BRINK_ROWS, edge.row):
        up, behind = edge.row - row, load(patch.pixels, row * patch.width + at)
        darkened = scaled(behind, where(up < 3, 80, 112 + 10 * up) & LIGHT_STEPS) | behind & 0xFF000000
        _put(patch, row * patch.width + at, (up > 0) & (up <= _BRINK_ROWS), darkened)


@subkernel
def _put(patch: Patch, at: int, inside: Lanes, pixels: Lanes) -> None:
    store(patch.pixels, at, where(inside, pixels, load(patch.pixels, at)))
