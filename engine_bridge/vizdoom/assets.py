"""The files that ViZDoom comes with, and each level's lines as read from them. This takes no running game."""

import functools
import hashlib
import json
import re
import struct
import sys
from collections.abc import Callable
from importlib.metadata import version
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..credits import Credit
from ..errors import IsoloomError
from ..extras import require_extra
from ..protocol import Pixels
from ..records import MapRecord, Rows
from ..seeds import stable_id
from .declaration import ARENA, BARRIERS, LINES, NAME

CREDITS = (
    Credit(
        work="Freedoom: Phase 2 (levels, textures and sprites)",
        authors="the contributors to the Freedoom project",
        licence="BSD-3-Clause",
        source="https://github.com/freedoom/freedoom",
        notice="The frames and maps show Freedoom's work. Its licence, COPYING.adoc at the source, asks that its "
        "copyright notice, conditions and disclaimer be passed on with any copy, and forbids using the names of the "
        "project and its contributors as an endorsement.",
    ),
    Credit(
        work="ViZDoom (the game's interface, and the deathmatch level)",
        authors="the ViZDoom authors and the Farama Foundation",
        licence="MIT; the ZDoom engine inside it has licences of its own",
        source="https://github.com/Farama-Foundation/ViZDoom",
    ),
)
_HEADER, _LUMP = struct.Struct("<4sii"), struct.Struct("<ii8s")


def installed_folder() -> Path:
    require_extra(NAME, f"Playing the engine {NAME}")
    if sys.platform != "linux":
        raise IsoloomError(f"The engine {NAME} plays only on Linux. Its datasets can be read anywhere.")
    spec = find_spec(NAME)
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent


def game_file() -> Path:
    return installed_folder() / "freedoom2.wad"


def home_of(level: str) -> tuple[Path, str]:
    """The file that holds a level, and its name there."""
    return (installed_folder() / "scenarios" / "deathmatch.wad", "map01") if level == ARENA else (game_file(), level)


def levels_in(wad: bytes) -> list[str] | None:
    """Their names, in lower case. None if this is no whole WAD file."""
    head, count, start = _HEADER.unpack_from(wad.ljust(_HEADER.size))
    if head not in (b"PWAD", b"IWAD") or not 0 <= start <= start + count * _LUMP.size <= len(wad):
        return None
    lumps = list(_LUMP.iter_unpack(wad[start : start + count * _LUMP.size]))
    if any(size and at + size > len(wad) for at, size, _ in lumps):
        return None
    names = [name.partition(b"\0")[0].decode("latin-1").lower() for *_, name in lumps]
    return [name for name, after in pairwise(names) if after in ("things", "textmap")]


def read_lump(path: Path, name: str, after: str | None = None) -> bytes:
    """One part of a WAD file. A level's parts follow the marker with its name."""
    names, places = _directory(path)
    start, size = places[names.index(name, names.index(after.upper()) if after else 0)]
    with path.open("rb") as file:
        file.seek(start)
        return file.read(size)


@functools.cache
def palette() -> Pixels:
    """The 256 colours that every frame is made of."""
    return np.frombuffer(read_lump(game_file(), "PLAYPAL"), np.uint8, 3 * 256).reshape(256, 3)


@functools.cache
def edition() -> bytes:
    """Names all that decides the pixels. A dataset stores this as its art, and none of the game's files."""
    files = {path.name: _digest(path) for path in (game_file(), home_of(ARENA)[0])}
    return json.dumps({"format_version": 1, NAME: version(NAME), "sha256": files}, sort_keys=True).encode()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.cache
def _directory(path: Path) -> tuple[list[str], list[tuple[int, int]]]:
    with path.open("rb") as file:
        _, count, start = _HEADER.unpack(file.read(_HEADER.size))
        file.seek(start)
        lumps = list(_LUMP.iter_unpack(file.read(count * _LUMP.size)))
    return [name.rstrip(b"\0").decode("latin-1") for *_, name in lumps], [(at, size) for at, size, _ in lumps]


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
