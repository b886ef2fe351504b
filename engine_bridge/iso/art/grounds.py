"""Ground textures, and the noise that they are made of. Each gives the colour at world positions.

All noise repeats every three cells, and variants differ only away from a cell's edge, so tiles join without a seam.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .models import Floats

Integers: TypeAlias = NDArray[np.int64]
PERIOD = 192
"""In world units."""


def scatter(x: Integers, y: Integers, seed: int) -> Floats:
    """A number from 0 to 1 that has nothing to do with its neighbours'."""
    mixed = (x * 374761393 + y * 668265263 + seed * 1274126177) & 0x7FFFFFFF
    mixed = (mixed ^ mixed >> 13) * 1103515245 & 0x7FFFFFFF
    mixed = (mixed ^ mixed >> 15) * 2146121005 & 0x7FFFFFFF
    return (mixed >> 15) / 65536


def specks(x: Integers, y: Integers, size: int, seed: int) -> Floats:
    return scatter(x % PERIOD // size, y % PERIOD // size, seed)


def clouds(x: Integers, y: Integers, size: int, seed: int) -> Floats:
    """Smooth, from 0 to 1, with features about `size` across. The size divides the period."""
    count = PERIOD // size
    lattice = scatter(np.arange(count + 1)[:, None] % count, np.arange(count + 1) % count, seed)
    (column, across), (row, down) = np.divmod(x % PERIOD, size), np.divmod(y % PERIOD, size)
    right, below = (share * share * (3 - 2 * share) for share in (across / size, down / size))
    upper = lattice[column, row] * (1 - right) + lattice[column + 1, row] * right
    lower = lattice[column, row + 1] * (1 - right) + lattice[column + 1, row + 1] * right
    smooth: Floats = upper * (1 - below) + lower * below
    return smooth


class Plates(NamedTuple):
    """Irregular pieces that cover the plane."""

    tone: Floats
    """A number from 0 to 1 for each piece."""
    gap: Floats
    """How far the nearest joint is."""
    distance: Floats
    """How far the piece's middle is."""
    offset_x: Floats
    offset_y: Floats


def plates(x: Integers, y: Integers, size: int, seed: int) -> Plates:
    count, steps = PERIOD // size, np.array([(across, down) for across in (-1, 0, 1) for down in (-1, 0, 1)])
    column, row = x[..., None] // size + steps[:, 0], y[..., None] // size + steps[:, 1]
    draws = [scatter(np.arange(count)[:, None], np.arange(count), seed + number) for number in range(3)]
    places = column % count * count + row % count
    along_x, along_y, tones = (draw.take(places) for draw in draws)
    dx, dy = x[..., None] - (column + 0.1 + 0.8 * along_x) * size, y[..., None] - (row + 0.1 + 0.8 * along_y) * size
    distances = np.sqrt(dx * dx + dy * dy)
    nearest = distances.argmin(-1)[..., None]
    first, second = np.moveaxis(np.sort(distances, -1)[..., :2], -1, 0)
    tone, offset_x, offset_y = (np.take_along_axis(values, nearest, -1)[..., 0] for values in (tones, dx, dy))
    return Plates(tone, second - first, first, offset_x, offset_y)


def rgb(colour: int) -> Floats:
    return np.array(list(colour.to_bytes(3, "big")), np.float64)


def mix(below: Floats | int, above: Floats | int, share: Floats | NDArray[np.bool_]) -> Floats:
    """Colours are 0xRRGGBB or [..., 3]. The share is clipped to 0..1."""
    first, second = (rgb(colour) if isinstance(colour, int) else colour for colour in (below, above))
    mixed: Floats = first + (second - first) * np.clip(share * 1.0, 0, 1)[..., None]
    return mixed


def lit(colours: Floats, brightness: Floats) -> Floats:
    return colours * brightness[..., None]


def _inner(x: Integers, y: Integers) -> Floats:
    """0 at a cell's edge, 1 in its middle."""
    share: Floats = np.clip((30 - np.sqrt((x % 64 - 32) ** 2 + (y % 64 - 32) ** 2)) / 14, 0, 1)
    return share


def _stones(ground: Floats, x: Integers, y: Integers, colour: int, share: Floats, seed: int) -> Floats:
    """Pebbles on some of the plates of a fine pattern, lit from the left, each with its shadow."""
    piece = plates(x, y, 16, seed)
    present, size = piece.tone < share, 2.6 + 3 * (piece.tone * 97 % 1)
    shadow = present & ((piece.offset_x - 2.5) ** 2 + (piece.offset_y - 1) ** 2 < size * size)
    stone = lit(mix(ground, colour, present), 1.02 - 0.05 * piece.offset_x - 0.02 * piece.offset_y)
    return mix(lit(ground, 1 - 0.3 * shadow), stone, present & (piece.distance < size))


def _cracks(ground: Floats, x: Integers, y: Integers, colour: int, where: Floats, seed: int) -> Floats:
    wobble = (8 * clouds(x, y, 8, seed)).astype(np.int64)
    return mix(ground, colour, np.clip(1.5 - plates(x + wobble, y - wobble, 32, seed).gap / 2, 0, 1) * where)


def grass(x: Integers, y: Integers, variant: int) -> Floats:
    lush = 0.15 + 0.25 * clouds(x, y, 32, 1) + 0.45 * clouds(x, y, 12, 2)
    ground = mix(0x488038, 0x7CAC48, lush * 1.5 - 0.25)
    patch = _inner(x, y) * clouds(x, y, 12, 3 + variant)
    ground = mix(ground, (0x548C3C, 0xA0B450, 0x3C7438, 0x909854)[variant], patch * 0.9)
    # A blade stands on its root, so it covers the pixels straight above: two units back on each axis.
    for height, brightness in ((-1, 0.78), (0, 0.9), (1, 1.1), (2, 1.24)):
        ground = lit(ground, np.where(specks(x + 2 * height, y + 2 * height, 1, 9) < 0.06, brightness, 1))
    return _stones(ground, x, y, 0xA0A090, np.where(_inner(x, y) > 0.3, 0.16, 0), 7) if variant == 3 else ground


def dirt(x: Integers, y: Integers, variant: int) -> Floats:
    ground = mix(0x8C6C44, 0xB4925C, 0.6 * clouds(x, y, 32, 11) + 0.4 * clouds(x, y, 8, 12))
    ground = lit(ground, 1 + 0.25 * (clouds(x, y, 6, 13) - clouds(x - 2, y - 1, 6, 13)))
    return _stones(ground, x, y, 0xBCB098, 0.16 + 0.25 * variant * (_inner(x, y) > 0), 14)


def water(x: Integers, y: Integers, variant: int) -> Floats:
    wobble = (12 * clouds(x, y, 16, 21)).astype(np.int64)
    ground = mix(0x205888, 0x3484A8, clouds(x, y, 48, 22))
    ripple = np.clip(1 - plates(x + wobble, y + wobble, 32, 23).gap / 4, 0, 1)
    return mix(ground, 0xA0D8E8, ripple * clouds(x, y, 24, 24) ** 2 * 0.9)


def flagstone(x: Integers, y: Integers, variant: int) -> Floats:
    """Slabs of a quarter, a half or a whole cell."""
    cut = specks(x, y, 64, 30 + variant)
    width, depth = np.where(cut < 0.8, 32, 64), np.where((cut < 0.55) | (cut > 0.9), 32, 64)
    across, along = x % width, y % depth
    ground = mix(0x8C806C, 0xB0A48C, scatter(x % 192 - across, y % 192 - along, 31 + variant))
    ground = lit(ground, 0.86 + 0.18 * clouds(x, y, 16, 32) + 0.1 * clouds(x, y, 4, 33))
    bevel = 1 + 0.2 * ((across < 5) | (along < 4)) - 0.18 * ((across >= width - 3) | (along >= depth - 2))
    ground = lit(ground, bevel)
    if variant == 2:
        ground = _cracks(ground, x, y, 0x484034, _inner(x, y) * 1.2, 34)
    if variant == 3:
        ground = mix(ground, 0x688450, _inner(x, y) * (clouds(x, y, 12, 35) * 2 - 0.7))
    return mix(ground, 0x50483C, (across < 2) | (along < 2))


def mosaic(x: Integers, y: Integers, variant: int) -> Floats:
    across, along = np.abs(x % 64 // 8 * 2 - 7), np.abs(y % 64 // 8 * 2 - 7)
    ground = mix(0x905050, 0x546080, np.maximum(across, along) == 7)
    ground = mix(ground, 0xC0A878, across + along == (6, 2)[variant])
    ground = lit(ground, 0.85 + 0.3 * specks(x, y, 8, 41))
    return lit(ground, 1 - 0.3 * ((x % 8 == 0) | (y % 8 == 0)))


def slime(x: Integers, y: Integers, variant: int) -> Floats:
    ground = mix(0x1C6C34, 0x68C838, 1.4 * clouds(x, y, 24, 51) * clouds(x, y, 12, 52) + 0.1)
    bubble = plates(x, y, 24, 53)
    return mix(ground, 0xC0F880, (bubble.tone < 0.5) * (1 - np.abs(bubble.distance - 2 - 9 * bubble.tone) / 1.6))


def ash(x: Integers, y: Integers, variant: int) -> Floats:
    ground = mix(0x685450, 0x948074, 0.55 * clouds(x, y, 48, 61) + 0.45 * clouds(x, y, 12, 62))
    ground = lit(ground, 1 + 0.3 * (clouds(x, y, 8, 63) - clouds(x - 2, y - 1, 8, 63)))
    ground = _cracks(ground, x, y, 0x342830, np.clip(clouds(x, y, 32, 64) * 2 - 0.7, 0, 0.8), 65)
    if variant == 1:
        return _cracks(ground, x, y, 0xC85820, _inner(x, y) * (clouds(x, y, 24, 68) > 0.55), 65)
    if variant == 2:
        return mix(ground, 0x988880, _inner(x, y) * clouds(x, y, 12, 66) * 0.6)
    return _stones(ground, x, y, 0x40383E, np.where(_inner(x, y) > 0.2, 0.4, 0), 67) if variant else ground


def cinders(x: Integers, y: Integers, variant: int) -> Floats:
    piece = plates(x, y, 24, 71)
    ground = lit(mix(0x382C34, 0x544044, piece.tone), 1 - 0.016 * piece.offset_x)
    heat = clouds(x, y, 32, 72) * 1.5 - 0.5 + 0.4 * variant * _inner(x, y)
    return mix(ground, mix(0x201418, 0xC04818, heat), 1.4 - piece.gap / 2)


def lava(x: Integers, y: Integers, variant: int) -> Floats:
    wobble = (10 * clouds(x, y, 12, 81)).astype(np.int64)
    piece = plates(x + wobble, y - wobble, 32, 82)
    flow = mix(0xF05810, 0xFFD050, (1 - piece.gap / 7) * (0.3 + clouds(x, y, 24, 83)))
    return mix(flow, mix(0xE04810, 0x601814, piece.tone * 1.6 - 0.3), (piece.gap - 3) / 9)


def steps(tread: Floats, up: Integers, edging: int) -> Floats:
    """Four steps across a ramp. `up` is the distance from its foot."""
    within = up % 16
    ground = mix(lit(tread, 1.12 - 0.012 * within), edging, (within >= 5) & (within < 8))
    return lit(ground, np.where(within < 5, 0.52, 1))


def rock_face(column: Integers, row: Integers, dark: int, pale: int, lip: int) -> Floats:
    """A cliff, by pixel from its top edge, with the ground above hanging over it."""
    x, y = 2 * column, row
    piece = plates(x, y, 24, 91)
    rock = lit(mix(dark, pale, piece.tone), 1 - 0.022 * piece.offset_x - 0.014 * piece.offset_y)
    rock = lit(rock, (0.5 + 0.5 * np.clip(piece.gap / 3.5, 0, 1)) * (0.85 + 0.3 * clouds(x // 4, 3 * y, 6, 92)))
    overhang = 1.5 + 4 * clouds(x, 0 * y, 6, 93)
    return mix(lit(rock, 1 - 0.35 * (row < overhang + 2)), lip, row < overhang)


def masonry_face(column: Integers, row: Integers, dark: int, pale: int, lip: int) -> Floats:
    course, within = np.divmod(row + 3, 7)
    brick, along = np.divmod(column + 8 * (course % 2), 16)
    wall = lit(mix(dark, pale, scatter(brick % 6, course, 95)), 1 + 0.18 * (within == 1))
    return mix(lit(wall, 1 - 0.5 * ((within == 0) | (along == 0))), lip, row < 4)
