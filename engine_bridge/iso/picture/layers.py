"""Depth, class and instance of every pixel. Each belongs to the last thing that was drawn on it at least half opaque.

Scenery is painted by the compositor's own code, with flat colours that stand for classes in place of the art.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...annotations import Layers
from ...compilation import kernel, subkernel
from ...records import NOBODY, Rows
from ..geometry import CELL, FOCUS_Y, VIEW_HEIGHT, VIEW_WIDTH
from ..looks import LOOKS, SCENERY_CLASSES, look_class
from ..rulebook import class_names
from .arranging import LAYER_SHADOWS, shows_effect, shows_figure
from .atlas import Atlas
from .blit import FLAT, Corner, highest_behind, lowest_behind
from .canvas import PROPS, SHADOWS, TERRAIN, Reach, cells_around, paint_cell_stage
from .lanes import WIDTH
from .sprites import Sprites
from .terrain import LOOK_CODES, Patch, Site, Textures, cell_at

FIRST_EFFECT, FIRST_PROP = 10_000_000, 20_000_000
"""An effect's instance is the first plus its id. A prop's is the second plus 1,000 times its cell's y, plus its x."""
FOCUS_DEPTH = 32
"""In cells, of the level-0 ground under the player's hero. An orthographic camera could stand at any distance."""

_HEIGHT, _CLASS, _INSTANCE = range(3)
_GROUND, _CLIFF, _MARKER, _PROP = map(SCENERY_CLASSES.index, ("ground", "cliff", "marker", "prop"))
_WHITE = 0xFFFFFF
_SIDE = 64
# The camera looks down at 30 degrees, and a cell's side would be this many pixels long if it lay across the screen.
_CELL_PIXELS = CELL / math.sqrt(2)
_ROW_DEPTHS = np.float32(FOCUS_DEPTH - math.sqrt(3) * (np.arange(VIEW_HEIGHT)[:, None] - FOCUS_Y) / _CELL_PIXELS)
_HEIGHT_DEPTH = np.float32(4 / math.sqrt(3) / _CELL_PIXELS)

Planes = NDArray[np.int32]
"""[height above level 0, class, instance][row, column]."""


class LayerPainter:
    def __init__(self, atlas: Atlas) -> None:
        self._atlas, names = atlas, class_names(atlas.kinds, atlas.skills)
        self._kind_classes, self._skill_classes = (
            np.array([0, *map(names.index, rows[1:])], np.int32) for rows in (atlas.kinds, atlas.skills)
        )
        self._classes = np.full(LOOK_CODES, _PROP, np.int32)
        self._classes[: len(LOOKS)] = [SCENERY_CLASSES.index(look_class(look)) for look in LOOKS]
        textures, palettes = atlas.textures, atlas.sprites.palettes
        codes = np.full(len(textures.tiles), _GROUND)
        for look, code in zip(textures.looks[: len(LOOKS)], self._classes, strict=False):
            if look["tile"]:
                codes[look["tile"] :][: look["tile_frames"] * look["tile_facings"]] = code
        codes[0] = 0
        self._textures = textures._replace(
            tiles=_flat_colours(codes, textures.tiles), cliffs=_flat_colours([_CLIFF], textures.cliffs)
        )
        self._sprites = atlas.sprites._replace(palettes=np.where(palettes >> 31, palettes | _WHITE, 0).astype("u4"))

    def paint(
        self, patches: dict[object, Planes], site: Site, corner: Corner, stamps: Rows, entities: Rows, effects: Rows
    ) -> Layers:
        """`patches` carries scenery from one frame to the next. The stamps' labels index `entities` and `effects`."""
        planes = self._scenery(patches, site, corner)
        stamps = stamps[stamps["layer"] != LAYER_SHADOWS]
        owners = np.tile(np.array([_MARKER, NOBODY], np.int32), (len(stamps), 1))
        for chosen, rows, key, classes, first_instance in (
            (shows_figure(stamps), entities, "entity_id", self._kind_classes, 0),
            (shows_effect(stamps), effects, "effect_id", self._skill_classes, FIRST_EFFECT),
        ):
            own = rows[stamps["label"][chosen]]
            owners[chosen] = np.stack([classes[own["kind"]], own[key] + first_instance], 1)
        _stamp_owners(planes, planes[_HEIGHT].copy(), self._atlas.sprites, stamps, owners)
        depth = _ROW_DEPTHS - _HEIGHT_DEPTH * planes[_HEIGHT].astype(np.float32)
        return Layers(depth, planes[_CLASS].astype(np.uint8), planes[_INSTANCE])

    def _scenery(self, patches: dict[object, Planes], site: Site, corner: Corner) -> Planes:
        planes, earlier = np.empty((3, VIEW_HEIGHT, VIEW_WIDTH), np.int32), dict(patches)
        patches.clear()
        for y in range(-(corner[1] % _SIDE), VIEW_HEIGHT, _SIDE):
            for x in range(-(corner[0] % _SIDE), VIEW_WIDTH, _SIDE):
                key = site.key, corner[0] + x, corner[1] + y
                patch = patches[key] = earlier[key] if key in earlier else self._patch(site, *key[1:])
                part = patch[:, max(-y, 0) : VIEW_HEIGHT - y, max(-x, 0) : VIEW_WIDTH - x]
                planes[:, max(y, 0) : y + _SIDE, max(x, 0) : x + _SIDE] = part
        return planes

    def _patch(self, site: Site, left: int, top: int) -> Planes:
        planes = np.full((3, _SIDE**2), NOBODY, np.int32)
        patch = Patch(np.zeros(_SIDE**2 + WIDTH, np.uint32), left, top, _SIDE, _SIDE)
        _label_patch(planes, patch, site, self._textures, self._sprites, self._atlas.reach, self._classes)
        return planes.reshape(3, _SIDE, _SIDE)


