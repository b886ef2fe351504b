"""Paints the patches of scenery that a view needs and the canvas lacks: terrain, then shadows, then props."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compilation import Record, kernel, subkernel
from ..geometry import CELL_HEIGHT, CELL_WIDTH, FLOOR_PIXELS, VIEW_HEIGHT, VIEW_WIDTH
from .blit import CANVAS_HEIGHT, CANVAS_WIDTH, GROUND_SLACK, Sprites, over, scaled
from .terrain import HALF_HEIGHT, HALF_WIDTH, Site, Textures, cell_at, paint_cell, place_in_block

PATCH_WIDTH, PATCH_HEIGHT = 64, 64
_TERRAIN, _SHADOWS, _PROPS = range(3)


class Canvas(NamedTuple):
    """Painted scenery. It wraps round, so a patch of the plane has one place in it, and evicts what was there."""

    colours: NDArray[np.uint8]
    """[CANVAS_HEIGHT, CANVAS_WIDTH × 3]."""
    heights: NDArray[np.uint8]
    held: NDArray[np.int64]
    """For each place, the site's key and the patch's column and row on the plane."""
    patch: NDArray[np.uint32]
    """Working space for one patch."""


class Reach(NamedTuple):
    """How many pixels any cell's art extends from its level-0 centre."""

    side: int
    up: int
    down: int


@kernel
def paint_missing(
    canvas: Canvas,
    key: int,
    corner_x: int,
    corner_y: int,
    site: Site,
    textures: Textures,
    sprites: Sprites,
    reach: Reach,
) -> None:
    for row in range(corner_y // PATCH_HEIGHT, (corner_y + VIEW_HEIGHT - 1) // PATCH_HEIGHT + 1):
        for column in range(corner_x // PATCH_WIDTH, (corner_x + VIEW_WIDTH - 1) // PATCH_WIDTH + 1):
            held = canvas.held[row % canvas.held.shape[0], column % canvas.held.shape[1]]
            if held[0] != key or held[1] != column or held[2] != row:
                left, top = column * PATCH_WIDTH, row * PATCH_HEIGHT
                _paint_patch(canvas.patch, left, top, site, textures, sprites, reach)
                _store(canvas, left % CANVAS_WIDTH, top % CANVAS_HEIGHT)
                held[0], held[1], held[2] = key, column, row


@subkernel
def _paint_patch(
    patch: NDArray[np.uint32], left: int, top: int, site: Site, textures: Textures, sprites: Sprites, reach: Reach
) -> None:
    for pixels in patch:
        for column in range(PATCH_WIDTH):
            pixels[column] = 0
    for stage in range(3):
        # A rank is the cells with one x + y; they lie side by side, and later ranks are nearer.
        for rank in range((top - reach.down) // HALF_HEIGHT - 1, (top + PATCH_HEIGHT + reach.up) // HALF_HEIGHT):
            first = (left - reach.side) // HALF_WIDTH
            for file in range(first + (first + rank) % 2, (left + PATCH_WIDTH + reach.side) // HALF_WIDTH + 1, 2):
                x, y = (rank + file) // 2, (rank - file) // 2
                cell = cell_at(site, x, y)
                across, down, z = file * HALF_WIDTH - left, (rank + 1) * HALF_HEIGHT - top, cell.floor * FLOOR_PIXELS
                if stage == _TERRAIN:
                    beside = across <= -HALF_WIDTH or across >= PATCH_WIDTH + HALF_WIDTH
                    if not beside and -HALF_HEIGHT < down < PATCH_HEIGHT + z + CELL_HEIGHT:
                        paint_cell(patch, across - CELL_WIDTH // 2, down - HALF_HEIGHT, site, textures, x, y)
                elif cell.prop:
                    look, place = textures.looks[cell.prop], place_in_block(x, y)
                    shadow = stage == _SHADOWS
                    sprite = (
                        look.shadow + place % look.shadow_frames if shadow else look.prop + place % look.prop_frames
                    )
                    light = 256 if shadow else 220 + 9 * cell.floor
                    light = light * (cell.light + 1) >> 8 if not shadow else light
                    _paint_prop(patch, sprites, sprites.table[sprite], across, down - z, z, light, shadow, look.flat)


@subkernel
def _paint_prop(
    patch: NDArray[np.uint32],
    sprites: Sprites,
    sprite: Record,
    x: int,
    y: int,
    z: int,
    light: int,
    shadow: bool,
    flat: int,
) -> None:
    """A prop stands upright at its cell's centre and raises the height map, unless it is low enough to walk over."""
    if (
        x + sprite.right <= 0
        or x + sprite.left >= PATCH_WIDTH
        or y + sprite.bottom <= 0
        or y + sprite.top >= PATCH_HEIGHT
    ):
        return
    palette = sprites.palettes[sprite.palette]
    for run in sprites.runs[sprite.first_run : sprite.end_run]:
        row, column = y + run.row, x + run.column
        first, end = max(column, 0), min(column + run.length, PATCH_WIDTH)
        if row < 0 or row >= PATCH_HEIGHT or first >= end:
            continue
        height = z + GROUND_SLACK if shadow else min(z + max(-run.row, GROUND_SLACK + 1), 255)
        lowest = z - GROUND_SLACK if shadow else 0
        source, target = sprites.pixels[run.start + first - column :], patch[row, first:]
        for step in range(end - first):
            below, colour = np.int64(target[step]), np.int64(palette[source[step]])
            if lowest <= below >> 24 <= height:
                lit = scaled(colour, light & ~3)  # type: ignore[arg-type]
                if colour < 0xFF000000:
                    lit = over(lit | colour & 0xFF000000, below)  # type: ignore[arg-type]
                raises = not (shadow or flat) and colour >= 0x80000000
                target[step] = lit | (height << 24 if raises else below & 0xFF000000)


@subkernel
def _store(canvas: Canvas, left: int, top: int) -> None:
    for row in range(PATCH_HEIGHT):
        source = canvas.patch[row]
        colours, heights = canvas.colours[top + row, 3 * left :], canvas.heights[top + row, left:]
        for column in range(PATCH_WIDTH):
            pixel = source[column]
            colours[3 * column], colours[3 * column + 1], colours[3 * column + 2] = pixel, pixel >> 8, pixel >> 16
            heights[column] = pixel >> 24
