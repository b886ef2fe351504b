import numpy as np
import pytest
from PIL import Image

from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.iso.codes import Block, Mark
from isoloom.engine_bridge.iso.declaration import MOVES
from isoloom.engine_bridge.iso.geometry import CELL, MAX_MAP_SIDE
from isoloom.engine_bridge.iso.imports.importing import import_content
from isoloom.engine_bridge.iso.imports.layers import cells_of as cells_covered
from isoloom.engine_bridge.iso.imports.layers import objects_of
from isoloom.engine_bridge.iso.rulebook import KINDS, MONSTERS
from isoloom.engine_bridge.protocol import EngineOptions, EpisodeSetup
from isoloom.engine_bridge.registry import load_engine
from isoloom.engine_bridge.tiled.reading import read_map
from isoloom.engine_bridge.tiled.settings import MapSettings
from support.arenas import events, now, press
from support.imported_maps import cells_in, engine_on
from support.tiled_maps import (
    COLLISION,
    HEIGHT,
    PILLAR,
    SAND,
    WALL,
    WATER,
    WIDTH,
    object_layer,
    properties,
    sample_document,
    sample_grids,
    tile_layer,
    write_map,
)

GRIDS = sample_grids()
BLOCKS = np.select([GRIDS["walls"] > 0, GRIDS["ground"] == WATER], [Block.EVERYTHING, Block.WALKERS])


def edited(*added, without=(), **fields):
    document = sample_document() | fields
    document["layers"] = [layer for layer in document["layers"] if layer["name"] not in without] + list(added)
    return document


def patch(gid, rows, columns):
    gids = np.zeros((HEIGHT, WIDTH), np.uint32)
    gids[rows, columns] = gid
    return gids


def thing(x, y, width=0, height=0, **fields):
    return {"id": 50, "x": x * 32, "y": y * 32, "width": width * 32, "height": height * 32, "visible": True, **fields}


@pytest.fixture
def cells_of(tmp_path):
    return lambda document, **settings: cells_in(engine_on(write_map(tmp_path, document=document), **settings))


def test_flares_collision_values_are_walls_water_and_open_ground(cells_of):
    gids = GRIDS["collision"].copy()
    gids[17, 10:22:2] = COLLISION + np.arange(6)
    cells = cells_of(edited(tile_layer("Collision", gids), without=["collision"]))
    names = [Block.names()[code] for code in cells["block"][17, 10:22:2]]
    assert names == ["everything", "walkers", "everything", "walkers", "nothing", "nothing"]
    assert np.array_equal(cells["block"][:17], BLOCKS[:17])


def test_any_other_tile_in_a_renamed_collision_layer_is_a_wall_and_is_not_drawn(cells_of):
    cells = cells_of(
        edited(tile_layer("solid", patch(SAND, 12, 12)), without=["collision"]), names={"collision": ["solid"]}
    )
    assert np.argwhere(cells["block"]).tolist() == [[12, 12]]
    assert cells["ground"][12, 12] == cells["ground"][12, 11] and not cells["prop"][12, 12]


def test_walls_that_are_their_own_collision_layer_are_drawn_as_well_as_blocking(cells_of):
    cells = cells_of(edited(without=["collision"]), names={"collision": ["walls"]})
    assert np.array_equal(cells["prop"] > 0, GRIDS["walls"] > 0)
    assert np.array_equal(cells["block"] > 0, GRIDS["walls"] > 0)


def test_a_collision_tileset_is_never_drawn_however_tall(cells_of):
    document = edited(without=["collision"])
    document["tilesets"][1]["name"] = "Collision boxes"
    assert not cells_of(document, names={"collision": ["walls"]})["prop"].any()


@pytest.mark.parametrize(
    "settings", [{"walls": ["Walls"], "water": ["ground:2"]}, {"walls": ["0", "1"], "water": ["2"]}]
)
def test_a_recipe_can_name_the_tiles_that_block(cells_of, settings):
    document = edited(without=["collision"])
    if "0" in settings["walls"]:  # A bare number means that tile of every tileset.
        document["layers"][0] = tile_layer("ground", np.where(GRIDS["ground"] == WATER, WATER, 4))
    assert np.array_equal(cells_of(document, **settings)["block"], BLOCKS)


