"""One frame of an effect while it is painted, and what a skill's design must say."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..glows import Glows
from ..portraits import Model, ground_axes
from ..sheets import Sprite
from ..solids import Joint

_TALLEST = 112
_EAST = 2


class Take:
    """`floor` lies under every figure, and `air` stands among them. `model` is split between the two."""

    def __init__(self, radius: float, facing: int | None, time: float) -> None:
        """With no facing, forward is to the right."""
        self._turns, self._facing = facing is not None, _EAST if facing is None else facing
        self.radius = radius
        """The skill's reach, in pixels across the screen."""
        self.time = time
        """From 0 to 1, through the animation."""
        self.floor = Glows(radius + 16, 28, self._facing)
        self.air = Glows(max(radius + 28, 62), _TALLEST - radius / 2, self._facing)
        self.model = Joint()

    def draws(self, count: int, seed: int = 0) -> list[list[float]]:
        """Three numbers from 0 to 1 for each of some particles, the same in every frame."""
        numbers: list[list[float]] = _DRAWS[seed * 17 : seed * 17 + count]
        return numbers

    def developed(self) -> tuple[Sprite, Sprite]:
        """The part on the ground, and the upright part."""
        toward_viewer = ground_axes(self._facing)[1]
        for layer, is_near in ((self.floor, False), (self.air, True)):
            solids = [solid for solid in self.model.solids if self._is_near(toward_viewer @ solid.centre) == is_near]
            if solids:
                layer.paste(Model(Joint(solids)).portrait(self._facing, outline=0.5))
        return self.floor.sprite(), self.air.sprite()

    def _is_near(self, toward_viewer: float) -> bool:
        """The far side of a ring must not cover whoever stands in its middle."""
        return self._turns or toward_viewer > -8.01


_DRAWS = np.random.RandomState(0).random_sample((256, 3)).tolist()
Painter = Callable[[Take], None]


class Design(NamedTuple):
    start: Painter | None = None
    """Plays once: over the whole lifetime, or briefly if a loop follows."""
    loop: Painter | None = None
    fade: Painter | None = None
    """The burst of a stopped shot."""
    turns: bool = False
    """Whether it differs by facing."""
    overreach: int = 0
    """World units beyond the skill's radius: a blow is drawn into the body that it just reaches."""
    loop_frames: int = 4
    ticks_a_frame: int = 3
