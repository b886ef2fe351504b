"""Engines on imported maps, and their scenery beside Tiled's own rendering."""

import os
import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

from isoloom.engine_bridge.iso.imports.importing import import_content
from isoloom.engine_bridge.iso.state import EFFECTS, ENTITIES
from isoloom.engine_bridge.protocol import EngineOptions
from isoloom.engine_bridge.registry import load_engine
from isoloom.engine_bridge.tiled.settings import MapSettings

needs_tiled = pytest.mark.skipif(not shutil.which("tmxrasterizer"), reason="Tiled's tmxrasterizer is not installed")


def engine_on(path, **settings):
    return load_engine("iso", EngineOptions(imported=import_content([MapSettings(Path(path), **settings)])))


def cells_in(engine):
    return engine.pool_map("train", "meadow", 0).cells


def scenery(engine, x, y):
    """The 640×480 view that is centred on the top corner of a cell, with nobody in it."""
    corner = (x - y) * 32 - 320, (x + y) * 16 - 240
    camera = engine.camera(engine.make_art(), (640, 480))
    return camera.draw(cells_in(engine), (0, 0), corner, 0, ENTITIES.empty(), EFFECTS.empty()).pixels.copy()


def tiled_rendering(path, folder, tile_size=(64, 32), hidden=()):
    """Over black, with cells of 64×32, and with a margin of 640 pixels."""
    target = folder / "tiled.png"
    options = [word for name in hidden for word in ("--hide-layer", name)]
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen", "XDG_RUNTIME_DIR": str(folder), "HOME": str(folder)}
    subprocess.run(["tmxrasterizer", *options, path, target], env=environment, check=True, capture_output=True)
    pixels = cv2.imread(str(target), cv2.IMREAD_UNCHANGED)
    pixels = (pixels[..., 2::-1] * pixels[..., 3:].astype(np.uint16) // 255).astype(np.uint8)
    pixels = cv2.resize(pixels, None, fx=64 / tile_size[0], fy=32 / tile_size[1], interpolation=cv2.INTER_AREA)
    return np.pad(pixels, ((640, 640), (640, 640), (0, 0)))


def tiled_view(rendering, map_height, x, y):
    """What `scenery` shows, cut from the rendering of a finite map whose layers have no offsets."""
    left, top = 640 + (map_height + x - y) * 32 - 320, 640 + (x + y) * 16 - 240
    return rendering[top : top + 480, left : left + 640]


def best_view(rendering, picture):
    """The part of a rendering that is most like the picture, where Tiled's margins are not known."""
    left, top = cv2.minMaxLoc(cv2.matchTemplate(rendering[..., 1], picture[..., 1], cv2.TM_SQDIFF))[2]
    return rendering[top : top + 480, left : left + 640]


def wrong_share(picture, reference):
    """The share of pixels that differ by more than a palette's rounding."""
    return float((cv2.absdiff(picture, reference).max(axis=2) > 40).mean())
