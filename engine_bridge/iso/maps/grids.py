"""Whole-grid operations that layouts are built from."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Grid: TypeAlias = NDArray[Any]
# The legacy generator's streams are frozen for good, unlike those of `default_rng`.
Random: TypeAlias = np.random.RandomState

SIDE = 56


def noise(random: Random, wavelength: int) -> Grid:
    """Smooth values from 0 to 255, with features about `wavelength` cells apart."""
    knots = random.randint(0, 256, (SIDE // wavelength + 3,) * 2, np.int64)
    for _ in range(2):
        knot, past = np.divmod(np.arange(SIDE) + random.randint(wavelength), wavelength)
        knots = (knots[:, knot] * (wavelength - past) + knots[:, knot + 1] * past).T
    return np.ascontiguousarray(knots // wavelength**2)


def sprinkle(random: Random, per_thousand: int) -> Grid:
    return random.randint(0, 1000, (SIDE, SIDE), np.int64) < per_thousand


def shifted(grid: Grid, dx: int, dy: int) -> Grid:
    """What each cell sees at this offset. The edge wraps, and is never walkable."""
    return np.roll(grid, (-dy, -dx), (0, 1))


def neighbours(mask: Grid) -> Grid:
    """How many of each cell's 3×3 block are set."""
    padded = np.zeros((SIDE + 2, SIDE + 2), np.uint8)
    padded[1:-1, 1:-1] = mask
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    counts: Grid = rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]
    return counts


def edge_distance() -> Grid:
    along = np.minimum(np.arange(SIDE), np.arange(SIDE)[::-1])
    return np.minimum.outer(along, along)
