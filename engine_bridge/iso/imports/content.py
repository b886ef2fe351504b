"""Imported maps, their looks and an art pack, and the zip file in which a dataset keeps them."""

import functools
import hashlib
import io
import json
import zipfile
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

import numpy as np

from ...added_rows import ADDED_SHEET, MAP_DOORS
from ...credits import Credit
from ...errors import require_known_format
from ...protocol import Imported
from ...records import Rows
from ...seeds import stable_id
from ..art.sheets import read_pack, write_pack
from ..codes import Mark
from ..looks import LOOKS
from ..state import CELLS
from .pieces import Piece

FORMAT_VERSION = 1
IMPORTED = "imported/"
"""Begins the name of every imported look."""
MOST_LOOKS = 30_000
"""Tokens are 16-bit."""


class Look(NamedTuple):
    name: str
    role: str
    """Ground is a `floor` that fills its cell, a `patch` or a `slope`. A `prop` hides figures, unlike a `decal`."""
    piece: Piece
    colour: tuple[int, int, int]
    """Its mean."""


class ImportedMap(NamedTuple):
    name: str
    digest: str
    """Of its cells and their pictures, however the file was saved."""
    split: str | None
    cells: Rows
    cut_off: int
    """Drawn cells that were closed because no hero could reach them."""
    credit: Credit | None


@dataclass(frozen=True, eq=False)
class Content:
    maps: tuple[ImportedMap, ...] = ()
    looks: tuple[Look, ...] = ()
    """Sorted by name. Their codes follow those of the game's own looks."""
    pack: bytes = field(default=b"", repr=False)
    """An art pack to use in place of the game's own."""
    pack_credits: tuple[Credit, ...] = ()
    added_sheets: bytes = field(default=b"", repr=False)
    """A pack of that pack's sheets for kinds and skills that rules add."""

    @property
    def look_names(self) -> tuple[str, ...]:
        return (*LOOKS, *(look.name for look in self.looks))

    @property
    def credits(self) -> tuple[Credit, ...]:
        return (*self.pack_credits, *(level.credit for level in self.maps if level.credit))


def seal_content(content: Content) -> Imported | None:
    if not (content.maps or content.pack or content.added_sheets):
        return None
    data = _zipped(content)
    return Imported(hashlib.sha256(data).hexdigest(), _parts(content), functools.partial(bytes, data))


@functools.lru_cache(maxsize=4)
def open_content(imported: Imported | None) -> Content:
    if imported is None:
        return Content()
    with zipfile.ZipFile(io.BytesIO(imported.read())) as archive:
        index = json.loads(archive.read("index.json"))
        require_known_format("The file of imported maps and art", index["format_version"], FORMAT_VERSION)
        cells, pixels, pack = (
            io.BytesIO(archive.read("cells")),
            io.BytesIO(archive.read("pixels")),
            archive.read("pack"),
        )
        added = archive.read("added") if "added" in archive.namelist() else b""
    maps = tuple(
        ImportedMap(
            **level
            | {
                "cells": _take(cells, CELLS.dtype, level["cells"]),
                "credit": level["credit"] and Credit(**level["credit"]),
            }
        )
        for level in index["maps"]
    )
    looks = tuple(
        Look(name, role, Piece(_take(pixels, np.dtype(np.uint8), shape), left, top), tuple(colour))
        for name, role, shape, left, top, colour in index["looks"]
    )
    return Content(maps, looks, pack, tuple(Credit(**credit) for credit in index["pack_credits"]), added)


def _zipped(content: Content) -> bytes:
    index = {
        "format_version": FORMAT_VERSION,
        "maps": [
            level._asdict() | {"cells": level.cells.shape, "credit": level.credit and asdict(level.credit)}
            for level in content.maps
        ],
        "looks": [(name, role, piece.pixels.shape, *piece[1:], colour) for name, role, piece, colour in content.looks],
        "pack_credits": [asdict(credit) for credit in content.pack_credits],
    }
    members = {
        "index.json": json.dumps(index).encode(),
        "cells": b"".join(level.cells.tobytes() for level in content.maps),
        "pixels": b"".join(look.piece.pixels.tobytes() for look in content.looks),
        "pack": content.pack,
        **({"added": content.added_sheets} if content.added_sheets else {}),
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()


def _take(stream: io.BytesIO, dtype: np.dtype[np.generic], shape: list[int]) -> Rows:
    # Kernels are compiled for arrays that can be written to.
    return np.frombuffer(stream.read(dtype.itemsize * int(np.prod(shape))), dtype).reshape(shape).copy()


def _parts(content: Content) -> dict[str, str]:
    """All that must stay as it is while a dataset grows. File names are not among it."""
    parts = {}
    for number, level in enumerate(content.maps, start=1):
        parts[f"map {number}"] = level.digest
        if level.split:
            parts[f"the split of map {number}"] = level.split
        if level.credit:
            parts[f"the credit of map {number}"] = f"{level.credit.authors} ({level.credit.licence})"
    if doors := sum(np.count_nonzero(level.cells["mark"] == Mark.DOOR) for level in content.maps):
        parts[MAP_DOORS] = str(doors)
    if content.pack:
        parts["the art pack"] = hashlib.sha256(content.pack).hexdigest()[:16]
    for name, sheet in read_pack(content.added_sheets).items() if content.added_sheets else ():
        parts[ADDED_SHEET + name] = hashlib.sha256(write_pack({name: sheet})).hexdigest()[:16]
    if content.pack or content.added_sheets:
        parts["the art pack's credits"] = f"{stable_id([asdict(credit) for credit in content.pack_credits]):016x}"
    return parts
