import numpy as np
import pytest
from PIL import Image

from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.iso.codes import Block, Mark
from isoloom.engine_bridge.iso.imports.content import open_content
from isoloom.engine_bridge.iso.imports.importing import import_content
from isoloom.engine_bridge.iso.imports.layers import cells_of, objects_of
from isoloom.engine_bridge.tiled.reading import read_map
from support.imported_maps import engine_on, needs_tiled, scenery, tiled_rendering, wrong_share
from support.tiled_maps import (
    GRASS,
    HEIGHT,
    HORIZONTAL,
    PILLAR,
    SAND,
    WALL,
    WATER,
    WIDTH,
    object_layer,
    sample_document,
    sample_grids,
    tile_layer,
    write_map,
)

every_stagger = pytest.mark.parametrize(
    "stagger", [("y", "odd"), ("y", "even"), ("x", "odd"), ("x", "even")], ids="-".join
)


def staggered(stagger, *layers, **fields):
    """The sample's tile layers, read as a staggered map's, and more."""
    document = sample_document() | {"orientation": "staggered", "staggeraxis": stagger[0], "staggerindex": stagger[1]}
    return document | {"layers": [*document["layers"][:3], *layers]} | fields


def box_of(stagger, column, row, width=64, height=32):
    """The top left of the box around a cell in Tiled's picture."""
    axis, index = stagger
    is_moved = (column if axis == "x" else row) % 2 == (index == "odd")
    if axis == "x":
        return column * width // 2, row * height + is_moved * height // 2
    return column * width + is_moved * width // 2, row * height // 2


def cell_called(tiled, column, row):
    return tuple(np.argwhere((tiled.coordinates == (column, row)).all(-1)).reshape(2).tolist())


def imported(path):
    return open_content(import_content([path])).maps[0]


def covered(folder, document):
    """What Tiled calls the cells of each object."""
    tiled = read_map(write_map(folder, document=document))
    return [{*map(tuple, tiled.coordinates[cells_of(thing, tiled)].tolist())} for thing in objects_of(tiled)]


@needs_tiled
@every_stagger
def test_tiles_objects_and_images_are_where_tiled_draws_them_and_in_its_order(tmp_path, stagger):
    roof = np.zeros((HEIGHT, WIDTH), np.uint32)
    roof[2:6, 12:14] = SAND
    statues = [
        {"gid": PILLAR | HORIZONTAL, "x": 300, "y": 200, "width": 64, "height": 80},
        {"gid": WALL, "x": 400, "y": 220, "width": 64, "height": 80, "rotation": 90},
        {"gid": WATER, "x": 130, "y": 120, "width": 64, "height": 32},
    ]
    sign = {"type": "imagelayer", "name": "sign", "image": "sign.png", "offsetx": 200, "offsety": 100}
    document = staggered(stagger, tile_layer("roof", roof), object_layer("statues", statues), sign)
    document["tilesets"][0]["objectalignment"] = "topright"
    path = write_map(tmp_path, document=document)
    Image.new("RGB", (150, 70), "#e020e0").save(tmp_path / "sign.png")
    (y, x), (left, top) = cell_called(read_map(path), 7, 7), box_of(stagger, 7, 7)
    # Tiled cuts off what rises above the map, and the rendering has a margin of 640 pixels.
    theirs = tiled_rendering(path, tmp_path)[640 + top - 240 :, 640 + left + 32 - 320 :][:480, :640]
    shown = np.s_[max(240 - top, 0) :, max(320 - 32 - left, 0) :]
    assert wrong_share(scenery(engine_on(path), x, y)[shown], theirs[shown]) < 0.001


@every_stagger
def test_every_cell_keeps_its_collision_and_its_place_however_the_map_is_saved(tmp_path, stagger):
    left, top = box_of(stagger, 9, 11)
    hero = {"type": "hero", "x": left + 60, "y": top + 16, "point": True}
    document = staggered(stagger, object_layer("spawns", [hero]))
    path, grids = write_map(tmp_path, document=document), sample_grids()
    tiled, level = read_map(path), imported(path)
    ys, xs = np.nonzero(~tiled.outside)
    columns, rows = tiled.coordinates[ys, xs].T
    blocks = np.select([grids["walls"] > 0, grids["ground"] == WATER], [Block.EVERYTHING, Block.WALKERS])
    assert len(xs) == WIDTH * HEIGHT and np.array_equal(level.cells["block"][ys, xs], blocks[rows, columns])
    shifts = np.subtract(box_of(stagger, columns, rows), ((xs - ys) * 32, (xs + ys) * 16))
    assert not np.ptp(shifts, axis=1).any()
    assert tiled.coordinates[level.cells["mark"] == Mark.START].tolist() == [[9, 11]]
    for form in ("infinite", "infinite-tmj"):
        assert imported(write_map(tmp_path / form, form, document)).digest == level.digest


