import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from isoloom.datasets.storage.checksums import seal
from isoloom.engine_bridge.errors import InputError, IsoloomError
from isoloom.engine_bridge.iso.engine import IsoEngine
from isoloom.engine_bridge.iso.picture import arranging
from isoloom.pipeline.benchmark import open_suite
from isoloom.pipeline.benchmark.making import EDITION
from isoloom.pipeline.benchmark.sources import BUILT_IN
from support.small_datasets import run_cli, run_cli_process, write_recipe
from support.tiled_maps import write_map

OWN_SCENARIOS = '''
from isoloom.scenarios import scenario

@scenario()
def trip(stage):
    """A hero walks into another."""
    spot = stage.spot_in_open(room=1, facing="se", ahead=3)
    player = stage.spawn_hero(at=spot)
    stage.spawn_hero(at=spot.ahead(2))
    player.hold("se")
    return stage.run_until("blocked", source=player)

@scenario()
def whim(stage):
    """A monster chooses to walk into a wall, which nothing in the context foretells."""
    spot = stage.spot_facing_wall("se", 0.6)
    monster = stage.spawn("gnawer", at=spot)
    stage.spawn_hero(at=stage.spot_near(monster, 3))
    monster.hold("se")
    return stage.run_until("blocked", source=monster)
'''


def test_a_suite_covers_every_topic_on_test_maps_with_what_a_model_is_given(suite):
    topics = {about["topic"] for about in suite.about["scenarios"].values()}
    assert topics == {"collision", "combat", "actions", "persistence", "agreement"}
    assert len({case.name for case in suite}) == len(suite) and list(suite.about["scenarios"]) == list(BUILT_IN)
    assert {level.split for case in suite for level in case.states.maps.values()} == {"test"}
    case = pickle.loads(pickle.dumps(suite[0]))
    assert case.frames.shape == case.truth.shape == case.foils["open_walls"].shape == (16, 120, 160, 3)
    assert case.actions.shape == (4, 32, 1, len(suite.action_fields))
    direction = suite.vocabulary["move"][case.own_actions[15, 0, suite.action_fields.index("move")]]
    assert case.stratum == f"direction={direction}"


def test_a_case_s_states_tell_nothing_of_the_future_but_the_players_keys(suite):
    for case in suite:
        given = case.states
        assert all(not len(given.between(name, given.ticks + 1, 10**6)) for name in ("world", "entities", "effects"))
        assert set(given.between("actions", given.ticks, 10**6)["entity_id"].tolist()) == set(given.players)


def test_the_same_options_make_the_same_suite_on_every_machine(suite):
    assert (EDITION, suite.fingerprint) == (1, "b86852f1de6b3637"), "Other cases are another edition: raise it."