def test_properties_and_collision_shapes_of_layers_and_tiles_block(cells_of):
    document = edited(without=["collision"])
    document["tilesets"][0]["tiles"] = [{"id": 2, "properties": properties(collision="water")}]
    document["layers"][1]["properties"] = properties(collision=True)
    assert np.array_equal(cells_of(document)["block"], BLOCKS)
    del document["layers"][1]["properties"]
    shapes = {"objects": [{"id": 1, "x": 0, "y": 0, "width": 9, "height": 9}]}
    document["tilesets"][1]["tiles"] = [{"id": number, "objectgroup": shapes} for number in (0, 1)]
    assert np.array_equal(cells_of(document)["block"], BLOCKS)


def test_a_bridge_opens_the_water_under_it(cells_of):
    bridge = tile_layer("bridge", patch(SAND, 15, slice(4, 8)), properties=properties(collision=False))
    blocks = cells_of(edited(bridge, without=["collision"]), walls=["walls"], water=["ground:2"])["block"]
    assert blocks[14:17, 5].tolist() == [Block.WALKERS, Block.NOTHING, Block.WALKERS]


def test_shapes_in_a_collision_layer_block_the_cells_that_they_cover(cells_of):
    cells = cells_of(edited(object_layer("collision", [thing(10, 11, 3, 2)]), without=["collision"]))
    assert np.array_equal(cells["block"] > 0, patch(1, slice(11, 13), slice(10, 13)))


def test_no_cell_that_a_shape_covers_is_missed_however_it_is_turned(tmp_path):
    random, (ys, xs) = np.random.default_rng(0), np.mgrid[:HEIGHT, :WIDTH]
    things = []
    for turn in [0] * 10 + random.uniform(0, 360, 30).tolist():
        corners = [{"x": x, "y": y} for x, y in random.uniform(-150, 150, (4, 2)).tolist()]
        place = random.uniform((4, 4, 2, 2), (16, 16, 7, 7)).tolist()
        kinds = ({}, {"ellipse": True}, {"polygon": corners}, {"polyline": corners})
        things += [thing(*place, rotation=turn, **kind) for kind in kinds]
    tiled = read_map(write_map(tmp_path, "tmj", edited(object_layer("shapes", things), without=["spawns"])))
    covering = [shape for shape in objects_of(tiled) if shape.covers(xs + 0.5, ys + 0.5).any()]
    assert len(covering) > 0.9 * len(things)
    for shape in covering:
        assert np.array_equal(patch(1, *cells_covered(shape, tiled)), shape.covers(xs + 0.5, ys + 0.5))


@pytest.mark.parametrize(
    ("things", "message"),
    [
        ([thing(0, 0, 500, 500)] * 1_100, "shapes are too many or too intricate"),
        ([thing(0, 0, polygon=[{"x": n % 2 * 16_000, "y": n * 4} for n in range(4_200)])], "too intricate"),
        ([thing(9, 9, 30, 30, gid=PILLAR)] * 2_200, "pixels in its tile objects"),
    ],
    ids=["rectangles", "polygon", "tiles"],
)
def test_objects_that_would_take_very_long_are_refused_before_the_work_starts(tmp_path, things, message):
    document = sample_document() | {"width": 500, "height": 500, "layers": [object_layer("collision", things)]}
    with pytest.raises(InputError, match=message):
        engine_on(write_map(tmp_path, "tmj", document))


def test_a_map_without_collision_data_says_so_until_it_is_declared_open(cells_of):
    ground = GRIDS["ground"].copy()
    ground[:, 20:] = 0
    document = edited(tile_layer("floor", ground), without=["collision", "walls", "ground"])
    with pytest.raises(
        InputError, match=r"(?s)map\.tmx' cannot be used\. It has no collision data.*'floor'.*open = true"
    ):
        cells_of(document)
    assert np.array_equal(cells_of(document, open=True)["block"] == Block.NOTHING, ground > 0)


