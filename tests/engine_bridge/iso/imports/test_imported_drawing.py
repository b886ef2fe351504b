import numpy as np
import pytest
from PIL import Image

from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.iso.audit import Overhang
from isoloom.engine_bridge.iso.imports.content import open_content
from isoloom.engine_bridge.iso.imports.importing import import_content
from isoloom.engine_bridge.iso.imports.pieces import rescaled
from isoloom.engine_bridge.iso.picture.minimap import minimap
from isoloom.engine_bridge.iso.prefix.drawing import draw_pair
from isoloom.engine_bridge.iso.prefix.live import recorded_prefixes
from isoloom.engine_bridge.protocol import EpisodeSetup
from isoloom.engine_bridge.tiled.settings import MapSettings
from support.imported_maps import (
    best_view,
    cells_in,
    engine_on,
    needs_tiled,
    scenery,
    tiled_rendering,
    tiled_view,
    wrong_share,
)
from support.tiled_maps import (
    HEIGHT,
    PILLAR,
    SAND,
    WALL,
    WIDTH,
    object_layer,
    sample_document,
    tile_layer,
    write_map,
)

SAND_COLOUR = (0xC8, 0xB0, 0x70)


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    return engine_on(write_map(tmp_path_factory.mktemp("field")))


def near(pixel, colour):
    return np.abs(pixel.astype(int) - colour).max() <= 8


def standing_at(engine, x, y):
    """A record of one knight who stands at a position, in cells."""
    session = engine.begin(EpisodeSetup(0))
    session.spawn("knight", int(x * 64), int(y * 64))
    session.run(1)
    return session.record()


@needs_tiled
def test_scenery_with_flipped_tiles_is_where_tiled_draws_it(field, tmp_path):
    rendering = tiled_rendering(write_map(tmp_path), tmp_path, hidden=["spawns"])
    for x, y in ((9, 6), (18, 14)):
        assert wrong_share(scenery(field, x, y), tiled_view(rendering, HEIGHT, x, y)) < 0.002
    assert wrong_share(scenery(field, 9, 6), tiled_view(rendering, HEIGHT, 9, 7)) > 0.05


@needs_tiled
def test_higher_layers_objects_images_offsets_and_opacity_look_as_in_tiled(tmp_path):
    document, roof, glass = sample_document(), *np.zeros((2, HEIGHT, WIDTH), np.uint32)
    roof[2:6, 12:14], glass[8:11, 9:12] = SAND, WALL  # The roof is on cells behind the wall that it covers.
    pillar = {"id": 9, "gid": PILLAR, "x": 400, "y": 290, "width": 96, "height": 120, "visible": True}
    document["layers"] += [
        tile_layer("roof", roof, offsetx=10, offsety=-6),
        tile_layer("glass", glass, opacity=0.5),
        object_layer("statues", [pillar]),
        {"type": "imagelayer", "name": "sign", "visible": True, "image": "sign.png", "offsetx": 700, "offsety": 200},
    ]
    path = write_map(tmp_path, document=document)
    Image.new("RGB", (150, 70), "#e020e0").save(tmp_path / "sign.png")
    picture = scenery(engine_on(path), 12, 7)
    assert wrong_share(picture, best_view(tiled_rendering(path, tmp_path, hidden=["spawns"]), picture)) < 0.004


def test_a_map_of_twice_the_size_is_drawn_at_the_games(field, tmp_path):
    document = sample_document() | {"tilewidth": 128, "tileheight": 64}
    for tileset in document["tilesets"]:
        tileset.update({key: 2 * tileset[key] for key in ("tilewidth", "tileheight", "imagewidth", "imageheight")})
    path = write_map(tmp_path, document=document)
    for file in tmp_path.glob("*.png"):
        Image.fromarray(np.array(Image.open(file)).repeat(2, 0).repeat(2, 1)).save(file)
    assert np.array_equal(scenery(engine_on(path), 8, 8), scenery(field, 8, 8))