def test_a_damaged_or_newer_suite_or_other_pixels_are_named(suite, tmp_path, monkeypatch):
    copy = Path(shutil.copytree(suite.uri, tmp_path / "copy"))
    (copy / "rows.npz").write_bytes((copy / "rows.npz").read_bytes()[:-9])
    with pytest.raises(IsoloomError, match=r"rows\.npz in the suite .* has [\d,]+ bytes"):
        open_suite(copy)
    (copy / "suite.json").write_bytes(seal({**suite.about, "format_version": 2}))
    with pytest.raises(InputError, match="Upgrade isoloom"):
        open_suite(copy)
    with pytest.raises(InputError, match="There is no suite"):
        open_suite(tmp_path)
    monkeypatch.setattr(arranging, "_for_kernels", lambda rows: rows[:0].copy())
    with pytest.raises(IsoloomError, match="draws the case wall-0000 otherwise"):
        _ = suite[0].frames


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--size", "8x8"], "each side must be 16"),
        (["--cases", 20_001], "20000"),
        (["--only", "wal"], "Did you mean 'wall'"),
        (["--no-built-in"], "at least one --scenario"),
        (["--scenario", "vizdoom_play"], "only for the built-in game"),
        (["--game", "vizdoom"], "only for the built-in game"),
        (["--scenario", "wall_push", "--scenario", "wall_push"], "2 scenarios named 'wall_push'"),
        (["--scenario", "solo_movement"], "returns ordinary play"),
        (["--where", "nowhere.sql"], "nowhere.sql"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_written(options, message, tmp_path):
    assert message in run_cli("bench", "make", "--out", tmp_path / "suite", *options, status=2).stderr
    assert not (tmp_path / "suite").exists()


def test_make_replaces_neither_a_suite_nor_other_files(suite):
    assert "never changes" in run_cli("bench", "make", "--out", suite.uri, status=2).stderr
    assert "other files" in run_cli("bench", "make", "--out", Path(suite.uri).parent, status=2).stderr


@pytest.mark.slow
def test_a_user_s_scenario_and_situation_give_cases_and_their_failures_a_recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_recipe(".", OWN_SCENARIOS, "mine.py")
    write_recipe(
        ".", "SELECT episode_id, tick, entity_id FROM entities WHERE branch = 'knockback' AND slot < 4", "thrown.sql"
    )
    write_recipe(".", '[rules.kinds.archer]\nspeed = 12\n[[mix]]\nscenario = "wall_push"\nsegments = 2', "game.toml")
    options = "--no-built-in", "--scenario", "mine.py:trip", "--where", "thrown.sql", "--game", "game.toml"
    run_cli("bench", "make", "--out", "suite", "--cases", 4, "--size", "160x120", *options)
    suite = open_suite("suite")
    assert [case.scenario for case in suite] == ["trip", "trip", "thrown", "thrown"]
    assert "soft_bodies" in suite[0].foils and suite.options.rules == {"kinds": {"archer": {"speed": 12}}}
    Path("frozen").mkdir()
    for case in suite:
        np.save(f"frozen/{case.name}.npy", case.frames[[-1] * case.horizon])
    assert (
        run_cli("bench", "score", "suite", "frozen", "--recipe", "a/more.toml", "--segments", 4, "--json").json[
            "outcome"
        ]
        == 0
    )
    run_cli("capture", "a/more.toml", "--out", "data", "--workers", 0, "--frames", "none")
    assert run_cli("find", "data", "thrown.sql", "--json").json["splits"]["train"]["segments"] >= 2


@pytest.mark.slow
def test_an_outcome_that_does_not_follow_from_what_is_given_makes_no_case(tmp_path):
    path = write_recipe(tmp_path, OWN_SCENARIOS, "mine.py")
    ran = run_cli("bench", "make", "--out", tmp_path / "suite", "--no-built-in", "--scenario", f"{path}:whim", status=2)
    assert "depends on what the model is not given" in ran.stderr


@pytest.mark.slow
def test_a_suite_in_a_fresh_process_begins_with_the_cases_of_a_smaller_one(suite, tmp_path):
    ran = run_cli_process(
        "bench", "make", "--out", tmp_path, "--cases", 2 * len(BUILT_IN), "--size", "160x120", "--json"
    )
    assert ran.json["cases"] == 2 * len(BUILT_IN)
    larger = json.loads((tmp_path / "suite.json").read_text())["cases"]
    assert [case for case in suite.about["cases"] if case not in larger] == []


@pytest.mark.slow
def test_a_suite_on_imported_maps_needs_a_test_map_and_carries_its_art_to_s3(tmp_path, s3_uri):
    write_map(tmp_path)
    options = "--no-built-in", "--scenario", "wall_push", "--cases", 1, "--out", s3_uri, "--game"
    train, test = (
        write_recipe(tmp_path, f'maps = [{{ path = "map.tmx", split = "{one}" }}]', f"{one}.toml")
        for one in ("train", "test")
    )
    assert "None of the maps" in run_cli("bench", "make", *options, train, status=2).stderr
    run_cli("bench", "make", *options, test)
    (tmp_path / "map.tmx").unlink()
    suite = open_suite(s3_uri)
    np.save(tmp_path / f"{suite[0].name}.npy", suite[0].truth)
    assert run_cli("bench", "score", s3_uri, tmp_path, "--json").json["outcome"] == 1
    assert IsoEngine(suite.options).restore(suite[0].states, suite[0].states.ticks).map.split == "test"