def with_unpainted_margin(*added):
    """Columns 16 and up have no ground, and the collision layer says nothing of them. Tall walls stand among them."""
    ground, walls = GRIDS["ground"].copy(), patch(WALL, slice(2, 9), 18)
    ground[:, 16:] = 0
    layers = [tile_layer("floor", ground), tile_layer("tall", walls), *added]
    layers.append(tile_layer("collision", (walls > 0) * COLLISION, visible=False))
    return edited(*layers, without=["ground", "walls", "collision"])


def test_an_unpainted_margin_is_closed_though_the_collision_layer_leaves_it_open(cells_of, tmp_path):
    cells = cells_of(with_unpainted_margin())
    assert np.array_equal(cells["block"] == Block.NOTHING, patch(1, slice(None), slice(16)))
    assert not cells["mark"][:, 16:].any() and Block.EVERYTHING not in cells["block"][:, 19:]
    session = engine_on(write_map(tmp_path, document=with_unpainted_margin())).begin_play(EpisodeSetup(0))
    session.run(600)
    assert session.rows("entities")["x"].max() < 16 * CELL


def test_tall_art_and_images_that_a_collision_layer_leaves_open_can_be_walked_on(cells_of, tmp_path):
    cells = cells_of(with_unpainted_margin(tile_layer("bridge", patch(WALL, 12, slice(16, 22)))))
    assert np.argwhere(cells["block"][:, 16:] == Block.NOTHING).tolist() == [[12, x] for x in range(6)]
    Image.new("RGB", (64, 32), "brown").save(tmp_path / "earth.png")
    document = with_unpainted_margin()
    document["layers"].insert(0, {"type": "imagelayer", "image": "earth.png", "repeatx": True, "repeaty": True})
    assert not cells_of(document)["block"][10:].any()


def test_a_wide_bridge_can_be_walked_on_as_far_as_its_base_reaches(cells_of, tmp_path):
    Image.new("RGB", (128, 160), "brown").save(tmp_path / "wide.png")
    document = with_unpainted_margin(tile_layer("bridge", patch(20, 13, 17)))
    wide = {"name": "wide", "firstgid": 20, "image": "wide.png", "tilewidth": 128, "tileheight": 160}
    document["tilesets"].append(wide | {"tileoffset": {"x": -32, "y": 0}})
    opened = np.argwhere(cells_of(document)["block"][:, 16:] == Block.NOTHING)
    assert opened.tolist() == [[12, 0], [12, 1], [13, 0], [13, 1]]


def test_only_the_part_with_the_start_is_played_on(cells_of):
    gids = GRIDS["collision"].copy()
    gids[:, 9] = COLLISION
    layer = tile_layer("collision", gids)
    small, large = (cells_of(edited(layer, without=["collision", *more]))["block"] for more in ([], ["spawns"]))
    assert small[:, 9:].all() and np.array_equal(small[:, :9], BLOCKS[:, :9])
    assert large[:, :10].all() and np.array_equal(large[:, 10:], BLOCKS[:, 10:])


