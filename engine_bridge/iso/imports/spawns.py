"""Where heroes, monsters and the boss appear on a Tiled map, and which part of it is played on."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...records import Rows
from ...tiled.model import GID_MASK, ObjectLayer, TiledMap, TileLayer
from ...tiled.settings import MapSettings, is_yes
from ..codes import Block, Mark
from ..maps.generate import LAIR_STEPS
from ..maps.reach import exits_in, walking_distances
from .layers import is_named
from .shapes import cells_of

FEWEST_OPEN_CELLS = 9
LAIR_RADIUS = 3
"""Monsters appear up to this many cells from one of their spawn points, so that a group has room."""

Mask = NDArray[np.bool_]


def add_spawns(cells: Rows, tiled: TiledMap, settings: MapSettings, drawn: Mask) -> int:
    """Fill in `mark`, and close what cannot be reached from the start. Returns how many drawn cells that closed."""
    starts, lairs, bosses = (_marked(tiled, settings, meaning) for meaning in ("start", "monster", "boss"))
    is_open = cells["block"] == Block.NOTHING
    reached = _played_region(cells, is_open, starts, drawn)
    cells["block"][is_open & ~reached] = Block.WALKERS
    flat = reached & (cells["ramp"] == 0)
    roomy = _grown(flat, -1) if _grown(flat, -1).any() else flat
    start = _nearest(flat, np.argwhere(starts)[0]) if starts.any() else _nearest(roomy, np.argwhere(flat).mean(axis=0))
    distances = walking_distances(exits_in(cells), start[1], start[0])
    lairs = flat & _grown(lairs, LAIR_RADIUS)
    cells["mark"][lairs if lairs.any() else flat & (distances >= min(LAIR_STEPS, distances.max() // 2))] = Mark.LAIR
    by_distance = np.argwhere(roomy)[np.argsort(distances[roomy], kind="stable")]
    boss = np.argwhere(bosses)[0] if bosses.any() else by_distance[len(by_distance) * 17 // 20]
    cells["mark"][start], flat[start] = Mark.START, False
    cells["mark"][_nearest(flat, boss)] = Mark.BOSS
    return int(np.count_nonzero(is_open & ~reached & drawn))


def _marked(tiled: TiledMap, settings: MapSettings, meaning: str) -> Mask:
    marked = np.zeros((tiled.height, tiled.width), np.bool_)
    for layer in tiled.layers:
        whole = is_named(layer, meaning, settings)
        if isinstance(layer, TileLayer):
            gids = [
                gid
                for gid, tile in tiled.tiles.items()
                if whole or settings.means(meaning, tile.class_name) or is_yes(settings.value(meaning, tile.properties))
            ]
            marked |= np.isin(layer.gids & GID_MASK, gids)
        elif isinstance(layer, ObjectLayer):
            for thing in layer.objects:
                is_called = settings.means(meaning, thing.name, thing.class_name)
                if whole or is_called or is_yes(settings.value(meaning, thing.properties)):
                    marked[cells_of(thing, tiled)] = True
    return marked


def _played_region(cells: Rows, is_open: Mask, starts: Mask, drawn: Mask) -> Mask:
    """The connected region of the start, or else the one with the most drawn cells."""
    # Cells, with a point between each two that is set where a walker can cross.
    floors = cells["floor"].astype(np.int64)
    links = np.zeros((2 * cells.shape[0] - 1, 2 * cells.shape[1] - 1), np.uint8)
    links[::2, ::2] = is_open
    links[1::2, ::2] = is_open[1:] & is_open[:-1] & (abs(np.diff(floors, axis=0)) <= 1)
    links[::2, 1::2] = is_open[:, 1:] & is_open[:, :-1] & (abs(np.diff(floors, axis=1)) <= 1)
    regions = cv2.connectedComponents(links, connectivity=4)[1][::2, ::2].astype(np.int64)
    reached = np.zeros_like(is_open)
    if is_open.any():
        sizes = np.bincount(regions[is_open], drawn[is_open], regions.max() + 1)[regions]
        largest = np.argwhere(is_open & (sizes == sizes[is_open].max()))
        reached = regions == regions[_nearest(is_open, (np.argwhere(starts) if starts.any() else largest)[0])]
    if (count := np.count_nonzero(reached & (cells["ramp"] == 0))) < FEWEST_OPEN_CELLS:
        where = "around its start" if starts.any() else "in its largest open part"
        raise InputError(
            f"A hero could walk on {count} cells {where}, and a map needs {FEWEST_OPEN_CELLS}. Check its collision, "
            "and that its ground is painted and visible."
        )
    return reached


def _grown(mask: Mask, cells: int) -> Mask:
    """By so many cells on every side; a negative number shrinks it."""
    change, square = cv2.dilate if cells > 0 else cv2.erode, np.ones((2 * abs(cells) + 1,) * 2, np.uint8)
    return np.asarray(change(mask.astype(np.uint8), square, borderValue=(0,)) > 0)


def _nearest(among: Mask, place: Rows) -> tuple[int, int]:
    """The row and column of the nearest of these cells."""
    places = np.argwhere(among)
    row, column = places[((places - place.astype(np.int64)) ** 2).sum(axis=1).argmin()].tolist()
    return row, column
