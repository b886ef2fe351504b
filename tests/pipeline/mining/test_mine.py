import shlex
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from isoloom.datasets.reader import open_dataset
from isoloom.pipeline.mining.candidates import scenarios_and_strata, situations
from isoloom.pipeline.mining.excess import find_excess
from isoloom.pipeline.mining.score_table import ScoreTable
from isoloom.pipeline.mining.scores import match_scores
from support.situations import query_file, rows_of
from support.small_datasets import run_cli, write_recipe

PLANTED = "thrown, slowed"
PLANTED_SQL = "SELECT episode_id, tick, entity_id FROM entities WHERE branch = 'knockback' AND slow > 0"


def showing(data, tmp_path, sql=PLANTED_SQL):
    return {segment.segment_id for segment in open_dataset(data).segments(where=query_file(tmp_path, sql))}


def mine(data, folder, extra, *options, as_json=True):
    """With noise, and `extra` for each row of `segments`."""
    random, path = np.random.default_rng(0), folder / "scores.csv"
    lines = (f"{row['segment_id']},{random.lognormal(0, 0.5) + extra(row)}" for row in rows_of(data, "segments"))
    path.write_text("\n".join(["segment_id,score", *lines]))
    ran = run_cli("mine", data, "--scores", path, "--out", folder / "mined.toml", *options, *["--json"] * as_json)
    return ran.json if as_json else ran.stdout


def names(found):
    return [finding["name"] for finding in found["findings"]]


def grow(data, folder):
    """The segments that the mined recipe adds."""
    before = {segment.segment_id for segment in open_dataset(data).segments()}
    run_cli("capture", folder / "mined.toml", "--out", data, "--workers", 0)
    return [segment for segment in open_dataset(data).segments() if segment.segment_id not in before]


@pytest.fixture
def copy(data, tmp_path):
    return shutil.copytree(data, tmp_path / "data")


def test_a_planted_situation_is_named_alone_and_becomes_ten_times_as_frequent(copy, tmp_path):
    planted, total = showing(copy, tmp_path), open_dataset(copy).totals().segments
    found = mine(copy, tmp_path, lambda row: 3 * (row["segment_id"] in planted), "--ticks", 1000)
    assert names(found) == [PLANTED] and found["findings"][0]["excess"] == pytest.approx(3, rel=0.2)
    added, shown = grow(copy, tmp_path), showing(copy, tmp_path)
    assert Counter(segment.split for segment in added) == {"train": found["segments"]}
    assert np.mean([segment.segment_id in shown for segment in added]) >= 10 * len(planted) / total
    assert len({segment.stratum for segment in added if segment.entry.startswith("mined")}) == 3
    assert grow(copy, tmp_path) == []


def test_noise_names_nothing_and_the_worst_episodes_are_branched(copy, tmp_path):
    rows = [row for row in rows_of(copy, "segments") if row["split"] == "train"]
    worst = {row["scenario"]: row["segment_id"] for row in rows}
    found = mine(copy, tmp_path, lambda row: 50 * (row["segment_id"] in worst.values()), "--ticks", 300)
    assert names(found) == [] and {int(each["segment_id"]) for each in found["moments"][:3]} == set(worst.values())
    added, dataset = grow(copy, tmp_path), open_dataset(copy)
    assert Counter(each.scenario for each in added) == {"full_roster_combat": 3, "wall_push": 3, "two_witnesses": 6}
    for segment in added:
        origin, family = dataset.segment(worst[segment.scenario]), segment.episode.family()
        old, new, fork = origin.episode.record(), segment.episode.record(), family[1].fork_tick
        assert (len(family), segment.start_tick, segment.split) == (3, origin.start_tick, "train")
        assert segment.scenario != "wall_push" or new.ticks >= fork + 60
        before, after = (("entities", 0, fork + 1), ("entities", fork + 1, origin.start_tick + origin.ticks))
        assert new.between(*before).tobytes() == old.between(*before).tobytes()
        assert new.between(*after).tobytes() != old.between(*after).tobytes()

    # The same scores again must not record the same futures again.
    mine(copy, tmp_path, lambda row: 50 * (row["segment_id"] in worst.values()), "--ticks", 300)
    again = grow(copy, tmp_path)
    assert again and len({each.episode.rows("entities").tobytes() for each in added + again}) == 9 + 9


