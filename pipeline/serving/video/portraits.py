"""Pictures of the hero classes, for the lobby."""

import functools

import cv2
import numpy as np

from ....engine_bridge.iso.art.packfile import read_pack
from ....engine_bridge.iso.art.sheets import Sheet
from ....engine_bridge.iso.geometry import DIRECTIONS
from ....engine_bridge.iso.rulebook import HERO_CLASSES

_FACING = DIRECTIONS.index("se")


def portrait_png(art: bytes, hero_class: str) -> bytes:
    """The hero standing, on nothing. The first call reads the whole pack."""
    return _portraits(art)[hero_class]


@functools.lru_cache(maxsize=1)
def _portraits(art: bytes) -> dict[str, bytes]:
    sheets = read_pack(art)
    return {name: _png(sheets.get(f"kind/{name}")) for name in HERO_CLASSES}


def _png(sheet: Sheet | None) -> bytes:
    pixels = np.zeros((1, 1, 4), np.uint8)
    if sheet is not None:
        sprite = _FACING % sheet.facings * sheet.frames + next(iter(sheet.animations.get("idle", ())), 0)
        lengths = sheet.runs[:, 2].astype(np.int64)
        run_of_pixel = np.repeat(np.arange(len(lengths)), lengths)
        (shown,) = np.nonzero(np.repeat(np.arange(len(sheet.run_counts)), sheet.run_counts)[run_of_pixel] == sprite)
        if len(shown):
            runs = run_of_pixel[shown]
            y, x = sheet.runs[runs, 0], sheet.runs[runs, 1] + shown - (np.cumsum(lengths) - lengths)[runs]
            pixels = np.zeros((np.ptp(y) + 1, np.ptp(x) + 1, 4), np.uint8)
            pixels[y - y.min(), x - x.min()] = sheet.palette[sheet.pixels[shown]]
    straight = cv2.cvtColor(pixels, cv2.COLOR_mRGBA2RGBA)
    return cv2.imencode(".png", cv2.cvtColor(straight, cv2.COLOR_RGBA2BGRA))[1].tobytes()