@pytest.mark.parametrize("tile_size", [(232, 110), (32, 16), (100, 50)])
def test_rescaling_gives_the_mean_of_what_each_pixel_covers(tile_size):
    (width, height), pixels = tile_size, np.random.default_rng(0).integers(1, 256, (*tile_size[::-1], 4), np.uint8)
    exact = pixels.repeat(32, 0).reshape(32, height, width, 4).mean(1).repeat(64, 1).reshape(32, 64, width, 4).mean(2)
    piece = rescaled(pixels, -width // 2, -height // 2, tile_size)
    assert piece.box == (-32, -16, 32, 16)
    assert np.abs(piece.pixels - exact).max() <= 1


def test_a_wall_hides_a_figure_behind_it_and_not_one_before_it(field):
    camera = field.camera(field.make_art(), (640, 480))

    def strength(x, y):
        record = standing_at(field, x, y)
        frame = next(camera.film(record, 0, [0]))
        bare = camera.draw(
            cells_in(field), (0, 0), frame.camera, 0, *(record.at(t, 9) for t in ("entities", "effects"))
        )
        return np.abs(frame.pixels.astype(int) - bare.pixels)[255:275, 315:325].mean()

    assert strength(13.5, 5.5) < 0.6 * strength(15.5, 5.5)


def test_a_height_layer_lifts_the_ground_by_a_level_for_every_two_tiles(tmp_path):
    document, heights = sample_document(), np.zeros((HEIGHT, WIDTH), np.uint32)
    heights[9:11, 10:13] = 3
    document["layers"].append(tile_layer("height", heights))
    picture = scenery(engine_on(write_map(tmp_path, document=document)), 11, 9)
    assert near(picture[240 + 16 - 24, 320], np.multiply(SAND_COLOUR, 0.9) + 25)
    face = picture[240 + 40 - 12, 320 - 48]
    assert face[0] > face[1] > face[2] and face[0] < SAND_COLOUR[0] - 20


def test_the_prefix_alone_draws_the_frames_of_a_match(field):
    session, camera = field.begin_play(EpisodeSetup(3)), field.camera(field.make_art(), (640, 480))
    session.run(120)
    record = session.record()
    for player, start in enumerate((0, 40, 78, 118)):
        prefix = {name: values[0, 0] for name, values in recorded_prefixes(record, [player], start).items()}
        filmed = [frame.pixels.copy() for frame in camera.film(record, player, [start, start + 1])]
        assert np.array_equal(draw_pair(prefix, camera), filmed)


def test_frames_are_counted_as_too_tall_exactly_when_the_prefix_draws_them_otherwise(tmp_path):
    ground, towers = np.ones((40, 40), np.uint32), np.zeros((40, 40), np.uint32)
    towers[32, 32] = 20
    document = sample_document() | {"width": 40, "height": 40}
    tower = {"tilewidth": 64, "tileheight": 700, "tilecount": 1, "columns": 1, "image": "tower.png"}
    document["tilesets"].append({"name": "tower", "firstgid": 20, **tower})
    document["layers"] = [tile_layer("ground", ground), tile_layer("towers", towers)]
    path = write_map(tmp_path, document=document)
    Image.new("RGB", (64, 700), "white").save(tmp_path / "tower.png")
    engine = engine_on(path, walls=["towers"])
    content = open_content(import_content([MapSettings(path, walls=["towers"])]))
    camera, overhang, verdicts = engine.camera(engine.make_art(), (640, 480)), Overhang(content, cells_in(engine)), []
    for x, y in ((2, 2), (8, 8), (11, 10), (20, 20), (3, 25)):
        record = standing_at(engine, x, y)
        prefix = {name: values[0, 0] for name, values in recorded_prefixes(record, [0], 0).items()}
        lacks = not np.array_equal(draw_pair(prefix, camera)[0], next(camera.film(record, 0, [0])).pixels)
        assert overhang.frames(np.array([x * 64]), np.array([y * 64])) == lacks
        verdicts.append(lacks)
    assert any(verdicts) and not all(verdicts)


def test_the_minimap_shows_what_blocks_as_dark(field):
    small = minimap(field.make_art(), cells_in(field))
    open_ground, pond = (small.locate(x * 64, y * 64) for x, y in ((10, 14), (6, 15.5)))
    brightness = [small.pixels[int(row), int(column)].sum(dtype=int) for column, row in (open_ground, pond)]
    assert brightness[0] > 2 * brightness[1] > 0


def test_art_that_reaches_far_from_its_cell_is_refused(tmp_path):
    document = sample_document()
    document["layers"][1]["offsetx"] = 50_000
    with pytest.raises(InputError, match=r"layer 'walls' reaches 50,0\d\d pixels"):
        engine_on(write_map(tmp_path, document=document))


def test_an_imported_map_has_plain_classes_and_its_sand_is_ground(field):
    record, camera = standing_at(field, 9, 6), field.camera(field.make_art(), (640, 480))
    pixels, layers = next(camera.film(record, 0, [1])).pixels, next(camera.layers(record, 0, [1]))
    names = np.array(field.annotations.classes)[layers.classes]
    assert {"ground", "prop", "knight"} <= set(names.flat) <= {"nothing", "ground", "cliff", "prop", "knight", "marker"}
    assert set(names[(pixels == SAND_COLOUR).all(-1)]) == {"ground"}
    assert not pixels[names == "nothing"].any()
