"""A map put together from the reader's pictures is compared with Tiled's own rendering."""

import os
import subprocess

import cv2
import numpy as np
import pytest
from PIL import Image

from isoloom.engine_bridge.tiled.model import ObjectLayer, TileLayer
from isoloom.engine_bridge.tiled.pictures import TilePictures, tinted
from isoloom.engine_bridge.tiled.reading import read_map
from support.imported_maps import needs_tiled
from support.tiled_maps import (
    ARROW,
    DIAGONAL,
    HORIZONTAL,
    PILLAR,
    VERTICAL,
    WALL,
    group_layer,
    object_layer,
    sample_document,
    tile_layer,
    write_images,
    write_map,
)

SIDE = 10
FRAMED, WHOLE = 20, 30


def painted(tiled):
    canvas, pictures = Image.new("RGBA", (64 * SIDE, 32 * SIDE), "black"), TilePictures(tiled)
    for layer in tiled.layers:
        if isinstance(layer, TileLayer):
            cells = sorted(np.argwhere(layer.gids).tolist(), key=sum)
            placed = [(pictures.of_tile(layer.gids[y, x]), x + 0.5, y + 0.5) for y, x in cells]
        elif isinstance(layer, ObjectLayer):
            placed = [(pictures.of_object(each), each.x, each.y) for each in layer.objects]
        else:
            placed = [(pictures.of_image_layer(layer), 0, 0)]
        for (pixels, left, top), x, y in placed:
            corner = 32 * (SIDE + x - y) + left + layer.offset[0], 16 * (x + y) + top + layer.offset[1]
            canvas.alpha_composite(Image.fromarray(tinted(pixels, layer)), tuple(map(round, corner)))
    return np.array(canvas)[..., :3].astype(int)


def rendered_by_tiled(path):
    out = path.with_name("tiled.png")
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen", "HOME": str(path.parent)}
    subprocess.run(["tmxrasterizer", path, out], env=environment, check=True, capture_output=True)
    canvas = Image.new("RGBA", (64 * SIDE, 32 * SIDE), "black")
    canvas.alpha_composite(Image.open(out).convert("RGBA"))
    return np.array(canvas)[..., :3].astype(int)


def small_map(folder, form, layers):
    """With a tileset that has a margin, spacing, an offset and a clear colour, and one of single images."""
    write_images(folder)
    framed = np.random.default_rng(0).integers(0, 255, (49, 75, 3), np.uint8)
    framed[10:40, 10:14] = (255, 0, 255)
    Image.fromarray(framed).save(folder / "framed.bmp")
    document = sample_document() | {"width": SIDE, "height": SIDE, "layers": layers}
    singles = [{"id": 0, "image": "walls.png"}, {"id": 1, "image": "ground.png"}]
    animated = {"id": 3, "animation": [{"tileid": 1, "duration": 100}, {"tileid": 3, "duration": 100}]}
    document["tilesets"] += [
        {"name": "framed", "firstgid": FRAMED, "tilewidth": 32, "tileheight": 20, "margin": 3, "spacing": 2}
        | {"image": "framed.bmp", "transparentcolor": "#ff00ff", "tileoffset": {"x": 5, "y": -7}, "tiles": [animated]},
        {"name": "singles", "firstgid": WHOLE, "tilewidth": 256, "tileheight": 80, "tiles": singles}
        | {"objectalignment": "topright"},
    ]
    return write_map(folder, form, document)


def scattered(*gids):
    cells = np.zeros((SIDE, SIDE), np.uint32)
    cells[2::2, 2::2].flat[: len(gids)] = gids
    return cells


@needs_tiled
@pytest.mark.parametrize("form", ["xml", "zlib", "tmj", "external-json"])
def test_tiles_are_drawn_as_tiled_draws_them(tmp_path, form):
    flipped = scattered(*(gid | flips << 29 for gid in (ARROW, PILLAR) for flips in range(8)))
    others = scattered(WHOLE + 1, 0, 0, 0, 0, WHOLE, 0, 0, *range(FRAMED, FRAMED + 4), FRAMED | DIAGONAL)
    faint = tile_layer("faint", scattered(0, 0, WALL), tintcolor="#80ff40", opacity=0.5)
    layers = [
        {"type": "imagelayer", "name": "sky", "image": "walls.png", "offsetx": 40, "opacity": 1, "visible": True},
        tile_layer("flipped", flipped),
        tile_layer("others", others),
        group_layer("moved", [faint], offsetx=10, offsety=6),
    ]
    path = small_map(tmp_path, form, layers)
    theirs = rendered_by_tiled(path)
    assert theirs.any(-1).mean() > 0.1
    assert np.abs(painted(read_map(path)) - theirs).max() <= 2


@needs_tiled
def test_tile_objects_are_sized_aligned_and_turned_as_tiled_does(tmp_path):
    things = [
        {"gid": PILLAR | HORIZONTAL, "x": 96, "y": 96, "width": 64, "height": 80},
        {"gid": WALL | VERTICAL, "x": 96, "y": 288, "width": 96, "height": 60},
        {"gid": WALL, "x": 256, "y": 64, "width": 64, "height": 80, "rotation": 60},
        {"gid": WHOLE, "x": 224, "y": 192, "width": 128, "height": 80},
    ]
    path = small_map(tmp_path, "csv", [object_layer("things", things)])
    theirs = rendered_by_tiled(path)
    differs = (np.abs(painted(read_map(path)) - theirs).max(-1) > 8).astype(np.uint8)
    assert theirs.any(-1).mean() > 0.05
    assert not cv2.erode(differs, np.ones((3, 3), np.uint8)).any(), "only resampled edges may differ"


def test_a_tile_may_be_part_of_an_image_and_be_fitted_to_its_cell(tmp_path):
    document = sample_document() | {"layers": [tile_layer("one", [[1]])]}
    part = {"id": 0, "image": "walls.png", "x": 86, "y": 4, "width": 8, "height": 64}
    fitted = {"tilerendersize": "grid", "fillmode": "preserve-aspect-fit"}
    document["tilesets"] = [{"name": "parts", "firstgid": 1, "tiles": [part], **fitted}]
    pixels, left, top = TilePictures(read_map(write_map(tmp_path, "tmj", document))).of_tile(1)
    assert (pixels.shape, left, top) == ((32, 4, 4), -2, -16)
    assert (pixels == (0xD8, 0xD8, 0xE0, 255)).all()
