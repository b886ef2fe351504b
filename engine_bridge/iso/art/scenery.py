"""The models of props, and the sheets of every environment's ground, cliffs and props.

Props are duller than any figure, and have no eyes and no dark outline.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState

from ..geometry import CELL, CELL_HEIGHT, CELL_WIDTH, STEP_X, STEP_Y
from ..looks import THEMES, Theme
from . import grounds
from .glows import Glows, around
from .grounds import Integers, clouds, lit, mix, specks
from .models import Floats, Joint, Model, Paint
from .sheets import Sheet, Sprite, make_sheet

HALF_CELL = 22.7
_STONE, _MASONRY = Paint(0x8C8C88, grain=0.08), Paint(0x8890AC, grain=0.04)
_BASALT, _BARK = Paint(0x50485A, gloss=0.15, grain=0.07), Paint(0x644428, grain=0.15)
_FLAME, _FLAME_HEART = Paint(0xFF7820, glow=1), Paint(0xFFE070, glow=1)


class Prop(NamedTuple):
    build: Callable[[Joint, RandomState], None]
    radiance: int = 0
    """The colour of the light that it casts on the ground, if any."""


def _spots(root: Joint, random: RandomState, count: int, spread: float) -> list[Joint]:
    """Places around the middle, each turned its own way."""
    return [
        root.moved(*around(random.uniform(0, 360), spread * ((number + 0.3) / count) ** 0.5)).yawed(
            random.uniform(0, 360)
        )
        for number in range(count)
    ]


def _lump(at: Joint, random: RandomState, paint: Paint, size: float, height: float) -> None:
    """A faceted rock: boxes through one another."""
    for _ in range(4):
        tilted = at.yawed(random.uniform(0, 90)).pitched(random.uniform(-24, 24)).rolled(random.uniform(-24, 24))
        tilted.box(paint.shaded(random.uniform(0.88, 1.1)), (size, size * 0.85, height * random.uniform(0.75, 1)))


def _crag(mossy: bool) -> Prop:
    def build(root: Joint, random: RandomState) -> None:
        for x, y in ((-11, -11), (11, -11), (-11, 11), (11, 11)):
            _lump(root.moved(x, y, 4), random, _STONE.shaded(0.92), 9, random.uniform(10, 19))
        _lump(root.moved(z=16), random, _STONE, 11, 17 if mossy else 24)
        for spot in _spots(root.moved(z=22), random, 9 * mossy, 17):
            spot.ball(Paint(0x5C8438, grain=0.2), (7, 6, 4), (0, 0, random.uniform(0, 8)))

    return Prop(build)


def pine(root: Joint, random: RandomState) -> None:
    root.cone(_BARK, (0, 0, 0), (0, 0, 30), 5, 3)
    needles = Paint(0x2C6448, grain=0.2).shaded(random.uniform(0.9, 1.15))
    for tier, radius in enumerate((24, 20, 16, 11.5, 7)):
        base = 17 + 13 * tier
        root.cone(needles.shaded(0.8 + 0.08 * tier), (0, 0, base), (0, 0, base + 19), radius * 0.8)
        for turn in range(0, 360, 30):
            tip = around(turn + random.uniform(-10, 10), radius + random.uniform(0, 4), base - 3)
            root.cone(
                needles.shaded(random.uniform(0.85, 1.2) + 0.07 * tier),
                around(turn, radius * 0.2, base + 9),
                tip,
                radius / 4,
            )


def oak(root: Joint, random: RandomState) -> None:
    root.cone(_BARK, (0, 0, 0), (1, 0, 42), 6.5, 4)
    for turn in range(10, 360, 72):
        root.cone(_BARK, (0, 0, 7), around(turn, 14, -1), 4, 1).cone(_BARK, (0, 0, 26), around(turn, 17, 46), 3, 1.5)
    leaves = Paint((0x4C8C34, 0x5C9430, 0x40803C)[random.randint(3)], grain=0.22)
    root.ball(leaves.shaded(0.6), (22, 22, 16), (0, 0, 56))
    for _ in range(130):
        up = random.uniform(-0.6, 1)
        place = around(random.uniform(0, 360), 25 * (1 - up * up) ** 0.5 * random.uniform(0.85, 1.08), 56 + 19 * up)
        size = random.uniform(4, 7)
        root.ball(leaves.shaded(random.uniform(0.85, 1.1) + 0.18 * up), (size, size, size * 0.75), place)


def boulder(root: Joint, random: RandomState) -> None:
    _lump(root.moved(z=6), random, _STONE.shaded(1.08), 13, 15)
    for turn in range(0, 360, 120):
        _lump(root.moved(*around(turn + random.uniform(0, 80), 17)), random, _STONE, 5, 6)


def flowers(root: Joint, random: RandomState) -> None:
    petals = Paint((0xF0F0E0, 0xF0D048, 0xB090E0)[random.randint(3)], glow=0.5)
    for spot in _spots(root, random, 10, 16):
        height = random.uniform(4, 8)
        spot.cone(Paint(0x4C9038), (0, 0, 0), (0, 0, height), 1.2, 0.4).ball(petals, (2.1, 2.1, 1.2), (0, 0, height))
        spot.ball(Paint(0xE89020), 0.9, (0, 0, height + 1))


def tall_grass(root: Joint, random: RandomState) -> None:
    for spot in _spots(root, random, 36, 14):
        blade = Paint(0x88B048, glow=0.3).shaded(random.uniform(0.7, 1.15))
        spot.cone(blade, (0, 0, 0), (random.uniform(1, 6), 0, random.uniform(8, 16)), 1.2)


def mushrooms(root: Joint, random: RandomState) -> None:
    for spot in _spots(root, random, 4, 13):
        spot = spot.scaled(random.uniform(0.7, 1.1)).rod(Paint(0xE8DCC0), (0, 0, 0), (0, 0, 6), 1.4)
        spot.ball(Paint(0xB85838), (4.4, 4.4, 2.4), (0, 0, 6.5)).ball(Paint(0xF0E8D8), 1, (1.5, 0, 8.2))


def _wall(buttressed: bool) -> Prop:
    def build(root: Joint, random: RandomState) -> None:
        root.box(_MASONRY.shaded(0.4), (HALF_CELL - 0.3, HALF_CELL - 0.3, 16), (0, 0, 16))
        for face in (root, root.yawed(-90)):
            for course in range(4):
                joints = (-1, -0.33, 0.33, 1) if course % 2 else (-1, -0.67, 0, 0.67, 1)
                for start, end in pairwise(joints):
                    brick = _MASONRY.shaded(random.uniform(0.78, 1.05))
                    size = (1, (end - start) / 2 * HALF_CELL - 0.7, 3.3)
                    face.box(brick, size, (HALF_CELL - 1, (start + end) / 2 * HALF_CELL, 4 + 8 * course))
            if buttressed:
                face.box(_MASONRY.shaded(1.12), (1.6, 4, 16), (HALF_CELL, 0, 16))
        for x, y in ((-1, -1), (1, -1), (-1, 1), (1, 1)):
            cap, half = Paint(0x3C405C, grain=0.04).shaded(random.uniform(0.9, 1.1)), HALF_CELL / 2
            root.box(cap, (half - 0.3, half - 0.3, 1.6), (x * half, y * half, 33.4))

    return Prop(build)


def pillar(root: Joint, random: RandomState) -> None:
    pale, height = _MASONRY.shaded(1.25), (62, 62, 38)[random.randint(3)]
    root.box(pale.shaded(0.85), (15, 15, 4), (0, 0, 3)).cone(pale, (0, 0, 7), (0, 0, 12), 13, 10)
    for turn in range(0, 360, 36):
        root.rod(pale, around(turn, 7, 8), around(turn, 7, height + random.uniform(-4, 3)), 2.8)
    root.rod(pale.shaded(0.8), (0, 0, 8), (0, 0, height - 2), 7)
    if height > 40:
        root.cone(pale, (0, 0, 58), (0, 0, 65), 9.5, 13).box(pale.shaded(0.9), (13, 13, 2.5), (0, 0, 67))


def tomb(root: Joint, random: RandomState) -> None:
    root, pale = root.yawed(90 * random.randint(2)), _MASONRY.shaded(1.2)
    root.box(_MASONRY.shaded(0.8), (21, 15, 2), (0, 0, 2)).box(_MASONRY, (18, 11.5, 8), (0, 0, 10))
    lid = root.moved(z=20).yawed(random.uniform(-8, 8)).box(pale, (20, 13, 2.2))
    lid.box(Paint(0xA89058, gloss=0.4), (13, 1.6, 0.6), (0, 0, 2.6)).box(Paint(0xA89058), (1.6, 7.5, 0.6), (5, 0, 2.6))


def brazier(root: Joint, random: RandomState) -> None:
    iron = Paint(0x54505C, gloss=0.4)
    root.box(_MASONRY, (14, 14, 3), (0, 0, 3)).cone(_MASONRY, (0, 0, 6), (0, 0, 20), 9, 6)
    root.cone(iron, (0, 0, 20), (0, 0, 28), 6, 14).ball(_FLAME.shaded(0.8), (12, 12, 2), (0, 0, 28))
    for spot in _spots(root.moved(z=28), random, 9, 9):
        spot.cone(_FLAME, (0, 0, 0), (2, 0, random.uniform(9, 20)), 4)
    root.cone(_FLAME, (0, 0, 28), (0, 0, 56), 6).cone(_FLAME_HEART, (6, -6, 30), (6, -6, 48), 4.5)


def _litter(paint: Paint, count: int) -> Callable[[Joint, RandomState], None]:
    def build(root: Joint, random: RandomState) -> None:
        for spot in _spots(root, random, count, 17):
            size = random.uniform(1.6, 3.6)
            _lump(spot, random, paint, size, size)

    return build


def candles(root: Joint, random: RandomState) -> None:
    for spot in _spots(root, random, 5, 11):
        height, wax = random.uniform(4, 11), Paint(0xE8D8B0, glow=0.4)
        spot.rod(wax, (0, 0, 0), (0, 0, height), 1.6).ball(wax, (3, 3, 0.8))
        spot.ball(_FLAME_HEART, (1.2, 1.2, 2.4), (0, 0, height + 2.6))


def moss(root: Joint, random: RandomState) -> None:
    for spot in _spots(root, random, 26, 17):
        size = random.uniform(2, 5)
        spot.ball(Paint(0x48683C, grain=0.25).shaded(random.uniform(0.8, 1.2)), (size, size, 1.2))


def _columns(tallest: float) -> Prop:
    def build(root: Joint, random: RandomState) -> None:
        for x in (-15, 0, 15):
            for y in (-15, 0, 15):
                height, rock = random.uniform(16, tallest) / 2, _BASALT.shaded(random.uniform(0.85, 1.25))
                column = root.moved(x, y, height).yawed(random.uniform(0, 60))
                for turn in (0, 60, 120):
                    column.yawed(turn).box(rock, (8, 4.62, height))

    return Prop(build)


def spire(root: Joint, random: RandomState) -> None:
    rock = Paint(0x845448, grain=0.1)
    for level in range(7):
        place = root.moved(random.uniform(-2, 2), random.uniform(-2, 2), 10 * level)
        _lump(place, random, rock.shaded(0.85 + 0.06 * level), 13 - 1.8 * level, 9)
    _lump(root.moved(*around(random.uniform(0, 360), 16)), random, rock, 5, 9)


def crystal(root: Joint, random: RandomState) -> None:
    _lump(root, random, _BASALT, 13, 5)
    for number, spot in enumerate(_spots(root, random, 6, 11)):
        gem = Paint(0xD84068, gloss=0.8, glow=0.4).shaded(random.uniform(0.85, 1.15))
        shard = spot.pitched(6 + 5 * number).scaled(1.2 - 0.11 * number)
        shard.box(gem, (4, 4, 17), (0, 0, 17)).cone(gem.shaded(1.25), (0, 0, 34), (0, 0, 45), 5)


def burnt_tree(root: Joint, random: RandomState) -> None:
    char = Paint(0x382C30, grain=0.2)
    root = root.yawed(random.uniform(0, 360)).limb(char, [(0, 0, 0), (2, 1, 24), (-2, 0, 48), (3, 2, 76)], 7.5, 0.8)
    for number in range(5):
        bough = root.yawed(137 * number).cone(char, (0, 0, 8), (17, 0, -1), 4, 1).moved(z=22 + 8 * number)
        bough.limb(char, [(0, 0, 0), (12 - number, 0, 6), (17 - number, 3, 18)], 3.2, 0.5)
        bough.cone(char, (11 - number, 0, 6), (23 - number, -4, 9), 1.6)
        root.yawed(137 * number).ball(_FLAME, (1, 1, 3.5), (6.4 - 0.55 * number, 0, 7 + 5 * number))


def embers(root: Joint, random: RandomState) -> None:
    _litter(_BASALT.shaded(0.7), 5)(root, random)
    for spot in _spots(root, random, 9, 14):
        spot.ball((_FLAME, _FLAME_HEART)[int(random.uniform() < 0.3)], random.uniform(1, 2.2))


def vent(root: Joint, random: RandomState) -> None:
    for turn in range(0, 360, 45):
        _lump(root.moved(*around(turn, 10)), random, Paint(0x6C5450, grain=0.1), 3.6, 4.5)
    root.ball(_FLAME, (8, 8, 2.5)).ball(_FLAME_HEART, (4, 4, 3.2))


PROPS = {
    "crag_0": _crag(mossy=False),
    "crag_1": _crag(mossy=True),
    "wall_0": _wall(buttressed=False),
    "wall_1": _wall(buttressed=True),
    "basalt_0": _columns(32),
    "basalt_1": _columns(46),
    "rubble": Prop(_litter(_MASONRY.shaded(1.1), 7)),
    "pebbles": Prop(_litter(Paint(0x88787C), 6)),
    "brazier": Prop(brazier, 0x703C10),
    "candles": Prop(candles, 0x40280C),
    "crystal": Prop(crystal, 0x48101C),
    "embers": Prop(embers, 0x381400),
    "vent": Prop(vent, 0x501C00),
    **{
        build.__name__: Prop(build)
        for build in (pine, oak, boulder, flowers, tall_grass, mushrooms, pillar, tomb, moss, spire, burnt_tree)
    },
}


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
        sprites.append(model.render(outline=0 if is_wall or is_flat else 0.55))
        shadows.append(_radiance(prop.radiance) if prop.radiance else model.shadow(64 if is_flat or is_wall else 104))
    return make_sheet(sprites, colours=48, flat=int(is_flat), encloses=int(is_wall)), make_sheet(shadows, colours=16)


def _radiance(colour: int) -> Sprite:
    pool = Glows(_RADIANCE_REACH)
    forward, left = pool.ground()
    return pool.wash(1 - np.sqrt(forward**2 + left**2) / _RADIANCE_REACH, colour, shine=1).sprite(faintest=0.02)