def mined_and_merged(data, folder, extra, *options):
    """The report, the merge that its commands make, and the segments that are new in that."""
    found, before = mine(data, folder, extra, *options), {each.segment_id for each in open_dataset(data).segments()}
    for command in found["command"].split(" && "):
        run_cli(*shlex.split(command)[1:], "--workers", 0)
    merged = shlex.split(command)[-1]
    added = [each for each in open_dataset(merged).segments() if each.segment_id not in before]
    assert Counter(each.split for each in added) == {"train": found["segments"]}
    return found, Path(merged), added


@pytest.mark.slow
def test_a_merge_of_two_seeds_is_mined_round_after_round(data, tmp_path):
    run_cli("capture", data, "--seed", 12, "--scale", 0.3, "--out", tmp_path / "other", "--workers", 0)
    run_cli("merge", data, tmp_path / "other", "--out", merged := tmp_path / "both")
    for _ in range(2):
        planted = showing(merged, tmp_path)

        def extra(row, planted=planted):
            return 3 * (row["segment_id"] in planted) + 2 * (row["scenario"] == "two_witnesses")

        found, merged, added = mined_and_merged(merged, tmp_path, extra, "--ticks", 2000)
        assert names(found)[-1] == "two_witnesses" and found["branches"]["segments"]
        assert len({each.segment_id for each in added} & showing(merged, tmp_path)) >= 10
    run_cli("verify", merged, "--replay", "--workers", 0)
    run_cli("audit", merged, "--check", "--workers", 0)


def test_the_worst_episode_of_a_subset_is_branched(data, tmp_path):
    run_cli("subset", data, "--scenario", "two_witnesses", "--out", tmp_path / "part")
    worst = next(open_dataset(tmp_path / "part").segments(split="train"))
    *_, added = mined_and_merged(
        tmp_path / "part", tmp_path, lambda row: 50 * (row["segment_id"] == worst.segment_id), "--ticks", 96
    )
    before = "entities", 0, worst.start_tick + 1
    assert {each.episode.record().between(*before).tobytes() for each in added} == {
        worst.episode.record().between(*before).tobytes()
    }


@pytest.mark.slow
def test_a_dataset_with_searches_and_their_branches_replays_passes_its_audit_and_can_be_recorded_again(copy, tmp_path):
    for _ in range(2):
        planted = showing(copy, tmp_path)

        def extra(row, planted=planted):
            return (row["segment_id"] in planted) * (3 + 3 * ("mined" in row["entry"]))

        found = mine(copy, tmp_path, extra, "--ticks", 2000)
        assert found["branches"]["segments"] and len(grow(copy, tmp_path)) == found["segments"]
    assert any(each.parent_id for each in open_dataset(copy).episodes(scenario="mined_thrown_slowed"))
    run_cli("verify", copy, "--replay", "--workers", 0)
    run_cli("audit", copy, "--check", "--workers", 0)
    run_cli("capture", copy, "--out", tmp_path / "again", "--workers", 0)
    assert open_dataset(tmp_path / "again").fingerprint == open_dataset(copy).fingerprint


@pytest.mark.slow
def test_strata_and_scenarios_are_named_in_plain_words_and_recorded(copy, tmp_path):
    def extra(row):
        return 4 * ("direction=n," in row["stratum"]) + 4 * (row["scenario"] == "two_witnesses")

    text = mine(copy, tmp_path, extra, "--ticks", 640, as_json=False)
    assert "1. The stratum direction=n in wall_push carries" in text and "2. The scenario two_witnesses carr" in text
    assert "3. " not in text and "of the test split are left out" in text
    added = grow(copy, tmp_path)
    assert {each.scenario for each in added} == {"wall_push", "two_witnesses"}
    assert all(extra({"stratum": each.stratum, "scenario": each.scenario}) for each in added)


@pytest.mark.slow
def test_a_query_of_ones_own_is_tried_by_each_of_its_strata(copy, tmp_path):
    sql = "SELECT episode_id, tick, entity_id, facing FROM entities WHERE slot = 5 AND tick % 32 = 7"
    planted, query = showing(copy, tmp_path, f"{sql} AND facing = 'e'"), query_file(tmp_path, f"{sql};", "own.sql")
    found = mine(copy, tmp_path, lambda row: 5 * (row["segment_id"] in planted), "--situation", query, "--ticks", 96)
    assert names(found) == ["own.sql with facing=e"]
    added = {segment.segment_id for segment in grow(copy, tmp_path)}
    assert added and added <= showing(copy, tmp_path, f"{sql} AND facing = 'e'")


