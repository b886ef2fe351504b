"""The shape of each environment: where the walls, liquids and levels are."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .grids import SIDE, Grid, Random, edge_distance, neighbours, noise, sprinkle

MARGIN = 6
"""Cells of scenery around the part that can be walked."""


class Layout(NamedTuple):
    """Masks, but for `level` (0 to 2)."""

    level: Grid
    wall: Grid
    solid: Grid
    liquid: Grid
    path: Grid
    void: Grid


def meadow(random: Random) -> Layout:
    """Open, rolling country with groves, ponds and a winding track, ringed by forest."""
    outside = edge_distance() < MARGIN + noise(random, 6) // 80
    level = _terraces(noise(random, 14) * 4 + noise(random, 6))
    path = np.abs(noise(random, 13) - 128) < 9
    liquid = (noise(random, 8) > 190) & (level == 0) & ~outside
    crags = (noise(random, 4) > 218) & ~path & ~liquid
    groves = (noise(random, 6) > 175) & sprinkle(random, 330) | sprinkle(random, 14)
    rim = outside & (neighbours(~outside) > 0)
    solid = (groves & ~path & ~liquid | rim | outside & sprinkle(random, 380)) & ~crags
    return Layout(level, crags, solid, liquid, path, np.zeros_like(outside))


def crypt(random: Random) -> Layout:
    """Square halls at different heights, joined by corridors one to three cells wide."""
    per_side, pitch = 4, (SIDE - 2 * MARGIN) // 4
    floor, path, solid, liquid = (np.zeros((SIDE, SIDE), bool) for _ in range(4))
    level = np.zeros((SIDE, SIDE), np.int64)
    slope, middles = random.randint(4), {}
    for across, down in itertools.product(range(per_side), repeat=2):
        left, top = MARGIN + across * pitch, MARGIN + down * pitch
        progress = (across, down, per_side - 1 - across, per_side - 1 - down)[slope]
        level[top:, left:] = (progress * 2 + random.randint(2)) // 3
        width, height = random.randint(6, pitch - 1, 2)
        left, top = left + 1 + random.randint(pitch - 1 - width), top + 1 + random.randint(pitch - 1 - height)
        floor[top : top + height, left : left + width] = True
        x, y = middles[across, down] = left + width // 2, top + height // 2
        furnishing = random.randint(4)
        if furnishing == 0:
            solid[np.ix_((top + 1, top + height - 2), (left + 1, left + width - 2))] = True
        elif furnishing == 1:
            path[top + 1 : top + height - 1, left + 1 : left + width - 1] = True
        elif furnishing == 2:
            liquid[y - 2 : y, x - 2 : x] = True
    for (across, down), (x, y) in middles.items():
        for neighbour in ((across + 1, down), (across, down + 1)):
            if neighbour in middles and random.randint(5):
                (to_x, to_y), width = middles[neighbour], (1, 2, 2, 3)[random.randint(4)]
                floor[y : y + width, min(x, to_x) : max(x, to_x) + width] = True
                floor[min(y, to_y) : max(y, to_y) + width, to_x : to_x + width] = True
    solid |= sprinkle(random, 40) & floor & (neighbours(floor) == 6)
    wall = ~floor & (neighbours(floor) > 0)
    return Layout(level, wall, solid, liquid & ~solid, path, ~floor & ~wall)


def caldera(random: Random) -> Layout:
    """Stepped islands of ash in a lava sea, cut by lava streams and ridges of basalt."""
    outside = edge_distance() < MARGIN + noise(random, 5) // 56
    along = np.abs(np.arange(SIDE) - SIDE // 2)
    level = _terraces(noise(random, 9) * 2 - np.maximum.outer(along, along) * 16)
    streams = (np.abs(noise(random, 11) - 128) < 11) & (noise(random, 5) > 105)
    liquid = outside | streams & (level < 2)
    level[outside] = 0
    ridges = (np.abs(noise(random, 8) - 128) < 8) & (noise(random, 5) > 135) & ~liquid
    solid = sprinkle(random, 26) & ~liquid & ~ridges
    return Layout(level, ridges, solid, liquid, noise(random, 5) > 170, np.zeros_like(outside))


def _terraces(height: Grid) -> Grid:
    """Cut heights into three levels, the lowest the largest, with no lone bumps."""
    inner = np.sort(height[MARGIN:-MARGIN, MARGIN:-MARGIN], axis=None)
    level = np.zeros((SIDE, SIDE), np.int64)
    for percentile in (48, 80):
        level += neighbours(height > inner[inner.size * percentile // 100]) >= 5
    return level


LAYOUTS: dict[str, Callable[[Random], Layout]] = {"meadow": meadow, "crypt": crypt, "caldera": caldera}
