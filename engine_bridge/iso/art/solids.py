"""Builds 3D models from balls, boxes and cones hung on joints. A unit is a pixel; x is forward, y left and z up."""

import math
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Point: TypeAlias = tuple[float, float, float]
Floats: TypeAlias = NDArray[np.float64]

BALL, BOX, CONE = range(3)
HERE: Point = (0, 0, 0)


class Paint(NamedTuple):
    colour: int
    """0xRRGGBB."""
    gloss: float = 0
    glow: float = 0
    """How much of the colour shows whatever the light."""
    grain: float = 0

    def shaded(self, factor: float) -> "Paint":
        red, green, blue = (min(round(channel * factor), 255) for channel in self.colour.to_bytes(3, "big"))
        return self._replace(colour=red << 16 | green << 8 | blue)


class Solid(NamedTuple):
    """A shape that spans -1 to 1 on each axis, stretched by `axes` and moved to `centre`."""

    shape: int
    axes: Floats
    centre: Floats
    paint: Paint
    radii: tuple[float, float] = (1, 1)
    """A cone's, at its two ends."""


class Joint:
    """A place and an orientation. Solids added at any joint go into the one list that the root began."""

    def __init__(self, solids: list[Solid] | None = None, axes: Floats | None = None, origin: Floats | None = None):
        self.solids = [] if solids is None else solids
        self._axes = np.eye(3) if axes is None else axes
        self._origin = np.zeros(3) if origin is None else origin

    def moved(self, x: float = 0, y: float = 0, z: float = 0) -> "Joint":
        return Joint(self.solids, self._axes, self._origin + self._axes @ (x, y, z))

    def scaled(self, factor: float) -> "Joint":
        return Joint(self.solids, self._axes * factor, self._origin)

    def pitched(self, degrees: float) -> "Joint":
        """Forward turns upward, so a hanging limb swings forward."""
        return self._turned(0, 2, degrees)

    def yawed(self, degrees: float) -> "Joint":
        """Forward turns to the left."""
        return self._turned(0, 1, degrees)

    def rolled(self, degrees: float) -> "Joint":
        """Left turns upward."""
        return self._turned(1, 2, degrees)

    def ball(self, paint: Paint, radius: float | Point, at: Point = HERE) -> Self:
        return self._add(BALL, self._axes * radius, at, paint)

    def box(self, paint: Paint, half_size: Point, at: Point = HERE) -> Self:
        return self._add(BOX, self._axes * half_size, at, paint)

    def cone(self, paint: Paint, start: Point, end: Point, radius: float, tip: float = 0, flat: float = 1) -> Self:
        """From `radius` at the start to `tip` at the end. `flat` scales its thickness from left to right."""
        along = [(last - first) / 2 for first, last in zip(start, end, strict=True)]
        length, spread = math.hypot(*along), math.hypot(along[0], along[2])
        x, y, z = (part / length for part in along)
        first = (along[2] / spread, 0.0, -along[0] / spread) if spread > 1e-6 else (1.0, 0.0, 0.0)
        second = (y * first[2], z * first[0] - x * first[2], -y * first[0])
        widest = max(radius, tip)
        axes = np.array([first, second, along]).T * (widest, widest * flat, 1)
        middle = (start[0] + along[0], start[1] + along[1], start[2] + along[2])
        return self._add(CONE, self._axes @ axes, middle, paint, (radius / widest, tip / widest))

    def rod(self, paint: Paint, start: Point, end: Point, radius: float) -> Self:
        return self.cone(paint, start, end, radius, radius)

    def limb(self, paint: Paint, points: list[Point], radius: float, tip: float) -> Self:
        """A tapering chain through these points, rounded at each but the last."""
        step = (tip - radius) / (len(points) - 1)
        for number, start in enumerate(points[:-1]):
            here = radius + number * step
            self.ball(paint, here, start).cone(paint, start, points[number + 1], here, here + step)
        return self

    def _turned(self, axis: int, toward: int, degrees: float) -> "Joint":
        cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        turn = np.eye(3)
        turn[axis, axis] = turn[toward, toward] = cosine
        turn[toward, axis], turn[axis, toward] = sine, -sine
        return Joint(self.solids, self._axes @ turn, self._origin)

    def _add(self, shape: int, axes: Floats, at: Point, paint: Paint, radii: tuple[float, float] = (1, 1)) -> Self:
        self.solids.append(Solid(shape, axes, self._origin + self._axes @ at, paint, radii))
        return self
