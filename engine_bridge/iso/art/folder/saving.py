"""Writes sheets as a pack's folder."""

import fnmatch
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ....credits import Credit
from ....errors import InputError
from ..pack import default_art
from ..packfile import read_pack
from .alpha import separated
from .families import family_of
from .grids import Drawing, drawing_of, to_grid
from .index import INDEX, SheetEntry, index_text
from .loading import unknown_sheet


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
