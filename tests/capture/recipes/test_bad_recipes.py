"""Bad input gets a message that names the cause, exit status 2, and nothing is touched."""

import pytest

from support.painting_recipes import capture, entry, files_of, painting_recipe
from support.small_datasets import run_cli, write_recipe

WALL = entry("wall_push", 40)
BAD_RECIPES = {
    "mistyped key": ("resolutoin = [640, 480]\n" + WALL, "Unknown key 'resolutoin'. Did you mean 'resolution'?"),
    "mistyped entry key": (WALL + "fork = 1", "entry 1: Unknown key 'fork'. Did you mean 'forks'?"),
    "mistyped threshold": (WALL + "[audit]\nmin_yeild = 1", "Did you mean 'min_yield'?"),
    "key below an entry": (WALL + "seed = 3", "Move it above"),
    "entry key on top": ("segments = 3\n" + WALL, "Put it under a [[mix]]"),
    "unknown scenario": (entry("wall_psuh"), "Did you mean 'wall_push'?"),
    "missing file": (entry("nowhere.py"), "no scenario file"),
    "no scenario": ("[[mix]]\nsegments = 4", "names no scenario"),
    "no quota": ('[[mix]]\nscenario = "wall_push"', "has no quota"),
    "negative count": (entry("wall_push", -5), "segments is -5; it must be at least 0"),
    "fractional count": (entry("wall_push", 2.5), "whole number"),
    "boolean count": (entry("wall_push", "true"), "whole number"),
    "infinite count": (entry("wall_push", "inf"), "whole number"),
    "absurd count": (entry("wall_push", "1e15"), "the limit is 1,000,000,000"),
    "absurd number of shards": (entry("long_play", "1e9"), "shards; the limit is 1,000,000"),
    "absurd length": (entry("full_roster_combat", 96, "segment_ticks = 18_000"), "Lower segment_ticks"),
    "absurd resolution": ("resolution = [64000, 48000]\n" + WALL, "the limit is 2,048"),
    "one side": ("resolution = 640\n" + WALL, "a width and a height"),
    "absurd map pool": ("map_pool = 1e6\n" + WALL, "the limit is 4,096"),
    "odd length": ("segment_ticks = 33\n" + WALL, "must be even"),
    "length under a scenario's least": (entry("long_play", 3, "segment_ticks = 32"), "from 1800"),
    "frame mode": ('frames = "store"\n' + WALL, "Did you mean 'stored'?"),
    "corpus": ('corpora = ["simulater"]\n' + WALL, "Did you mean 'simulator'?"),
    "engine": ('engine = "isoo"\n' + WALL, "Did you mean 'iso'?"),
    "another engine's scenario": ('engine = "painting"\n' + WALL, 'Set engine = "iso"'),
    "axis": (WALL + 'strata = { directoin = "n" }', "Did you mean 'direction'?"),
    "stratum value": (WALL + 'strata = { direction = "up" }', "Unknown direction of wall_push 'up'"),
    "negative weight": (WALL + "strata = { direction = { n = -1 } }", "weight of direction = n is -1"),
    "no weight": (WALL + "strata = { direction = { n = 0 } }", "weight above 0"),
    "one axis twice": (WALL + 'strata = { hero = "mage", Hero = "archer" }', "gives hero twice"),
    "one weight twice": (WALL + "strata = { hero = { mage = 1, Mage = 5 } }", "gives mage twice"),
    "absurd weights": (WALL + "strata = { direction = { n = 999983, e = 999979 } }", "Use rounder ones"),
    "extra stratum": (WALL + 'extra = { stratum = "direction=n", segments = 1 }', "none of its strata"),
    "parameter": (WALL + "parameters = { nonsense = 1 }", "Unknown parameter of wall_push 'nonsense'"),
    "date as parameter": (WALL + "parameters = { when = 2024-01-01 }", "only finite numbers"),
    "rule row": (WALL + "[rules.kinds.archr]\nspeed = 9", "Did you mean 'archer'?"),
    "rule value": (WALL + "[rules.kinds.archer]\nspeed = 900", "rules.kinds.archer.speed is 900"),
    "splits over one": (WALL + "[splits]\ntrain = 0.9\nval = 0.2", "add up to 1.1"),
    "splits over one without train": (WALL + "[splits]\nval = 0.6\ntest = 0.6", "add up to 1.2"),
    "held-out name": ('holdout_environment = "moon"\n' + WALL, "'moon'"),
    "same entry twice": (WALL + WALL, "Two entries are named 'wall_push'"),
    "one key in two spellings": ("seed = 1\nSeed = 2\n" + WALL, "one key twice"),
    "empty": ("", "asks for no segments"),
    "newer format": ("format = 2\nnovelty = 1\n" + WALL, "Upgrade"),
    "extends itself": ('extends = "recipe.toml"', "in a circle"),
    "extends nothing known": ('extends = "quikstart"', "Did you mean 'quickstart'?"),
    "yaml": ("seed: 7\n", "This file is TOML"),
    "binary": ("PK\x03\x04\0\0", "not UTF-8 text"),
}


@pytest.mark.parametrize(("text", "message"), BAD_RECIPES.values(), ids=BAD_RECIPES)
def test_a_bad_recipe_is_refused_with_its_cause(text, message, tmp_path):
    ran = run_cli("run", write_recipe(tmp_path, text), "--out", tmp_path / "data", status=2)
    assert message in ran.stderr
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--scale", "0"], "above 0"),
        (["--scale", "nan"], "above 0"),
        (["--scale", "1e300"], "the limit is 1,000,000,000"),
        (["--seed", "-1"], "--seed"),
        (["--seed", str(2**63)], "the limit is"),
        (["--workers", "-1"], "--workers"),
        (["--workers", "100000"], "100000"),
        (["--part", "4/4"], "from 0 to N-1"),
        (["--part", "0/2", "--replace", "paint"], "cannot go with --part"),
        (["--replace", "pain"], "Did you mean 'paint'?"),
        (["--shard", "nonsense"], "no shard 'nonsense'"),
    ],
)
def test_a_bad_option_is_refused_with_its_cause(options, message, tmp_path):
    ran = capture(painting_recipe(tmp_path), tmp_path / "data", *options, status=2)
    assert message in ran.stderr
    assert message in ran.json["error"]
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("file", ["thesis.txt", "manifest.json", "episodes/mine.parquet"])
def test_a_folder_that_holds_something_else_is_left_alone(file, tmp_path):
    write_recipe(tmp_path / "data", "{}", file)
    ran = capture(painting_recipe(tmp_path), tmp_path / "data", status=2)
    assert "not an isoloom dataset" in ran.stderr
    assert files_of(tmp_path / "data") == {file: b"{}"}
    assert len(list((tmp_path / "data").iterdir())) == 1


def test_an_engine_is_not_asked_for_what_it_cannot_do(tmp_path):
    write_recipe(
        tmp_path,
        painting_recipe(tmp_path).with_name("paint.py").read_text().replace('"painting"', '"painting-film-only"'),
        "paint.py",
    )
    for more, message in (('frames = "on-demand"', "cannot draw from recorded state"), ("forks = 1", "cannot fork")):
        recipe = painting_recipe(tmp_path, entry(more=more), engine="painting-film-only")
        assert message in capture(recipe, tmp_path / "data", status=2).stderr
