"""Noise and colour mixing for textures. All noise repeats every three cells, so tiles join without a seam."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..solids import Floats

Integers: TypeAlias = NDArray[np.int64]
PERIOD = 192
"""In world units."""


def scatter(x: Integers, y: Integers, seed: int) -> Floats:
    """A number from 0 to 1 that has nothing to do with its neighbours'."""
    mixed = (x * 374761393 + y * 668265263 + seed * 1274126177) & 0x7FFFFFFF
    mixed = (mixed ^ mixed >> 13) * 1103515245 & 0x7FFFFFFF
    mixed = (mixed ^ mixed >> 15) * 2146121005 & 0x7FFFFFFF
    return (mixed >> 15) / 65536


def specks(x: Integers, y: Integers, size: int, seed: int) -> Floats:
    return scatter(x % PERIOD // size, y % PERIOD // size, seed)


def clouds(x: Integers, y: Integers, size: int, seed: int) -> Floats:
    """Smooth, from 0 to 1, with features about `size` across. The size divides the period."""
    count = PERIOD // size
    lattice = scatter(np.arange(count + 1)[:, None] % count, np.arange(count + 1) % count, seed)
    (column, across), (row, down) = np.divmod(x % PERIOD, size), np.divmod(y % PERIOD, size)
    right, below = (share * share * (3 - 2 * share) for share in (across / size, down / size))
    upper = lattice[column, row] * (1 - right) + lattice[column + 1, row] * right
    lower = lattice[column, row + 1] * (1 - right) + lattice[column + 1, row + 1] * right
    smooth: Floats = upper * (1 - below) + lower * below
    return smooth


class Plates(NamedTuple):
    """Irregular pieces that cover the plane."""

    tone: Floats
    """A number from 0 to 1 for each piece."""
    gap: Floats
    """How far the nearest joint is."""
    distance: Floats
    """How far the piece's middle is."""
    offset_x: Floats
    offset_y: Floats


def plates(x: Integers, y: Integers, size: int, seed: int) -> Plates:
    count, steps = PERIOD // size, np.array([(across, down) for across in (-1, 0, 1) for down in (-1, 0, 1)])
    column, row = x[..., None] // size + steps[:, 0], y[..., None] // size + steps[:, 1]
    draws = [scatter(np.arange(count)[:, None], np.arange(count), seed + number) for number in range(3)]
    along_x, along_y, tones = (draw[column % count, row % count] for draw in draws)
    dx, dy = x[..., None] - (column + 0.1 + 0.8 * along_x) * size, y[..., None] - (row + 0.1 + 0.8 * along_y) * size
    distances = np.sqrt(dx * dx + dy * dy)
    nearest = distances.argmin(-1)[..., None]
    first, second = np.moveaxis(np.sort(distances, -1)[..., :2], -1, 0)
    tone, offset_x, offset_y = (np.take_along_axis(values, nearest, -1)[..., 0] for values in (tones, dx, dy))
    return Plates(tone, second - first, first, offset_x, offset_y)


def rgb(colour: int) -> Floats:
    return np.array(list(colour.to_bytes(3, "big")), np.float64)


def mix(below: Floats | int, above: Floats | int, share: Floats | NDArray[np.bool_]) -> Floats:
    """Colours are 0xRRGGBB or [..., 3]. The share is clipped to 0..1."""
    first, second = (rgb(colour) if isinstance(colour, int) else colour for colour in (below, above))
    mixed: Floats = first + (second - first) * np.clip(share * 1.0, 0, 1)[..., None]
    return mixed


def lit(colours: Floats, brightness: Floats) -> Floats:
    return colours * brightness[..., None]