def fully_lit(site: Site) -> Site:
    """No light then rounds a class's colour down to black."""
    cells = site.cells.copy()
    cells["light"] = 255
    return site._replace(cells=cells)


def _flat_colours(codes: Sequence[int] | NDArray[np.int64], like: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """A class of terrain is one bit in each channel, which outlasts any shading."""
    colours = sum((np.array(codes) >> bit & 1) * (0xFF << 8 * bit) for bit in range(3))
    return np.ascontiguousarray(np.broadcast_to(np.reshape(colours, (-1, 1, 1)), like.shape), np.uint32)


@kernel
def _label_patch(
    planes: Planes,
    patch: Patch,
    site: Site,
    textures: Textures,
    sprites: Sprites,
    reach: Reach,
    classes: NDArray[np.int32],
) -> None:
    for stage in range(3):
        first_rank, end_rank, first_file, end_file = cells_around(patch, reach)
        for rank in range(first_rank, end_rank):
            for file in range(first_file + (first_file + rank) % 2, end_file, 2):
                x, y = (rank + file) // 2, (rank - file) // 2
                cell = cell_at(site, x, y)
                if stage == SHADOWS and not textures.looks[cell.ground].imported:
                    continue
                paint_cell_stage(patch, site, textures, sprites, x, y, stage)
                if stage == SHADOWS:
                    _claim(planes, patch, _GROUND, NOBODY)
                elif stage == PROPS and cell.prop:
                    _claim(planes, patch, classes[cell.prop], FIRST_PROP + 1000 * y + x)
        for at in range(_SIDE * _SIDE if stage == TERRAIN else 0):
            colour = patch.pixels[at]
            planes[_CLASS, at] = (colour & 0xFF > 0) + 2 * (colour & 0xFF00 > 0) + 4 * (colour & 0xFF0000 > 0)
            patch.pixels[at] = colour & 0xFF000000
    for at in range(_SIDE * _SIDE):
        planes[_HEIGHT, at] = patch.pixels[at] >> 24


@subkernel
def _claim(planes: Planes, patch: Patch, code: int, instance: int) -> None:
    """Label what has just been painted, and make it black again."""
    for at in range(_SIDE * _SIDE):
        if patch.pixels[at] & _WHITE:
            planes[_CLASS, at], planes[_INSTANCE, at] = code, instance
            patch.pixels[at] &= 0xFF000000


@kernel
def _stamp_owners(planes: Planes, scenery: Planes, sprites: Sprites, stamps: Rows, owners: Planes) -> None:
    """What stands is an upright card. Nothing that shows is behind the scenery."""
    for number in range(len(stamps)):
        stamp = stamps[number]
        sprite, lowest = sprites.table[stamp.sprite], lowest_behind(stamp)
        for run in sprites.runs[sprite.first_run : sprite.end_run]:
            y, left = stamp.y + run.row, stamp.x + run.column
            if y < 0 or y >= VIEW_HEIGHT:
                continue
            highest = highest_behind(stamp, run.row)
            height = 0 if stamp.stance == FLAT else stamp.z + max(stamp.lift - run.row, 0)
            for x in range(max(left, 0), min(left + run.length, VIEW_WIDTH)):
                colour = sprites.palettes[sprite.palette + sprites.pixels[run.start + x - left]]
                if colour >> 31 and lowest <= scenery[y, x] <= highest:
                    planes[_HEIGHT, y, x] = max(height, scenery[y, x])
                    planes[_CLASS, y, x], planes[_INSTANCE, y, x] = owners[number, 0], owners[number, 1]
