"""Counts the pixels of figures that show, without drawing a frame. Scenery is painted by the compositor's own code.

A figure is its pixels that are at least half opaque. Scenery and nearer figures cover them; effects and bars do not.
Doors and cracked walls are drawn as figures, and count as scenery.
"""

import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compilation import Record, kernel, subkernel
from ...fixed_types import with_fixed_types
from ...records import EpisodeRecord, Rows
from ...visibility import Seen
from ..geometry import FLOOR_PIXELS, VIEW_HEIGHT, VIEW_WIDTH
from .arranging import figure_of
from .atlas import load_atlas
from .blit import Box
from .canvas import Canvas, Reach, blank_canvas, canvas_index, paint_box
from .compositor import site_of_map
from .sprites import GROUND_SLACK, Animations, Indices, Sprites
from .terrain import HALF_HEIGHT, HALF_WIDTH, Site, Textures, cell_at, place_in_block
from .window import SPRITE_SIDE, camera_corners

_MARKS = 2 * SPRITE_SIDE


class _Tools(NamedTuple):
    canvas: Canvas
    textures: Textures
    sprites: Sprites
    reach: Reach
    figures: Animations
    barriers: NDArray[np.bool_]
    """For each kind."""
    marks: NDArray[np.uint8]
    """The pixels of the plane that nearer figures cover, wrapped round."""


class _Figure(NamedTuple):
    sprite: int
    x: int
    y: int
    """Its feet, on the plane."""
    z: int
    order: int
    """A higher one is drawn later."""


class IsoSight:
    """It loads the art on first use. Threads may share one."""

    def __init__(self, read_art: Callable[[], bytes]) -> None:
        self._read_art = read_art
        self._lock = threading.Lock()

    def measure(self, record: EpisodeRecord, players: Sequence[int], rows: Rows) -> Seen:
        shares = np.zeros((len(rows), 1 + len(players)), np.float32)
        corners, crowds = np.zeros((len(rows), len(players), 2), np.int64), np.zeros((len(rows), 2), np.int64)
        others = rows = np.ascontiguousarray(rows)
        if len(rows) and (players or (np.count_nonzero(self._tools.barriers) and "entities" in record.tables)):
            ticks = rows["tick"]
            others = np.require(record.between("entities", int(ticks[0]), int(ticks[-1]) + 1), requirements=["C", "W"])
            crowds[:] = np.searchsorted(others["tick"], np.stack([ticks, ticks + 1], 1))
            for place, player in enumerate(players):
                corners[:, place, 0], corners[:, place, 1] = camera_corners(record, player, ticks)
        measure = _measure_rows_of(rows.dtype, others.dtype)
        with self._lock:
            for site, part in _sites(record, rows):
                measure(shares[part], rows[part], corners[part], crowds[part], others, site, self._tools)
        return Seen(shares[:, 0], shares[:, 1:].T)

    @functools.cached_property
    def _tools(self) -> _Tools:
        atlas, marks = load_atlas(self._read_art()), np.zeros((_MARKS, _MARKS), np.uint8)
        return _Tools(blank_canvas(), atlas.textures, atlas.sprites, atlas.reach, atlas.figures, atlas.barriers, marks)


def _sites(record: EpisodeRecord, rows: Rows) -> Iterator[tuple[Site, slice]]:
    """Each stretch of the rows that has one scenery."""
    if len(record.maps) == 1:
        yield site_of_map(*record.maps.values()), slice(None)
    elif len(rows):
        world = record.tables["world"]
        map_ids = world["map_id"][rows["tick"] - world["tick"][0]]
        for first, stop in pairwise([0, *(np.flatnonzero(np.diff(map_ids)) + 1).tolist(), len(rows)]):
            yield site_of_map(record.maps[int(map_ids[first])]), slice(first, stop)


@functools.cache
def _measure_rows_of(*_: np.dtype[np.void]) -> Callable[..., None]:
    return with_fixed_types(_measure)


@kernel
def _measure(
    shares: NDArray[np.float32], rows: Rows, corners: Indices, crowds: Indices, others: Rows, site: Site, tools: _Tools
) -> None:
    """For each row, the share behind scenery, then the share in the view with each corner. A crowd is of `others`."""
    for index in range(len(rows)):
        own = _placed(rows[index], tools.figures)
        box = _box(own, tools.sprites)
        is_alone = corners.shape[1] == 0 and crowds[index, 0] == crowds[index, 1]
        if is_alone and not _may_be_covered(own, box, site, tools):
            continue
        paint_box(tools.canvas, box, site, tools.textures, tools.sprites, tools.reach)
        whole, clear = _count(own, box, tools)
        if whole == 0:
            continue
        crowd = others[crowds[index, 0] : crowds[index, 1]]
        is_crowded = _mark_nearer(own, box, crowd, True, tools)
        if is_crowded:
            clear = _count(own, box, tools)[1]
        shares[index, 0] = (whole - clear) / whole
        is_crowded |= _mark_nearer(own, box, crowd, False, tools)
        shown = _count(own, box, tools)[1] if is_crowded else clear
        for view in range(corners.shape[1]):
            left, top = corners[index, view, 0], corners[index, view, 1]
            part = _overlap(box, (left, top, left + VIEW_WIDTH, top + VIEW_HEIGHT))
            shares[index, 1 + view] = (shown if part == box else _count(own, part, tools)[1]) / whole
        for y in range(box[1], box[3] if is_crowded else box[1]):
            for x in range(box[0], box[2]):
                tools.marks[y & _MARKS - 1, x & _MARKS - 1] = 0


