"""Stamps sprites onto a frame, tested against the height of the scenery at each pixel.

Of two things on one pixel of an isometric view the higher is the nearer, so a height map serves as the depth buffer.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compilation import kernel, subkernel
from ...records import Rows

CANVAS_WIDTH, CANVAS_HEIGHT = 2048, 1024
"""The scenery's canvas wraps round at these powers of two."""
GROUND_SLACK = 7
"""Ground this many pixels above or below a flat sprite still takes it, as on a ramp."""

FLAT, UPRIGHT, FIGURE, OVERLAY = range(4)
"""A stamp's `stance`: it lies on the ground; stands on it; stands, and shows dimly through scenery; covers all."""

SPRITE = np.dtype([(name, "i4") for name in ("first_run", "end_run", "palette", "left", "top", "right", "bottom")])
RUN = np.dtype([("row", "i2"), ("column", "i2"), ("length", "i4"), ("start", "i4")])
STAMP = np.dtype([(name, "i4") for name in ("sprite", "x", "y", "z", "stance", "tint", "label")])
"""`x` and `y` are on the screen. `tint` is 0xAABBGGRR, mixed into the sprite. `label` marks a figure in a mask."""


class Sprites(NamedTuple):
    """Every sprite of a pack. Sprite 0 is empty."""

    table: Rows
    runs: Rows
    pixels: NDArray[np.uint8]
    palettes: NDArray[np.uint32]
    """[sheets, 256], premultiplied 0xAABBGGRR."""


@subkernel
def scaled(colour: int, amount: int) -> int:
    """A 0xBBGGRR colour times amount / 256, for an amount up to 256."""
    return (((colour & 0xFF00FF) * amount >> 8) & 0xFF00FF) | (((colour & 0xFF00) * amount >> 8) & 0xFF00)


@subkernel
def over(colour: int, below: int) -> int:
    """A premultiplied colour laid over another, with each channel stopping at 255."""
    kept = 256 - (colour >> 24)
    outer = (colour & 0xFF00FF) + (((below & 0xFF00FF) * kept >> 8) & 0xFF00FF)
    green = (colour & 0xFF00) + (((below & 0xFF00) * kept >> 8) & 0xFF00)
    carries = (outer & 0x1000100) | (green & 0x10000)
    return (outer & 0xFF00FF) | (green & 0xFF00) | (carries - (carries >> 8))


@kernel
def stamp_sprites(
    frame: NDArray[np.uint8], heights: NDArray[np.uint8], corner_x: int, corner_y: int, sprites: Sprites, stamps: Rows
) -> None:
    """Draw the stamps in order. `frame` is [height, width × 3], and its top left is this pixel of the plane."""
    frame_height, frame_width = frame.shape[0], frame.shape[1] // 3
    for stamp in stamps:
        sprite = sprites.table[stamp.sprite]
        palette = sprites.palettes[sprite.palette]
        stance, tint = stamp.stance, stamp.tint
        for run in sprites.runs[sprite.first_run : sprite.end_run]:
            y, x = stamp.y + run.row, stamp.x + run.column
            first, end = max(x, 0), min(x + run.length, frame_width)
            if y < 0 or y >= frame_height or first >= end:
                continue
            highest = 255 if stance == OVERLAY else stamp.z + GROUND_SLACK + (0 if stance == FLAT else max(-run.row, 0))
            lowest = stamp.z - GROUND_SLACK if stance == FLAT else 0
            scenery = heights[(corner_y + y) & (CANVAS_HEIGHT - 1)]
            source, target = sprites.pixels[run.start + first - x :], frame[y, 3 * first :]
            for step in range(end - first):
                colour = np.int64(palette[source[step]])
                if tint:
                    colour = _tinted(colour, tint)  # type: ignore[assignment,arg-type]
                if not lowest <= scenery[(corner_x + first + step) & (CANVAS_WIDTH - 1)] <= highest:
                    if stance != FIGURE:
                        continue
                    colour = (colour >> 1) & 0x7F7F7F7F
                _put(target, np.uint32(3 * step), colour)  # type: ignore[arg-type]


@subkernel
def _put(row: NDArray[np.uint8], at: int, colour: int) -> None:
    green_at, blue_at = np.uint32(at + 1), np.uint32(at + 2)
    if colour < 0xFF000000:
        colour = over(colour, int(row[at]) | int(row[green_at]) << 8 | int(row[blue_at]) << 16)
    row[at], row[green_at], row[blue_at] = colour, colour >> 8, colour >> 16


@subkernel
def _tinted(colour: int, tint: int) -> int:
    share = (tint >> 24) & 0xFF
    return (colour & 0xFF000000) | scaled(colour, 256 - share) + scaled(tint, share * (colour >> 24) >> 8)


@kernel
def stamp_labels(mask: NDArray[np.int32], sprites: Sprites, stamps: Rows) -> None:
    """Write each figure's label where it is at least half opaque, so that nearer figures cover farther ones."""
    for stamp in stamps:
        if stamp.stance != FIGURE:
            continue
        sprite = sprites.table[stamp.sprite]
        for run in sprites.runs[sprite.first_run : sprite.end_run]:
            y, x = stamp.y + run.row, stamp.x + run.column
            if 0 <= y < mask.shape[0]:
                for column in range(max(x, 0), min(x + run.length, mask.shape[1])):
                    if sprites.palettes[sprite.palette, sprites.pixels[run.start + column - x]] >> 31:
                        mask[y, column] = stamp.label
