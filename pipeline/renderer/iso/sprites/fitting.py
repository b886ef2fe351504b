"""The kernels that fit sprites and textures to one frame.

The frame is drawn from back to front, as the compositor would, and its error is handed back from front to back. At
each pixel a layer takes a share of the error in proportion to how much it shows and how uncertain it still is, as in a
Kalman filter. So a new sprite is learned from a few sightings, and disturbs no known one beneath it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .....engine_bridge.compilation import Record, kernel, subkernel
from .....engine_bridge.protocol import Pixels
from .....engine_bridge.records import Rows

SIDE = 16
"""Sprites are kept in square blocks of this many pixels a side, and only where they show."""
NOISE = 0.25
"""The uncertainty of what no layer explains, where a block that was never seen has 1."""
_LEAST_UNCERTAINTY, _SETTLING = 0.03, 2.0
_BACKGROUND_SPREAD = 3 * 30.0**2
_PLAINLY_DIFFERENT = 3 * 16.0**2
_OUTLIER = 3 * 12.0**2
_TEXEL_MEMORY = 30.0
_UNCERTAINTY, _SHOWING = 3, 4

Floats = NDArray[np.float32]

PLACED = np.dtype(
    [(name, "i4") for name in ("sprite", "x", "y", "lowest", "level", "foot", "raises")]
    + [(name, "f4") for name in ("through", "light", "red", "green", "blue", "uncertainty", "solid", "share")]
)
"""A sprite on the screen. It shows over scenery from `lowest` up to `level`, or at a row up to `foot` less the row.
Elsewhere the share `through` shows. Its colour is scaled by `light`, and a tint is added where it is opaque.
The copies of a sprite in one frame each correct at most their `share`, or together they would overshoot."""
VISIT = np.dtype([(name, "i4") for name in ("placed", "block", "x", "y", "left", "top", "right", "bottom")])
"""A block on the screen, and the box that its pixels must be in."""


class Blocks(NamedTuple):
    pixels: NDArray[np.uint8]
    """[block, row, column, premultiplied RGBA]"""
    sightings: Floats
    backgrounds: Floats
    """[block, RGB]: the mean colour behind it. Only a background that differs from it tells alpha from colour."""


class Picture(NamedTuple):
    planes: Floats
    """[row, column, 5]: colour, uncertainty, and how much of the layer in hand shows."""
    heights: NDArray[np.uint8]
    errors: Floats
    """[row, column]: squared, and summed over the colours."""
    behind: Floats
    """[visit, row, column, 4]: the colour behind a block, and how far scenery lets it through."""


@subkernel
def _uncertainty(blocks: Blocks, block: int, placed: Record) -> float:
    return float(max(placed.uncertainty / (1 + blocks.sightings[block] / _SETTLING), _LEAST_UNCERTAINTY))


@kernel
def draw_blocks(picture: Picture, blocks: Blocks, placed: Rows, visits: Rows) -> None:
    for number in range(len(visits)):
        visit = visits[number]
        sprite = placed[visit.placed]
        uncertainty = np.float32(_uncertainty(blocks, visit.block, sprite))
        for y in range(visit.top, visit.bottom):
            highest = max(sprite.level, sprite.foot - (y - sprite.y))
            for x in range(visit.left, visit.right):
                pixel, own = picture.planes[y, x], blocks.pixels[visit.block, y - visit.y, x - visit.x]
                kept = picture.behind[number, y - visit.y, x - visit.x]
                shown = np.float32(1) if sprite.lowest <= picture.heights[y, x] <= highest else sprite.through
                kept[0], kept[1], kept[2], kept[3] = pixel[0], pixel[1], pixel[2], shown
                alpha, light = shown * own[3] * np.float32(1 / 255), shown * sprite.light
                pixel[0] += light * own[0] + alpha * (sprite.red - pixel[0])
                pixel[1] += light * own[1] + alpha * (sprite.green - pixel[1])
                pixel[2] += light * own[2] + alpha * (sprite.blue - pixel[2])
                pixel[_UNCERTAINTY] = pixel[_UNCERTAINTY] * (1 - alpha) * (1 - alpha) + uncertainty * shown * shown
                if sprite.raises and alpha >= 0.5:
                    picture.heights[y, x] = min(highest, 255)


@kernel
def compare(picture: Picture, truth: Pixels, counts: NDArray[np.bool_]) -> None:
    """Leaves the error in place of the colour. Pixels that do not count have none, and nothing shows there."""
    planes = picture.planes
    for y in range(truth.shape[0]):
        for x in range(truth.shape[1]):
            weight, total = np.float32(counts[y, x]), np.float32(0)
            for channel in range(3):
                error = weight * (truth[y, x, channel] - planes[y, x, channel])
                planes[y, x, channel] = error
                total += error * error
            picture.errors[y, x], planes[y, x, _SHOWING] = total, weight
            planes[y, x, _UNCERTAINTY] += NOISE


@kernel
def correct_blocks(picture: Picture, blocks: Blocks, placed: Rows, visits: Rows, misfits: Floats) -> None:
    """Adds to each placed sprite's `misfits` how much of it shows, and the squared error there."""
    for number in range(len(visits) - 1, -1, -1):
        visit = visits[number]
        _note_background(blocks, visit, picture.behind[number])
        _correct_block(picture, blocks, placed[visit.placed], visit, picture.behind[number], misfits[visit.placed])


