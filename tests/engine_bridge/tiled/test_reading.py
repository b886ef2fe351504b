import base64
import codecs
import json
from pathlib import Path

import numpy as np
import pytest

from isoloom.engine_bridge.tiled.model import TileLayer
from isoloom.engine_bridge.tiled.pictures import TilePictures
from isoloom.engine_bridge.tiled.reading import read_map
from support import tiled_maps
from support.tiled_maps import FORMS, group_layer, object_layer, properties, sample_document, sample_grids, write_map

PUBLIC_MAPS = Path(__file__).parents[4] / "shared/maps"
BOTH_SYNTAXES = pytest.mark.parametrize("form", ["csv", "tmj"])


def grids(tiled):
    return {layer.name: layer.gids.tolist() for layer in tiled.layers if isinstance(layer, TileLayer)}


def is_the_sample(tiled):
    return grids(tiled) == {name: gids.tolist() for name, gids in sample_grids().items()}


def read_objects(folder, form, *objects):
    document = sample_document()
    document["tilesets"][1]["tiles"] = [{"id": 1, "type": "pillar", "properties": properties(hard=True, age=1)}]
    document["layers"] = [object_layer("things", list(objects))]
    tiled = read_map(write_map(folder, form, document))
    return tiled, tiled.layers[0].objects


def covered(thing):
    ys, xs = np.mgrid[:20, :24]
    inside = thing.covers(xs + 0.5, ys + 0.5)
    return set(zip(xs[inside].tolist(), ys[inside].tolist(), strict=True))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_holds_the_same_map(tmp_path, form):
    tiled = read_map(write_map(tmp_path, form))
    assert is_the_sample(tiled)
    assert tuple(tiled.coordinates[0, 0]) == (tiled_maps.INFINITE_ORIGIN if "infinite" in form else (0, 0))
    assert [(layer.visible, layer.offset) for layer in tiled.layers] == [(shown, (0, 0)) for shown in (1, 1, 0, 1)]
    spawns = [(each.class_name, each.shape, each.x, each.y) for each in tiled.layers[3].objects]
    assert spawns[1:3] == [("hero", "point", 5.5, 10.5), ("monster", "point", 19.5, 4.5)]
    pillar = tiled.tile(tiled_maps.PILLAR | tiled_maps.HORIZONTAL)
    assert (pillar.tileset, pillar.id, pillar.region) == ("walls", 1, (64, 0, 64, 80))


@BOTH_SYNTAXES
def test_groups_hand_down_their_looks_and_properties(tmp_path, form):
    document = sample_document()
    ground = document["layers"][0] | {"opacity": 0.5, "offsetx": 1, "properties": properties(height=2)}
    inner = group_layer("inner", [ground], tintcolor="#80ff0080", offsety=-16, visible=False)
    document["layers"] = [
        group_layer(
            "outer", [inner], opacity=0.5, offsetx=4, tintcolor="#33ffff", properties=properties(height=1, wet=True)
        )
    ]
    (layer,) = read_map(write_map(tmp_path, form, document)).layers
    assert (layer.groups, layer.visible, layer.opacity, layer.offset) == (("outer", "inner"), False, 0.25, (5, -16))
    assert layer.tint == pytest.approx((0.2, 0, 128 / 255, 128 / 255))
    assert layer.properties == {"height": 2, "wet": True}


@BOTH_SYNTAXES
def test_properties_keep_their_types_at_every_level(tmp_path, form):
    values = {"title": "Étang <1>", "count": 3, "share": 0.5, "open": False, "loot": {"gold": 7}}
    described = {"class": "special", "properties": properties(**values)}
    document = sample_document() | described
    document["layers"][0] |= described
    shapes = {"objects": [{"x": 1, "y": 1, "width": 4, "height": 4}]}
    document["tilesets"][0] |= described | {"tiles": [{"id": 0, "objectgroup": shapes, **described}]}
    tiled = read_map(write_map(tmp_path, form, document))
    assert tiled.layers[0].class_name == tiled.tile(1).class_name == "special"
    for owner in (tiled, tiled.layers[0], tiled.tile(1)):
        assert repr(owner.properties) == repr(values)
    assert (tiled.tile(1).has_collision_shapes, tiled.tile(2).has_collision_shapes) == (True, False)


