"""Depth and masks against the compositor itself, drawing in colours that say what each sprite is."""

import copy
import math

import numpy as np
import pytest

from isoloom.engine_bridge.iso.looks import LOOKS
from isoloom.engine_bridge.iso.picture.blit import FIGURE, UPRIGHT
from isoloom.engine_bridge.iso.picture.compositor import Compositor, Screen, site_of
from isoloom.engine_bridge.iso.picture.layers import FIRST_EFFECT, FIRST_PROP, fully_lit
from isoloom.engine_bridge.protocol import EpisodeSetup
from support.arenas import default_engine

ENGINE = default_engine()
CLASSES = ENGINE.annotations.classes
TERRAIN = [CLASSES.index(name) for name in ("ground", "path", "liquid", "ramp", "cliff")]
TICKS = range(200, 600, 50)


@pytest.fixture(scope="module")
def camera():
    return ENGINE.camera(ENGINE.make_art(), (640, 480))


@pytest.fixture(scope="module", params=[0, 1, 3])
def record(request):
    session = ENGINE.begin_play(EpisodeSetup(request.param))
    session.run(TICKS.stop)
    return session.record()


def coded(atlas):
    """Terrain is blue and props are green. Any other sprite is its class in red, where it is at least half opaque."""

    def colour(name):
        part, _, own = name.partition("/")
        if part in ("kind", "effect", "decal"):
            return 0xFF000000 | CLASSES.index(own)
        return {"prop": 0xFF00FF00, "mark": 0xFF000000 | MARKER, "bar": 0xFF000000 | MARKER}.get(part, 0)

    MARKER = CLASSES.index("marker")
    atlas, colours = copy.copy(atlas), np.repeat([colour(name) for name in atlas._sheets], 256)
    atlas.sprites = atlas.sprites._replace(palettes=(colours * (atlas.sprites.palettes >> 31)).astype(np.uint32))
    tiles, cliffs = (np.full_like(each, 0xFF0000) for each in (atlas.textures.tiles, atlas.textures.cliffs))
    tiles[0] = 0
    atlas.textures = atlas.textures._replace(tiles=tiles, cliffs=cliffs)
    return atlas


def test_every_pixel_has_the_class_of_what_the_compositor_draws_there(camera, record):
    compositor, seen = Compositor(coded(camera._atlas)), set()
    for scene, layers in zip(camera._scenes(record, 0, TICKS), camera.layers(record, 0, TICKS), strict=True):
        stamps = scene.stamps.copy()
        stamps["tint"], stamps["stance"][stamps["stance"] == FIGURE] = 0, UPRIGHT  # No faint figure behind a wall.
        site = fully_lit(site_of(record.maps[scene.map_id].cells))
        red, green, blue = compositor.compose(Screen(), site, scene.corner, stamps).transpose(2, 0, 1)
        assert np.array_equal(np.where(red > 0, layers.classes, 0), red)
        assert np.array_equal(layers.instances >= FIRST_PROP, green > 0)
        assert np.array_equal(np.isin(layers.classes, TERRAIN), blue > 0)
        seen |= set((layers.instances[layers.instances >= 0] // FIRST_EFFECT).tolist())
    assert seen == {0, 1, 2}


def test_instances_have_their_rows_classes_and_depth_puts_each_pixel_back_where_it_is(camera, record):
    for scene, (depth, classes, instances) in zip(
        camera._scenes(record, 0, TICKS), camera.layers(record, 0, TICKS), strict=True
    ):
        # Undo the camera: it looks down at 30 degrees, and a cell's side is 64 / √2 pixels long.
        row, column = np.indices(depth.shape)
        nearer, down = (32 - depth.astype(float)) * 64 / math.sqrt(2), row - 280
        height = (nearer / 2 - down * math.sqrt(3) / 2) * math.sqrt(3) / 2
        x_plus_y, x_less_y = 4 * (row + scene.corner[1] + height), 2 * (column + scene.corner[0])
        cells = record.maps[scene.map_id].cells
        x, y = ((x_plus_y + sign * x_less_y) / 2 for sign in (1, -1))
        flat = np.isin(classes, TERRAIN[:3]) & (abs(x % 64 - 32) < 26) & (abs(y % 64 - 32) < 26)
        assert flat.sum() > 10_000
        floors = cells["floor"][y[flat].astype(int) // 64, x[flat].astype(int) // 64]
        assert np.allclose(height[flat], 12 * floors, atol=0.01)

        entities, effects = record.at("entities", scene.tick), record.at("effects", scene.tick)
        for instance, at in zip(*np.unique(instances, return_index=True), strict=True):
            name = CLASSES[classes.flat[at]]
            if instance >= FIRST_PROP:
                assert LOOKS[cells["prop"][divmod(instance - FIRST_PROP, 1000)]].partition("/")[2].startswith(name)
            elif instance >= FIRST_EFFECT:
                (effect,) = effects[effects["effect_id"] == instance - FIRST_EFFECT]
                assert name == ENGINE.spec.vocabulary["skill"][effect["kind"]]
            elif instance >= 0:
                (entity,) = entities[entities["entity_id"] == instance]
                assert name == ENGINE.spec.vocabulary["kind"][entity["kind"]]
                assert -4 < x_plus_y.flat[at] - int(entity["x"]) - int(entity["y"]) < 64


def test_a_figure_shows_only_where_nothing_hides_it_and_a_smaller_size_samples_the_same_labels(camera, record):
    hidden, small = 0, ENGINE.camera(ENGINE.make_art(), (128, 96)).layers(record, 0, TICKS)
    for whole, layers, less in zip(
        camera.outlines(record, 0, TICKS), camera.layers(record, 0, TICKS), small, strict=True
    ):
        hidden += np.count_nonzero((whole.mask >= 0) & (layers.instances >= FIRST_EFFECT))
        assert (whole.mask[(layers.instances >= 0) & (layers.instances < FIRST_EFFECT)] >= 0).all()
        assert all(np.array_equal(one[2::5, 2::5], other) for one, other in zip(layers, less, strict=True))
    assert hidden
