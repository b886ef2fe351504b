"""Which splits a stratum is held to, and what a top-up makes of the rest."""

import pytest

from support.auditing import database, failures, figures_of, recorded, top_up
from support.tiled_maps import write_map

HEAD = 'frames = "none"\nmap_pool = 2\naudit.min_split_segments = 1\n'
LAIR = '''
from isoloom.scenarios import scenario

@scenario(strata={"place": ["hot", "cold"]})
def lair(stage, place, by_chance=False):
    """A hero walks into a wall, in an environment that its stratum does not name."""
    hot = stage.random.random() < 0.5 if by_chance else place == "hot"
    stage.use_map("caldera" if hot else "crypt")
    spot = stage.spot_facing_wall()
    player = stage.spawn_hero(at=spot)
    player.hold(spot.facing)
    return stage.run_until("blocked", source=player)
'''


def splits_by_stratum(data):
    query = "SELECT stratum, list_sort(list(DISTINCT split)) FROM segments GROUP BY 1"
    return dict(database(data).sql(query).fetchall())


def test_the_note_on_splits_counts_the_empty_strata_too(tmp_path):
    data = recorded(tmp_path, 'frames = "none"\nmap_pool = 2\nmix = [{ scenario = "cliff_edge", segments = 5 }]')
    (note,) = (each["detail"] for each in figures_of(data)["findings"] if "every split" in each["title"])
    for split in ("train", "val", "test"):
        held = sum(split in splits for splits in splits_by_stratum(data).values())
        assert f"{split} lacks {8 - held} of 8" in note


def test_a_split_of_the_recipe_that_has_no_segments_fails_until_one_top_up_fills_it(tmp_path):
    data = recorded(tmp_path, f'seed = 3\n{HEAD}mix = [{{ scenario = "corner_trap", segments = 4 }}]')
    assert not any("val" in splits for splits in splits_by_stratum(data).values())
    assert "in val (0)" in failures(top_up(data))["min_split_segments"]
    assert list(splits_by_stratum(data).values()) == [["test", "train", "val"]] * 4
    assert figures_of(data)["verdict"]["passed"]


def test_a_held_out_stratum_is_asked_for_in_test_alone(tmp_path, page):
    mix = 'mix = [{ scenario = "solo_movement", segments = 12, strata = { hero = "mage" } }]'
    data = recorded(tmp_path, f'{HEAD}holdout_environment = "caldera"\n{mix}')
    assert top_up(data)["top_up"]["segments"] == 4
    again = top_up(data)
    assert again["verdict"]["passed"] and again["top_up"]["segments"] == 0
    assert splits_by_stratum(data)["hero=mage,environment=caldera"] == ["test"]
    assert "hero=mage,environment=caldera (test)" in again["findings"][-1]["detail"]
    drift = {
        row["split"]: row["intended"] for row in again["hazards"]["drift"]["rows"] if row["label"] == "environment"
    }
    assert drift == {"val": False, "test": True}

    page.goto((data / "audit/report.html").as_uri())
    page.click("label:text-is('val')")
    assert page.locator("a.cell").last.inner_text() == "–" and not page.locator("a.cell.empty").count()


def test_a_stratum_that_is_held_out_without_saying_so_is_known_by_its_episodes(tmp_path):
    (tmp_path / "lair.py").write_text(LAIR)
    data = recorded(
        tmp_path, f'{HEAD}holdout_environment = "caldera"\nmix = [{{ scenario = "lair.py", segments = 4 }}]'
    )
    assert "hot" not in failures(top_up(data))["min_split_segments"]
    assert splits_by_stratum(data) == {"place=hot": ["test"], "place=cold": ["test", "train", "val"]}
    assert "min_split_segments" not in failures(figures_of(data))


def test_no_split_is_promised_of_a_scenario_that_moves_episodes_by_chance(tmp_path):
    (tmp_path / "lair.py").write_text(LAIR)
    mix = 'mix = [{ scenario = "lair.py", segments = 16, parameters = { by_chance = true } }]'
    data = recorded(tmp_path, f'{HEAD}holdout_environment = "caldera"\n{mix}')
    promised = top_up(data, "--threshold", "min_split_segments=6")["top_up"]
    assert "min_split_segments" in failures(figures_of(data, "min_split_segments=6"))
    assert "Thin strata within a split" in promised["not_addressed"] and not promised["mends"]


@pytest.mark.parametrize(
    ("keys", "splits"), [("", ["train"]), ('fixed_map_split = "shared"', ["test", "train", "val"])]
)
def test_strata_on_imported_maps_are_required_in_the_splits_that_have_one(tmp_path, keys, splits):
    write_map(tmp_path / "a")
    mix = 'mix = [{ scenario = "wall_push", segments = 1, strata = { direction = "se", hero = ["knight", "mage"] } }]'
    data = recorded(tmp_path, f'{HEAD}maps = ["a/map.tmx"]\n{keys}\n{mix}')
    assert top_up(data)["top_up"]["segments"] == 2 * len(splits) - 1
    assert list(splits_by_stratum(data).values()) == [splits] * 2
    assert "min_split_segments" not in failures(figures_of(data))
