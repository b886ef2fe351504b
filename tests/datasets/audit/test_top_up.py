import shlex

import pytest

from isoloom.datasets.reader import open_dataset
from support.auditing import database, failures, figures_of, recorded, rewrite, top_up
from support.painting_engine import SCENARIO
from support.small_datasets import run_cli, write_recipe


def test_recording_the_top_up_clears_a_thin_stratum_and_adds_nothing_else(tmp_path):
    recipe = """
        frames = "none"
        map_pool = 2
        audit = { min_stratum_segments = 2 }
        mix = [{ scenario = "wall_push", segments = 7, strata = { direction = "n" } }]
    """
    data = tmp_path / "data"
    run_cli("capture", write_recipe(tmp_path, recipe), "--out", data, "--workers", 0)
    counts = "SELECT stratum, count(*) FROM segments GROUP BY 1"
    thin = [stratum for stratum, count in database(data).sql(counts).fetchall() if count < 2]
    earlier = set(database(data).sql("SELECT segment_id FROM segments").fetchall())

    before = top_up(data)
    assert len(thin) == before["top_up"]["segments"] == 3
    assert all(stratum in failures(before)["min_stratum_segments"] for stratum in thin)
    assert [count for _, count in database(data).sql(counts).fetchall()] == [2] * 5
    assert earlier < set(database(data).sql("SELECT segment_id FROM segments").fetchall())
    assert figures_of(data)["verdict"]["passed"]


def test_a_top_up_fills_empty_strata_in_each_split(tmp_path):
    recipe = f"""
        engine = "painting"
        resolution = [32, 24]
        splits = {{ train = 0.5, val = 0.0, test = 0.5 }}
        mix = [{{ scenario = {SCENARIO!r}, segments = 4 }}]
    """
    data, wanted = tmp_path / "data", "min_split_segments=4"
    run_cli("capture", write_recipe(tmp_path, recipe), "--out", data, "--workers", 0)
    assert "min_split_segments" in failures(top_up(data, "--threshold", wanted))
    counts = database(data).sql("SELECT count(*) FROM segments GROUP BY stratum, split").fetchall()
    assert counts == [(4,)] * 4 and figures_of(data, wanted)["verdict"]["passed"]


def test_a_top_up_asks_for_a_lost_skill_and_promises_nothing_of_a_damaged_dataset(copy):
    lost = tuple(
        row[0] for row in database(copy).sql("SELECT episode_id FROM events WHERE skill = 'rime_burst'").fetchall()
    )
    rewrite(copy, ["events"], f"FROM rows WHERE episode_id NOT IN {lost}", "stratified*")
    recipe = copy.parent / "more.toml"
    asked = run_cli("audit", copy, "--top-up", recipe, "--json").json["top_up"]
    assert (asked["mends"], asked["not_addressed"]) == ([], ["Skills", "Damaged files"])
    run_cli("capture", recipe, "--out", copy, "--workers", 0)
    casting = database(copy).sql("SELECT DISTINCT episode_id FROM events WHERE skill = 'rime_burst'").fetchall()
    assert {row[0] for row in casting} > set(lost)
    assert "min_skill_casts" not in failures(figures_of(copy))


def test_a_top_up_does_not_overwrite_another_file(sound, tmp_path):
    mine = write_recipe(tmp_path, "seed = 1")
    assert str(mine) in run_cli("audit", sound, "--top-up", mine, status=2).stderr
    assert mine.read_text() == "seed = 1"


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("min_stratum_segment=3", "Did you mean 'min_stratum_segments'"),
        ("min_yield=2", "less than or equal to 1"),
        ("max_leaked_maps", "max_leaked_maps=VALUE"),
        ("require_all=skills", "'skill'"),
    ],
)
def test_a_bad_threshold_is_refused_with_its_cause(sound, setting, words):
    assert words in run_cli("audit", sound, "--threshold", setting, status=2).stderr


