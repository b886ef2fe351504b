"""The models of a door and of a cracked wall. Each is built at a share of its way from shut to open."""

from collections.abc import Mapping

import numpy as np

from .glows import Glows
from .models import Joint, Model, Paint
from .scenery import HALF_CELL
from .sheets import Sheet, make_sheet

_PLANK, _POST, _IRON = Paint(0xD89040, glow=0.45, grain=0.08), Paint(0x5C3C24, grain=0.1), Paint(0x384050, gloss=0.5)
_BRICK, _CRACK = Paint(0xC8A478, grain=0.06), Paint(0x281C18)
_PLANKS = 6
_OPENING = (0, 0.15, 0.4, 0.65, 0.85, 1)
_HEIGHT = 52


def barrier_sheets(model: str, phases: Mapping[str, int]) -> tuple[Sheet, Sheet]:
    """Its figure and its shadow. It opens as it dies, and looks the same from behind."""
    models = []
    for opened in _OPENING:
        {"door": door, "cracked_wall": cracked_wall}[model](root := Joint(), opened)
        models.append(Model(root))
    sides = [[each.render(facing, outline=0.55) for each in models] for facing in (1, 3)]
    animations = {mode: [0] * count for mode, count in phases.items()}
    animations["death"] = [min(1 + phase, len(models) - 1) for phase in range(phases["death"])]
    return (
        make_sheet(
            [sprite for facing in range(8) for sprite in sides[facing // 2 % 2]], 8, animations, 64, height=_HEIGHT
        ),
        make_sheet([Glows(24).disc(18, 0, 0.25).sprite()]),
    )


def door(root: Joint, opened: float) -> None:
    """It sinks between its posts. Leaves that swung would fill as much of the picture open as shut."""
    half, top = HALF_CELL - 2.5, 2 + (_HEIGHT - 8) * (1 - opened)
    for side in (-1, 1):
        root.box(_POST, (3.5, 2.5, 25), (0, side * half, 25)).ball(_IRON, 3.2, (0, side * half, _HEIGHT))
    for plank in range(_PLANKS):
        paint, across = _PLANK.shaded((0.9, 1.05, 0.97)[plank % 3]), (2 * plank + 1) * half / _PLANKS - half
        root.box(paint, (2, half / _PLANKS - 0.3, top / 2), (0, across, top / 2))
    for depth in (depth for depth in (9, 35) if depth < top):
        root.box(_IRON, (2.5, half, 1.6), (0, 0, top - depth))
    if top > 22:
        root.ball(Paint(0xF0C848, gloss=0.6), (4, 2.6, 2.6), (0, 0, top - 22))


def cracked_wall(root: Joint, opened: float) -> None:
    """Loose bricks, which fall into a low heap."""
    random, half = np.random.RandomState(0), HALF_CELL / 3
    if not opened:
        root.box(_CRACK, (HALF_CELL - 3, HALF_CELL - 3, 18), (0, 0, 18))
    for x, y, course in np.ndindex(3, 3, 4):
        lean, turn, shade = random.uniform(-1, 1), random.uniform(-1, 1), random.uniform(0.75, 1.1)
        place = (np.array([x, y]) - 1) * 2 * half + random.uniform(-1, 1, 2) * (0.8 + 6 * opened)
        brick = root.moved(place[0], place[1], (5 + 10 * course) * (1 - opened) + opened).yawed(
            turn * (5 + 60 * opened)
        )
        brick = brick.rolled(lean * (3 + 25 * opened)).scaled(1 - opened * random.uniform(0.5, 0.8))
        brick.box(_BRICK.shaded(shade), (half - 0.9, half - 0.9, 4.3))
