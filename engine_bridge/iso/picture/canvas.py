"""The canvas that scenery is kept in, and the painting of its patches: terrain, then shadows, then props.

It wraps round, so its size is fixed whatever the map's.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compilation import Record, subkernel
from ..geometry import CELL_HEIGHT, FLOOR_PIXELS, VIEW_HEIGHT, VIEW_WIDTH
from .lanes import WIDTH, copy_bytes, counting, load, look_up, store, store_rgb, where
from .sprites import GROUND_SLACK, Sprites, over, scaled, top_byte
from .terrain import (
    HALF_HEIGHT,
    HALF_WIDTH,
    LIGHT_STEPS,
    Patch,
    Site,
    Textures,
    cell_at,
    exposure,
    paint_cell,
    place_in_block,
)

CANVAS_WIDTH, CANVAS_HEIGHT = 2048, 1024
CANVAS_STRIDE = CANVAS_WIDTH + 64
"""The first heights of a row are repeated after its last, and rows do not all share the same cache lines."""
_SQUARE = HALF_WIDTH
"""Scenery is kept in squares of this many pixels a side."""
_ROWS, _COLUMNS = CANVAS_HEIGHT // _SQUARE, CANVAS_WIDTH // _SQUARE
_PATCH_SQUARES = 128
"""The most that are painted together. More would cut fewer cells in two, but outgrow a processor's cache."""


class Canvas(NamedTuple):
    """A square of the plane has one place here, and evicts what was there."""

    colours: NDArray[np.uint8]
    heights: NDArray[np.uint8]
    """Of two things on a pixel of an isometric view the higher is the nearer, so these serve as the depth buffer."""
    held: NDArray[np.int64]
    """For each place, the key of the cells that were painted there, and the square's column and row on the plane."""
    patch: NDArray[np.uint32]
    """The pixels of the patch being painted. Between patches they are all 0."""


