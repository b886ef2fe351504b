"""Gymnasium and PettingZoo games and ViZDoom's configs, from a recipe to a batch."""

import json
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pyarrow.parquet as pq
import pytest

from isoloom.datasets.loaders import ClipDataset, Loader
from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.manifest import read_manifest, write_manifest
from isoloom.datasets.storage.store import Store
from isoloom.engine_bridge.api import EngineOptions, EpisodeSetup, InputError, load_engine
from isoloom.engine_bridge.conformance import check_engine
from isoloom.engine_bridge.vizdoom.assets import installed_folder
from isoloom.pipeline.viewer.answers import Answers
from support.small_datasets import run_cli, write_recipe

COUNTER, CHASE = "gymnasium:support.toy_games:Counter-v0", "pettingzoo:support.toy_games"
HERE = ("--workers", 0)
POLICY = """
from isoloom.scenarios import scenario

@scenario(engine="gym", views={views})
def mine(stage):
    {body}
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(engine, top="", entry="", segments=3, scenario="random_play", status=0, command="capture"):
    text = f'engine = "{engine}"\n{top}\n[[mix]]\nscenario = "{scenario}"\nsegments = {segments}\n{entry}'
    ran = run_cli(command, write_recipe(".", text), "--out", "data", *HERE, status=status)
    return ran.stderr if status else open_dataset("data")


def scenario_file(body, views=1):
    return write_recipe(".", POLICY.format(body=body, views=views), "mine.py").name


def a_batch(length):
    return next(iter(Loader(ClipDataset("data", length=length), 1)))


@pytest.mark.parametrize(
    ("game", "size", "action"),
    [
        ("MiniGrid-LavaGapS5-v0", (160, 160), "action"),
        ("ALE/Breakout-v5", (160, 210), "action"),
        ("MountainCarContinuous-v0", (600, 400), "action_0"),
    ],
)
def test_a_gymnasium_game_is_recorded_as_the_library_itself_plays_it(game, size, action):
    dataset = record(f"gymnasium:{game}", "segment_ticks = 8", segments=1)
    assert dataset.manifest.resolution == size and dataset.spec.abilities.deterministic
    assert "replay" in run_cli("verify", "data", "--replay", *HERE).stdout
    (segment,) = dataset.segments()
    episode, frames = segment.episode, segment.clip().frames[0]
    env = gymnasium.make(game, render_mode="rgb_array")
    env.reset(seed=int(episode.rows("world")["seed"][0]))
    actions, rewards = episode.rows("actions")[action], episode.rows("rewards")[["reward", "terminated", "truncated"]]
    for tick in range(segment.start_tick + segment.ticks):
        if tick:
            outcome = env.step(actions[tick - 1 : tick] if action == "action_0" else int(actions[tick - 1]))
            assert outcome[1:4] == rewards[tick - 1].item()
        assert tick < segment.start_tick or np.array_equal(env.render(), frames[tick - segment.start_tick])
    batch = a_batch(segment.ticks)
    assert np.array_equal(batch["frames"][0, 0], frames)
    applied = actions[segment.start_tick :][: segment.ticks]
    assert np.array_equal(batch["own_actions"][0, : len(applied), 0, 0], applied)


def test_a_pettingzoo_game_of_turns_takes_one_legal_move_a_tick():
    (segment,) = record("pettingzoo:pettingzoo.classic.tictactoe_v3", "resolution = [64, 64]", segments=1).segments()
    assert "replay" in run_cli("verify", "data", "--replay", *HERE).stdout
    moves, last = segment.episode.rows("actions"), segment.episode.ticks
    assert moves["entity_id"].tolist() == [tick % 2 for tick in range(last)] and len(set(moves["action"])) == last >= 5
    ends = segment.episode.rows("rewards")[-2:]
    assert ends["terminated"].all() and ends["reward"].sum() == 0
    assert a_batch(last + 1)["acted"][0, :2, :, 0].sum(0).tolist() == [1] * last + [0]
    both = ClipDataset("data", length=last + 1, views="all", seats=2)[0]["frames"]
    assert np.array_equal(both, np.repeat(segment.clip().frames, 2, 0))
    for kind in ("mira", "stable-worldmodel", "lerobot", "huggingface"):
        run_cli("export", "data", "--format", kind, "--out", kind, *HERE)
    assert json.loads(Path("mira/train/index.json").read_text())["entries"][0]["n_players"] == 2
    turns = [tick % 2 == segment.player for tick in range(last)]
    assert np.load("stable-worldmodel/train/acted.npz")["arr_0"][:, 0].tolist() == [*turns, False]
    assert pq.read_table("lerobot/train/data")["acted"].to_pylist() == [*turns, False]
    assert pq.read_table("huggingface/train")["actions"][0].as_py()["acted"] == turns


def test_every_kind_of_space_is_stored_on_its_tick_and_every_stage_works():
    dataset = record(COUNTER, "rules.arguments = { Length = 6 }\nsplits = { train = 1 }", command="run")
    assert dataset.spec.tick_rate == 12 and run_cli("audit", "data", "--check", *HERE)
    for segment in dataset.segments():
        episode, painted = segment.episode, segment.clip().frames[0, :, 0, 0]
        actions, states = episode.rows("actions"), episode.rows("entities")
        assert (segment.start_tick, segment.ticks, episode.ticks) == (0, 7, 6)
        keys = actions[["action_keys_0", "action_keys_1"]].tolist()
        assert painted.tolist() == [[tick, *held] for tick, held in enumerate([(0, 0), *keys])]
        assert np.allclose(np.diff(states["obs_place_1"]), actions["action_push_1"], atol=1e-6)
        assert episode.rows("rewards")["reward"].tolist() == [first - 1 for first, _ in keys]
        assert episode.rows("observations")[["tick", "index", "value"]].tolist() == [(n, 32, n) for n in range(1, 7)]
        texts = episode.rows("texts")
        assert "".join(map(chr, texts["character"])) == "go\0früh\0" and set(texts["tick"]) == {0, 3}
    write_recipe(".", "SELECT episode_id, tick + 1 AS tick FROM rewards WHERE terminated = 1", "ends.sql")
    assert run_cli("find", "data", "ends.sql", "--json").json["segments"] == 3
    assert len(ClipDataset("data", length=3, stride=1)) == 3 * 5
    clips = ClipDataset("data", length=7, keys=True, rewards=True, state=True)
    clip = clips[0]
    keys = clip["frames"][0, 1:, 0, 0, 1:].tolist()
    held = [[clips.key_names[at] for at in row.nonzero()] for row in clip["keys"][0]]
    assert held == [*([f"action_keys_0={one}", f"action_keys_1={other}"] for one, other in keys), []]
    assert clip["rewards"].tolist() == [[*(first - 1 for first, _ in keys), 0]]
    assert clip["terminated"][0].nonzero().tolist() == [[5]] and not clip["truncated"].any()
    assert clip["state_observations"][:, 0, clips.state_fields["observations"].index("value")].tolist() == [*range(7)]
    with pytest.raises(InputError, match="gives no cameras"):
        ClipDataset("data", length=7, cameras=True)
    run_cli("export", "data", "--format", "mp4", "--out", "videos", *HERE)
    assert len([*dataset.store.local_path.parent.glob("videos/train/*/*.mp4")]) == 3
    assert Answers(dataset).tick({"episode": str(episode.episode_id), "tick": "6"})["entities"][0]["to_move"] == "0"


def test_short_segments_come_from_all_over_the_game_and_never_pass_its_end():
    starts = {one.start_tick for one in record(COUNTER, "segment_ticks = 8", segments=24).segments() if one.ticks == 8}
    assert starts == {0, 1, 2, 3}


def test_a_situation_is_recorded_up_to_the_games_end():
    write_recipe(".", "SELECT episode_id, tick FROM actions WHERE action_keys_1 = 3 AND tick = 9", "late.sql")
    for segment in record(COUNTER, "segment_ticks = 6", 'where = "late.sql"').segments():
        assert segment.clip().frames[0, -1, 0, 0, ::2].tolist() == [10, 3]
    run_cli("verify", "data", "--replay", *HERE)


def test_a_scenario_sets_policies_and_returns_a_moment():
    body = 'stage.follow(lambda seen: 5 + int(seen[1][0]) % 3, "fox"); return stage.run_until("terminated")'
    fox, hare = record(CHASE, scenario=scenario_file(body, views=2), segments=2).segments()
    actions, ends = fox.episode.rows("actions"), fox.episode.rows("rewards")
    assert actions["action"][actions["entity_id"] == 0].tolist() == [5, 6, 7, 5, 6, 7]
    assert ends[ends["terminated"] + ends["truncated"] > 0].tolist() == [(2, 1, 0.5, 1, 0), (5, 0, 0.5, 0, 1)]
    assert fox.episode.moments()[0].start_tick == 2 and fox.episode.rows("entities")["obs_1_3"].tolist()[-2:] == [0, 3]
    for segment, bright, shown in ((fox, 150, range(7)), (hare, 200, [0, 1, 2, 3, 3, 3, 3])):
        top = segment.clip().frames[0, :, 0, :, 1]
        assert top.argmax(1).tolist() == list(shown) and top.max() == bright
    assert ClipDataset("data", length=7, views="all")[0]["frames"].amax((1, 2, 3, 4)).tolist() == [150, 200, 0, 0]
    run_cli("verify", "data", "--replay", *HERE)


@pytest.mark.parametrize("action", ["4", "5.5", "None", "[5, 6]", "'left'"])
def test_an_action_outside_the_space_is_named_with_the_command_that_repeats_it(action):
    body = f'stage.follow(lambda seen: {action}, "fox"); return stage.play()'
    message = record(CHASE, scenario=scenario_file(body), segments=1, status=1)
    assert (
        f"{action} is no action of fox. Give one of Discrete(3, start=5)" in message and f"--engine {CHASE}" in message
    )


@pytest.mark.parametrize(
    "fault",
    ["hash", *(pytest.param(one, marks=pytest.mark.slow) for one in ("chance", "history", "drawing", "pixels"))],
)
def test_a_game_that_is_not_deterministic_is_found_out_and_keeps_the_frames_it_drew(fault):
    dataset = record(COUNTER, f'rules.arguments.fault = "{fault}"', segments=1)
    (segment,) = dataset.segments()
    assert not dataset.spec.abilities.deterministic
    assert np.array_equal(segment.clip().frames[0, 1:, 0, 0, 2], segment.episode.rows("actions")["action_keys_1"])
    assert "not deterministic" in run_cli("verify", "data", "--replay", *HERE, status=2).stderr


def test_someone_elses_game_is_imported_only_once_it_is_trusted(monkeypatch, tmp_path):
    record(CHASE)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "receiver"))
    monkeypatch.setenv("TOY_GAMES_RAN", "")
    monkeypatch.delitem(sys.modules, "support.toy_games")
    write_recipe(".", "SELECT episode_id, tick FROM events", "any.sql")
    (tmp_path / "data/maps/pool.parquet").unlink()
    with monkeypatch.context() as bare:
        for library in ("gymnasium", "pettingzoo"):
            bare.setitem(sys.modules, library, None)
        for command in (
            "verify data --repair",
            "audit data",
            "find data any.sql",
            "export data --format mp4 --out mp4",
        ):
            run_cli(*command.split(), *HERE * (not command.startswith("find")))
        assert a_batch(4)["frames"].any() and "support.toy_games" in run_cli("info", "data", "--code").stdout
    with pytest.raises(InputError, match=r"1 of its 2 players.*views=2"):
        ClipDataset("data", length=4, views="all")
    with pytest.raises(InputError, match="only reads"):
        open_dataset("data").engine().begin(EpisodeSetup(0))
    min((tmp_path / "data/events").iterdir()).unlink()
    for command in ("verify data --replay", "verify data --repair", "run data --out new"):
        assert "module 'support.toy_games'" in run_cli(*command.split(), *HERE, status=2).stderr
    assert not os.environ["TOY_GAMES_RAN"]
    run_cli("verify", "data", "--repair", "--replay", "--trust-code", *HERE)
    assert os.environ["TOY_GAMES_RAN"]


def test_a_game_that_has_changed_is_not_taken_for_damage_and_adds_nothing():
    record(COUNTER, segments=1)
    manifest = read_manifest(Store("data"))
    write_manifest(Store("data"), replace(manifest, spec=replace(manifest.spec, rules_version=7)))
    assert "the game that made it" in run_cli("verify", "data", "--replay", *HERE, status=2).stderr
    assert "rules version was 7" in record(COUNTER, segments=2, status=2)


@pytest.mark.parametrize(
    ("engine", "top", "words"),
    [
        ("gymnasium:Pendulun-v1", "", "Did you mean 'Pendulum-v1'?"),
        ("Pendulum-v1", "", '"gymnasium:ID"'),
        ("pettingzoo:no_such_game", "", "No module named 'no_such_game'"),
        ("pettingzoo:json", "", "no `parallel_env`"),
        (COUNTER, "rules.length = 3", "[rules.arguments]"),
        (COUNTER, "rules.arguments.length = 3", "unexpected keyword argument 'length'"),
        (COUNTER, 'frames = "on-demand"', "cannot draw from recorded state"),
        ("iso", "", '"pettingzoo:MODULE"'),
        ("vizdoom:basics.cfg", "", "Did you mean 'basic.cfg'?"),
        ("vizdoom:doom2.cfg", "", "freedoom2.wad"),
    ],
)
def test_a_bad_recipe_is_refused_with_its_fix(engine, top, words):
    assert words in record(engine, top, status=2) and not os.path.exists("data")


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["gymnasium:Pendulum-v1", "vizdoom:basic.cfg"])
def test_the_engine_conforms(engine):
    report = check_engine(engine)
    assert report.passed, report


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["deadly_corridor", "deathmatch", "defend_the_center", "health_gathering", "freedoom1"]
)
def test_vizdooms_stock_scenarios_are_deterministic(name):
    assert load_engine(f"vizdoom:{name}.cfg", EngineOptions()).spec.abilities.deterministic


CONFIG = """doom_scenario_path = levels\\Mine.wad
living_reward = -2
episode_start_time = 14
episode_timeout = 20
screen_resolution = RES_160X120
available_buttons = { MOVE_LEFT TURN_LEFT_RIGHT_DELTA }
available_game_variables = { ANGLE }
"""


def test_a_users_vizdoom_config_travels_with_its_dataset(tmp_path, monkeypatch):
    (tmp_path / "doom/levels").mkdir(parents=True)
    shutil.copy(installed_folder() / "scenarios/basic.wad", "doom/levels/mine.wad")
    (tmp_path / "doom/my.cfg").write_bytes(CONFIG.replace("\n", "\r\n").encode("utf-8-sig"))
    (segment,) = record("vizdoom:doom/my.cfg", segments=1).segments()
    episode = segment.episode
    assert episode.rows("rewards")[["reward", "truncated"]].tolist() == [(-2, 0)] * 19 + [(-2, 1)]
    turned = (np.diff(episode.rows("entities")["obs_angle"]) + 180) % 360 - 180
    assert np.allclose(turned[:-1], -episode.rows("actions")["action_turn_left_right_delta"][:-1], atol=0.01)
    assert a_batch(21)["frames"].shape[2:] == (21, 120, 160, 3)
    shutil.rmtree("doom")
    run_cli("verify", "data", "--replay", *HERE)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "receiver"))
    assert "imported.zip" in run_cli("verify", "data", "--replay", *HERE, status=2).stderr


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("doom_scenario_path = basic.wad\ndoom_map = MAP07", "plays map07, which its level file lacks"),
        ("doom_map = map99", "plays map99, which freedoom2.wad lacks"),
        ("doom_scenario_path = cut.wad", "cut short"),
        ("game_args = -file more.wad", "remove -file"),
    ],
)
def test_a_vizdoom_config_that_would_play_another_level_or_hang_is_refused(lines, words):
    Path("cut.wad").write_bytes((installed_folder() / "scenarios/basic.wad").read_bytes()[:300])
    write_recipe(".", f"{lines}\navailable_buttons = {{ ATTACK }}", "my.cfg")
    assert words in record("vizdoom:my.cfg", status=2)