@BOTH_SYNTAXES
def test_objects_cover_the_cells_that_they_are_drawn_on(tmp_path, form):
    triangle = [{"x": 0, "y": 0}, {"x": 80, "y": 0}, {"x": 0, "y": 80}]
    _, things = read_objects(
        tmp_path,
        form,
        {"x": 64, "y": 32, "width": 64, "height": 32},
        {"x": 64, "y": 32, "width": 64, "height": 32, "rotation": 180},
        {"x": 0, "y": 0, "width": 128, "height": 128, "ellipse": True},
        {"x": 32, "y": 32, "polygon": triangle},
        {"x": 16, "y": 48, "polyline": [{"x": 0, "y": 0}, {"x": 64, "y": 0}]},
        {"x": 70, "y": 100, "point": True},
        {"x": 96, "y": 64, "gid": tiled_maps.PILLAR},
    )
    corners = {(0, 0), (0, 3), (3, 0), (3, 3)}
    assert list(map(covered, things)) == [
        {(2, 1), (3, 1)},
        {(0, 0), (1, 0)},
        {(x, y) for x in range(4) for y in range(4)} - corners,
        {(1, 1), (2, 1), (1, 2)},
        {(0, 1), (1, 1), (2, 1)},
        {(2, 3)},
        {(2, 1)},
    ]


@pytest.mark.parametrize(("form", "template"), [("external", "parts/post.tx"), ("external-json", "parts/post.tj")])
def test_an_object_overrides_its_template_which_overrides_its_tile(tmp_path, form, template):
    source = f"../tilesets/walls.{'tsx' if form == 'external' else 'tsj'}"
    post = {"name": "post", "gid": 2, "width": 32, "height": 40, "properties": properties(age=2, lit=False)}
    tiled_maps.save(
        {"type": "template", "tileset": {"firstgid": 1, "source": source}, "object": post}, tmp_path / template
    )
    tiled, (thing,) = read_objects(
        tmp_path, form, {"template": template, "x": 64, "y": 96, "height": 64, "properties": properties(lit=True)}
    )
    assert (thing.name, thing.class_name, thing.x, thing.y, thing.width, thing.height) == ("post", "pillar", 2, 3, 1, 2)
    assert thing.properties == {"hard": True, "age": 2, "lit": True}
    assert (tiled.tile(thing.gid).tileset, tiled.tile(thing.gid).id) == ("walls", 1)


