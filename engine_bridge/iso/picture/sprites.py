"""Sprites and their animations as kernels see them, and how colours mix.

A colour is 0xAABBGGRR, premultiplied by its alpha.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compilation import subkernel
from ...records import Rows
from .lanes import Lanes, add_channels

GROUND_SLACK = 7
"""Ground this many pixels above or below a flat sprite still takes it, as on a ramp."""

SPRITE = np.dtype([(name, "i4") for name in ("first_run", "end_run", "palette", "left", "top", "right", "bottom")])
RUN = np.dtype([("row", "i2"), ("column", "i2"), ("length", "i4"), ("start", "i4")])


class Sprites(NamedTuple):
    """Every sprite of a pack. Sprite 0 is empty."""

    table: Rows
    runs: Rows
    pixels: NDArray[np.uint8]
    palettes: NDArray[np.uint32]
    """All of them end to end; a sprite's `palette` is where its own begins."""


@subkernel
def top_byte(colour: Lanes) -> Lanes:
    return colour >> 24 & 0xFF


@subkernel
def scaled(colour: Lanes, amount: Lanes) -> Lanes:
    """Red, green and blue times amount / 256, for an amount up to 256. The top byte becomes 0."""
    return ((colour & 0xFF00FF) * amount >> 8 & 0xFF00FF) | ((colour & 0xFF00) * amount >> 8 & 0xFF00)


@subkernel
def over(colour: Lanes, below: Lanes) -> Lanes:
    return add_channels(colour, scaled(below, 256 - top_byte(colour)))


Indices = NDArray[np.int64]


class Animations(NamedTuple):
    """Numbered animations, from several sheets. What a pack lacks is sprite 0, which draws nothing."""

    sprites: Indices
    """[animation, facing, tick]."""
    lengths: Indices


def pack_animations(timelines: Sequence[Indices]) -> Animations:
    """Each timeline is [8 facings, ticks] of sprites."""
    lengths = np.array([timeline.shape[1] for timeline in timelines], np.int64)
    animations = Animations(np.zeros((len(timelines), 8, max(lengths.max(), 1)), np.int64), lengths)
    for sprites, timeline in zip(animations.sprites, timelines, strict=True):
        sprites[:, : timeline.shape[1]] = timeline
    return animations


@subkernel
def held(animations: Animations, which: int, facing: int, tick: int) -> int:
    """The sprite of an animation that stops on its last frame."""
    return int(animations.sprites[which, facing, max(min(tick, animations.lengths[which] - 1), 0)])


@subkernel
def looped(animations: Animations, which: int, facing: int, tick: int) -> int:
    return held(animations, which, facing, tick % max(animations.lengths[which], 1))
