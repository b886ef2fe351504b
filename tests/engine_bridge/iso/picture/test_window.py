"""A frame needs nothing that the renderer's prefix leaves out."""

import numpy as np
import pytest

from isoloom.engine_bridge.iso.geometry import camera_corner
from isoloom.engine_bridge.iso.looks import LOOKS
from isoloom.engine_bridge.iso.picture import window
from isoloom.engine_bridge.iso.rulebook import KINDS, SKILLS
from isoloom.engine_bridge.iso.state import CELLS, EFFECTS, ENTITIES


def only(rows, fields):
    kept = np.zeros_like(rows)
    for name in fields:
        kept[name] = rows[name]
    return kept


def test_the_window_and_the_listed_fields_of_nearby_rows_give_the_filmed_frame(camera, matches):
    for record in matches:
        (level,) = record.maps.values()
        ticks = range(0, 600, 7)
        for tick, frame in zip(ticks, camera.film(record, 2, ticks), strict=True):
            entities, effects = record.at("entities", tick), record.at("effects", tick)
            (hero,) = entities[entities["entity_id"] == 2]
            origin = window.window_origin(hero["x"], hero["y"])
            drawn = camera.draw(
                only(window.cut_window(level.cells, origin), window.CELL_FIELDS),
                origin,
                frame.camera,
                2,
                only(entities[window.may_touch_view(entities, *frame.camera)], window.ENTITY_FIELDS),
                only(effects[window.may_touch_view(effects, *frame.camera)], window.EFFECT_FIELDS),
            )
            assert np.array_equal(drawn.pixels, frame.pixels), tick


@pytest.mark.parametrize("top_floor", [0, 4])
def test_the_window_covers_a_crowded_map_wherever_the_hero_stands_and_steps(camera, top_floor):
    random = np.random.default_rng(top_floor)
    cells = np.zeros((60, 60), CELLS.dtype)
    for name, values in {"ground": range(len(LOOKS)), "prop": range(len(LOOKS)), "light": range(128, 256)}.items():
        cells[name] = random.choice(values, cells.shape)
    cells["floor"] = random.choice([0, top_floor, top_floor], cells.shape)
    # The window moves on between 63 and 64 units into every third cell.
    extremes = [
        (place, step)
        for block in (0, 4, 9, 10, 19)
        for place, step in ((192 * block + 64, -32), (192 * block + 63, 32))
    ]
    for x, step_x in extremes:
        for y, step_y in extremes[2:8]:
            origin, corner = window.window_origin(x, y), camera_corner(x + step_x, y + step_y)
            whole, windowed = (
                camera.draw(grid, first, corner, 0, ENTITIES.empty(), EFFECTS.empty()).pixels
                for grid, first in ((cells, (0, 0)), (window.cut_window(cells, origin), origin))
            )
            assert np.array_equal(whole, windowed), (x, y)
    assert window.window_origin(64, 63)[0] == window.window_origin(64, 63)[1] + 3


def test_a_window_far_from_the_map_is_all_zero():
    cells = np.ones((5, 5), CELLS.dtype)
    for origin in ((-100, 0), (0, -36), (5, 0), (900, 900)):
        assert not any(window.cut_window(cells, origin).tobytes())
    assert window.cut_window(cells, (-2, 3))["ground"].nonzero()[1].tolist() == [2, 3, 4, 5, 6] * 2


def test_everything_painted_lies_within_the_stated_reach_of_its_row(scene):
    rows = [scene.figure(kind, stun=5, slow=5, slot=0) for kind in KINDS[1:]]
    rows += [
        scene.effect(skill, facing=facing, age=age)
        for skill in SKILLS[1:]
        for facing in range(8)
        for age in (0, 6, 12, 60)
    ]
    y, x = np.nonzero(scene.changed(*rows))
    assert np.abs(x - 320).max() < window.SPRITE_SIDE
    assert y.min() - 280 >= -window.SPRITE_UP and y.max() - 280 < window.SPRITE_DOWN
