"""Stamps sprites onto a frame, wipes them off again, and notes for the encoder which blocks that changed.

Each pixel is tested against the height of the scenery. A frame here is flat: 640×480 RGB, with room for a set of lanes
after it.
"""

import numpy as np
from numpy.typing import NDArray

from ...compilation import Record, kernel, subkernel
from ...frame_hints import BLOCK_BITS
from ...records import Rows
from ..geometry import VIEW_HEIGHT, VIEW_WIDTH
from .canvas import canvas_index, copy_scenery
from .lanes import WIDTH, Lanes, counting, load, load_rgb, look_up, store_rgb, where
from .sprites import GROUND_SLACK, Sprites, over, scaled, top_byte

FLAT, UPRIGHT, FIGURE, OVERLAY = range(4)
"""A stamp's `stance`: it lies on the ground; stands on it; stands, and shows dimly through scenery; covers all."""

STAMP = np.dtype(
    [(name, "i4") for name in ("sprite", "x", "y", "z", "stance", "tint", "label", "layer", "lift", "order")]
)
"""`x` and `y` are on the screen, `lift` pixels above its feet. `tint` is 0xAABBGGRR, mixed into the sprite. `label` is
its row of entities or effects. A higher `order` is drawn later."""
VIEW = np.dtype([(name, "i8") for name in ("left", "top", "first_stamp", "end_stamp")])
"""One frame of several: its corner on the plane, and its span of their stamps."""

Corner = tuple[int, int]
Box = tuple[int, int, int, int]
"""Left, top, right and bottom, the last two exclusive."""


@subkernel
def wipe(
    frame: NDArray[np.uint8], colours: NDArray[np.uint8], corner: Corner, moved: Corner, table: Rows, stamps: Rows
) -> None:
    """Make bare scenery of a frame that held these stamps, and whose corner has since moved by so much."""
    for edge in revealed_edges(moved):
        copy_scenery(frame, colours, corner, edge)
    for stamp in stamps:
        copy_scenery(frame, colours, corner, box_of(stamp, table, moved))


@subkernel
def revealed_edges(moved: Corner) -> tuple[Box, Box]:
    right, down = moved
    rows = (0, VIEW_HEIGHT - down, VIEW_WIDTH, VIEW_HEIGHT) if down > 0 else (0, 0, VIEW_WIDTH, -down)
    columns = (VIEW_WIDTH - right, 0, VIEW_WIDTH, VIEW_HEIGHT) if right > 0 else (0, 0, -right, VIEW_HEIGHT)
    return rows, columns


@subkernel
def box_of(stamp: Record, table: Rows, moved: Corner) -> Box:
    """Where a stamp lies once the frame's corner has moved by so much."""
    sprite, x, y = table[stamp.sprite], stamp.x - moved[0], stamp.y - moved[1]
    return x + sprite.left, y + sprite.top, x + sprite.right, y + sprite.bottom


@subkernel
def stamp_sprites(
    frame: NDArray[np.uint8], heights: NDArray[np.uint8], corner: Corner, sprites: Sprites, stamps: Rows
) -> None:
    """Draw the stamps in order, on a frame whose top left is this pixel of the plane."""
    for stamp in stamps:
        sprite = sprites.table[stamp.sprite]
        palette, tint, shows_through = sprite.palette, stamp.tint, stamp.stance == FIGURE
        lowest = lowest_behind(stamp)
        for run in sprites.runs[sprite.first_run : sprite.end_run]:
            y, left = stamp.y + run.row, stamp.x + run.column
            if y < 0 or y >= VIEW_HEIGHT:
                continue
            end, highest, source = min(left + run.length, VIEW_WIDTH), highest_behind(stamp, run.row), run.start - left
            for x in range(max(left, 0), end, WIDTH):
                colour = look_up(sprites.palettes, palette, sprites.pixels, source + x)
                if tint:
                    colour = _tinted(colour, tint)
                scenery = load(heights, canvas_index(corner[0] + x, corner[1] + y))
                dimmed = 3 * shows_through * (colour >> 3 & 0x1F1F1F1F)
                colour = where((scenery >= lowest) & (scenery <= highest), colour, dimmed) & (counting(x) < end)
                at = 3 * (y * VIEW_WIDTH + x)
                store_rgb(frame, at, over(colour, load_rgb(frame, at)))


@subkernel
def lowest_behind(stamp: Record) -> int:
    """What lies flat does not spill over a cliff."""
    return int(stamp.z - GROUND_SLACK) if stamp.stance == FLAT else 0


@subkernel
def highest_behind(stamp: Record, row: int) -> int:
    """The highest scenery that this row of a sprite is in front of."""
    return 255 if stamp.stance == OVERLAY else int(stamp.z + GROUND_SLACK + (stamp.stance != FLAT) * max(-row, 0))


@subkernel
def _tinted(colour: Lanes, tint: int) -> Lanes:
    share = tint >> 24 & 0xFF
    return colour & 0xFF000000 | scaled(colour, 256 - share) + scaled(tint, share * top_byte(colour) >> 8)


@kernel
def stamp_labels(mask: NDArray[np.int32], sprites: Sprites, stamps: Rows) -> None:
    """Write each stamp's label where it is at least half opaque, so that nearer ones cover farther ones."""
    for stamp in stamps:
        sprite = sprites.table[stamp.sprite]
        for run in sprites.runs[sprite.first_run : sprite.end_run]:
            y, left = stamp.y + run.row, stamp.x + run.column
            if 0 <= y < mask.shape[0]:
                for x in range(max(left, 0), min(left + run.length, mask.shape[1])):
                    if sprites.palettes[sprite.palette + sprites.pixels[run.start + x - left]] >> 31:
                        mask[y, x] = stamp.label


@kernel
def mark_written(touched: NDArray[np.uint8], moved: Corner, table: Rows, wiped: Rows, stamped: Rows) -> None:
    """The edges that came into view, and the boxes of the last frame's stamps and of this one's."""
    for edge in revealed_edges(moved):
        _note(touched, edge)
    for stamp in wiped:
        _note(touched, box_of(stamp, table, moved))
    for stamp in stamped:
        _note(touched, box_of(stamp, table, (0, 0)))


@subkernel
def _note(touched: NDArray[np.uint8], box: Box) -> None:
    left, right = max(box[0], 0), min(box[2], VIEW_WIDTH)
    for y in range(max(box[1], 0), min(box[3], VIEW_HEIGHT) if left < right else 0):
        block, last = 3 * (y * VIEW_WIDTH + left) >> BLOCK_BITS, 3 * (y * VIEW_WIDTH + right) - 1 >> BLOCK_BITS
        while block <= last:
            touched[block] = 1
            block += 1