@pytest.mark.slow
def test_the_recipes_own_situations_are_tried(copy, tmp_path):
    recipe = write_recipe(tmp_path, f'extends = "./data"\n[audit.situations.hurled]\nwhere.sql = "{PLANTED_SQL}"')
    run_cli("capture", recipe, "--out", copy, "--workers", 0)
    planted = showing(copy, tmp_path)
    assert names(mine(copy, tmp_path, lambda row: 3 * (row["segment_id"] in planted), "--ticks", 64)) == ["hurled"]


def test_the_test_split_changes_nothing(data, tmp_path):
    outcomes = []
    for score in (0, 100, np.nan):
        found = mine(data, tmp_path, lambda row, score=score: score if row["split"] == "test" else 0, "--ticks", 200)
        outcomes.append((found, (tmp_path / "mined.toml").read_text()))
    assert outcomes[0] == outcomes[1] == outcomes[2]
    assert found["test_segments_left_out"] == len(list(open_dataset(data).segments(split="test")))


def candidates_of(data, by_tick):
    rows = rows_of(data, "segments")
    ids, ticks = np.array([(row["segment_id"], row["start_tick"] + at) for row in rows for at in range(32)]).T
    table = ScoreTable("", ids, ticks, 0.0 * ids) if by_tick else ScoreTable("", ids[::32], None, 0.0 * ids[::32])
    scores = match_scores(table, [open_dataset(data)])
    candidates = situations(scores, {}) + scenarios_and_strata(scores)
    return scores, lambda values: [
        each.candidate.name for each in find_excess(replace(scores, values=values), candidates)
    ]


def test_no_kind_of_noise_is_named(data):
    (scores, named), random = candidates_of(data, by_tick=False), np.random.default_rng(1)
    episodes = np.unique(scores.segments["episode_id"], return_inverse=True)[1]
    spans = np.unique(scores.segments[["episode_id", "start_tick"]], return_inverse=True)[1]
    size = len(spans)
    for _ in range(3):
        assert named(random.normal(size=size)) == []
        assert named(random.pareto(1, size)) == []
        assert named(random.normal(size=size)[episodes] + 0.3 * random.normal(size=size)) == []
        assert named(random.lognormal(size=size)[spans]) == []
        assert named((random.random(size) < 0.03)[spans].astype(float)) == []
    assert named(np.ones(size)) == []


@pytest.mark.parametrize("lead", [pytest.param(0, marks=pytest.mark.slow), 1])
def test_scores_by_tick_name_a_moment_whether_they_fall_on_its_state_or_on_the_step_before(data, lead):
    scores, named = candidates_of(data, by_tick=True)
    rows = rows_of(data, "events", ["episode_id", "tick", "kind", "target_id"])
    deaths = {(row["episode_id"], row["tick"] - lead) for row in rows if row["kind"] == "death"}
    keys = zip(scores.segments["episode_id"][scores.segment].tolist(), scores.ticks.tolist(), strict=True)
    values = np.random.default_rng(2).normal(size=len(scores.keys)) + [4 * (key in deaths) for key in keys]
    assert named(values)[0] in ("dies", "kills")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "Give either --scores"),
        (("--scores", "a", "--models", "b"), "Give either --scores"),
        (("--scores", "a", "--trials", 5), "--trials is for --models"),
        (("--scores", "a", "--situation", "none.sql"), "'none.sql' is missing"),
        (("--scores", "a", "--out", "mined.txt"), "A recipe is a TOML file"),
        (("--scores", "a", "--out", "thesis.toml"), "thesis.toml exists"),
    ],
)
def test_wrong_options_are_refused_and_nothing_is_written(data, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    write_recipe(".", "seed = 1", "thesis.toml")
    assert message in run_cli("mine", data, "--out", "mined.toml", *options, status=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["seed = 1"]


def test_it_needs_no_torch(data, tmp_path):
    segment = next(open_dataset(data).segments(split="val"))
    table = write_recipe(tmp_path, f"segment_id,score\n{segment.segment_id},1", "scores.csv")
    program = "import sys; sys.modules['torch'] = None; from isoloom.pipeline.cli import main; main()"
    words = ["mine", data, "--scores", table, "--out", tmp_path / "mined.toml"]
    ran = subprocess.run([sys.executable, "-c", program, *words], capture_output=True, text=True)
    assert ran.returncode == 0 and "score train too" in ran.stdout, ran.stderr