@subkernel
def _note_background(blocks: Blocks, visit: Record, behind: Floats) -> None:
    red = green = blue = np.float32(0)
    for y in range(visit.top - visit.y, visit.bottom - visit.y):
        for x in range(visit.left - visit.x, visit.right - visit.x):
            red, green, blue = red + behind[y, x, 0], green + behind[y, x, 1], blue + behind[y, x, 2]
    mean, area = blocks.backgrounds[visit.block], (visit.bottom - visit.top) * (visit.right - visit.left)
    share = 1 / (1 + min(blocks.sightings[visit.block], 16))
    for channel, total in enumerate((red, green, blue)):
        mean[channel] += share * (total / area - mean[channel])


@subkernel
def _correct_block(
    picture: Picture, blocks: Blocks, sprite: Record, visit: Record, behind: Floats, misfit: Floats
) -> None:
    uncertainty, mean = np.float32(_uncertainty(blocks, visit.block, sprite)), blocks.backgrounds[visit.block]
    # Rounding up or down by turns lets a byte follow steps of less than one.
    rounding, sighting = np.float32((blocks.sightings[visit.block] * 61.8 + visit.x * 0.618) % 1), np.float32(0)
    # Until backgrounds have told, a solid thing is taken to be opaque where it differs from them, and else clear.
    trust = np.float32(sprite.solid / (1 + blocks.sightings[visit.block] / _SETTLING) ** 2)
    for y in range(visit.top, visit.bottom):
        for x in range(visit.left, visit.right):
            pixel, own = picture.planes[y, x], blocks.pixels[visit.block, y - visit.y, x - visit.x]
            below = behind[y - visit.y, x - visit.x]
            alpha, showing = own[3] * np.float32(1 / 255), pixel[_SHOWING] * below[3]
            pixel[_SHOWING] *= 1 - alpha * below[3]
            if below[3] < 1 or showing < 0.1:
                continue
            sighting += showing
            misfit[0] += showing * alpha
            misfit[1] += showing * alpha * picture.errors[y, x]
            gain = min(showing * uncertainty / pixel[_UNCERTAINTY], sprite.share)
            red, green, blue = gain * pixel[0], gain * pixel[1], gain * pixel[2]
            odd = below[0] - mean[0], below[1] - mean[1], below[2] - mean[2]
            thicker = -(red * odd[0] + green * odd[1] + blue * odd[2]) / (np.float32(_BACKGROUND_SPREAD) + _length(odd))
            under = below[0] - sprite.red, below[1] - sprite.green, below[2] - sprite.blue
            adds = (
                sprite.light * own[0] - alpha * under[0] + red,
                sprite.light * own[1] - alpha * under[1] + green,
                sprite.light * own[2] - alpha * under[2] + blue,
            )
            opaque = min(_length(adds) * np.float32(1 / _PLAINLY_DIFFERENT), np.float32(1))
            likelier = trust * min(gain * np.float32(1 + NOISE), showing) * (opaque - alpha)
            own[3] = _byte(255 * (alpha + thicker + likelier) + rounding)
            # Whatever alpha became, the colour makes up the rest of this layer's share.
            alpha = own[3] * np.float32(1 / 255)
            for channel in range(3):
                own[channel] = _byte((adds[channel] + alpha * under[channel]) / sprite.light + rounding)
    area = max((visit.bottom - visit.top) * (visit.right - visit.left), 2 * SIDE)
    blocks.sightings[visit.block] += sprite.share * sighting / area


@subkernel
def _length(colour: tuple[np.float32, np.float32, np.float32]) -> np.float32:
    """Squared."""
    return colour[0] * colour[0] + colour[1] * colour[1] + colour[2] * colour[2]


@subkernel
def _byte(value: float) -> int:
    return int(min(max(value, 0.0), 255.0))


@kernel
def draw_scenery(picture: Picture, scenery: Pixels) -> None:
    """Begins a picture with what is no longer being learned."""
    for y in range(scenery.shape[0]):
        for x in range(scenery.shape[1]):
            for channel in range(3):
                picture.planes[y, x, channel] = scenery[y, x, channel]
            picture.planes[y, x, _UNCERTAINTY] = 0


@kernel
def draw_texels(picture: Picture, texels: Floats, numbers: NDArray[np.int32], lights: Floats) -> None:
    """Begins a picture with terrain. `texels` are [number, RGB and how much was seen]."""
    for y in range(numbers.shape[0]):
        for x in range(numbers.shape[1]):
            for channel in range(3):
                picture.planes[y, x, channel] = lights[y, x] * texels[numbers[y, x], channel]
            picture.planes[y, x, _UNCERTAINTY] = 0


@kernel
def correct_texels(picture: Picture, texels: Floats, drawn: Floats, numbers: NDArray[np.int32], lights: Floats) -> None:
    """Each is a running mean of what it should have been, in which outliers count little. `drawn` is their copy."""
    for y in range(numbers.shape[0]):
        for x in range(numbers.shape[1]):
            pixel, number = picture.planes[y, x], numbers[y, x]
            if number == 0 or pixel[_SHOWING] < 0.5 or lights[y, x] < 0.2:
                continue
            texel, gain = texels[number], 1 / (pixel[_SHOWING] * lights[y, x])
            weight = pixel[_SHOWING] ** 2 * NOISE / pixel[_UNCERTAINTY] / (1 + picture.errors[y, x] / _OUTLIER)
            texel[3] = min(texel[3] + weight, _TEXEL_MEMORY)
            for channel in range(3):
                texel[channel] += weight / texel[3] * (drawn[number, channel] + gain * pixel[channel] - texel[channel])
