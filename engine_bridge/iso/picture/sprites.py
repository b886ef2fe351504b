"""Sprites as kernels see them, and how their colours mix. A colour is 0xAABBGGRR, premultiplied by its alpha."""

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
