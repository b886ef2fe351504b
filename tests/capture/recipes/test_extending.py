"""Built-in recipes, `extends`, and top-ups."""

from collections import Counter

import pytest

from isoloom.capture.plans.planning import plan_warnings
from isoloom.capture.recipes.top_up import write_top_up
from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.errors import InputError
from isoloom.scenarios.finding import built_in_names
from support.painting_recipes import capture, entry, painting_recipe, plan_of, rows
from support.small_datasets import write_recipe


def test_the_quickstart_plans_its_scenarios_every_stratum_and_split_in_about_47_000_frames():
    plan = plan_of("quickstart")
    left_out = {"barrel_chain", "behind_cover", "changed_by_another", "close_quarters", "door_seen_again"}
    assert set(built_in_names()) - {entry.scenario for entry in plan.entries} == left_out
    assert not list(plan_warnings(plan))
    assert {entry.name for entry in plan.entries if entry.frames != "stored"} == {"long_play"}
    assert 42_000 < sum(one.segments * one.segment_ticks for one in plan.entries if one.frames == "stored") < 52_000
    for one in plan.entries:
        episodes = range(one.segments // one.segments_per_episode)
        assert {one.place(index).split for index in episodes} == {"train", "val", "test"}, one.name


def test_agora2_has_the_reports_numbers():
    plan = plan_of("Agora2")
    renderer = {one.scenario: one.segments for one in plan.entries if one.corpora == ("renderer",)}
    simulator = [one for one in plan.entries if one.corpora == ("simulator",)]
    assert renderer == {
        "full_roster_combat": 1_200_000,
        "stratified_skills": 2_016_000,
        "corpse_traversal": 504_000,
        "solo_movement": 512_000,
        "boss_portal": 100_800,
    }
    assert sum(one.segments for one in simulator) == 1_108_800
    assert {one.frames for one in simulator} == {"none"}
    assert {"wall_push", "narrow_gap", "whiffed_attack"} <= {one.scenario for one in simulator}
    assert sum(shard.segments for shard in plan.shards()) == 4_332_800 + 1_108_800
    assert sum(1 for _ in plan.shards()) < 12_000


def test_scale_shrinks_every_quota_and_drops_no_entry():
    assert plan_of("agora2", scale=0.001).entry("stratified_skills").segments == 2_016
    assert all(entry.segments for entry in plan_of("agora2", scale=1e-9).entries)


def test_a_recipe_changes_only_what_it_names_in_the_one_that_it_extends(tmp_path):
    write_recipe(
        tmp_path / "shared",
        'extends = "quickstart"\nseed = 5\n[rules.kinds.archer]\nspeed = 9\nhp = 70\n[audit]\nmin_yield = 0.9',
        "base.toml",
    )
    text = (
        'extends = "shared/base.toml"\nframes = "none"\n[rules.kinds.archer]\nhp = 80\n'
        + entry("Long-Play", 6)
        + entry("wall_push", 7, 'name = "slow"')
    )
    plan, quickstart = plan_of(write_recipe(tmp_path, text)), plan_of("quickstart")
    assert (plan.recipe.seed, plan.recipe.rules) == (5, {"kinds": {"archer": {"speed": 9, "hp": 80}}})
    assert (plan.recipe.audit.min_yield, plan.recipe.audit.require_all) == (0.9, quickstart.recipe.audit.require_all)
    assert (plan.entry("long_play").segments, plan.entry("long_play").frames) == (6, "on-demand")
    assert (plan.entry("wall_push").segments, plan.entry("slow").segments) == (
        quickstart.entry("wall_push").segments,
        7,
    )
    assert plan.entry("wall_push").frames == "none"


def test_a_recipe_extends_a_datasets_own_although_the_scenario_file_is_gone(tmp_path):
    capture(painting_recipe(tmp_path, entry(segments=10)), tmp_path / "data")
    large = capture(painting_recipe(tmp_path, entry(segments=30)), tmp_path / "large").json
    (tmp_path / "paint.py").unlink()
    recipe = write_recipe(tmp_path, 'extends = "data"\n[[mix]]\nname = "paint"\nsegments = 30', "more.toml")
    assert capture(recipe, tmp_path / "data").json["fingerprint"] == large["fingerprint"]
    assert capture(recipe, tmp_path / "data").json["recorded"]["segments"] == 0
    assert "scale it again" in capture(recipe, tmp_path / "data", "--scale", 2, status=2).stderr


def test_top_ups_add_new_episodes_to_the_chosen_cells_once(tmp_path):
    data, recipe, red = tmp_path / "data", tmp_path / "plans" / "top-up.toml", "colour=red,size=2"
    capture(painting_recipe(tmp_path, entry("grid.py", 15)), data)
    for wanted in ({("grid", red, "val"): 3, ("grid", "colour=blue,size=1", "test"): 1}, {("grid", red, "val"): 2}):
        before = rows(data, "segments", "scenario, stratum, split, segment_id")
        write_top_up(open_dataset(data), recipe, wanted)
        capture(recipe, data)
        assert capture(recipe, data).json["recorded"]["segments"] == 0
        after = rows(data, "segments", "scenario, stratum, split, segment_id")
        assert len(after) == len(before) + sum(wanted.values())
        assert Counter(row[:3] for row in set(after) - set(before)) == wanted


def test_extras_are_exact_share_shards_and_can_only_be_appended_to(tmp_path):
    def recipe(*counts):
        items = [f'{{ stratum = "colour={("red", "blue")[i % 2]}", segments = {n} }}' for i, n in enumerate(counts)]
        return painting_recipe(tmp_path, entry(segments=0, more=f"extra = [{', '.join(items)}]"))

    data = tmp_path / "data"
    assert capture(recipe(1, 3, 2), data).json["shards"] == 1
    grown = capture(recipe(1, 3, 2, 15), data).json
    assert rows(data, "segments", "stratum, count(*)", "GROUP BY ALL ORDER BY ALL") == [
        ("colour=blue", 18),
        ("colour=red", 3),
    ]
    assert grown["fingerprint"] == capture(recipe(1, 3, 2, 15), tmp_path / "at once").json["fingerprint"]
    assert "item 2 of extra" in capture(recipe(1, 4, 2, 15), data, status=2).stderr


def test_a_top_up_never_overwrites_a_recipe_that_someone_wrote(tmp_path):
    recipe = painting_recipe(tmp_path, entry(segments=2))
    capture(recipe, tmp_path / "data")
    with pytest.raises(InputError, match="no top-up recipe"):
        write_top_up(open_dataset(tmp_path / "data"), recipe, {("paint", None, None): 2})
    assert "segments = 2" in recipe.read_text()
