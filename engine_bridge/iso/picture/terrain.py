"""Paints one cell's ground, ramp and cliff faces into a patch of scenery, a pixel column at a time.

A patch's pixels are 0xHHBBGGRR: the top byte is the height of what shows there.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compilation import Record, subkernel
from ...records import Rows
from ..geometry import CELL_HEIGHT, CELL_WIDTH, FLOOR_PIXELS, STEP_X, STEP_Y
from .blit import scaled

TOP_FLOOR = 4
CLIFF_ROWS = 64
HALF_WIDTH, HALF_HEIGHT = CELL_WIDTH // 2, CELL_HEIGHT // 2

SITE_CELL = np.dtype([(name, "i4") for name in ("ground", "prop", "floor", "ramp", "light")])
LOOK = np.dtype(
    [(name, "i4") for name in ("tile", "tile_frames", "tile_facings", "layer", "cliff", "cliff_frames")]
    + [(name, "i4") for name in ("prop", "prop_frames", "shadow", "shadow_frames", "flat", "encloses")]
)


class Site(NamedTuple):
    """Cells with a border of empty ones, which stands for everything outside."""

    cells: Rows
    first_x: int
    first_y: int
    """The map coordinates of `cells[0, 0]`."""


class Textures(NamedTuple):
    """What scenery is painted with. Textures are indexed [which, column, row] and hold 0xBBGGRR."""

    looks: Rows
    tiles: NDArray[np.uint32]
    cliffs: NDArray[np.uint32]
    nearness: NDArray[np.uint8]
    """For each set of neighbours (a bit for each direction), how close a tile's pixel is to them: 128 at the edge."""
    fringe: NDArray[np.uint8]
    """Noise that roughens edges, for each cell of a 3×3 block."""


@subkernel
def cell_at(site: Site, x: int, y: int) -> Record:
    rows, columns = site.cells.shape
    return site.cells[min(max(y - site.first_y, 0), rows - 1), min(max(x - site.first_x, 0), columns - 1)]


@subkernel
def place_in_block(x: int, y: int) -> int:
    return x % 3 + y % 3 * 3


@subkernel
def paint_cell(patch: NDArray[np.uint32], left: int, top: int, site: Site, textures: Textures, x: int, y: int) -> None:
    """Paint the cell whose level-0 diamond has its bounding box at (`left`, `top`) of the patch."""
    cell = cell_at(site, x, y)
    look, place = textures.looks[cell.ground], place_in_block(x, y)
    tile = textures.tiles[_tile_of(look, cell.ramp, place)]
    cliff = textures.cliffs[look.cliff + (x - y) % 3 % look.cliff_frames]
    spilling, spill_tile, dropping = _survey(site, textures.looks, x, y)
    north = _corner(site, textures.looks, x, y, -1, -1)
    south = _corner(site, textures.looks, x, y, 1, 1)
    for side in (-1, 1):
        tip = _corner(site, textures.looks, x, y, side, -side)
        below = cell_at(site, x + max(side, 0), y + max(-side, 0))
        foot = max(below.floor - (below.ramp != 0), 0) * FLOOR_PIXELS
        start = HALF_WIDTH if side > 0 else 0
        for column in range(max(start, -left), min(start + HALF_WIDTH, patch.shape[1] - left)):
            inward = column if side < 0 else CELL_WIDTH - 1 - column
            half = (inward + 1) >> 1
            back_height, back_light = _along(tip, north, inward)
            front_height, front_light = _along(tip, south, inward)
            first, end = top + HALF_HEIGHT - half - back_height, top + HALF_HEIGHT + half - front_height
            pixels = patch[:, left + column]
            stride = 65536 // max(end - first, 1)
            row_stride = (2 * half << 16) // max(end - first, 1)
            for row in range(max(first, 0), min(end, len(pixels))):
                progress = (row - first) * stride
                tile_row = np.uint32(HALF_HEIGHT - half + ((row - first) * row_stride >> 16))
                light = back_light + ((front_light - back_light) * progress >> 16)
                colour = np.int64(tile[np.uint32(column), tile_row])
                if spilling | dropping:
                    fringe = np.int64(textures.fringe[place, column, tile_row])
                    cover = textures.nearness[spilling, column, tile_row] - fringe
                    if cover > 0:
                        colour = np.int64(textures.tiles[spill_tile, column, tile_row])
                    elif cover > -14:
                        light = light * 3 >> 2
                    if textures.nearness[dropping, column, tile_row] > 88 + (fringe >> 2):
                        colour = np.int64(cliff[column, 0])
                height = back_height + ((front_height - back_height) * progress >> 16)
                pixels[np.uint32(row)] = scaled(colour, light & ~3) | height << 24  # type: ignore[arg-type]
            _paint_face(pixels, end, front_height, foot, cliff[column], cell.light)


@subkernel
def _paint_face(pixels: NDArray[np.uint32], first: int, top: int, foot: int, rock: Record, light: int) -> None:
    """One column of a cliff, from the height `top` at row `first` down to the height `foot`."""
    for row in range(max(first, 0), min(first + top - foot, len(pixels))):
        height = top - 1 - (row - first)
        shade = light * min(176 + 8 * (height - foot), 256) >> 8
        pixels[row] = scaled(np.int64(rock[min(row - first + 1, CLIFF_ROWS - 1)]), shade) | height << 24  # type: ignore[arg-type]


@subkernel
def _tile_of(look: Record, ramp: int, place: int) -> int:
    return look.tile + max(ramp - 1, 0) % look.tile_facings * look.tile_frames + place % look.tile_frames  # type: ignore[no-any-return]


@subkernel
def _survey(site: Site, looks: Rows, x: int, y: int) -> tuple[int, int, int]:
    """The neighbours whose ground spills over this cell, that ground's tile, and the neighbours below a cliff."""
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
                top_layer, spill_tile = look.layer, _tile_of(look, 0, place_in_block(x, y))
    return spilling, spill_tile, dropping


@subkernel
def _corner(site: Site, looks: Rows, x: int, y: int, toward_x: int, toward_y: int) -> tuple[int, int]:
    """The height and the light at a cell's corner. Higher ground is brighter; walls and cliffs shade their foot."""
    cell = cell_at(site, x, y)
    floor = cell.floor
    if cell.ramp:
        rise = STEP_X[cell.ramp - 1] * toward_x + STEP_Y[cell.ramp - 1] * toward_y
        floor = max(floor + min(max(rise, -1), 1), 0)
    light, exposure = 0, 220 + 9 * min(floor, TOP_FLOOR)
    for step_y in (0, toward_y):
        for step_x in (0, toward_x):
            other = cell_at(site, x + step_x, y + step_y)
            light += other.light
            if other.floor - (other.ramp != 0) > floor or looks[other.prop].encloses:
                # The sun stands to the west, so what lies that way casts the deeper shade.
                exposure -= 44 if step_x == min(toward_x, 0) else 22
    return floor * FLOOR_PIXELS, light * exposure >> 10


@subkernel
def _along(tip: tuple[int, int], middle: tuple[int, int], inward: int) -> tuple[int, int]:
    """The height and light on the edge from a side corner to a middle one, this many columns in."""
    share = 2 * inward + 1
    return tip[0] + ((middle[0] - tip[0]) * share + 32 >> 6), tip[1] + ((middle[1] - tip[1]) * share >> 6)
