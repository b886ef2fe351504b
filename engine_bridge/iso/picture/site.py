"""A map's cells as the scenery kernels see them, and what follows for a cell from its neighbours."""

from typing import NamedTuple

import numpy as np

from ...compilation import Record, subkernel
from ...records import Rows
from ..geometry import FLOOR_PIXELS, STEP_X, STEP_Y

TOP_FLOOR = 4

SITE_CELL = np.dtype([(name, "i4") for name in ("ground", "prop", "floor", "ramp", "light")])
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
