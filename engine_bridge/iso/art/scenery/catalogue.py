"""Makes the sheets of every environment's looks."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ...geometry import CELL, CELL_HEIGHT, CELL_WIDTH, STEP_X, STEP_Y
from ...looks import THEMES, Theme
from ..glows import Glows
from ..portraits import Model
from ..sheets import Sheet, Sprite, make_sheet
from ..solids import Floats, Joint
from . import grounds
from .noise import Integers, clouds, lit, mix, specks
from .props import PROPS

_CLIFF_ROWS = 64
_PROP_VARIANTS = 5
_GROUND_COLOURS = 32
_RADIANCE_REACH = 44


class Land(NamedTuple):
    face: Callable[[Integers, Integers, int, int, int], Floats]
    rock: tuple[int, int]
    lip: int
    """What hangs over a cliff's face."""
    rim: int
    """The line along a cliff's edge, and along a step's."""
    tread: str
    """The ground that ramps are made of."""
    soft_edges: bool
    """Whether plain ground spills over paths, and both over the liquid."""


_LANDS = {
    "meadow": Land(grounds.rock_face, (0x84684C, 0xB8A080), 0x5C8C3C, 0xBCC878, "dirt", True),
    "crypt": Land(grounds.masonry_face, (0x646880, 0x8C8CA0), 0xB8AC94, 0xD0C4AC, "flagstone", False),
    "caldera": Land(grounds.rock_face, (0x603830, 0x9C604C), 0x887068, 0xB09484, "ash", True),
}


def scenery_sheets() -> Iterator[tuple[str, Sheet]]:
    x, y = _block_positions()
    fringe = 22 + 70 * clouds(x, y, 16, 1) + 26 * specks(x, y, 3, 2)
    yield "mark/fringe", make_sheet(_textures(mix(0, 0xFF0000, fringe / 255)))
    for environment, theme in THEMES.items():
        land, cliff = _LANDS[environment], f"cliff/{environment}"
        yield cliff, make_sheet(_textures(_cliffs(land)), colours=64)
        for look, layer in _layers(theme, land).items():
            stem, _, variant = look.partition("_")
            tiles = _textures(getattr(grounds, stem)(x, y, int(variant or 0)))
            yield f"ground/{environment}/{look}", make_sheet(tiles, colours=_GROUND_COLOURS, layer=layer, cliff=cliff)
        yield f"ground/{environment}/{theme.ramp}", make_sheet(_ramps(land, x[0], y[0]), 8, colours=64, cliff=cliff)
        for look in (*theme.walls, *theme.solids, *theme.decorations):
            figure, shadow = _prop(look, theme)
            yield f"prop/{environment}/{look}", figure
            yield f"shadow/{environment}/{look}", shadow


def _layers(theme: Theme, land: Land) -> dict[str, int]:
    """Ground spills over its neighbours of a lower layer."""
    plain = 3 if land.soft_edges else 2
    return {theme.liquid: 1, **dict.fromkeys(theme.paths, 2), **dict.fromkeys(theme.grounds, plain)}


def _block_positions() -> tuple[Integers, Integers]:
    """The world position under each pixel of the nine tiles of a block, [tile, row, column]."""
    tile, row, column = np.mgrid[:9, :CELL_HEIGHT, :CELL_WIDTH]
    across = column - CELL_WIDTH // 2
    return tile % 3 * CELL + 2 * row + across + 1, tile // 3 * CELL + 2 * row - across


def _textures(colours: Floats) -> list[Sprite]:
    opaque = np.concatenate([np.clip(colours, 0, 255), np.full((*colours.shape[:-1], 1), 255)], -1)
    return [Sprite(pixels, (0, 0)) for pixels in opaque.astype(np.uint8)]


def _cliffs(land: Land) -> Floats:
    """Three textures that join from left to right. The left half of each faces the sun; row 0 is the rim."""
    which, row, column = np.mgrid[:3, :_CLIFF_ROWS, :CELL_WIDTH]
    face = land.face(column + which * CELL_WIDTH // 2, row, *land.rock, land.lip)
    return mix(lit(face, np.where(column < CELL_WIDTH // 2, 1, 0.66)), land.rim, row == 0)


def _ramps(land: Land, x: Integers, y: Integers) -> list[Sprite]:
    tread = getattr(grounds, land.tread)(x, y, 0)
    climbs = [x * step_x + y * step_y for step_x, step_y in zip(STEP_X, STEP_Y, strict=True)]
    return _textures(np.stack([grounds.steps(tread, up, land.rim) for up in climbs]))


def _prop(look: str, theme: Theme) -> tuple[Sheet, Sheet]:
    prop, is_wall, is_flat = PROPS[look], look in theme.walls, look in theme.decorations
    sprites, shadows = [], []
    for variant in range(_PROP_VARIANTS):
        root = Joint()
        prop.build(root, np.random.RandomState(variant))
        model = Model(root)
        sprites.append(model.portrait(outline=0 if is_wall or is_flat else 0.55))
        shadows.append(_radiance(prop.radiance) if prop.radiance else model.shadow(64 if is_flat or is_wall else 104))
    return make_sheet(sprites, colours=48, flat=int(is_flat), encloses=int(is_wall)), make_sheet(shadows, colours=16)


def _radiance(colour: int) -> Sprite:
    pool = Glows(_RADIANCE_REACH)
    forward, left = pool.ground()
    return pool.wash(1 - np.sqrt(forward**2 + left**2) / _RADIANCE_REACH, colour, shine=1).sprite(faintest=0.02)