def test_nobody_walks_on_a_backdrop_beyond_the_maps_edge(tmp_path):
    backdrop = {"type": "imagelayer", "name": "sky", "image": "sky.png", "repeatx": True, "repeaty": True}
    path = write_map(tmp_path, document=staggered(("y", "odd"), layers=[backdrop, object_layer("collision", [])]))
    Image.new("RGB", (64, 32), "green").save(tmp_path / "sky.png")
    assert np.count_nonzero(imported(path).cells["block"] != Block.EVERYTHING) == WIDTH * HEIGHT


@every_stagger
def test_an_object_on_one_cell_takes_just_that_cell(tmp_path, stagger):
    """Also where the tile size is odd, which Tiled rounds down."""
    left, top = box_of(stagger, 5, 7, 50, 26)
    things = [
        {"x": left, "y": top, "width": 50, "height": 26},
        {"x": left, "y": top, "width": 50, "height": 26, "ellipse": True},
        {"x": left + 10, "y": top + 2, "width": 12, "height": 9},
        {"x": left + 25, "y": top + 1, "point": True},
        {"x": left, "y": top + 26, "gid": PILLAR, "width": 50, "height": 80},
        {"x": left + 25, "y": top + 1, "gid": PILLAR, "width": 50, "height": 80, "rotation": 90},
    ]
    document = staggered(stagger, object_layer("things", things), tilewidth=51, tileheight=27)
    assert covered(tmp_path, document) == [{(5, 7)}] * len(things)


@every_stagger
def test_shapes_are_measured_on_the_screen(tmp_path, stagger):
    corners = [{"x": 0, "y": 0}, {"x": 200, "y": 0}, {"x": 0, "y": 100}]
    things = [
        {"x": 128, "y": 64, "width": 32, "height": 170},
        {"x": 300, "y": 70, "width": 100, "height": 200, "rotation": 90},
        {"x": 100, "y": 70, "width": 400, "height": 200, "ellipse": True},
        {"x": 101, "y": 70, "polygon": corners},
    ]
    rows, columns = np.indices((HEIGHT, WIDTH))
    xs, ys = np.add(box_of(stagger, columns, rows), [[[32]], [[16]]])
    expected = [
        (xs >= 128) & (xs <= 160) & (ys > 64) & (ys < 234),
        (xs > 100) & (xs < 300) & (ys > 70) & (ys < 170),
        np.hypot((xs - 300) / 200, (ys - 170) / 100) < 1,
        (xs > 101) & (ys > 70) & (xs - 101 + 2 * (ys - 70) < 200),
    ]
    assert covered(tmp_path, staggered(stagger, object_layer("things", things))) == [
        set(zip(columns[inside].tolist(), rows[inside].tolist(), strict=True)) for inside in expected
    ]


@every_stagger
def test_the_largest_map_fits_the_games_grid(tmp_path, stagger):
    height, width = (100, 801) if stagger[0] == "x" else (801, 100)
    layers = [tile_layer("ground", np.full((height, width), GRASS))]
    tiled = read_map(write_map(tmp_path, "zlib", staggered(stagger, width=width, height=height, layers=layers)))
    assert (tiled.width, tiled.height, np.count_nonzero(tiled.layers[0].gids)) == (500, 500, 80_100)


def test_a_fault_is_at_the_place_that_tiled_shows(tmp_path):
    heights = np.zeros((HEIGHT, WIDTH), np.uint32)
    heights[11, 6] = 2
    with pytest.raises(InputError, match=r"ramp at \(6, 11\)"):
        imported(write_map(tmp_path, document=staggered(("x", "even"), tile_layer("height", heights))))