@pytest.mark.parametrize("form", ["external", "zlib", "tmj"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_are_read(tmp_path, form, encoding):
    path = write_map(tmp_path, form)
    for file in (path, *tmp_path.glob("tilesets/*")):
        text = file.read_text().replace("tilesets/", "TileSets\\").replace("../", "..\\").replace(".png", ".PNG")
        text = text.replace("UTF-8", codecs.lookup(encoding).name.removesuffix("-sig")).replace("\n", "\r\n")
        file.write_bytes(text.encode(encoding))
    assert is_the_sample(read_map(path))


def test_an_image_may_be_kept_inside_the_map(tmp_path):
    path = write_map(tmp_path)
    expected = TilePictures(read_map(path)).of_tile(tiled_maps.WALL).pixels
    data = f'<data encoding="base64">{base64.encodebytes((tmp_path / "walls.png").read_bytes()).decode()}</data>'
    path.write_text(path.read_text().replace('<image source="walls.png" />', f'<image format="png">{data}</image>'))
    (tmp_path / "walls.png").unlink()
    assert np.array_equal(TilePictures(read_map(path)).of_tile(tiled_maps.WALL).pixels, expected)


def test_what_no_cell_uses_need_not_exist(tmp_path):
    document = sample_document()
    document["tilesets"].append({"firstgid": 100, "source": ":/automap-tiles.tsx"})
    document["layers"].append({"type": "imagelayer", "name": "sketch", "image": "gone.png", "visible": False})
    assert is_the_sample(read_map(write_map(tmp_path, "csv", document)))


@pytest.mark.skipif(not PUBLIC_MAPS.is_dir(), reason="the public maps are not beside the repository")
@pytest.mark.parametrize(
    ("name", "size", "enemies"),
    [
        ("flare/tiled/frontier/river_encampment.tmx", (64, 64), 35),
        ("flare/tiled/frontier/ydrakka_pass.tmx", (256, 100), 0),
        ("tiled/examples/isometric_grass_and_water.tmx", (25, 25), 0),
        ("tiled/tests/automapping/terrain-corner/map.tmx", (10, 10), 0),
        ("bevy_ecs_tiled/assets/maps/isometric/finite_diamond.tmx", (10, 10), 0),
    ],
)
def test_other_peoples_maps_are_read(name, size, enemies):
    tiled = read_map(PUBLIC_MAPS / name)
    assert (tiled.width, tiled.height) == size
    assert sum(len(layer.objects) for layer in tiled.layers if layer.name == "enemy") == enemies


def as_before_version_1_2(part):
    """Properties by name with their types apart, and tiles by id with their properties apart."""
    if isinstance(part, list):
        return list(map(as_before_version_1_2, part))
    if not isinstance(part, dict):
        return part
    old = {key: as_before_version_1_2(value) for key, value in part.items()}
    if listed := part.get("properties"):
        old["properties"], old["propertytypes"] = (
            {one["name"]: one[key] for one in listed} for key in ("value", "type")
        )
    if tiles := {str(tile.pop("id")): tile for tile in old.pop("tiles", ())}:
        for key in ("properties", "propertytypes"):
            old[f"tile{key}"] = {number: tile.pop(key) for number, tile in tiles.items() if key in tile}
        old |= {"tiles": kept} if (kept := {number: tile for number, tile in tiles.items() if tile}) else {}
    return old


@pytest.mark.parametrize("form", ["tmj", "external-json"])
def test_the_json_of_old_versions_holds_the_same_tiles_properties_and_objects(tmp_path, form):
    document = sample_document() | {"properties": properties(author="A. Mason")}
    ground, walls, collision = document["tilesets"]
    ground["tiles"] = [{"id": 2, "properties": properties(collision="water")}]
    walls["tiles"] = [
        {"id": 0, "objectgroup": {"objects": [{"x": 0, "y": 0}]}, "animation": [{"tileid": 1, "duration": 9}]},
        {"id": 1, "type": "pillar", "properties": properties(hard=True, age=1)},
    ]
    del collision["image"]
    collision["tiles"] = [{"id": number, "image": "ground.png"} for number in (0, 1)]
    document["layers"][3]["objects"][0]["properties"] = properties(boss=True)
    path = write_map(tmp_path, form, document)
    if form == "external-json":
        document["tilesets"] = [
            {"firstgid": first, "source": f"tilesets/{name}.tsj"}
            for first, name in ((1, "ground"), (5, "walls"), (7, "collision"))
        ]
        path = tiled_maps.save(document, tmp_path / "map.tmj")

    def described(tiled):
        tiles = {gid: vars(tile) | {"image": tile.image.name} for gid, tile in tiled.tiles.items()}
        return tiles, tiled.properties, tiled.layers[3].objects, grids(tiled)

    new = described(read_map(path))
    for file in tmp_path.rglob("*.t?j"):
        file.write_text(json.dumps(as_before_version_1_2(json.loads(file.read_text()))))
    assert any("tileproperties" in file.read_text() for file in tmp_path.rglob("*.t?j"))
    assert described(read_map(path)) == new
    assert new[0][tiled_maps.WATER]["properties"] == {"collision": "water"}


@BOTH_SYNTAXES
def test_an_old_image_layers_place_and_the_properties_of_a_tiles_shapes_count(tmp_path, form):
    document = sample_document()
    shapes = {"objects": [], "properties": properties(collision="water", age=2)}
    document["tilesets"][1]["tiles"] = [{"id": 1, "objectgroup": shapes, "properties": properties(age=1)}]
    document["layers"].append({"type": "imagelayer", "name": "sign", "image": "walls.png", "x": 40, "y": -8})
    tiled = read_map(write_map(tmp_path, form, document))
    assert tiled.layers[-1].offset == (40, -8)
    assert tiled.tile(tiled_maps.PILLAR).properties == {"collision": "water", "age": 1}
