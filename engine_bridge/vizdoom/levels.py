"""Reads a level's lines from its file, which takes no running game."""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..records import MapRecord, Rows
from ..seeds import stable_id
from .assets import home_of, read_lump
from .declaration import ARENA, BARRIERS, LINES, NAME

_PLAYER_HEIGHT, _HIGHEST_STEP = 56, 24
_NO_SIDE = 0xFFFF


class _Plan(NamedTuple):
    corners: NDArray[np.int64]
    """x and y."""
    lines: NDArray[np.int64]
    """Two corners, whether it blocks, and the front and back sides."""
    sector_of_side: NDArray[np.int64]
    sectors: NDArray[np.int64]
    """Floor, ceiling and light."""


def level_map(level: str, split: str) -> MapRecord:
    map_id = stable_id(NAME, level)
    return MapRecord(map_id, ARENA if level == ARENA else "freedoom", split, _lines(level), map_id)


@functools.cache
def _lines(level: str) -> Rows:
    path, marker = home_of(level)
    plan = (_text_plan if level == ARENA else _binary_plan)(lambda name: read_lump(path, name, marker))
    start, end, blocks, front_side, back_side = plan.lines.T
    one_sided = back_side == _NO_SIDE
    sides = plan.sectors[plan.sector_of_side[np.stack([front_side, np.where(one_sided, front_side, back_side)])]]
    floors, ceilings, lights = np.moveaxis(sides, 2, 0)
    is_wall = one_sided | (blocks != 0) | (ceilings.min(axis=0) - floors.max(axis=0) < _PLAYER_HEIGHT)
    is_ledge = np.ptp(floors, axis=0) > _HIGHEST_STEP

    lines = LINES.empty(len(start))
    (lines["x1"], lines["y1"]), (lines["x2"], lines["y2"]) = plan.corners[start].T, plan.corners[end].T
    lines["barrier"] = np.select([is_wall, is_ledge], [BARRIERS.index("wall"), BARRIERS.index("ledge")])
    lines["light"] = lights.min(axis=0).clip(0, 255)
    return lines.reshape(1, -1)


def _binary_plan(lump: Callable[[str], bytes]) -> _Plan:
    def table(name: str, dtype: str, columns: int) -> NDArray[np.int64]:
        return np.frombuffer(lump(name), dtype).reshape(-1, columns).astype(np.int64)

    lines = table("LINEDEFS", "<u2", 7)[:, [0, 1, 2, 5, 6]]
    lines[:, 2] &= 1
    sides, sectors = table("SIDEDEFS", "<u2", 15), table("SECTORS", "<i2", 13)
    return _Plan(table("VERTEXES", "<i2", 2), lines, sides[:, 14], sectors[:, [0, 1, 10]])


def _text_plan(lump: Callable[[str], bytes]) -> _Plan:
    text = lump("TEXTMAP").decode("latin-1").replace("true", "1").replace("false", "0")

    def table(name: str, **defaults: int) -> NDArray[np.int64]:
        bodies = re.findall(rf"^{name}\b[^{{]*{{([^}}]*)}}", text, re.MULTILINE)
        blocks = (defaults | dict(re.findall(r"(\w+)\s*=\s*([^;]*);", body)) for body in bodies)
        return np.array([[round(float(block[key])) for key in defaults] for block in blocks], np.int64)

    return _Plan(
        table("vertex", x=0, y=0),
        table("linedef", v1=0, v2=0, blocking=0, sidefront=0, sideback=_NO_SIDE),
        table("sidedef", sector=0)[:, 0],
        table("sector", heightfloor=0, heightceiling=0, lightlevel=160),
    )
