"""Sheets, which are sprites that share a palette, and the pack file that holds them.

Sprites are stored as runs of visible pixels. Palettes come from median cut in integers, so that every machine gets the
same ones. The file is a zip of `index.json` and four little-endian arrays, and holds no code.
"""

import heapq
import io
import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError, require_known_format


class Sprite(NamedTuple):
    pixels: NDArray[np.uint8]
    """[height, width, 4], RGBA with the colour premultiplied. Colour above its alpha adds light."""
    anchor: tuple[int, int]
    """The column and row that land on the thing's position."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """Its sprites are every frame of the first facing, then of the next."""

    palette: NDArray[np.uint8]
    """[256, 4], premultiplied RGBA."""
    run_counts: NDArray[np.int32]
    """How many runs each sprite has."""
    runs: NDArray[np.int16]
    """[runs, 3]: row and first column, from the anchor, and length."""
    pixels: NDArray[np.uint8]
    """The palette indices of all runs, end to end."""
    facings: int = 1
    animations: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """For each animation, the frame to show on each of its ticks."""
    properties: Mapping[str, int | str] = field(default_factory=dict)

    @property
    def frames(self) -> int:
        return len(self.run_counts) // self.facings


def make_sheet(
    sprites: Sequence[Sprite],
    facings: int = 1,
    animations: Mapping[str, Sequence[int]] | None = None,
    colours: int = 256,
    **properties: int | str,
) -> Sheet:
    runs, shown = zip(*(runs_of(sprite) for sprite in sprites), strict=True)
    palette, pixels = reduce_colours(np.concatenate(shown), colours)
    counts = np.array([len(rows) for rows in runs], np.int32)
    return Sheet(palette, counts, np.concatenate(runs), pixels, facings, animations or {}, properties)


def runs_of(sprite: Sprite) -> tuple[NDArray[np.int16], NDArray[np.uint32]]:
    """A sprite's runs, and their pixels as packed RGBA."""
    packed = np.ascontiguousarray(sprite.pixels).view("<u4")[..., 0]
    height, width = packed.shape
    shown = np.zeros((height, width + 2), np.bool_)
    shown[:, 1:-1] = packed != 0
    rows, columns = np.divmod(np.flatnonzero(shown[:, 1:] != shown[:, :-1]), width + 1)
    runs = np.stack([rows[::2] - sprite.anchor[1], columns[::2] - sprite.anchor[0], columns[1::2] - columns[::2]], 1)
    return runs.astype(np.int16), packed[shown[:, 1:-1]]


_COARSE = np.uint32(0xF8FCFCFC)


def reduce_colours(packed: NDArray[np.uint32], count: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """A [256, 4] palette with at most `count` colours, and the index of each of these packed RGBA pixels."""
    palette = np.zeros((256, 4), np.uint8)
    # Sorting each colour with its place in the low bits is several times as quick as `argsort`.
    ranked = np.sort((packed & _COARSE).astype(np.uint64) << 32 | np.arange(len(packed), dtype=np.uint64))
    distinct, uses = np.unique((ranked >> 32).astype(np.uint32), return_counts=True)
    colours = distinct.astype("<u4").view(np.uint8).reshape(-1, 4).astype(np.int64)
    colours[:, 3] = colours[:, 3] * 255 // 248
    # The square root keeps a rare accent, such as an eye, from being merged into a common colour.
    weights = np.sqrt(uses).astype(np.int64)
    index = np.zeros(len(distinct), np.uint8)
    for number, members in enumerate(_cut(colours, weights, count) if len(distinct) else []):
        total = weights[members].sum()
        palette[number] = ((colours[members] * weights[members, None]).sum(0) + total // 2) // total
        index[members] = number
    # Nearly opaque counts as opaque, which is quicker to draw and hides the ground from the frame codec.
    palette[palette[:, 3] >= 240, 3] = 255
    indices = np.empty(len(packed), np.uint8)
    indices[ranked.astype(np.uint32)] = index.repeat(uses)
    return palette, indices


def _cut(colours: NDArray[np.int64], weights: NDArray[np.int64], count: int) -> list[NDArray[np.intp]]:
    """Split the group with the largest error at its mean, along its widest channel, until there are enough."""
    groups: list[tuple[int, int, NDArray[np.intp], NDArray[np.bool_]]] = []

    def add(members: NDArray[np.intp]) -> None:
        own, weight = colours[members], weights[members]
        offsets = own - weight @ own // weight.sum()
        errors = weight @ (offsets * offsets)
        heapq.heappush(groups, (-int(errors.sum()), int(members[0]), members, offsets[:, errors.argmax()] > 0))

    add(np.arange(len(colours)))
    while len(groups) < count and groups[0][0] < 0:
        _, _, members, upper = heapq.heappop(groups)
        add(members[upper])
        add(members[~upper])
    return [members for _, _, members, _ in groups]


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
    """The sheets by name. Whatever this returns is consistent, so kernels may index it unchecked.

    Packs may follow one another, and each then adds its sheets.
    """
    try:
        with zipfile.ZipFile(io.BytesIO(art)) as archive:
            _require(all(member.file_size <= _LARGEST_MEMBER for member in archive.infolist()), "it is too large")
            index = json.loads(archive.read("index.json"))
            require_known_format("The art pack", index["format_version"], FORMAT_VERSION)
            arrays = {name: np.frombuffer(archive.read(name), dtype) for name, dtype in _ARRAYS.items()}
            start = min(member.header_offset for member in archive.infolist())
        return (read_pack(art[:start]) if start else {}) | _split(index["sheets"], arrays)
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


def premultiplied(pixels: NDArray[np.uint8], glow: NDArray[np.uint8] | None = None) -> NDArray[np.uint8]:
    """From [..., 4] RGBA. The colour of `glow`, as far as it is opaque, is added."""
    wide = pixels.astype(np.uint16)
    wide[..., :3] = (wide[..., :3] * wide[..., 3:] + 127) // 255
    if glow is not None:
        wide[..., :3] = np.minimum(wide[..., :3] + premultiplied(glow)[..., :3], 255)
    return wide.astype(np.uint8)


def separated(pixels: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The RGBA and the opaque glow from which `premultiplied` gives exactly these pixels back."""
    alpha = pixels[..., 3:].astype(np.uint16)
    covering = np.minimum(pixels[..., :3], alpha)
    plain, glow = pixels.copy(), np.full_like(pixels, 255)
    plain[..., :3] = (covering * 255 + alpha // 2) // np.maximum(alpha, 1)
    glow[..., :3] = pixels[..., :3] - covering
    return plain, glow
