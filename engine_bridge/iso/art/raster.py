"""Casts a ray for each sample of a sprite at a model's solids, then lights and outlines what it met.

View space has x to the right, y down and z toward the viewer, in samples: two to a pixel on each side.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ...compilation import Record, kernel, subkernel
from ...records import Rows
from .solids import BALL, BOX, Floats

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
