"""3D models made of balls, boxes and cones hung on joints, and their sprites and shadows, by ray casting.

In a model a unit is a pixel: x is forward, y left and z up. View space has x to the right, y down and z toward the
viewer, in samples: two to a pixel on each side.
"""

import math
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...compilation import Record, kernel, subkernel
from ...records import Rows
from .sheets import Sprite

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


ALONG_MAP_X = 3
"""The facing at which a model's axes are the map's."""
RISE = math.sqrt(3) / 2
"""Pixels up the screen for a unit of height: the camera looks down by 30 degrees."""

# From ground coordinates (right, toward the viewer, up) to view space.
_CAMERA = np.array([[1, 0, 0], [0, 0.5, -RISE], [0, RISE, 0.5]])
_SUN = np.array([[1, 0, 0.42], [0, 0.5, -0.05], [0, 0, 1]])
_MARGIN = 3


class Model:
    def __init__(self, root: Joint) -> None:
        solids = root.solids
        self._axes = np.array([solid.axes for solid in solids])
        self._centres = np.array([solid.centre for solid in solids])
        self._parts = np.zeros(len(solids), PART)
        self._parts["shape"] = [solid.shape for solid in solids]
        self._parts["radii"] = [solid.radii for solid in solids]
        self._parts["colour"] = [list(solid.paint.colour.to_bytes(3, "big")) for solid in solids]
        for finish in ("gloss", "glow", "grain"):
            self._parts[finish] = [getattr(solid.paint, finish) for solid in solids]

    def render(self, facing: int = ALONG_MAP_X, outline: float = 0.9) -> Sprite:
        surfaces, anchor = self._traced(_CAMERA @ ground_axes(facing))
        pixels = np.zeros((surfaces.shape[0] // 2, surfaces.shape[1] // 2, 4), np.uint8)
        shade(pixels, surfaces, self._parts, float(outline))
        return Sprite(pixels, anchor)

    def shadow(self, darkness: int = 104) -> Sprite:
        surfaces, anchor = self._traced(_SUN @ ground_axes(ALONG_MAP_X))
        covered = (surfaces["depth"] > NOTHING).reshape(surfaces.shape[0] // 2, 2, -1, 2).sum((1, 3))
        for axis in (0, 1, 1):
            covered = covered + np.roll(covered, 1, axis) + np.roll(covered, -1, axis)
        pixels = np.zeros((*covered.shape, 4), np.uint8)
        pixels[..., 3] = (covered + 9) // 27 * darkness // 4
        return Sprite(pixels, anchor)

    def _traced(self, view: Floats) -> tuple[Rows, tuple[int, int]]:
        # Rounding here hides the last-bit differences between machines' sines and matrix products.
        axes, centres = _rounded(2 * view @ self._axes), _rounded(2 * self._centres @ view.T)
        is_ball = self._parts["shape"][:, None] == BALL
        extents = np.where(is_ball, np.sqrt((axes * axes).sum(2)), np.abs(axes).sum(2))
        first = np.floor((centres - extents).min(0)[:2] / 2).astype(int) - _MARGIN
        size = np.ceil((centres + extents).max(0)[:2] / 2).astype(int) + _MARGIN - first
        centres[:, :2] -= 2 * first
        self._parts["inverse"], self._parts["centre"], self._parts["extent"] = _inverses(axes), centres, extents
        surfaces = np.zeros((2 * size[1], 2 * size[0]), SURFACE)
        surfaces["depth"] = NOTHING
        up = _inverses(_rounded(view)[None])[0, 2]
        trace(surfaces, self._parts, np.array([*up, 2 * (up[0] * first[0] + up[1] * first[1]) + 1]))
        return surfaces, (-int(first[0]), -int(first[1]))


def ground_axes(facing: int) -> Floats:
    """Turns a model's forward, left and up into right, toward the viewer and up."""
    sine, cosine = math.sin(facing * math.pi / 4), math.cos(facing * math.pi / 4)
    return np.array([[sine, -cosine, 0], [-cosine, -sine, 0], [0, 0, 1]])


def _rounded(values: Floats) -> Floats:
    return np.floor(values * 1024 + 0.37) / 1024


def _inverses(matrices: Floats) -> Floats:
    """By cofactors, which are exact for rounded entries where a linear algebra library's result is not."""
    after, last = matrices[:, [1, 2, 0]], matrices[:, [2, 0, 1]]
    cofactors = after[..., [1, 2, 0]] * last[..., [2, 0, 1]] - after[..., [2, 0, 1]] * last[..., [1, 2, 0]]
    inverses: Floats = cofactors.transpose(0, 2, 1) / (matrices[:, 0] * cofactors[:, 0]).sum(1)[:, None, None]
    return inverses


NOTHING = -1e9
PART = np.dtype(
    [("inverse", "f8", (3, 3)), ("centre", "f8", 3), ("extent", "f8", 3), ("radii", "f8", 2), ("colour", "f8", 3)]
    + [(name, "f8") for name in ("shape", "gloss", "glow", "grain")]
)
"""A solid in view space. `inverse` takes an offset from `centre` to the unit shape."""
SURFACE = np.dtype([(name, "f4") for name in ("depth", "x", "y", "z")] + [("part", "i4")])
"""What a ray met, and the normal there."""

Vector = tuple[float, float, float]
Meeting = tuple[float, float, float, float]
"""How far toward the viewer a ray last leaves a unit shape, and the normal there."""


@kernel
def trace(surfaces: Rows, parts: Rows, ground: Floats) -> None:
    """Fill `surfaces[y, x]`. Points where `ground` · (x, y, z, 1) is negative are buried."""
    for number in range(len(parts)):
        part = parts[number]
        to_unit, centre, extent = part.inverse, part.centre, part.extent
        step = (to_unit[0, 2], to_unit[1, 2], to_unit[2, 2])
        # A unit box lies within √2 of its axis, and the others within 1. A ray that passes further off misses.
        widest = (2.01 if part.shape == BOX else 1.01) * (step[0] * step[0] + step[1] * step[1])
        for y in range(max(int(centre[1] - extent[1]), 0), min(int(centre[1] + extent[1]) + 1, surfaces.shape[0])):
            for x in range(max(int(centre[0] - extent[0]), 0), min(int(centre[0] + extent[0]) + 1, surfaces.shape[1])):
                surface = surfaces[y, x]
                if surface.depth > centre[2] + extent[2]:
                    continue
                across, down = x + 0.5 - centre[0], y + 0.5 - centre[1]
                start = (
                    to_unit[0, 0] * across + to_unit[0, 1] * down,
                    to_unit[1, 0] * across + to_unit[1, 1] * down,
                    to_unit[2, 0] * across + to_unit[2, 1] * down,
                )
                aside = start[0] * step[1] - start[1] * step[0]
                if aside * aside > widest:
                    continue
                if part.shape == BALL:
                    reach, a, b, c = _meet_ball(start, step)
                elif part.shape == BOX:
                    reach, a, b, c = _meet_box(start, step)
                else:
                    reach, a, b, c = _meet_cone(start, step, part.radii[0], part.radii[1])
                depth = centre[2] + reach
                if reach == NOTHING or depth <= surface.depth:
                    continue
                if ground[0] * x + ground[1] * y + ground[2] * depth + ground[3] >= 0:
                    surface.depth, surface.part = depth, number
                    surface.x = to_unit[0, 0] * a + to_unit[1, 0] * b + to_unit[2, 0] * c
                    surface.y = to_unit[0, 1] * a + to_unit[1, 1] * b + to_unit[2, 1] * c
                    surface.z = to_unit[0, 2] * a + to_unit[1, 2] * b + to_unit[2, 2] * c


@subkernel
def _meet_ball(start: Vector, step: Vector) -> Meeting:
    a = step[0] * step[0] + step[1] * step[1] + step[2] * step[2]
    b = start[0] * step[0] + start[1] * step[1] + start[2] * step[2]
    room = b * b - a * (start[0] * start[0] + start[1] * start[1] + start[2] * start[2] - 1)
    if room < 0:
        return NOTHING, 0.0, 0.0, 0.0
    reach = (math.sqrt(room) - b) / a
    return reach, start[0] + reach * step[0], start[1] + reach * step[1], start[2] + reach * step[2]


@subkernel
def _meet_box(start: Vector, step: Vector) -> Meeting:
    enters, leaves, face, side = NOTHING, -NOTHING, 0, 1.0
    for axis in range(3):
        pace = step[axis] if abs(step[axis]) > 1e-7 else 1e-7
        sign = 1.0 if pace > 0 else -1.0
        enters = max(enters, (-sign - start[axis]) / pace)
        if (sign - start[axis]) / pace < leaves:
            leaves, face, side = (sign - start[axis]) / pace, axis, sign
    return leaves if enters <= leaves else NOTHING, side * (face == 0), side * (face == 1), side * (face == 2)


@subkernel
def _meet_cone(start: Vector, step: Vector, base: float, tip: float) -> Meeting:
    middle, slope = (base + tip) / 2, (tip - base) / 2
    best = (NOTHING, 0.0, 0.0, 0.0)
    radius, growth = middle + slope * start[2], slope * step[2]
    a = step[0] * step[0] + step[1] * step[1] - growth * growth
    b = start[0] * step[0] + start[1] * step[1] - radius * growth
    room = b * b - a * (start[0] * start[0] + start[1] * start[1] - radius * radius)
    for sign in (-1.0, 1.0):
        if room >= 0 and a != 0:
            reach = (sign * math.sqrt(room) - b) / a
            if reach > best[0] and abs(start[2] + reach * step[2]) <= 1:
                best = (
                    reach,
                    start[0] + reach * step[0],
                    start[1] + reach * step[1],
                    -slope * (radius + reach * growth),
                )
        if step[2] != 0:
            reach = (sign - start[2]) / step[2]
            x, y, end = start[0] + reach * step[0], start[1] + reach * step[1], middle + slope * sign
            if reach > best[0] and x * x + y * y <= end * end:
                best = (reach, 0.0, 0.0, sign)
    return best


@kernel
def shade(pixels: NDArray[np.uint8], surfaces: Rows, parts: Rows, outline: float) -> None:
    """Average each pixel's four samples into premultiplied RGBA. `surfaces` has a pixel to spare on every side."""
    for row in range(1, pixels.shape[0] - 1):
        for column in range(1, pixels.shape[1] - 1):
            red = green = blue = alpha = 0.0
            for sample in range(4):
                x, y = 2 * column + sample % 2, 2 * row + sample // 2
                if surfaces[y, x].depth > NOTHING:
                    colour = _lit(surfaces, parts[surfaces[y, x].part], x, y)
                    red, green, blue, alpha = red + colour[0], green + colour[1], blue + colour[2], alpha + 255
                elif _nearest_around(surfaces, x, y, 2) > NOTHING:
                    red, green, blue = red + 16 * outline, green + 12 * outline, blue + 22 * outline
                    alpha += 255 * outline
            pixel = pixels[row, column]
            if alpha > 256:
                pixel[0], pixel[1], pixel[2], pixel[3] = int(red / 4), int(green / 4), int(blue / 4), int(alpha / 4)


@subkernel
def _lit(surfaces: Rows, part: Record, x: int, y: int) -> Vector:
    """Warm sun from the upper left, cool light from everywhere, a rim on the right, and shade under what is nearer."""
    surface = surfaces[y, x]
    size = math.sqrt(float(surface.x * surface.x + surface.y * surface.y + surface.z * surface.z)) + 1e-12
    right, down, out = surface.x / size, surface.y / size, surface.z / size
    sun = max(-0.55 * right - 0.62 * down + 0.56 * out + 0.12, 0.0)
    for distance in (3, 6, 10):
        if surfaces[max(y - distance, 0), max(x - distance // 2, 0)].depth > surface.depth + 2.2 * distance:
            sun *= 0.68
    shine = max(-0.31 * right - 0.35 * down + 0.88 * out, 0.0) ** 16 * part.gloss * 200 * min(2 * sun, 1.0)
    rim = max(right - 0.55, 0.0) * (1 - out) * 70
    speck = ((x // 3 * 7919 + y // 3 * 104729 + 1) * (x // 3 * 31 + y // 3 * 17 + 613) * 2654435761 >> 13) & 255
    strength = 1 + part.grain * (speck / 128 - 1)
    if _nearest_around(surfaces, x, y, 1) > surface.depth + 9:
        strength *= 0.55
    dull, bright = strength * (1 - part.glow), part.glow * (0.9 + 0.25 * out)
    return (
        min(part.colour[0] * ((0.40 + 0.82 * sun) * dull + bright) + shine + 0.5 * rim, 255.0),
        min(part.colour[1] * ((0.42 + 0.76 * sun) * dull + bright) + shine + 0.7 * rim, 255.0),
        min(part.colour[2] * ((0.52 + 0.58 * sun) * dull + bright) + shine + rim, 255.0),
    )


@subkernel
def _nearest_around(surfaces: Rows, x: int, y: int, gap: int) -> float:
    across = max(surfaces[y, x - gap].depth, surfaces[y, x + gap].depth)
    return float(max(across, surfaces[y - gap, x].depth, surfaces[y + gap, x].depth))
