"""Animations as kernels see them: the sprite for a facing and a tick."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compilation import subkernel

Indices = NDArray[np.int64]


class Reel(NamedTuple):
    """One animation, a cut, from each of several sheets. What a pack lacks is sprite 0, which draws nothing."""

    sprites: Indices
    """[cut, facing, tick]."""
    lengths: Indices


def splice(timelines: Sequence[Indices]) -> Reel:
    """Each timeline is [8 facings, ticks] of sprites."""
    lengths = np.array([timeline.shape[1] for timeline in timelines], np.int64)
    reel = Reel(np.zeros((len(timelines), 8, max(lengths.max(), 1)), np.int64), lengths)
    for sprites, timeline in zip(reel.sprites, timelines, strict=True):
        sprites[:, : timeline.shape[1]] = timeline
    return reel


@subkernel
def held(reel: Reel, cut: int, facing: int, tick: int) -> int:
    """The sprite of an animation that stops on its last frame."""
    return int(reel.sprites[cut, facing, max(min(tick, reel.lengths[cut] - 1), 0)])


@subkernel
def looped(reel: Reel, cut: int, facing: int, tick: int) -> int:
    return held(reel, cut, facing, tick % max(reel.lengths[cut], 1))
