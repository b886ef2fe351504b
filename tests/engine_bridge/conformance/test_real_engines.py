"""The kit on the engines that ship. The learned world's turn is in tests/pipeline/simulator/, beside its models."""

from pathlib import Path

import duckdb
import numpy as np
import pytest

from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.api import EngineOptions, EpisodeSetup, IsoloomError, load_engine
from isoloom.engine_bridge.conformance import CHECKS, check_engine
from support.plugins import install_project
from support.small_datasets import run_cli

TAG = Path(__file__).parents[3] / "docs/examples/tag"


def not_passed(report):
    assert len(report.results) == len(CHECKS)
    return {
        one.check: one.message if one.status == "failed" else None for one in report.results if one.status != "passed"
    }


@pytest.fixture
def tag(monkeypatch, tmp_path):
    install_project(monkeypatch, tmp_path / "site", TAG)


def test_our_engine_passes_every_check():
    assert not_passed(check_engine("iso", EngineOptions(map_pool=2))) == {}


def test_vizdoom_passes_all_that_its_abilities_call_for():
    assert not_passed(check_engine("vizdoom", ticks=12)) == {"restore": None, "draw_from_state": None}


def test_a_size_that_the_camera_refuses_is_bad_usage_and_no_failure_of_the_engine():
    ran = run_cli("engine", "check", "vizdoom", "--only", "frames", "--size", "100x100", status=2)
    assert "another size than 100x100" in ran.stderr and "160x120" in ran.stderr and not ran.stdout


def test_the_example_bridge_passes_all_that_its_abilities_call_for(tag):
    assert not_passed(check_engine("tag", size=(40, 30))) == {"restore": None, "draw_from_state": None}


def test_the_example_bridge_records_its_scenario_and_the_frames_show_the_rows(tag, tmp_path):
    data = tmp_path / "data"
    assert run_cli("run", TAG / "tag.toml", "--out", data, "--workers", 0, "--json").json["segments"] == 40
    run_cli("verify", data, "--replay", "--workers", 0)
    tagged = duckdb.sql(
        f"""SELECT count(DISTINCT segment_id) FROM '{data}/segments/*.parquet' s JOIN '{data}/events/*.parquet' e
            USING (episode_id) WHERE e.tick + 1 BETWEEN s.start_tick AND s.start_tick + s.ticks - 1"""
    )
    assert tagged.fetchall() == [(40,)]
    for segment in open_dataset(data).segments():
        clip = segment.clip(state=True)
        for frame, chaser in zip(clip.frames[0], clip.state["entities"][1::2], strict=True):
            middle = np.argwhere(frame[..., 0] == 0xF0).mean(0)
            assert (middle // 6.4).tolist() == [chaser["y"], chaser["x"]]


def test_the_example_bridge_says_so_when_its_game_dies(tag):
    engine = load_engine("tag")
    session = engine.begin(EpisodeSetup(1))
    engine._game._game.kill()
    engine._game._game.wait()
    with pytest.raises(IsoloomError, match="did not answer"):
        session.step(engine.spec.table("actions").empty())
