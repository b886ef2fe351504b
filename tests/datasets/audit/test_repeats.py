"""Faults that come from a scenario, in datasets whose files are all sound."""

from dataclasses import replace
from pathlib import Path

from support.auditing import database, failures, figures_of
from support.painted_datasets import begin_painted, painted_episode, write_painted_shard
from support.plugins import install_project
from support.small_datasets import run_cli, write_recipe

ROOM = '''
from isoloom.scenarios import scenario

@scenario()
def room(stage, ignores_seed=False):
    """A hero walks into the wall of a room that is always the same."""
    chance = stage.random.getstate()
    stage.random.seed(1)
    spots = stage.draw_map("#######\\n#.....#\\n#..A..#\\n#.....#\\n#######", "crypt")
    if not ignores_seed:
        stage.random.setstate(chance)
    stage.bystanders(0)
    player = stage.spawn_hero(at=spots["A"])
    player.hold("se")
    return stage.run_until("blocked", source=player)
'''


def recorded(folder, settings):
    write_recipe(folder, ROOM, "room.py")
    recipe = f"""
        frames = "none"
        map_pool = 2
        splits = {{ train = 0.5, val = 0.0, test = 0.5 }}
        [[mix]]
        scenario = "room.py"
        segments = 8
        {settings}
    """
    run_cli("capture", write_recipe(folder, recipe), "--out", folder / "data", "--workers", 0)
    return figures_of(folder / "data")


def test_a_scenario_that_ignores_its_seed_is_flagged_by_content_in_train_and_test(tmp_path):
    report = recorded(tmp_path, 'fixed_map_split = "shared"\nparameters = { ignores_seed = true }')
    seeds, ids = (
        database(tmp_path / "data")
        .sql("SELECT count(DISTINCT seed), count(DISTINCT episode_id) FROM episodes")
        .fetchall()[0]
    )
    found = failures(report)
    assert seeds == ids == 8 and "max_damaged_files" not in found
    assert "room (7 of 8)" in found["max_duplicate_moments"]
    assert "8 of the moments are in more than one split" in found["max_duplicate_moments"]
    assert [(row["episodes"], row["moments"]) for row in report["mix"]["strata"]["rows"]] == [(8, 1)]


def test_different_seeds_that_give_one_episode_are_duplicates_and_a_leak(tmp_path):
    store, manifest = begin_painted(tmp_path, frames="none")
    episodes = [replace(painted_episode(index), record=painted_episode(0).record) for index in range(4)]
    for episode in episodes:
        write_painted_shard(store, manifest, [episode])
    hazards = figures_of(tmp_path)["hazards"]
    assert (hazards["duplicate_episodes"]["count"], hazards["leaked_episodes"]["count"]) == (3, 4)


def test_a_map_that_the_recipe_declares_shared_is_reported_and_is_no_leak(tmp_path):
    report = recorded(tmp_path, 'fixed_map_split = "shared"')
    assert report["verdict"]["passed"] and report["hazards"]["leaked_maps"]["declared_shared"] == 1
    assert "1 fixed map is in several splits, as the recipe declares" in [each["title"] for each in report["findings"]]


def test_branches_share_their_parents_past_and_are_no_duplicates(small_dataset):
    assert database(small_dataset).sql("SELECT count(parent_id) FROM episodes").fetchall()[0][0] > 0
    hazards = figures_of(small_dataset)["hazards"]
    assert hazards["duplicate_episodes"]["count"] == hazards["duplicate_segments"]["count"] == 0


def test_with_no_maps_the_check_of_maps_is_skipped_and_frames_that_repeat_train_are_counted(tmp_path, monkeypatch):
    tag = Path(__file__).parents[3] / "docs/examples/tag"
    install_project(monkeypatch, tmp_path / "site", tag)
    run_cli("capture", tag / "tag.toml", "--out", tmp_path / "data", "--workers", 0)
    ((repeated, held_out),) = (
        database(tmp_path / "data")
        .sql("""
            WITH frames AS (SELECT checksum, split FROM views JOIN segments USING (segment_id))
            SELECT count(*) FILTER (checksum IN (SELECT checksum FROM frames WHERE split = 'train')), count(*)
            FROM frames WHERE split != 'train'
        """)
        .fetchall()
    )
    report = run_cli("audit", tmp_path / "data", "--json").json
    checks = {check["name"]: check for check in report["checks"]}
    assert checks["max_leaked_maps"]["status"] == "skipped"
    assert checks["max_leaked_frames"]["value"] == repeated / held_out > 0
    (finding,) = (each for each in report["findings"] if each["check"] == "max_leaked_frames")
    assert f"{repeated} of {held_out} frames of val and test are also in train" in finding["title"]
    assert "max_leaked_frames" in failures(figures_of(tmp_path / "data", "max_leaked_frames=0"))
