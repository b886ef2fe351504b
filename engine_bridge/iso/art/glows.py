"""Paints light, smoke and marks on the ground, and the frames of effects that are made of them.

Points are a model's (forward, left, up), in pixels.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...compilation import kernel
from .models import RISE, Floats, Joint, Model, Point, ground_axes
from .sheets import Sprite

_FAINTEST = 0.137
"""Anything fainter is left out: it would hardly show, and every pixel that changes costs the frame codec."""


class Glows:
    def __init__(self, reach: float, height: float = 0, facing: int = 2) -> None:
        """Room for `reach` along the ground in every direction, and `height` pixels above that."""
        side, down = int(reach) + 4, int(reach / 2) + 6
        self._anchor = (side, down + int(height))
        self._pixels = np.zeros((2 * down + int(height), 2 * side, 4))
        self._painted = np.zeros(self._pixels.shape[:2], np.bool_)
        self._axes = np.round(ground_axes(facing), 6)

    def ground(self, lift: float = 0) -> tuple[Floats, Floats]:
        """How far forward and left each pixel is, on a level this high."""
        rows, columns = np.ogrid[: self._pixels.shape[0], : self._pixels.shape[1]]
        right, toward = columns + 0.5 - self._anchor[0], 2 * (rows + 0.5 - self._anchor[1] + lift * RISE)
        (forward_x, left_x, _), (forward_y, left_y, _), _ = self._axes
        return forward_x * right + forward_y * toward, left_x * right + left_y * toward

    def wash(self, cover: Floats, colour: int, shine: float = 0) -> Self:
        """Lay a colour over each pixel by its cover. With `shine` 1 it only adds light."""
        place = np.nonzero(cover > 0)
        share = np.minimum(cover[place], 1)[:, None]
        paint = np.array([*colour.to_bytes(3, "big"), 255 * (1 - shine)]) / 255
        self._painted[place] = True
        self._pixels[place] = paint * share + self._pixels[place] * (1 - share * (1 - shine))
        return self

    def disc(self, radius: float, colour: int, cover: float, at: tuple[float, float] = (0, 0), soft: float = 4) -> Self:
        forward, left = self.ground()
        distance = np.sqrt((forward - at[0]) ** 2 + (left - at[1]) ** 2)
        return self.wash(cover * np.clip((radius - distance) / soft + 0.5, 0, 1), colour)

    def ring(self, radius: float, width: float, colour: int, cover: float = 1) -> Self:
        forward, left = self.ground()
        off = np.abs(np.sqrt(forward**2 + left**2) - radius)
        return self.wash(cover * np.clip((width / 2 - off) / 1.5 + 0.6, 0, 1), colour)

    def spark(self, at: Point, radius: float, colour: int, cover: float = 1) -> Self:
        """A ball whose edge is soft."""
        return self.streak(at, at, radius, radius, colour, cover)

    def streak(self, start: Point, end: Point, radius: float, tip: float, colour: int, cover: float = 1) -> Self:
        (x0, y0), (x1, y1), pad = self._project(start), self._project(end), max(radius, tip) + 1
        height, width = self._pixels.shape[:2]
        left, right = max(int(min(x0, x1) - pad), 0), min(int(max(x0, x1) + pad) + 1, width)
        top, bottom = max(int(min(y0, y1) - pad), 0), min(int(max(y0, y1) + pad) + 1, height)
        if left < right and top < bottom:
            line = (x0, y0, x1 - x0, y1 - y0, float(radius), float(tip))
            _lay_streak(self._pixels, self._painted, (left, top, right, bottom), line, colour, float(cover))
        return self

    def paste(self, sprite: Sprite) -> Self:
        """Lay a sprite on top, anchor on anchor."""
        rows, columns = np.nonzero(sprite.pixels[..., 3])
        source = sprite.pixels[rows, columns] / 255
        rows, columns = rows + self._anchor[1] - sprite.anchor[1], columns + self._anchor[0] - sprite.anchor[0]
        fits = (rows >= 0) & (rows < self._pixels.shape[0]) & (columns >= 0) & (columns < self._pixels.shape[1])
        place, source = (rows[fits], columns[fits]), source[fits]
        self._painted[place] = True
        self._pixels[place] = source + self._pixels[place] * (1 - source[:, 3:])
        return self

    def sprite(self, faintest: float = _FAINTEST) -> Sprite:
        pixels, places = np.zeros(self._pixels.shape, np.uint8), np.flatnonzero(self._painted)
        colours = self._pixels.reshape(-1, 4).take(places, 0)
        shows = (colours >= faintest).view(np.uint32) != 0  # in any of the four channels
        pixels.reshape(-1, 4)[places] = np.minimum(colours, 1) * 255 * shows + 0.37
        return Sprite(pixels, self._anchor)

    def _project(self, point: Point) -> tuple[float, float]:
        right, toward, up = (self._axes @ point).tolist()
        return round(self._anchor[0] + right, 3), round(self._anchor[1] + toward / 2 - up * RISE, 3)


@kernel
def _lay_streak(
    pixels: Floats,
    painted: NDArray[np.bool_],
    box: tuple[int, int, int, int],
    line: tuple[float, ...],
    colour: int,
    cover: float,
) -> None:
    left, top, right, bottom = box
    x0, y0, dx, dy, radius, tip = line
    for row in range(top, bottom):
        for column in range(left, right):
            x, y = column + 0.5 - x0, row + 0.5 - y0
            along = min(max((x * dx + y * dy) / (dx * dx + dy * dy + 1e-9), 0.0), 1.0)
            size, x, y = radius + (tip - radius) * along, x - along * dx, y - along * dy
            share = min(cover * min((size - math.sqrt(x * x + y * y)) / max(size * 0.5, 1.0) + 0.4, 1.0), 1.0)
            if share > 0:
                painted[row, column] = True
                for channel in range(4):
                    paint = ((colour << 8 | 255) >> (24 - 8 * channel) & 255) / 255
                    pixels[row, column, channel] = paint * share + pixels[row, column, channel] * (1 - share)


def around(degrees: float, distance: float, height: float = 0) -> Point:
    """The point at this angle to the left of forward."""
    return distance * math.cos(math.radians(degrees)), distance * math.sin(math.radians(degrees)), height


_TALLEST = 112
_EAST = 2


class EffectFrame:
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

    def sprites(self) -> tuple[Sprite, Sprite]:
        """The part on the ground, and the upright part."""
        toward_viewer = ground_axes(self._facing)[1]
        for layer, is_near in ((self.floor, False), (self.air, True)):
            solids = [solid for solid in self.model.solids if self._is_near(toward_viewer @ solid.centre) == is_near]
            if solids:
                layer.paste(Model(Joint(solids)).render(self._facing, outline=0.5))
        return self.floor.sprite(), self.air.sprite()

    def _is_near(self, toward_viewer: float) -> bool:
        """The far side of a ring must not cover whoever stands in its middle."""
        return self._turns or toward_viewer > -8.01


_DRAWS = np.random.RandomState(0).random_sample((256, 3)).tolist()
Painter = Callable[[EffectFrame], None]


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
