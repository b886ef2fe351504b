"""Reads a pack's folder, and lays its sheets over the built-in art."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....credits import Credit
from ....errors import InputError, unknown_name
from ....user_files import ImageFile, find_file, read_file
from ..pack import default_art
from ..packfile import read_pack, write_pack
from ..sheets import Sheet
from .alpha import premultiplied
from .families import check_entry, check_reach, family_of, timelines
from .grids import Drawing, check_grid, from_grid, sheet_of
from .index import INDEX, SheetEntry, read_index

_MOST_VISIBLE_PIXELS = 1 << 26


class ArtPack(NamedTuple):
    art: bytes
    """All the art, as a dataset stores it."""
    credits: tuple[Credit, ...]
    replaced: tuple[str, ...]
    """The names of the folder's own sheets."""


def load_pack(folder: Path) -> ArtPack:
    index, built_in = read_index(folder), read_pack(default_art())
    own: dict[str, Sheet] = {}
    for name, entry in index.sheets.items():
        if name not in built_in:
            raise InputError(f"{folder / INDEX}: {unknown_sheet(name, built_in)}")
        try:
            own[name] = _read_sheet(folder, name, entry, built_in)
        except InputError as error:
            raise InputError(f"The sheet {name!r} in {folder / INDEX} cannot be used. {error}") from error
        if sum(len(sheet.pixels) for sheet in own.values()) > _MOST_VISIBLE_PIXELS:
            raise InputError(f"The art pack {folder} has over {_MOST_VISIBLE_PIXELS:,} visible pixels. Use fewer.")
    return ArtPack(write_pack(built_in | own), index.listed_credits(), tuple(own))


def unknown_sheet(name: str, sheets: Mapping[str, Sheet]) -> InputError:
    """There are too many sheets to list, so it lists those of the name's family, or else the families."""
    family = name.partition("/")[0]
    if relatives := [each for each in sheets if each.startswith(f"{family}/")]:
        return unknown_name("sheet", name, relatives)
    return unknown_name("family of sheets", family, {each.partition("/")[0] for each in sheets})


def _read_sheet(folder: Path, name: str, entry: SheetEntry, built_in: Mapping[str, Sheet]) -> Sheet:
    family = family_of(name)
    check_entry(family, entry, [each for each in built_in if each.startswith("cliff/")])
    animations = timelines(family, entry)
    pixels = premultiplied(
        _frames(folder, entry.image, entry), _frames(folder, entry.glow, entry) if entry.glow else None
    )
    properties = {**built_in[name].properties, **entry.properties()}
    drawing = Drawing(pixels, entry.anchor or (0, 0), animations, properties)
    check_reach(family, drawing)
    return sheet_of(drawing)


def _frames(folder: Path, name: str, entry: SheetEntry) -> NDArray[np.uint8]:
    path = find_file(folder, name)
    image = ImageFile.of(read_file(path, "The image"), str(path))
    check_grid(image.size, entry, name)
    return from_grid(image.pixels(), entry)
