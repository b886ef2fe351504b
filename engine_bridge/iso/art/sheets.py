"""A sheet: sprites that share a palette, stored as runs of visible pixels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .palette import reduce_colours


class Sprite(NamedTuple):
    pixels: NDArray[np.uint8]
    """[height, width, 4], RGBA with the colour premultiplied. Colour above its alpha adds light."""
    anchor: tuple[int, int]
    """The column and row that land on the thing's position."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """Its sprites are every frame of the first facing, then of the next."""

    palette: NDArray[np.uint8]
    """[256, 4], premultiplied RGBA."""
    run_counts: NDArray[np.int32]
    """How many runs each sprite has."""
    runs: NDArray[np.int16]
    """[runs, 3]: row and first column, from the anchor, and length."""
    pixels: NDArray[np.uint8]
    """The palette indices of all runs, end to end."""
    facings: int = 1
    animations: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """For each animation, the frame to show on each of its ticks."""
    properties: Mapping[str, int | str] = field(default_factory=dict)

    @property
    def frames(self) -> int:
        return len(self.run_counts) // self.facings


def make_sheet(
    sprites: Sequence[Sprite],
    facings: int = 1,
    animations: Mapping[str, Sequence[int]] | None = None,
    colours: int = 256,
    **properties: int | str,
) -> Sheet:
    runs, shown = zip(*(runs_of(sprite) for sprite in sprites), strict=True)
    palette, pixels = reduce_colours(np.concatenate(shown), colours)
    counts = np.array([len(rows) for rows in runs], np.int32)
    return Sheet(palette, counts, np.concatenate(runs), pixels, facings, animations or {}, properties)


def runs_of(sprite: Sprite) -> tuple[NDArray[np.int16], NDArray[np.uint32]]:
    """A sprite's runs, and their pixels as packed RGBA."""
    packed = np.ascontiguousarray(sprite.pixels).view("<u4")[..., 0]
    height, width = packed.shape
    shown = np.zeros((height, width + 2), np.bool_)
    shown[:, 1:-1] = packed != 0
    rows, columns = np.divmod(np.flatnonzero(shown[:, 1:] != shown[:, :-1]), width + 1)
    runs = np.stack([rows[::2] - sprite.anchor[1], columns[::2] - sprite.anchor[0], columns[1::2] - columns[::2]], 1)
    return runs.astype(np.int16), packed[shown[:, 1:-1]]
