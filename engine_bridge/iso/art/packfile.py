"""The art pack's file: a zip of `index.json` and four little-endian arrays, which holds no code."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...formats import require_known_format
from .sheets import Sheet

FORMAT_VERSION = 1
_LARGEST_MEMBER = 1 << 29
_FAULTS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    KeyError,
    TypeError,
    ValueError,
    AttributeError,
)
_ARRAYS = {"palette": "u1", "run_counts": "<i4", "runs": "<i2", "pixels": "u1"}


def write_pack(sheets: Mapping[str, Sheet]) -> bytes:
    entries = {
        name: {
            "sprites": len(sheet.run_counts),
            "facings": sheet.facings,
            "animations": {key: [int(frame) for frame in frames] for key, frames in sheet.animations.items()},
            "properties": dict(sheet.properties),
        }
        for name, sheet in sheets.items()
    }
    members = {"index.json": json.dumps({"format_version": FORMAT_VERSION, "sheets": entries}).encode()}
    for name, dtype in _ARRAYS.items():
        joined = np.concatenate([getattr(sheet, name) for sheet in sheets.values()]).astype(dtype)
        members[name] = (joined.T if name == "runs" else joined).tobytes()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            # A bare ZipInfo has a fixed date. Unlike zstd's, zlib's output stays the same from release to release.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=5)
    return buffer.getvalue()


def read_pack(art: bytes) -> dict[str, Sheet]:
    """The sheets by name. Whatever this returns is consistent, so kernels may index it unchecked."""
    try:
        with zipfile.ZipFile(io.BytesIO(art)) as archive:
            _require(all(member.file_size <= _LARGEST_MEMBER for member in archive.infolist()), "it is too large")
            index = json.loads(archive.read("index.json"))
            require_known_format("The art pack", index["format_version"], FORMAT_VERSION)
            arrays = {name: np.frombuffer(archive.read(name), dtype) for name, dtype in _ARRAYS.items()}
        return _split(index["sheets"], arrays)
    except _FAULTS as error:
        raise InputError(f"The art pack is damaged ({error}). Restore it from a copy, or record again.") from error


def _split(entries: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> dict[str, Sheet]:
    palettes = arrays["palette"].reshape(len(entries), 256, 4)
    counts, runs, pixels = arrays["run_counts"], arrays["runs"].reshape(3, -1).T, arrays["pixels"]
    _require(bool((counts >= 0).all() and (runs[:, 2] > 0).all()), "a count is negative")
    sheets = {}
    for (name, entry), palette in zip(entries.items(), palettes, strict=True):
        own_counts, counts = _take(counts, entry["sprites"])
        own_runs, runs = _take(runs, int(own_counts.sum()))
        own_pixels, pixels = _take(pixels, int(own_runs[:, 2].sum()))
        facings = entry["facings"]
        _require(isinstance(facings, int) and facings > 0, f"{name} has no facings")
        sheet = Sheet(
            palette, own_counts, own_runs, own_pixels, facings, dict(entry["animations"]), dict(entry["properties"])
        )
        _require(0 < sheet.frames * facings == len(own_counts), f"{name} lacks sprites")
        shown = [frame for frames in sheet.animations.values() for frame in frames]
        _require(all(0 <= frame < sheet.frames for frame in shown), f"{name} names a frame that it lacks")
        sheets[name] = sheet
    return sheets


def _take(array: NDArray[Any], count: int) -> tuple[NDArray[Any], NDArray[Any]]:
    _require(0 <= count <= len(array), "an array is too short")
    return array[:count], array[count:]


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise ValueError(problem)