def test_with_no_holes_there_is_nothing_to_add_and_an_earlier_top_up_is_emptied(copy):
    recipe, fingerprint = copy.parent / "more.toml", open_dataset(copy).fingerprint
    assert "Record it" in run_cli("audit", copy, "--top-up", recipe, "--threshold", "min_stratum_segments=3").stdout
    printed = run_cli("audit", copy, "--top-up", recipe).stdout
    assert "\nNothing to add.\n" in printed and "Record it" not in printed
    assert run_cli("capture", recipe, "--out", copy, "--workers", 0, "--json").json["fingerprint"] == fingerprint


def test_after_growth_and_a_top_up_all_is_planned_and_the_command_shown_records_it_again(tmp_path, monkeypatch):
    head = 'engine = "painting"\nresolution = [32, 24]\ncorpora = []\n'
    recorded(tmp_path, f"{head}mix = [{{ scenario = {SCENARIO!r}, segments = 2 }}]")
    data = recorded(tmp_path, f"{head}mix = [{{ scenario = {SCENARIO!r}, segments = 6 }}]")
    top_up(data, "--threshold", "min_stratum_segments=7")
    report = figures_of(data)
    counts = dict(database(data).sql("SELECT stratum, count(*) FROM segments GROUP BY 1").fetchall())
    assert {row["stratum"]: row["planned"] for row in report["mix"]["strata"]["rows"]} == counts
    assert [(row["planned"], row["of_plan"]) for row in report["mix"]["scenarios"]["rows"]] == [(16, 1)]

    (tmp_path / "recipe.toml").unlink()
    monkeypatch.chdir(tmp_path / "more")
    again = run_cli(*shlex.split(report["dataset"]["recorded_by"])[1:], "--workers", 0, "--json").json
    assert again["recorded"]["segments"] == 16 and again["fingerprint"] == open_dataset(data).fingerprint


def test_an_entry_with_only_extra_plans_only_those_strata(tmp_path):
    entry = f'scenario = {SCENARIO!r}, segments = 0, extra = [{{ stratum = "colour=red", segments = 2 }}]'
    report = figures_of(recorded(tmp_path, f'engine = "painting"\nframes = "none"\nmix = [{{ {entry} }}]'))
    assert [(row["stratum"], row["planned"]) for row in report["mix"]["strata"]["rows"]] == [("colour=red", 2)]
    assert report["verdict"]["passed"]


def test_a_stratum_that_names_a_skill_and_never_casts_it_is_not_asked_for_again(tmp_path):
    scenario = '''
from isoloom.scenarios import scenario

@scenario(strata={"fears": ["flame_fan"]})
def coward(stage, fears):
    """A knight walks into a wall."""
    spot = stage.spot_facing_wall()
    stage.bystanders(0)
    player = stage.spawn_hero("knight", at=spot)
    player.hold(spot.facing)
    return stage.run_until("blocked", source=player)
'''
    write_recipe(tmp_path, scenario, "coward.py")
    data = recorded(tmp_path, 'frames = "none"\nmap_pool = 1\nmix = [{ scenario = "coward.py", segments = 1 }]')
    printed = run_cli("audit", data, "--top-up", tmp_path / "more.toml").stdout
    assert "Nothing to add.\nA top-up cannot be counted on to mend: Skills." in printed


def test_a_shard_that_was_set_aside_is_not_promised(tmp_path):
    entry = f"scenario = {SCENARIO!r}, segments = 4, parameters = {{ ticks = -99 }}"
    recipe = write_recipe(tmp_path, f'engine = "painting"\nframes = "none"\nmix = [{{ {entry} }}]')
    run_cli("capture", recipe, "--out", tmp_path / "data", "--workers", 0, status=1)
    asked = run_cli("audit", tmp_path / "data", "--top-up", tmp_path / "more.toml", "--json").json["top_up"]
    assert asked["mends"] == [] and "Missing shards" in asked["not_addressed"] and asked["segments"] == 0
