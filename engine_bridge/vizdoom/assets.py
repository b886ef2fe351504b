"""The files that ViZDoom comes with: the Freedoom game data, and an arena of its own."""

import functools
import hashlib
import json
import struct
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from ..credits import Credit
from ..errors import IsoloomError
from ..extras import require_extra
from ..protocol import Pixels
from .declaration import ARENA, NAME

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
