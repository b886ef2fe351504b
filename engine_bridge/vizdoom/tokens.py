"""ViZDoom's tokens: whatever can move, the walls nearest to it, and where it goes next."""

import numpy as np

from ..records import Rows
from ..tokens.declaration import Flags, Input, Near, Target, Tokens, TokenTable
from ..tokens.maps import Lines
from .declaration import BARRIERS, CATEGORIES, FULL_ANGLE, FULL_TURN, UNIT

_MOVERS = ("Self", "Player", "Monster", "Explosive")
_CAN_MOVE = np.isin(CATEGORIES, _MOVERS)
_VELOCITY = ("velocity_x", "velocity_y", "velocity_z")
_TURN_STEPS = 256
"""Angles are read in this many steps to a circle."""


def _can_move(entities: Rows) -> Flags:
    flags: Flags = _CAN_MOVE[entities["category"]]
    return flags


def _is_barrier(lines: Rows) -> Flags:
    flags: Flags = lines["barrier"] != BARRIERS.index("none")
    return flags


TOKENS = Tokens(
    (
        TokenTable(
            "entities",
            inputs=(
                *("kind", "category", "move", "strafe"),
                *(Input(flag, classes=2) for flag in ("dead", "run", "attack", "on_ground")),
                *(Input(name, unit=UNIT) for name in _VELOCITY),
                Input("angle", unit=FULL_ANGLE / _TURN_STEPS),
                Input("turn", unit=FULL_TURN / _TURN_STEPS),
            ),
            targets=(
                *(Target(axis, "real", change=True, unit=UNIT, weight=4) for axis in "xy"),
                *(Target(name, "real", change=True, unit=UNIT) for name in ("z", *_VELOCITY)),
                Target("angle", "real", change=True, unit=FULL_ANGLE / _TURN_STEPS, period=FULL_ANGLE, weight=0.25),
                Target("dead", "class", classes=2),
            ),
            unit=UNIT,
            past=("angle",),
            near=(Near("entities", within=128, most=4),),
            relative=(Input("z", unit=UNIT),),
            map=Lines(("x1", "y1", "x2", "y2"), ("barrier",), UNIT, where=_is_barrier),
            where=_can_move,
            velocity=("velocity_x", "velocity_y"),
        ),
    )
)
