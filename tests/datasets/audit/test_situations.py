"""`[audit.situations]`: its counts, checks, page and top-up."""

import shutil

import pytest

from isoloom.datasets.audit import situation_counts
from support.auditing import database, failures, recorded, top_up
from support.painting_engine import SCENARIO
from support.small_datasets import run_cli, write_recipe

EDGE = "SELECT episode_id, tick, entity_id, sign(x) AS side FROM entities WHERE abs(x) = 12"
HEAD = f"""
engine = "painting"
resolution = [32, 24]
segment_ticks = 8
corpora = []
splits = {{ train = 0.5, val = 0.25, test = 0.25 }}
mix = [{{ scenario = {SCENARIO!r}, segments = 80 }}]
"""
LOOSE = "[audit]\nmax_near_duplicate_segments = 1\nmax_duplicate_segments = 1\nmax_duplicate_moments = 1\n"
TABLE = '[audit.situations.edge]\nwhere = "edge.sql"\n'
SHOWING = """
    SELECT DISTINCT segment_id, split, sign(x) AS side FROM segments JOIN entities USING (episode_id)
    WHERE abs(x) = 12 AND tick BETWEEN start_tick AND start_tick + ticks - 1
"""


def recount(data, by):
    return dict(database(data).sql(f"SELECT {by}, count(DISTINCT segment_id) FROM ({SHOWING}) GROUP BY 1").fetchall())


def settings(*limits):
    return [word for limit in limits for word in ("--threshold", f"situations.edge.{limit}")]


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """Its query's file is gone."""
    folder = tmp_path_factory.mktemp("watched")
    query = write_recipe(folder, EDGE, "edge.sql")
    data = recorded(folder, HEAD + LOOSE + TABLE)
    query.unlink()
    return data


@pytest.fixture
def data(watched, tmp_path):
    return shutil.copytree(watched, tmp_path / "data")


def test_a_situation_is_counted_as_find_and_a_recount_do_and_is_on_the_page(data, tmp_path):
    report = run_cli("audit", data, "--check", "--json").json
    ours, found = report["situations"]["edge"], run_cli("find", data, write_recipe(tmp_path, EDGE, "q.sql"), "--json")
    keys = ("moments", "shown_moments", "episodes", "segments", "splits", "scenarios", "axes", "strata")
    assert {key: ours[key] for key in keys} == {key: found.json[key] for key in keys}
    assert {split: row["segments"] for split, row in ours["splits"].items() if row["segments"]} == recount(
        data, "split"
    )
    assert {name: row["segments"] for name, row in ours["strata"].items()} == recount(data, "'side=' || side")
    section = (data / "audit/report.html").read_text().partition('<section id="situations">')[2].split("</section>")[0]
    assert section.count("data:image/jpeg") == len(ours["samples"]) == 6 and "side=-1" in section
    assert f"Situation edge: {ours['segments']} segments" in run_cli("audit", data).stdout
    run_cli("verify", data)


def test_each_threshold_passes_at_its_value_and_fails_beyond_it(data):
    whole, splits, sides = recount(data, "1 + 0")[1], recount(data, "split"), recount(data, "side")
    moments = run_cli("audit", data, "--json").json["situations"]["edge"]["shown_moments"]
    least = {"min_segments": whole, "min_stratum_segments": min(sides.values()), "min_moments": moments}
    least |= {f"min_split_segments.{split}": count for split, count in splits.items()}
    run_cli("audit", data, "--check", *settings(*(f"{k}={n}" for k, n in least.items()), f"max_share={whole / 80}"))
    beyond = settings(*(f"{key}={count + 1}" for key, count in least.items()), f"max_share={(whole - 1) / 80}")
    failed = failures(run_cli("audit", data, "--check", "--json", *beyond, status=1).json)
    assert set(failed) == {f"situations.edge.{key}" for key in (*least, "max_share")}

    failed = failures(run_cli("audit", data, "--json", *settings(f"min_split_segments={max(splits.values())}")).json)
    thin = [split for split in ("train", "val", "test") if splits.get(split, 0) < max(splits.values())]
    assert thin and list(failed) == [f"situations.edge.min_split_segments.{split}" for split in thin]


def test_one_that_never_happens_fails_unless_it_should_not_happen(data, tmp_path):
    never = settings(f"where={write_recipe(tmp_path, EDGE + ' AND false', 'never.sql')}")
    assert "It never happens" in run_cli("audit", data, "--check", *never, status=1).stdout
    run_cli("audit", data, "--check", *never, *settings("max_share=0"))


def test_counts_are_kept_and_a_damaged_shard_is_left_out(data, monkeypatch):
    first = run_cli("audit", data, "--json").json["situations"]
    with monkeypatch.context() as patch:
        patch.setattr(situation_counts, "search", None)
        assert run_cli("audit", data, "--json", *settings("min_segments=2")).json["situations"] == first
    min((data / "entities").iterdir()).write_bytes(b"damaged")
    report = run_cli("audit", data, "--json", "--top-up", data.parent / "more.toml", *settings("min_segments=99")).json
    assert "1 damaged shard" in report["situations"]["edge"]["population"]
    assert report["situations"]["edge"]["segments"] < first["edge"]["segments"] and not report["top_up"]["situations"]


