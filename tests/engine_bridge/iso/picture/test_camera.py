import os
import pickle
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from isoloom.datasets.reading.episode import copy_frames
from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.iso.art.pack import default_art
from isoloom.engine_bridge.iso.looks import LOOKS
from isoloom.engine_bridge.iso.picture.camera import IsoCamera
from isoloom.engine_bridge.iso.picture.minimap import minimap
from isoloom.engine_bridge.iso.picture.window import camera_corners, visible
from isoloom.engine_bridge.iso.state import CELLS, EFFECTS, ENTITIES


def digests(camera, record, player, ticks):
    return [hash(frame.pixels.tobytes()) for frame in camera.film(record, player, ticks)]


def alone(camera, record, player, tick):
    return hash(next(camera.film(record, player, [tick])).pixels.tobytes())


def test_a_frame_is_the_same_whatever_was_drawn_before(camera, matches):
    for record in matches:
        filmed = digests(camera, record, 1, range(601))
        for tick in range(600, 0, -75):
            assert filmed[tick] == alone(IsoCamera(default_art()), record, 1, tick)
        assert digests(camera, record, 1, range(0, 601, 23)) == filmed[::23]
        assert digests(camera, record, 1, [500, 3, 3, 40]) == [filmed[tick] for tick in (500, 3, 3, 40)]


def test_films_of_different_maps_can_take_turns_or_threads(camera, matches):
    ticks = range(200, 230)
    expected = [digests(camera, record, 0, ticks) for record in matches]
    films = zip(*(camera.film(record, 0, ticks) for record in matches), strict=True)
    assert [[hash(frame.pixels.tobytes()) for frame in frames] for frames in films] == np.transpose(expected).tolist()
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(lambda record: digests(camera, record, 0, ticks), matches)) == expected


def test_a_film_follows_the_record_onto_another_map(camera, matches):
    first, second = matches[:2]
    world = first.tables["world"].copy()
    world["map_id"][10:] = second.tables["world"]["map_id"][0]
    record = replace(first, tables={**first.tables, "world": world}, maps={**first.maps, **second.maps})
    filmed = digests(camera, record, 0, range(8, 12))
    assert filmed == [alone(camera, record, 0, tick) for tick in range(8, 12)]
    assert np.equal(filmed, digests(camera, first, 0, range(8, 12))).tolist() == [True, True, False, False]


