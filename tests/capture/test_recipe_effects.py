"""What a recipe asks for shows in the recorded rows of the real engine."""

import pytest

from support.painting_recipes import capture, entry, rows
from support.small_datasets import write_recipe

YARD = '''
from isoloom.scenarios import scenario

@scenario()
def yard(stage, seconds=1.0):
    spots = stage.draw_map("""
        #########
        #.......#
        #...A...#
        #.......#
        #########
    """)
    stage.bystanders(0)
    stage.spawn_hero("archer", at=spots["A"]).hold("se")
    stage.run(seconds=seconds)
    return stage.events("blocked")[:1]
'''


@pytest.fixture
def record(tmp_path):
    def record(text):
        write_recipe(tmp_path, YARD, "yard.py")
        capture(write_recipe(tmp_path, f'frames = "none"\nmap_pool = 1\n{text}'), tmp_path / "data")
        return tmp_path / "data"

    return record


def test_a_held_out_environment_is_only_in_the_test_split(record):
    data = record('holdout_environment = "Crypt"\n' + entry("wall_push", 30) + entry("boss_portal", 15))
    splits = dict(rows(data, "episodes", "episode_id, split"))
    seen = {(splits[episode], place) for episode, place in rows(data, "world", "DISTINCT episode_id, environment")}
    assert {split for split, place in seen if place == "crypt"} == {"test"}
    assert {split for split, _ in seen} == {"train", "val", "test"}


def test_split_fractions_are_followed(record):
    data = record("splits = { val = 0.25, test = 0.5 }\n" + entry("wall_push", 40))
    assert dict(rows(data, "episodes", "split, count(*)", "GROUP BY ALL")) == {"train": 10, "val": 10, "test": 20}


@pytest.mark.parametrize(
    ("setting", "splits"),
    [("", {"train"}), ('fixed_map_split = "test"', {"test"}), ('fixed_map_split = "shared"', {"train", "val", "test"})],
)
def test_a_fixed_map_goes_to_train_unless_the_recipe_assigns_or_shares_it(setting, splits, record):
    assert {split for (split,) in rows(record(entry("yard.py", 10, setting)), "episodes", "split")} == splits


def test_rule_and_parameter_overrides_reach_the_episode(record):
    data = record("rules.kinds.Archer = { speed = 5, hp = 77 }\n" + entry("yard.py", 1, "parameters.seconds = 6"))
    hero = rows(data, "entities", "x, max_hp", "WHERE entity_id = 0 ORDER BY tick")
    assert len(hero) > 6 * 30
    assert {max_hp for _, max_hp in hero} == {77}
    assert max(after - before for (before, _), (after, _) in zip(hero[-180:], hero[-179:], strict=False)) == 5
