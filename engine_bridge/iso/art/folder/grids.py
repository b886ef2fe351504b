"""Between sheets, equally sized frames, and the image that holds those in a grid."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....errors import InputError
from ....user_files import LONGEST_IMAGE_SIDE
from ..palette import reduce_colours
from ..sheets import Sheet, Sprite, runs_of
from .index import SheetEntry


class Drawing(NamedTuple):
    """A sheet with its pixels spelt out."""

    pixels: NDArray[np.uint8]
    """[facings, frames, height, width, 4], premultiplied."""
    anchor: tuple[int, int]
    animations: Mapping[str, Sequence[int]]
    properties: Mapping[str, int | str]


def drawing_of(sheet: Sheet, texture: tuple[int, int] | None = None) -> Drawing:
    """Its frames have the texture's size, or the least that holds every sprite and the anchor."""
    rows, columns, lengths = sheet.runs.astype(np.int64).T
    left, top = (0, 0) if texture else (int(columns.min(initial=0)), int(rows.min(initial=0)))
    width, height = texture or ((columns + lengths).max(initial=1) - left, rows.max(initial=0) + 1 - top)
    sprite = np.repeat(np.arange(len(sheet.run_counts)), sheet.run_counts)
    starts = (sprite * height + rows - top) * width + columns - left
    places = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(len(sheet.pixels))
    pixels = np.zeros((sheet.facings, sheet.frames, height, width, 4), np.uint8)
    pixels.reshape(-1, 4)[places] = sheet.palette[sheet.pixels]
    return Drawing(pixels, (-left, -top), sheet.animations, sheet.properties)


def sheet_of(drawing: Drawing) -> Sheet:
    """Up to 256 colours are kept exactly, and more are reduced to 256."""
    sprites = (Sprite(frame, drawing.anchor) for facing in drawing.pixels for frame in facing)
    runs, shown = zip(*map(runs_of, sprites), strict=True)
    packed = np.concatenate(shown)
    colours, indices = np.unique(packed, return_inverse=True)
    if len(colours) > 256:
        palette, pixels = reduce_colours(packed, 256)
    else:
        palette, pixels = np.zeros((256, 4), np.uint8), indices.astype(np.uint8)
        palette[: len(colours)] = colours.astype("<u4").view(np.uint8).reshape(-1, 4)
    counts, facings = np.array([len(each) for each in runs], np.int32), len(drawing.pixels)
    return Sheet(palette, counts, np.concatenate(runs), pixels, facings, drawing.animations, drawing.properties)


def to_grid(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A row for each facing, or several where one would be too wide."""
    _, frames, height, width, _ = pixels.shape
    columns = min(frames, LONGEST_IMAGE_SIDE // width)
    padded = np.pad(pixels, ((0, 0), (0, -frames % columns), (0, 0), (0, 0), (0, 0)))
    return padded.reshape(-1, columns, height, width, 4).swapaxes(1, 2).reshape(-1, columns * width, 4)


def check_grid(size: tuple[int, int], entry: SheetEntry, image: str) -> None:
    width, height = entry.frame_size
    columns = size[0] // width
    if not columns or size != (columns * width, entry.facings * -(-entry.frames // columns) * height):
        raise InputError(
            f"{image!r} is {size[0]}×{size[1]} pixels, but {entry.frames} frames across and {entry.facings} facings "
            f"down, each {width}×{height}, make {entry.frames * width}×{entry.facings * height}. Correct either."
        )


def from_grid(image: NDArray[np.uint8], entry: SheetEntry) -> NDArray[np.uint8]:
    width, height = entry.frame_size
    cells = image.reshape(-1, height, image.shape[1] // width, width, 4).swapaxes(1, 2)
    return cells.reshape(entry.facings, -1, height, width, 4)[:, : entry.frames]