def test_heroes_monsters_and_the_boss_appear_at_their_spawn_points(tmp_path):
    document = edited(object_layer("lord", [thing(10.5, 16.5, point=True)]))
    session = engine_on(write_map(tmp_path, document=document), names={"boss": ["lord"]}).begin_play(EpisodeSetup(0))
    places = [(KINDS[row["kind"]], row["x"] // 64, row["y"] // 64) for row in session.state.entities if row["kind"]]
    monsters = [(x, y) for kind, x, y in places if kind in MONSTERS]
    assert places[0][1:] == (4, 9) and places[4][1:] == (10, 16)
    assert monsters and all(abs(x - 19) <= 3 and min(abs(y - 4), abs(y - 15)) <= 3 for x, y in monsters)


def test_a_map_without_spawn_points_gets_a_start_a_boss_and_lairs(cells_of):
    marks = cells_of(edited(without=["spawns"]))["mark"]
    (start,), (boss,) = np.argwhere(marks == Mark.START), np.argwhere(marks == Mark.BOSS)
    assert np.abs(start - boss).sum() >= 8 and (marks == Mark.LAIR).sum() > 100
    assert not BLOCKS[marks > 0].any()


@pytest.mark.parametrize("by_property", [False, True])
def test_a_hero_climbs_a_ramp_and_is_stopped_by_a_cliff(tmp_path, by_property):
    terrace, ramp = patch(3, slice(11, 15), slice(11, 15)), patch(2, 12, 10)
    raised = [tile_layer("height", terrace + ramp, visible=False)]
    if by_property:
        raised = [tile_layer("up", gids, properties=properties(height=up)) for gids, up in ((terrace, 1), (ramp, 0.5))]
    session = engine_on(write_map(tmp_path, document=edited(*raised))).begin(EpisodeSetup(0))
    assert MOVES[session.map.cells["ramp"][12, 10]] == "se"
    climber, other = session.spawn("knight", 9 * 64 + 32, 12 * 64 + 32), session.spawn("mage", 9 * 64, 14 * 64 + 32)
    for hero in (climber, other):
        press(session, hero, "se", ticks=30)
    assert now(session, climber)["z"] == 24
    assert now(session, other)["z"] == 0 and other in events(session.record(), "blocked")["source_id"]


def test_portals_lead_through_a_splits_maps_and_never_out_of_it(tmp_path):
    documents = [edited(tile_layer("pillar", patch(PILLAR, 12, column))) for column in (9, 10, 11)]
    paths = [write_map(tmp_path / str(number), document=each) for number, each in enumerate(documents)]
    imported = import_content([paths[0], MapSettings(paths[1], split="test"), paths[2]])
    pool = load_engine("iso", EngineOptions(imported=imported)).pool

    def tour(split):
        levels = [pool.pick(split, "meadow", 0)]
        for _ in range(2):
            levels.append(pool.find(levels[-1].next_map_id))
        return [(one.split, one.environment, int(np.argmax(one.cells["prop"][12, 9:12]))) for one in levels]

    assert tour("train") == tour("val") == [("train", "meadow", 0), ("train", "crypt", 2), ("train", "caldera", 0)]
    assert tour("test") == [("test", "meadow", 1), ("test", "crypt", 1), ("test", "caldera", 1)]


@pytest.mark.parametrize(
    ("document", "settings", "message"),
    [
        (edited(), {"names": {"collision": ["colision"]}}, "names.collision: Unknown.*Did you mean 'collision'"),
        (edited(), {"walls": ["wals"]}, "Did you mean 'walls'"),
        (edited(), {"water": ["grund:2"]}, "Did you mean 'ground'"),
        (edited(), {"walls": ["ground"]}, "could walk on 0 cells"),
        (edited(without=["ground", "walls"]), {}, "draws nothing"),
        (edited(tile_layer("x", patch(1, 3, 3), properties=properties(collision="soft"))), {}, "layer 'x' is 'soft'"),
        (edited(tile_layer("x", patch(1, 3, 3), properties=properties(height=32))), {}, "is 32. Give level 0, 1 or 2"),
        (edited(tile_layer("height", patch(COLLISION + 5, 3, 3))), {}, "uses tile 5 of 'collision'"),
        (edited(tile_layer("height", patch(2, 3, 4))), {}, r"ramp at \(4, 3\).*needs level 0 on one side and level 1"),
        (edited(width=501, layers=[tile_layer("g", np.ones((HEIGHT, 501), int))]), {}, f"1 to {MAX_MAP_SIDE}\\."),
        (edited(width=2000), {}, f"2000×20 cells.* 1 to {MAX_MAP_SIDE}\\."),
    ],
)
def test_what_is_wrong_with_a_map_is_named(cells_of, document, settings, message):
    with pytest.raises(InputError, match=message):
        cells_of(document, **settings)


def test_a_map_of_too_many_tiles_is_refused_before_any_is_drawn(tmp_path):
    layers = [tile_layer(f"layer {number}", np.ones((500, 500), int)) for number in range(5)]
    with pytest.raises(InputError, match="over 1,000,000 visible tiles"):
        engine_on(write_map(tmp_path, "zlib", sample_document() | {"width": 500, "height": 500, "layers": layers}))
