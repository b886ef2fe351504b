"""A sheet as equally sized frames in one image, and the limits on each family of sheets.

The limits are what the compositor and the renderer's prefix need.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError, unknown_name
from ...user_files import LONGEST_IMAGE_SIDE
from ..codes import ANIM_PHASES, Anim
from ..geometry import CELL_HEIGHT, CELL_WIDTH
from ..picture.window import SPRITE_DOWN, SPRITE_SIDE, SPRITE_UP
from .pack_index import SheetEntry
from .sheets import Sheet, Sprite, reduce_colours, runs_of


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


PHASES = dict(zip(Anim.names(), ANIM_PHASES, strict=True))


class Reach(NamedTuple):
    """Pixels from the anchor."""

    sideways: int
    up: int
    down: int


class Family(NamedTuple):
    reach: Reach = Reach(SPRITE_SIDE, SPRITE_UP, SPRITE_DOWN)
    texture: tuple[int, int] | None = None
    """The one size that a texture can have. Textures have no anchor."""
    properties: tuple[str, ...] = ()
    animations: tuple[str, ...] = ()


FIGURE = Family(properties=("height",), animations=tuple(PHASES))
_EFFECT = Family(animations=("start", "loop", "fade"))
_SIGN = Family(Reach(SPRITE_SIDE, 18, SPRITE_DOWN))
_SCENERY = Reach(CELL_WIDTH, 80, 24)
_TILE = (CELL_WIDTH, CELL_HEIGHT)
_FAMILIES = {
    "kind": FIGURE,
    "effect": _EFFECT,
    "decal": _EFFECT,
    "ground": Family(texture=_TILE, properties=("layer", "cliff")),
    "cliff": Family(texture=(CELL_WIDTH, CELL_WIDTH)),
    "prop": Family(_SCENERY, properties=("flat", "encloses")),
    "shadow": Family(_SCENERY),
    "bar": _SIGN,
    "mark": _SIGN,
    "mark/fringe": Family(texture=_TILE),
}


def family_of(name: str) -> Family:
    if name.startswith("shadow/") and name.count("/") == 1:  # A kind's; a look has its environment before it.
        return Family()
    return _FAMILIES.get(name) or _FAMILIES[name.partition("/")[0]]


def check_entry(family: Family, entry: SheetEntry, cliffs: Sequence[str]) -> None:
    if entry.facings not in (1, 8):
        raise InputError(f"It has {entry.facings} facings. Give 8, or 1 for the same picture from every side.")
    if family.texture and (entry.frame_size != family.texture or entry.anchor not in (None, (0, 0))):
        raise InputError(f"It is a texture, so give it `frame_size = {list(family.texture)}` and no anchor.")
    if not family.texture and entry.anchor is None:
        raise InputError("It needs an `anchor`: the column and row of a frame that stand on the ground.")
    for key in entry.properties():
        if key not in family.properties:
            raise InputError(f"`{key}` means nothing for this sheet. Remove it.")
    if entry.cliff is not None and entry.cliff not in cliffs:
        raise unknown_name("cliff", entry.cliff, cliffs)


def timelines(family: Family, entry: SheetEntry) -> Mapping[str, Sequence[int]]:
    """The frame for each tick. A figure's animations are spread evenly over the game's phases."""
    for name, frames in entry.animations.items():
        if name not in family.animations:
            raise unknown_name("animation", name, family.animations)
        for frame in frames:
            if not 0 <= frame < entry.frames:
                raise InputError(f"Its animation {name!r} shows frame {frame}, but it has 0 to {entry.frames - 1}.")
    if family is not FIGURE:
        if family.animations and not any(entry.animations.values()):
            raise InputError(f"It would never show. Give it one of the animations {', '.join(family.animations)}.")
        return entry.animations
    if missing := [mode for mode in PHASES if not entry.animations.get(mode)]:
        raise InputError(f"It lacks the animations {', '.join(missing)}. Give each at least one frame.")
    return {mode: spread(entry.animations[mode], count) for mode, count in PHASES.items()}


def spread(frames: Sequence[int], ticks: int) -> list[int]:
    """If there are too many, the first and the last are still shown."""
    if len(frames) > ticks > 1:
        return [frames[round(tick * (len(frames) - 1) / (ticks - 1))] for tick in range(ticks)]
    return [frames[tick * len(frames) // ticks] for tick in range(ticks)]


def reach_of(drawing: Drawing) -> Reach:
    shown = np.asarray(np.ascontiguousarray(drawing.pixels).view("<u4").any((0, 1, 4)))
    rows, columns = np.flatnonzero(shown.any(1)) - drawing.anchor[1], np.flatnonzero(shown.any(0)) - drawing.anchor[0]
    sideways = max(-columns.min(initial=0), columns.max(initial=-1) + 1)
    return Reach(int(sideways), int(-rows.min(initial=0)), int(rows.max(initial=-1) + 1))


def check_reach(family: Family, drawing: Drawing) -> None:
    for way, pixels, limit in zip(Reach._fields, reach_of(drawing), family.reach, strict=True):
        if pixels > limit and not family.texture:
            raise InputError(
                f"It reaches {pixels} pixels {way} from its anchor, and the renderer's prefix covers {limit}. "
                "Shrink it, or move the anchor."
            )
