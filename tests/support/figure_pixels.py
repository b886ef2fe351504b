"""Counts a figure's pixels in frames, which the compositor draws with art in which only that figure is red."""

import functools
from dataclasses import replace

import cv2
import numpy as np

from isoloom.engine_bridge.iso.art.pack import default_art
from isoloom.engine_bridge.iso.art.sheets import read_pack
from isoloom.engine_bridge.iso.declaration import VOCABULARY
from isoloom.engine_bridge.iso.picture.atlas import Atlas
from isoloom.engine_bridge.iso.picture.camera import IsoCamera
from isoloom.engine_bridge.iso.picture.compositor import Compositor


@functools.cache
def _sheets():
    return read_pack(default_art())


@functools.cache
def _camera(kind):
    """Other figures are opaque black, scenery is as it is, and nothing else is drawn."""

    def painted(name, sheet):
        palette = sheet.palette.copy()
        if name.startswith("kind/"):
            palette[:] = (palette[:, 3:] >= 128) * np.array([255 * (name == f"kind/{kind}"), 0, 0, 255])
        elif name.startswith(("effect/", "decal/", "bar/", "mark/s", "mark/own")):
            palette[:] = 0
        return replace(sheet, palette=palette)

    camera = IsoCamera(default_art())
    camera._atlas = Atlas({name: painted(name, sheet) for name, sheet in _sheets().items()})
    camera._compositor = Compositor(camera._atlas)
    return camera


def shares_in_frames(record, entity, player, ticks):
    """Its pure red pixels in each frame, over those that it has in an empty world. No other may be of its kind."""
    rows = record.tables["entities"].copy()
    own = rows["entity_id"] == entity
    rows["damage"] = rows["slow"] = 0  # These tint it.
    camera = _camera(VOCABULARY["kind"][rows["kind"][own][0]])
    plain, shares = replace(record, tables={**record.tables, "entities": rows}), []
    void = np.zeros((1, 1), next(iter(record.maps.values())).cells.dtype)

    def red(frame):
        return cv2.countNonZero(cv2.inRange(frame.pixels, (255, 0, 0), (255, 0, 0)))

    for tick, frame in zip(ticks, camera.film(plain, player, ticks), strict=True):
        alone = rows[own & (rows["tick"] == tick)].copy()
        alone["x"] = alone["y"] = 0
        shares.append(
            red(frame) / red(camera.draw(void, (0, 0), (-320, -280), -1, alone, record.tables["effects"][:0]))
        )
    return np.array(shares)
