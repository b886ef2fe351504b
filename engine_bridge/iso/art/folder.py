"""Art packs as people edit them: loads and saves a folder of PNG sheets and an index."""

import fnmatch
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...credits import Credit
from ...errors import InputError, unknown_name
from ...user_files import ImageFile, find_file, read_file
from .drawings import (
    Drawing,
    check_entry,
    check_grid,
    check_reach,
    drawing_of,
    family_of,
    from_grid,
    reach_of,
    sheet_of,
    timelines,
    to_grid,
)
from .pack import default_art
from .pack_index import INDEX, TALLEST_FIGURE, SheetEntry, index_text, read_index
from .sheets import Sheet, premultiplied, read_pack, separated, write_pack

_MOST_VISIBLE_PIXELS = 1 << 26
_ADDED = re.compile(r"(kind|shadow|effect|decal)/[a-z][a-z0-9_]*")


class ArtPack(NamedTuple):
    art: bytes
    """All the art, as a dataset stores it."""
    credits: tuple[Credit, ...]
    replaced: tuple[str, ...]
    """The names of the folder's own sheets."""
    added: bytes = b""
    """A pack of its `new` sheets, which are for the kinds and skills that rules add. `art` lacks them."""


def load_pack(folder: Path) -> ArtPack:
    index, built_in = read_index(folder), read_pack(default_art())
    own: dict[str, Sheet] = {}
    for name, entry in index.sheets.items():
        if name not in built_in and not (entry.new and _ADDED.fullmatch(name)):
            advice = " If it is for a row that your rules add, give it `new = true`." * bool(_ADDED.fullmatch(name))
            raise InputError(f"{folder / INDEX}: {unknown_sheet(name, built_in)}{advice}")
        try:
            own[name] = _read_sheet(folder, name, entry, built_in)
        except InputError as error:
            raise InputError(f"The sheet {name!r} in {folder / INDEX} cannot be used. {error}") from error
        if sum(len(sheet.pixels) for sheet in own.values()) > _MOST_VISIBLE_PIXELS:
            raise InputError(f"The art pack {folder} has over {_MOST_VISIBLE_PIXELS:,} visible pixels. Use fewer.")
    added = {name: own.pop(name) for name in sorted(own.keys() - built_in.keys())}
    return ArtPack(
        write_pack(built_in | own), index.listed_credits(), (*own, *added), write_pack(added) if added else b""
    )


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
    drawing = Drawing(pixels, entry.anchor or (0, 0), animations, {})
    check_reach(family, drawing)
    usual = built_in[name].properties if name in built_in else {"height": min(reach_of(drawing).up, TALLEST_FIGURE)}
    return sheet_of(drawing._replace(properties={**usual, **entry.properties()}))


def _frames(folder: Path, name: str, entry: SheetEntry) -> NDArray[np.uint8]:
    path = find_file(folder, name)
    image = ImageFile.of(read_file(path, "The image"), str(path))
    check_grid(image.size, entry, name)
    return from_grid(image.pixels(), entry)


def built_in_drawings(patterns: Sequence[str] = ()) -> Iterator[tuple[str, Drawing]]:
    """The sheets whose names match any of these shell patterns; all of them if there is none."""
    sheets = read_pack(default_art())
    for pattern in patterns:
        if not fnmatch.filter(sheets, pattern):
            raise InputError(f"{unknown_sheet(pattern, sheets)} A pattern such as 'kind/*' takes a whole family.")
    for name, sheet in sheets.items():
        if any(fnmatch.fnmatch(name, pattern) for pattern in patterns or ["*"]):
            yield name, drawing_of(sheet, family_of(name).texture)


def save_pack(folder: Path, drawings: Iterable[tuple[str, Drawing]], credits: tuple[Credit, ...] = ()) -> list[str]:
    """Nothing is written until every sheet is ready, and never over anything. Returns the sheets' names."""
    _require_unused(folder)
    files: dict[str, bytes] = {}
    entries: dict[str, SheetEntry] = {}
    for name, drawing in drawings:
        plain, glow = separated(to_grid(drawing.pixels))
        entry = entries[name] = _entry(name, drawing, glows=bool(glow[..., :3].any()))
        files[entry.image] = _png(plain)
        if entry.glow:
            files[entry.glow] = _png(glow[..., :3])
    files[INDEX] = index_text(entries, credits).encode()
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return list(entries)


def _require_unused(folder: Path) -> None:
    existing = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not existing.is_dir():
        raise InputError(f"{existing} is a file, so {folder} cannot be a pack's folder. Choose another.")
    if existing == folder and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Choose a new or empty folder.")


def _entry(name: str, drawing: Drawing, glows: bool) -> SheetEntry:
    family = family_of(name)
    facings, frames, height, width, _ = drawing.pixels.shape
    fields = {
        "image": f"{name}.png",
        "glow": f"{name}.glow.png" if glows else None,
        "frame_size": (width, height),
        "anchor": None if family.texture else drawing.anchor,
        "frames": frames,
        "facings": facings,
        "animations": drawing.animations,
    }
    return SheetEntry.model_validate(fields | {key: drawing.properties.get(key) for key in family.properties})


def _png(pixels: NDArray[np.uint8]) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()
