"""Pictures of the hero classes, for the lobby."""

import functools
import threading

import cv2
import numpy as np
from numpy.typing import NDArray

from ....engine_bridge.iso.art.sheets import Sheet, read_pack
from ....engine_bridge.iso.geometry import DIRECTIONS
from ....engine_bridge.iso.rulebook import HERO_CLASSES

_FACING = DIRECTIONS.index("se")
_reading = threading.Lock()


def portrait_png(art: bytes, hero_class: str) -> bytes:
    """The hero standing, on nothing. The first call reads the whole pack, and others wait for it."""
    with _reading:
        return _portraits(art)[hero_class]


@functools.lru_cache(maxsize=1)
def _portraits(art: bytes) -> dict[str, bytes]:
    sheets = read_pack(art)
    return {name: _png(sheets.get(f"kind/{name}")) for name in HERO_CLASSES}


def _png(sheet: Sheet | None) -> bytes:
    pixels = np.zeros((1, 1, 4), np.uint8) if sheet is None else _standing(sheet)
    straight = cv2.cvtColor(pixels, cv2.COLOR_mRGBA2RGBA)
    return cv2.imencode(".png", cv2.cvtColor(straight, cv2.COLOR_RGBA2BGRA))[1].tobytes()


def _standing(sheet: Sheet) -> NDArray[np.uint8]:
    sprite = _FACING % sheet.facings * sheet.frames + next(iter(sheet.animations.get("idle", ())), 0)
    first_run = int(sheet.run_counts[:sprite].sum())
    rows, columns, lengths = sheet.runs[first_run:][: sheet.run_counts[sprite]].astype(np.int64).T
    if not len(rows):
        return np.zeros((1, 1, 4), np.uint8)
    counted = np.arange(lengths.sum())
    y, x = np.repeat(rows, lengths), np.repeat(columns - np.cumsum(lengths) + lengths, lengths) + counted
    pixels = np.zeros((np.ptp(y) + 1, np.ptp(x) + 1, 4), np.uint8)
    pixels[y - y.min(), x - x.min()] = sheet.palette[sheet.pixels[int(sheet.runs[:first_run, 2].sum()) + counted]]
    return pixels
