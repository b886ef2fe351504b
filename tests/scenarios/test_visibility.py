"""What scenarios and situations are told about hidden figures, against a recount of the pixels of frames."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.iso.declaration import VOCABULARY
from isoloom.engine_bridge.protocol import EpisodeSetup
from isoloom.engine_bridge.visibility import visibility_rows
from isoloom.scenarios import scenario
from isoloom.scenarios.failures import NoMomentError
from isoloom.scenarios.finding import find_scenario
from support.figure_pixels import shares_in_frames
from support.situations import query_file
from support.small_datasets import run_cli, write_recipe
from support.staging import episode_of, play, shared_engine

RELEASED = Path(__file__).parents[1] / "compatibility/format-1"
HIDDEN = "SELECT episode_id, tick, entity_id FROM visibility WHERE on_screen AND behind_scenery > 0.75"


def alone_of_its_kind(record, entity):
    """Others of its kind become another."""
    rows = record.tables["entities"]
    kind = rows["kind"][rows["entity_id"] == entity][0]
    rows["kind"][(rows["kind"] == kind) & (rows["entity_id"] != entity)] = VOCABULARY["kind"].index("wolf")
    return record


def test_each_share_is_that_of_the_frames_pixels():
    session = shared_engine().begin_play(EpisodeSetup(3))
    session.run(600)
    seen = []
    for entity, player in ((1, 0), (2, 3)):
        record = alone_of_its_kind(session.record(), entity)
        rows = visibility_rows(shared_engine(), record)
        rows = rows[(rows["entity_id"] == entity) & (rows["player"] == player)]
        untinted = record.tables["entities"][record.tables["entities"]["entity_id"] == entity]["anim_mode"] != 4
        rows = rows[untinted][::12]
        assert np.allclose(rows["visible"], shares_in_frames(record, entity, player, rows["tick"].tolist()), atol=1e-6)
        seen.append(rows)
    rows = np.concatenate(seen)
    assert (rows["behind_scenery"] > 0.3).any() and (rows["visible"] == 1).any()
    assert (rows["on_screen"] & (rows["visible"] < 0.9 - rows["behind_scenery"])).any()


@pytest.mark.parametrize("seed", range(3))
def test_the_quick_test_for_scenery_misses_none(seed):
    session = shared_engine().begin_play(EpisodeSetup(seed))
    session.run(300)
    record, sight = session.record(), shared_engine().sight
    quick, full = (sight.measure(record, players, record.tables["entities"]).behind_scenery for players in ((), [0]))
    assert np.array_equal(quick, full) and (full > 0).sum() > 100


@pytest.mark.parametrize("stratum", find_scenario("behind_cover").cells(), ids=str)
def test_each_hidden_figure_is_seen_then_hidden_and_then_seen_in_the_frames(stratum):
    for seed in range(2):
        episode = episode_of(find_scenario("behind_cover"), seed, stratum=stratum)
        (moment,), (segment,) = episode.moments, episode.segments
        ticks, (walker,) = range(moment.start_tick, moment.start_tick + moment.ticks), moment.subjects
        shares = shares_in_frames(alone_of_its_kind(episode.record, walker), walker, segment.player, ticks)
        assert shares[0] > 0.8 and shares.min() < 0.25 and shares[-1] > 0.8
        assert moment.measurements["least_visible"] == pytest.approx(shares.min(), abs=0.05)


def standing(stage, covered=True, meant=False):
    stage.bystanders(0)
    player = stage.spawn_hero("mage", at=stage.spot_behind_cover("mage") if covered else stage.spot_in_open(room=3))
    stage.run(ticks=2)
    moment = stage.moment(stage.tick - 2, subjects=player)
    return moment.hiding(player) if meant else moment


def test_a_subject_is_hidden_only_if_that_is_meant_or_allowed():
    with pytest.raises(NoMomentError, match=r"100 × scenery hides a subject.*moment\.hiding.*min_visible = 0"):
        play(standing)
    with pytest.raises(NoMomentError, match="100 × a subject that should be hidden never is"):
        play(standing, parameters={"covered": False, "meant": True})
    for request in ({"parameters": {"meant": True}}, {"min_visible": 0}):
        episode = episode_of(standing, **request)
        assert episode.attempt == 0 and shares_in_frames(episode.record, 0, 0, [episode.moments[0].start_tick]) < 0.25


def test_a_what_if_and_a_past_tick_have_their_own_visibility():
    @scenario()
    def staying(stage):
        stage.bystanders(0)
        spot = stage.spot_behind_cover(cells=1.5)
        player, start = stage.spawn_hero(at=spot), stage.tick
        stage.run(ticks=10)
        left = stage.what_if(start, player, move=spot.facing)
        assert stage.visibility(player) < 0.25 > left.visibility(player, tick=start) and left.visibility(player) > 0.7
        return stage.moment(start).hiding(player)

    assert episode_of(staying).attempt == 0


def test_a_situation_finds_and_records_hidden_figures_and_other_searches_pass_them_over(tmp_path):
    query = query_file(tmp_path, HIDDEN)
    query_file(
        tmp_path, "SELECT episode_id, tick, entity_id FROM entities WHERE entity_id = 0 AND tick % 9 = 0", "a.sql"
    )
    entry = '[[mix]]\nname = "{}"\nscenario = "behind_cover"\nwhere = "{}"\nsegments = 3\nstrata.figure = "own_hero"\n'
    text = 'frames = "none"\nmap_pool = 8\n' + entry.format("hidden", "case.sql") + entry.format("seen", "a.sql")
    run_cli("capture", write_recipe(tmp_path, text + "min_visible = 0.95"), "--out", tmp_path / "d", "--workers", 0)
    dataset = open_dataset(tmp_path / "d")
    for episode in dataset.episodes():
        (moment,) = episode.moments()
        record = alone_of_its_kind(episode.record(), *moment.subjects)
        (share,) = shares_in_frames(record, *moment.subjects, 0, [moment.start_tick])
        assert share < 0.25 if episode.entry == "hidden" else share >= 0.95
    assert {each.entry for each in dataset.segments(where=query)} >= {"hidden"}


def test_a_released_dataset_has_the_table_by_its_own_art_and_grows_as_it_began(tmp_path):
    """Its figures are squares of 16 by 16 pixels."""
    query = "SELECT episode_id, tick, entity_id FROM visibility WHERE visible * 256 {} round(visible * 256)"
    counts = [
        run_cli("find", RELEASED / "dataset", query_file(tmp_path, query.format(sign)), "--json").json["moments"]
        for sign in ("<>", "=")
    ]
    assert counts[0] == 0 < counts[1]
    data = shutil.copytree(RELEASED / "dataset", tmp_path / "data")
    grown = run_cli("capture", RELEASED / "recipes/dataset.toml", "--out", data, "--scale", 2, "--workers", 0)
    assert "keep the min_visible that they began with" in grown.stderr
    assert [(one.name, one.plans[0]["min_visible"]) for one in open_dataset(data).manifest.entries] == [
        ("whiffed_attack", 0)
    ]