@pytest.mark.parametrize("ticks", [range(5, 145), [500, 3, 3, 40, 600], range(0, 601, 60)])
@pytest.mark.parametrize("gap", [1, 2])
def test_frames_drawn_into_an_array_are_those_that_come_one_by_one(camera, matches, ticks, gap):
    first, second = matches[:2]
    world, entities = first.tables["world"].copy(), first.tables["entities"]
    world["map_id"][10:] = second.tables["world"]["map_id"][0]
    absent = (entities["entity_id"] == 1) & (entities["tick"] // 10 == 4)
    tables = {**first.tables, "world": world, "entities": entities[~absent]}
    record = replace(first, tables=tables, maps={**first.maps, **second.maps})
    memory = np.zeros((gap * len(ticks) + 1, 480, 640, 3), np.uint8)
    corners = copy_frames(camera.film(record, 1, ticks), memory[:-1:gap])
    assert [hash(pixels.tobytes()) for pixels in memory[:-1:gap]] == digests(camera, record, 1, ticks)
    assert np.array_equal(corners, np.transpose(camera_corners(record, 1, ticks)))
    assert not memory[-1].any()


@pytest.mark.parametrize("shape", [(3, 480, 640, 3), (4, 240, 320, 3)])
def test_an_array_that_is_too_small_is_not_drawn_into(camera, matches, shape):
    with pytest.raises(ValueError, match="frames must be"):
        copy_frames(camera.film(matches[0], 0, range(4)), np.zeros(shape, np.uint8))


def test_scenery_is_the_same_painted_whole_or_in_strips(camera):
    random, cells = np.random.default_rng(0), np.zeros((40, 40), CELLS.dtype)
    for name, end in (("ground", len(LOOKS)), ("prop", len(LOOKS)), ("floor", 5), ("ramp", 9), ("light", 256)):
        cells[name] = random.integers(0, end, cells.shape) * (random.random(cells.shape) < 0.6)

    def draw(camera, corner):
        return camera.draw(cells, (0, 0), corner, 0, ENTITIES.empty(), EFFECTS.empty()).pixels

    for step in range(20, 0, -1):
        draw(camera, (-300 - 32 * step, 400 + 24 * step))
    assert np.array_equal(draw(camera, (-300, 400)), draw(IsoCamera(default_art()), (-300, 400)))


def test_a_map_that_is_edited_in_place_is_drawn_anew(camera, matches):
    (level,) = matches[0].maps.values()
    record = replace(matches[0], maps={level.map_id: (own := replace(level, cells=level.cells.copy()))})
    before = alone(camera, record, 0, 0)
    own.cells["light"] //= 2
    assert alone(camera, record, 0, 0) != before


def test_two_maps_with_one_id_are_not_confused(camera, matches):
    (level,), (other,) = (record.maps.values() for record in matches[:2])
    redrawn = replace(matches[0], maps={level.map_id: replace(level, cells=other.cells)})
    assert alone(camera, matches[0], 0, 5) != alone(camera, redrawn, 0, 5)


def test_a_frame_cannot_be_scribbled_on(camera, matches):
    with pytest.raises(ValueError, match="read-only"):
        next(camera.film(matches[0], 0, [0])).pixels[0, 0] = 0


def test_scenery_only_shifts_when_the_camera_moves(camera, matches):
    (level,) = matches[0].maps.values()
    # These views straddle both seams of the canvas.
    before, after = (
        camera.draw(level.cells, (0, 0), corner, 0, ENTITIES.empty(), EFFECTS.empty()).pixels
        for corner in ((-301, 700), (-294, 695))
    )
    assert np.array_equal(before[:-5, 7:], after[5:, :-7])
    assert len(np.unique(before.reshape(-1, 3), axis=0)) > 500


@pytest.mark.parametrize("factor", [2, 4])
def test_a_smaller_frame_is_the_average_of_the_full_one(camera, matches, factor):
    full = next(camera.film(matches[1], 2, [300]))
    small = next(IsoCamera(default_art(), (640 // factor, 480 // factor)).film(matches[1], 2, [300]))
    averaged = full.pixels.reshape(480 // factor, factor, 640 // factor, factor, 3).mean((1, 3))
    assert np.abs(small.pixels - averaged).max() <= 1
    assert small.camera == (full.camera[0] // factor, full.camera[1] // factor)


@pytest.mark.parametrize("size", [(1, 1), (333, 77), (1280, 960)])
def test_any_size_shows_the_same_view(camera, matches, size):
    scaled = IsoCamera(default_art(), size)
    pixels, full = (next(each.film(matches[0], 0, [50])).pixels for each in (scaled, camera))
    assert pixels.shape == (size[1], size[0], 3)
    assert np.abs(pixels.mean((0, 1)) - full.mean((0, 1))).max() < 1
    assert next(scaled.outlines(matches[0], 0, [50])).mask.shape == (size[1], size[0])


def test_a_tick_outside_the_record_or_an_empty_size_is_refused(camera, matches):
    for tick in (-1, 601):
        with pytest.raises(InputError, match="has 0 to 600"):
            next(camera.film(matches[0], 0, [tick]))
    with pytest.raises(InputError, match="positive"):
        IsoCamera(default_art(), (0, 480))
    assert list(camera.film(matches[0], 0, [])) == []


def test_rows_and_cells_of_random_bytes_are_drawn_without_harm(camera, matches):
    expected, random = alone(camera, matches[0], 0, 100), np.random.default_rng(0)
    for attempt in range(60):
        cells, entities, effects = (
            np.frombuffer(random.bytes(count * table.dtype.itemsize), table.dtype).copy()
            for table, count in ((CELLS, 400), (ENTITIES, 80), (EFFECTS, 200))
        )
        if attempt % 4:
            for rows, limits in (
                (cells, {"ground": 60, "prop": 60, "floor": 6, "ramp": 10}),
                (entities, {}),
                (effects, {}),
            ):
                for name, limit in (limits or {"x": 1280, "y": 1280, "kind": 40}).items():
                    rows[name] %= limit
            effects["fade"] *= attempt % 2
        arguments = (cells.reshape(20, 20), (0, 0), tuple(random.integers(-700, 700, 2)), 0, entities, effects)
        assert np.array_equal(camera.draw(*arguments).pixels, IsoCamera(default_art()).draw(*arguments).pixels)
    assert alone(camera, matches[0], 0, 100) == expected


def test_a_mask_marks_pixels_that_its_entity_paints_and_a_box_fits_it(camera, matches):
    record, tick = matches[0], 240
    (level,), entities = record.maps.values(), record.at("entities", tick)
    corner, outlines = next(camera.film(record, 0, [tick])).camera, next(camera.outlines(record, 0, [tick]))
    bare = camera.draw(level.cells, (0, 0), corner, 0, ENTITIES.empty(), EFFECTS.empty()).pixels
    assert len(outlines.entity_ids) > 1
    assert set(np.unique(outlines.mask)) == {-1, *outlines.entity_ids}
    for entity_id, box in zip(outlines.entity_ids, outlines.boxes.tolist(), strict=True):
        own = entities[entities["entity_id"] == entity_id]
        painted = (camera.draw(level.cells, (0, 0), corner, 0, own, EFFECTS.empty()).pixels != bare).any(-1)
        rows, columns = np.nonzero(outlines.mask == entity_id)
        assert painted[rows, columns].mean() > 0.99
        assert box == [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


def test_whoever_is_called_visible_is_drawn_and_whoever_is_drawn_whole_is_called_visible(camera, matches):
    record, seen, unseen = matches[2], 0, 0
    for tick in range(0, 600, 12):
        rows = record.at("entities", tick)
        hero = rows[rows["entity_id"] == 1]
        for row, is_visible in zip(rows[:, None], visible(record, 1, rows), strict=True):
            # The camera's hero is given no figure, so that nothing hides the other.
            hero["kind"] = 0
            pair = replace(record, tables={**record.tables, "entities": np.concatenate([hero, row])})
            boxes = next(camera.outlines(pair, 1, [tick])).boxes
            is_whole = len(boxes) and boxes.min() > 8 and (boxes[0, 2:] < (632, 472)).all()
            assert len(boxes) if is_visible else not is_whole
            seen, unseen = seen + is_visible, unseen + (not is_visible)
    assert min(seen, unseen) > 50


def test_the_camera_keeps_the_hero_at_the_focus(matches):
    hero = matches[0].tables["entities"][matches[0].tables["entities"]["entity_id"] == 3]
    x, y = hero["x"].astype(int), hero["y"].astype(int)
    left, top = camera_corners(matches[0], 3, hero["tick"])
    assert np.array_equal(left, (x - y) // 2 - 320)
    assert np.array_equal(top, (x + y) // 4 - 280)


def test_the_minimap_shows_a_cell_where_it_locates_it(scene):
    cells = scene.cells[:20]
    plain = minimap(default_art(), cells, 300)
    cells["floor"][4, 25] = 4
    marked = minimap(default_art(), cells, 300)
    rows, columns = np.nonzero((marked.pixels != plain.pixels).any(-1))
    assert marked.pixels.shape == (150, 300, 3)
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx(marked.locate(25.5 * 64, 4.5 * 64), abs=0.6)


@pytest.mark.slow
def test_a_machine_with_no_wide_vectors_makes_the_same_art_and_frames_within_bounds(camera, matches, tmp_path):
    program = (
        "import pickle, sys, zlib;"
        "from isoloom.engine_bridge.iso.art.pack import default_art;"
        "from isoloom.engine_bridge.iso.picture.camera import IsoCamera;"
        "camera, records = IsoCamera(default_art()), pickle.load(sys.stdin.buffer);"
        "frames = (frame for record in records for frame in camera.film(record, 0, range(600)));"
        "print(zlib.crc32(default_art()), *(zlib.crc32(frame.pixels) for frame in frames))"
    )
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "1", "ISOLOOM_CACHE": str(tmp_path)}
    plain["NPY_DISABLE_CPU_FEATURES"] = " ".join(np.show_config("dicts")["SIMD Extensions"].get("found", []))
    printed = subprocess.check_output(
        [sys.executable, "-c", program], input=pickle.dumps(matches), env=os.environ | plain
    )
    frames = (frame for record in matches for frame in camera.film(record, 0, range(600)))
    assert list(map(int, printed.split())) == [
        zlib.crc32(default_art()),
        *(zlib.crc32(frame.pixels) for frame in frames),
    ]