@subkernel
def _placed(body: Record, figures: Animations) -> _Figure:
    sprite, layer = figure_of(body, figures)
    return _stood(sprite, layer, body.x, body.y, body.z, body.slot)


@subkernel
def _stood(sprite: int, layer: int, x: int, y: int, z: int, slot: int) -> _Figure:
    down = x + y >> 2
    return _Figure(sprite, x - y >> 1, down - z, z, (layer << 32) + (down << 8) + slot)


@subkernel
def _box(figure: _Figure, sprites: Sprites) -> Box:
    sprite, x, y = sprites.table[figure.sprite], figure.x, figure.y
    limit = x - SPRITE_SIDE, y - SPRITE_SIDE, x + SPRITE_SIDE, y + SPRITE_SIDE
    return _overlap((x + sprite.left, y + sprite.top, x + sprite.right, y + sprite.bottom), limit)


@subkernel
def _overlap(one: Box, other: Box) -> Box:
    return max(one[0], other[0]), max(one[1], other[1]), min(one[2], other[2]), min(one[3], other[3])


@subkernel
def _may_be_covered(figure: _Figure, box: Box, site: Site, tools: _Tools) -> bool:
    """Whether a prop or higher ground reaches into its box from in front. Mostly none does, and nothing is painted."""
    reach, feet = tools.reach, figure.y + figure.z
    first_file, end_file = (box[0] - reach.side) // HALF_WIDTH, (box[2] + reach.side) // HALF_WIDTH + 1
    for rank in range((feet - reach.down) // HALF_HEIGHT - 2, (box[3] + reach.up) // HALF_HEIGHT):
        for file in range(first_file + (first_file + rank) % 2, end_file, 2):
            x, y = (rank + file) // 2, (rank - file) // 2
            cell, across, down = cell_at(site, x, y), file * HALF_WIDTH, (rank + 1) * HALF_HEIGHT
            z, look = cell.floor * FLOOR_PIXELS, tools.textures.looks[cell.prop]
            top = z + FLOOR_PIXELS * (cell.ramp != 0)
            ground = across - HALF_WIDTH, down - HALF_HEIGHT - top, across + HALF_WIDTH, down + HALF_HEIGHT
            if top > figure.z + GROUND_SLACK and ground[3] > feet and not _is_empty(_overlap(box, ground)):
                return True
            prop = tools.sprites.table[look.prop + place_in_block(x, y) % look.prop_frames]
            shape = across + prop.left, down - z + prop.top, across + prop.right, down - z + prop.bottom
            is_in_front = down + max(prop.bottom, 0) + GROUND_SLACK >= feet
            if not look.flat and is_in_front and not _is_empty(_overlap(box, shape)):
                return True
    return False


@subkernel
def _is_empty(box: Box) -> bool:
    return box[0] >= box[2] or box[1] >= box[3]


@subkernel
def _mark_nearer(own: _Figure, box: Box, crowd: Rows, barriers: bool, tools: _Tools) -> bool:
    is_crowded = False
    for body in crowd:
        if tools.barriers[body.kind] != barriers:
            continue
        other = _placed(body, tools.figures)
        if other.order > own.order:
            is_crowded |= _scan(other, _overlap(box, _box(other, tools.sprites)), tools, 1)[1] > 0
    return is_crowded


@subkernel
def _count(figure: _Figure, box: Box, tools: _Tools) -> tuple[int, int]:
    return _scan(figure, box, tools, 0)


@subkernel
def _scan(figure: _Figure, box: Box, tools: _Tools, mark: int) -> tuple[int, int]:
    """Its pixels in a box, and those of them that neither scenery nor a mark covers, which get this `mark`."""
    sprites, heights, marks = tools.sprites, tools.canvas.heights, tools.marks
    sprite, whole, clear = sprites.table[figure.sprite], 0, 0
    if _is_empty(box):
        return 0, 0
    for run in sprites.runs[sprite.first_run : sprite.end_run]:
        y, left = figure.y + run.row, figure.x + run.column
        if y < box[1] or y >= box[3]:
            continue
        highest = figure.z + GROUND_SLACK + max(-run.row, 0)
        for x in range(max(left, box[0]), min(left + run.length, box[2])):
            if sprites.palettes[sprite.palette + sprites.pixels[run.start + x - left]] >> 31:
                whole += 1
                if heights[canvas_index(x, y)] <= highest and not marks[y & _MARKS - 1, x & _MARKS - 1]:
                    clear += 1
                    marks[y & _MARKS - 1, x & _MARKS - 1] = mark
    return whole, clear