def blank_canvas() -> Canvas:
    patch = np.zeros(_PATCH_SQUARES * _SQUARE**2 + 2 * WIDTH, np.uint32)
    return Canvas(
        colours=np.zeros(CANVAS_HEIGHT * CANVAS_STRIDE * 3, np.uint8),
        heights=np.zeros(CANVAS_HEIGHT * CANVAS_STRIDE, np.uint8),
        held=np.full((_ROWS, _COLUMNS, 3), -1, np.int64),
        patch=patch[-patch.ctypes.data // 4 % WIDTH :],  # No set of lanes then lies in two cache lines.
    )


@subkernel
def canvas_index(x: int, y: int) -> int:
    """Where a pixel of the plane is kept."""
    return (y & CANVAS_HEIGHT - 1) * CANVAS_STRIDE + (x & CANVAS_WIDTH - 1)


@subkernel
def _keep_patch(canvas: Canvas, patch: Patch) -> None:
    """Move it to the canvas, and leave its pixels 0."""
    pixels, left, top, width, height = patch
    for row in range(height):
        for column in range(0, width, WIDTH):
            painted, at = load(pixels, row * width + column), canvas_index(left + column, top + row)
            store(pixels, row * width + column, 0)
            store_rgb(canvas.colours, 3 * at, painted)
            store(canvas.heights, at, top_byte(painted))
        if -left % CANVAS_WIDTH < width:
            first = canvas_index(0, top + row)
            store(canvas.heights, first + CANVAS_WIDTH, load(canvas.heights, first))


@subkernel
def copy_scenery(
    frame: NDArray[np.uint8], colours: NDArray[np.uint8], corner: tuple[int, int], box: tuple[int, int, int, int]
) -> None:
    """Fill a box of the frame (left, top, right, bottom) with bare scenery."""
    left, count = max(box[0], 0), min(box[2], VIEW_WIDTH) - max(box[0], 0)
    before_wrap = min(count, CANVAS_WIDTH - (corner[0] + left) % CANVAS_WIDTH)
    for y in range(max(box[1], 0), min(box[3], VIEW_HEIGHT) if count > 0 else 0):
        at = 3 * (y * VIEW_WIDTH + left)
        copy_bytes(frame, at, colours, 3 * canvas_index(corner[0] + left, corner[1] + y), 3 * before_wrap)
        if before_wrap < count:
            rest = 3 * (count - before_wrap)
            copy_bytes(frame, at + 3 * before_wrap, colours, 3 * canvas_index(0, corner[1] + y), rest)


TERRAIN, SHADOWS, PROPS = range(3)


class Reach(NamedTuple):
    """How many pixels any cell's art extends from its level-0 centre."""

    side: int
    up: int
    down: int


@subkernel
def paint_box(
    canvas: Canvas, box: tuple[int, int, int, int], site: Site, textures: Textures, sprites: Sprites, reach: Reach
) -> None:
    """Paint the squares of this box that the canvas lacks, in patches that are as large as they can be."""
    end_column, end_row = (box[2] - 1) // _SQUARE + 1, (box[3] - 1) // _SQUARE + 1
    for row in range(box[1] // _SQUARE, end_row):
        for column in range(box[0] // _SQUARE, end_column):
            columns, rows = _missing(canvas.held, site.key, column, end_column, row), 0
            while columns and row + rows < end_row and (rows + 1) * columns <= _PATCH_SQUARES:
                if _missing(canvas.held, site.key, column, column + columns, row + rows) < columns:
                    break
                for each in range(column, column + columns):
                    held = canvas.held[row + rows & _ROWS - 1, each & _COLUMNS - 1]
                    held[0], held[1], held[2] = site.key, each, row + rows
                rows += 1
            if rows:
                patch = Patch(canvas.patch, column * _SQUARE, row * _SQUARE, columns * _SQUARE, rows * _SQUARE)
                first_rank, end_rank, first_file, end_file = cells_around(patch, reach)
                for stage in range(3):
                    for rank in range(first_rank, end_rank):
                        for file in range(first_file + (first_file + rank) % 2, end_file, 2):
                            x, y = (rank + file) // 2, (rank - file) // 2
                            paint_cell_stage(patch, site, textures, sprites, x, y, stage)
                _keep_patch(canvas, patch)


@subkernel
def _missing(held: NDArray[np.int64], key: int, first: int, end: int, row: int) -> int:
    """How many squares of a row are missing, from column `first` up to one that is not."""
    for column in range(first, end):
        place = held[row & _ROWS - 1, column & _COLUMNS - 1]
        if place[0] == key and place[1] == column and place[2] == row:
            return column - first
    return end - first


@subkernel
def cells_around(patch: Patch, reach: Reach) -> tuple[int, int, int, int]:
    """The ranks and the files whose art may touch a patch, each as a first and an end.

    A rank is the cells with one x + y, which lie side by side; later ranks are nearer. A file has one x - y.
    """
    _, left, top, width, height = patch
    first_rank, end_rank = (top - reach.down) // HALF_HEIGHT - 1, (top + height + reach.up) // HALF_HEIGHT
    return first_rank, end_rank, (left - reach.side) // HALF_WIDTH, (left + width + reach.side) // HALF_WIDTH + 1


@subkernel
def paint_cell_stage(
    patch: Patch, site: Site, textures: Textures, sprites: Sprites, x: int, y: int, stage: int
) -> None:
    cell = cell_at(site, x, y)
    across, down = (x - y) * HALF_WIDTH - patch.left, (x + y + 1) * HALF_HEIGHT - patch.top
    if stage != TERRAIN:
        if stage == SHADOWS and textures.looks[cell.ground].imported:
            _paint_prop(patch, sprites, cell, textures.looks[cell.ground], 0, across, down, True)
        if cell.prop:
            look = textures.looks[cell.prop]
            _paint_prop(patch, sprites, cell, look, place_in_block(x, y), across, down, stage == SHADOWS)
    elif 0 <= across <= patch.width and -HALF_HEIGHT < down < patch.height + CELL_HEIGHT + cell.floor * FLOOR_PIXELS:
        paint_cell(patch, across - HALF_WIDTH, down - HALF_HEIGHT, site, textures, x, y)


@subkernel
def _paint_prop(
    patch: Patch, sprites: Sprites, cell: Record, look: Record, place: int, x: int, y: int, shadow: bool
) -> None:
    """A prop stands upright at its cell's centre, and raises the heights unless it is low enough to walk over.

    Imported art keeps its own light. Its ground is painted as a shadow is, but also over whatever lies lower.
    """
    sprite = sprites.table[look.shadow + place % look.shadow_frames if shadow else look.prop + place % look.prop_frames]
    z, width = cell.floor * FLOOR_PIXELS, patch.width
    y -= z
    if x + sprite.right <= 0 or x + sprite.left >= width or y + sprite.bottom <= 0 or y + sprite.top >= patch.height:
        return
    light = 256 if shadow or look.imported else exposure(cell.floor) * (cell.light + 1) >> 8 & LIGHT_STEPS
    lowest = z - GROUND_SLACK if shadow and not look.imported else 0
    slack = FLOOR_PIXELS * (cell.ramp != 0) if look.imported else GROUND_SLACK
    raising_alpha = 256 if shadow or look.flat else 128
    for run in sprites.runs[sprite.first_run : sprite.end_run]:
        row, left = y + run.row, x + run.column
        if row < 0 or row >= patch.height:
            continue
        end, source = min(left + run.length, width), run.start - left
        height = z + slack if shadow else min(z + max(-run.row, GROUND_SLACK + 1), 255)
        for column in range(max(left, 0), end, WIDTH):
            colour = look_up(sprites.palettes, sprite.palette, sprites.pixels, source + column)
            below = load(patch.pixels, row * width + column)
            colour = colour & (top_byte(below) >= lowest) & (top_byte(below) <= height) & (counting(column) < end)
            mixed = over(scaled(colour, light) | colour & 0xFF000000, below) & 0xFFFFFF
            raised = where(top_byte(colour) >= raising_alpha, height << 24, below & 0xFF000000)
            store(patch.pixels, row * width + column, mixed | raised)
