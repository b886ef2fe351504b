import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isoloom.engine_bridge.iso.geometry import CELL, DIRECTIONS, to_plane
from support.arenas import arena, branches, default_engine, events, history, match, now, press

WALL_AT_X_4 = ["....#..."] * 8


@pytest.mark.parametrize(
    ("direction", "on_screen"),
    list(zip(DIRECTIONS, [(0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1)], strict=True)),
)
def test_each_direction_goes_its_way_on_the_screen_at_one_speed(direction, on_screen):
    session = arena()
    hero = session.spawn("archer", 400, 400)
    press(session, hero, direction, ticks=4)
    dx, dy = int(now(session, hero)["x"]) - 400, int(now(session, hero)["y"]) - 400
    assert tuple(np.sign(to_plane(dx, dy))) == on_screen
    assert np.hypot(dx, dy) == pytest.approx(40, abs=1)


def test_a_move_at_tick_seven_shows_in_state_eight():
    session = arena()
    hero = session.spawn("archer", 400, 400)
    session.run(7)
    press(session, hero, "se")
    session.run(2)
    record = session.record()
    assert history(record, hero)["x"].tolist() == [400] * 8 + [410] * 3
    assert record.tables["actions"]["tick"][record.tables["actions"]["move"] > 0].tolist() == [7]
    assert (record.ticks, len(record.tables["actions"]), len(record.tables["world"])) == (10, 10, 11)


def test_a_wall_stops_a_straight_walk_and_slides_a_slanted_one():
    session = arena(WALL_AT_X_4)
    hero = session.spawn("archer", 228, 200)
    press(session, hero, "se", ticks=2)
    press(session, hero, "s")
    assert branches(session, hero) == ["walk", "blocked_wall", "slide_y"]
    assert (now(session, hero)["x"], now(session, hero)["y"]) == (4 * CELL - 18, 207)
    assert events(session.record(), "blocked")["tick"].tolist() == [1]


def test_a_walker_who_clips_a_doorway_is_eased_through_it():
    session = arena(["..#...", "......", "..#..."])
    hero = session.spawn("archer", 60, 70)
    press(session, hero, "se", ticks=20)
    assert "veer_right" in branches(session, hero)
    assert now(session, hero)["x"] > 3 * CELL


def test_bodies_block_and_never_push_but_corpses_are_walked_over():
    session = arena()
    hero = session.spawn("archer", 100, 100)
    corpse = session.spawn("ogre", 180, 100, dead=True)
    ogre = session.spawn("ogre", 300, 100)
    press(session, hero, "se", ticks=30)
    assert (now(session, hero)["x"], now(session, ogre)["x"]) == (250, 300)
    assert set(events(session.record(), "blocked")["target_id"]) == {ogre}
    assert events(session.record(), "corpse_crossed")["target_id"].tolist() == [corpse]


def test_a_cliff_stops_walkers_both_ways_and_a_ramp_lifts_them_smoothly():
    session = arena(["...^^^", "..#^^^", "..>^^^", "..#^^^"])
    below, above = session.spawn("archer", 100, 32), session.spawn("mage", 300, 32)
    climber = session.spawn("brawler", 60, 160)
    press(session, below, "se", ticks=20)
    press(session, above, "nw", ticks=20)
    press(session, climber, "se", ticks=20)
    assert now(session, below)["x"] < 3 * CELL < now(session, above)["x"]
    heights = history(session.record(), climber)["z"].astype(int)
    assert (heights[0], heights[-1]) == (0, 24)
    assert np.diff(heights).max() <= 5


def test_a_dash_covers_its_distance_unless_a_wall_is_in_the_way():
    session = arena(WALL_AT_X_4)
    free, stopped = session.spawn("archer", 40, 40), session.spawn("archer", 200, 400)
    for hero, direction in ((free, "sw"), (stopped, "se")):
        press(session, hero, direction, "skill_3")
        session.run(15)
    assert now(session, free)["y"] == 40 + 8 * 22
    assert branches(session, stopped).count("dash_blocked") == 7


def test_knockback_throws_a_body_until_it_meets_a_wall():
    session = arena(WALL_AT_X_4)
    ogre, hero = session.spawn("ogre", 140, 200), session.spawn("knight", 200, 200)
    press(session, ogre, "se", "attack")
    session.run(30)
    assert [name for name in branches(session, hero) if name != "idle"] == ["knockback"] * 2 + ["knockback_blocked"] * 4


@settings(max_examples=6, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10_000))
def test_under_random_play_no_body_is_in_a_wall_off_the_map_or_in_another(seed):
    record = match.__wrapped__(seed, 2000, ("random", "random", "novice", "aggressive"))
    rows = record.tables["entities"]
    rows = rows[rows["hp"] > 0]
    x, y, radius = rows["x"].astype(int), rows["y"].astype(int), default_engine().rules.kinds["radius"][rows["kind"]]
    for map_id, level in record.maps.items():
        here = record.tables["world"]["map_id"][rows["tick"]] == map_id
        corners = [((y + dy) // CELL, (x + dx) // CELL) for dx in (-radius, radius - 1) for dy in (-radius, radius - 1)]
        assert min(corner[here].min() for pair in corners for corner in pair) >= 0
        under = np.stack([level.cells[row[here], column[here]] for row, column in corners])
        assert not under["block"].any()
        assert np.ptp(under["floor"], axis=0).max() <= 1
    for apart in range(1, 32):
        gap = np.maximum(abs(x[apart:] - x[:-apart]), abs(y[apart:] - y[:-apart]))
        assert (gap >= radius[apart:] + radius[:-apart])[rows["tick"][apart:] == rows["tick"][:-apart]].all()
