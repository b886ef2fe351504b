"""Actions, state, events, frames and tokens line up in a dataset of the real engine."""

import itertools
from dataclasses import replace

import pytest

from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.iso.declaration import VOCABULARY
from support.painting_recipes import entry, rows
from support.small_datasets import run_cli, write_recipe

SCENARIOS = """
import itertools

from isoloom.scenarios import BaseStage, scenario


def press(stage, *inputs):
    names = stage.engine.spec.vocabulary
    actions = stage.engine.spec.table("actions").empty(len(inputs))
    for row, (player, move, button) in zip(actions, inputs):
        row["entity_id"], row["move"], row["button"] = player, names["move"].index(move), names["button"].index(button)
    stage.step(actions)


def open_ground(stage):
    places = itertools.product(range(640, 3000, 64), repeat=2)
    return next((x, y) for x, y in places if all(stage.session.fits(x + dx, y, 30) for dx in range(-128, 129, 32)))


@scenario(stage=BaseStage)
def move_once(stage):
    x, y = open_ground(stage)
    stage.session.spawn("archer", x, y)
    stage.session.spawn("knight", x + 100, y)
    for tick in range(16):
        press(stage, (0, "se" if tick == 7 else "none", "none"), (1, "none", "attack" if tick == 7 else "none"))
    return stage.moment(0, 15, subjects=[0])


@scenario(stage=BaseStage)
def every_input(stage):
    stage.session.spawn("mage", *open_ground(stage))
    names = stage.engine.spec.vocabulary
    for move, button in itertools.product(names["move"], names["button"]):
        press(stage, (0, move, button))
    press(stage, (0, "none", "none"))
    return stage.moment(0, 45, subjects=[0])


@scenario(views=4, whole_groups=True)
def watched_death(stage):
    stage.bystanders(0)
    victim = stage.spawn("archer", at=stage.spot_in_open(3))
    for _ in range(3):
        stage.spawn_hero(at=stage.spot_near(victim, 1.6))
    stage.run(ticks=6)
    victim.set(hp=0)
    return stage.run_until("death", target=victim, ticks=5).seen_by(4)
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alignment")
    write_recipe(folder, SCENARIOS, "aligned.py")
    mix = (
        entry("aligned.py:move_once", 1, "segment_ticks = 16"),
        entry("aligned.py:every_input", 1, "segment_ticks = 46"),
        entry("aligned.py:watched_death", 4, "segment_ticks = 8"),
    )
    run_cli("capture", write_recipe(folder, "map_pool = 2\n" + "".join(mix)), "--out", folder / "data", "--workers", 0)
    run_cli("tokenize", folder / "data", "--workers", 0)
    return folder / "data"


def only(data, scenario):
    (episode,) = open_dataset(data).episodes(scenario=scenario)
    return episode


def changes(values):
    """The ticks whose value differs from the one before."""
    return [tick for tick in range(1, len(values)) if values[tick] != values[tick - 1]]


def test_a_move_at_tick_7_shows_in_event_7_and_in_state_and_frame_8(data):
    episode = only(data, "move_once")
    mine = f"WHERE episode_id = {episode.episode_id}"
    hero = f"{mine} AND entity_id = 0 ORDER BY tick"
    assert rows(data, "actions", "tick", f"{mine} AND move != 'none'") == [(7,)]
    assert rows(data, "events", "tick", f"{mine} AND kind = 'cast'") == [(7,)]
    states = rows(data, "entities", "x, y", hero)
    assert len(states) == len(rows(data, "actions", "tick", hero)) + 1 == episode.ticks + 1
    assert changes(states) == [8]

    (segment,) = episode.segments()
    assert (segment.start_tick, segment.player) == (0, 0)
    far_ground = [frame[-60:].tobytes() for frame in segment.clip().frames[0]]
    assert changes(far_ground) == [8]


def test_a_move_at_tick_7_is_the_label_of_step_7_and_the_camera_of_frame_8(data):
    mine = f"WHERE episode_id = {only(data, 'move_once').episode_id}"
    hero = f"{mine} AND entity_id = 0 AND tick < 16 ORDER BY tick"
    assert changes(rows(data, "corpora/simulator/entities", "move", hero)) == [7, 8]
    assert changes(rows(data, "corpora/simulator/entities", "label_branch", hero)) == [7, 8]
    assert changes(rows(data, "corpora/simulator/entities", "x, y", hero)) == [8]
    assert changes(rows(data, "corpora/renderer/frames", "x, y", f"{mine} ORDER BY tick")) == [8]


def test_every_input_survives_storing_tokenizing_and_replay(data):
    given = list(itertools.product(VOCABULARY["move"], VOCABULARY["button"]))
    hero = f"WHERE episode_id = {only(data, 'every_input').episode_id} AND entity_id = 0 AND tick < 45 ORDER BY tick"
    assert rows(data, "actions", "move, button", hero) == given
    tokens = rows(data, "corpora/simulator/entities", "move, button", hero)
    assert [(VOCABULARY["move"][move], VOCABULARY["button"][button]) for move, button in tokens] == given
    run_cli("verify", data, "--replay", "--workers", 0)


def test_four_players_see_one_death_on_the_same_tick(data):
    episode = only(data, "watched_death")
    record, camera, segments = episode.record(), open_dataset(data).camera(), episode.segments()
    ((death,),) = rows(data, "events", "tick", f"WHERE episode_id = {episode.episode_id} AND kind = 'death'")
    entities = record.tables["entities"].copy()
    dead = entities["died_at"] >= 0
    entities["anim_mode"][dead], entities["hp"][dead] = VOCABULARY["anim_mode"].index("idle"), 1
    still_standing = replace(record, tables={**record.tables, "entities": entities})

    assert sorted(segment.player for segment in segments) == [0, 1, 2, 3]
    for segment in segments:
        ticks = range(segment.start_tick, segment.start_tick + segment.ticks)
        pairs = zip(ticks, segment.clip().frames[0], camera.film(still_standing, segment.player, ticks), strict=True)
        assert next(tick for tick, stored, drawn in pairs if (stored != drawn.pixels).any()) == death + 1