def test_the_other_dataset_is_searched_too(data, tmp_path):
    other = recorded(tmp_path / "other", HEAD.replace("80", "16"))
    checks = run_cli("audit", data, "--against", other, "--json").json["comparison"]["checks"]
    assert checks[-1]["value"] == [recount(each, "1 + 0").get(1, 0) for each in (data, other)]


def test_a_merge_watches_the_situations_of_any_input(watched, tmp_path):
    merged, other = tmp_path / "merged", recorded(tmp_path, "seed = 5" + HEAD.replace("80", "16"))
    run_cli("merge", other, watched, "--out", merged)
    assert run_cli("audit", merged, "--json").json["situations"]["edge"]["segments"] == recount(merged, "1 + 0")[1]


def test_a_recipe_that_extends_the_dataset_changes_a_limit_and_keeps_the_query(data, tmp_path):
    recorded(tmp_path, 'extends = "data"\n[audit.situations.Edge]\nmin-segments = "1,000"')
    assert "and needs 1,000" in run_cli("audit", data, "--check", status=1).stdout


@pytest.mark.parametrize(
    ("query", "table", "words"),
    [
        ("SELECT episode_id, tick\nFROM entities WHERE y > 0", TABLE, ["edge.sql, line 2", "columns of entities"]),
        ("FROM 'edge.sql'", TABLE, ["[audit.situations.edge]", "and nothing else"]),
        (EDGE, TABLE.replace("edge.sql", "lost.sql"), ["audit.situations.edge.where", "lost.sql"]),
        (EDGE, "[audit.situations.edge]\nmin_segments = 3", ['where = "edge.sql"']),
        (EDGE, '[audit.situations]\nwhere = "edge.sql"', ["named table"]),
        (EDGE, TABLE + "min_segment = 3", ["Did you mean 'min_segments'"]),
        (EDGE, TABLE + "min_split_segments = { vall = 3 }", ["Did you mean 'val'"]),
        (EDGE, TABLE + "min_segments = -1", ["at least 0"]),
        (EDGE, TABLE.replace("situations.edge", 'situations."<b>"'), ["letters, digits"]),
        ("SELECT episode_id, tick FROM entities", TABLE + "min_stratum_segments = 2", ["needs strata"]),
    ],
)
def test_a_bad_table_is_refused_before_anything_is_recorded(tmp_path, query, table, words):
    write_recipe(tmp_path, query, "edge.sql")
    message = run_cli("run", write_recipe(tmp_path, HEAD + table), "--out", tmp_path / "data", status=2).stderr
    assert all(word in message for word in words) and not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("situations.edgy.min_segments=3", "Did you mean 'edge'"),
        ("situations.edge.min_segment=3", "Did you mean 'min_segments'"),
        ("situations.edge=3", "situations.NAME.min_segments"),
        ("situations.edge.where=lost.sql", "lost.sql"),
        ("situations.edge.min_split_segments.vall=3", "Did you mean 'val'"),
    ],
)
def test_a_bad_setting_is_refused(watched, setting, words):
    assert words in run_cli("audit", watched, "--threshold", setting, status=2).stderr


@pytest.mark.slow
def test_a_top_up_makes_every_check_pass_and_a_second_grows_the_same_entries(data):
    entries = []
    for whole, each, side in ((90, 24, 40), (170, 44, 80)):
        limits = settings(f"min_segments={whole}", f"min_split_segments={each}", f"min_stratum_segments={side}")
        before = top_up(data, *limits)
        assert {"Situation edge", "Situation edge in val", "Situation edge in test"} <= set(before["top_up"]["mends"])
        assert before["top_up"]["not_addressed"] == ["Situation edge: strata"]
        assert run_cli("audit", data, "--check", "--json", *limits).json["verdict"]["passed"]
        assert recount(data, "1 + 0")[1] >= whole and min(recount(data, "side").values()) >= side
        assert sorted(split for split, count in recount(data, "split").items() if count >= each) == [
            "test",
            "train",
            "val",
        ]
        entries.append(set(database(data).sql("SELECT entry FROM episodes").fetchall()))
    assert entries[0] == entries[1]


def test_a_top_up_searches_only_strata_that_show_it_and_asks_for_no_more_than_is_lacking(data, tmp_path):
    red = f"{EDGE} AND episode_id IN (SELECT episode_id FROM episodes WHERE stratum = 'colour=red')"
    limits = settings(f"where={write_recipe(tmp_path, red, 'red.sql')}", "min_segments=30")
    assert top_up(data, *limits)["top_up"]["mends"] == ["Situation edge"]
    assert run_cli("audit", data, "--check", "--json", *limits).json["situations"]["edge"]["segments"] in (30, 31)


def test_a_query_that_play_cannot_run_is_not_promised(data, tmp_path):
    query = write_recipe(tmp_path, "SELECT episode_id, start_tick AS tick FROM segments", "cut.sql")
    limits = settings(f"where={query}", "min_segments=99")
    asked = run_cli("audit", data, "--top-up", tmp_path / "more.toml", "--json", *limits).json["top_up"]
    assert (asked["segments"], asked["not_addressed"]) == (0, ["Situation edge"])
