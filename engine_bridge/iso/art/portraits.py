"""Pictures of a 3D model from the game's point of view, and of the shadow that it casts."""

import math

import numpy as np

from ...records import Rows
from .raster import NOTHING, PART, SURFACE, shade, trace
from .sheets import Sprite
from .solids import BALL, Floats, Joint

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

    def portrait(self, facing: int = ALONG_MAP_X, outline: float = 0.9) -> Sprite:
        surfaces, anchor = self._traced(_CAMERA @ ground_axes(facing))
        pixels = np.zeros((surfaces.shape[0] // 2, surfaces.shape[1] // 2, 4), np.uint8)
        shade(pixels, surfaces, self._parts, outline)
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
