"""An entry never mixes two ways of playing, and an edit of ours never stops a dataset from growing."""

import importlib
import sys
from dataclasses import replace

import pytest

from isoloom.capture.plans import planning
from isoloom.capture.proof import FIRST_SHARDS
from isoloom.datasets.reader import open_dataset
from isoloom.scenarios import finding
from isoloom.scenarios.episodes import attempt_seed
from support import painting_engine
from support.auditing import figures_of, top_up
from support.painting_recipes import GRID, capture, entry, files_of, painting_recipe, rig, rows
from support.small_datasets import run_cli, write_recipe

LONGER = GRID.replace("ticks=ticks +", "ticks=50 + ticks +")


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a module outside the scenarios' folder, as a new process would find it."""
    (tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    names = set()

    def forget():
        for name in names:
            sys.modules.pop(name, None)
        finding._built_in.cache_clear()

    def install(name, text):
        write_recipe(tmp_path / "site", text, f"{name}.py")
        names.add(name)
        importlib.invalidate_caches()
        forget()

    yield install
    forget()


@pytest.fixture
def built_in(install, monkeypatch):
    monkeypatch.setattr(finding, "_built_in_modules", lambda: {"grid": "grid"})
    install("grid", GRID)
    return lambda text: install("grid", text)


@pytest.fixture
def helper(tmp_path, install):
    rig(tmp_path, 'stage.run(ticks=__import__("common").wait(colour, size))')

    def edit(expression):
        install("common", f"def wait(colour, size):\n    return {expression}")

    edit("1")
    return edit


def by_entry(data):
    return dict(rows(data, "segments", "entry, count(*)", "GROUP BY ALL"))


@pytest.mark.parametrize("edit", ["2", '1 + ((colour, size) == ("blue", 5))', "1 / 0"])
@pytest.mark.parametrize("options", [(), ("--part", "0/1")])
def test_an_edited_helper_is_refused_before_the_entry_grows(edit, options, helper, tmp_path, data):
    capture(recipe := painting_recipe(tmp_path, entry("grid.py", 20)), data)
    before = files_of(data)
    helper(edit)
    refusal = capture(recipe, data, "--scale", 2, *options, status=2).stderr
    assert "no longer plays as it did" in refusal and "--replace grid" in refusal
    assert files_of(data) == before
    helper("1")
    assert capture(recipe, data, "--scale", 2).json["segments"] == 40


def test_a_shard_that_is_outgrown_is_played_again_wherever_it_lies(tmp_path, data, monkeypatch):
    capture(recipe := painting_recipe(tmp_path, entry("grid.py", 200), top='frames = "none"'), data)
    last, begin = list(open_dataset(data).episodes())[-1], painting_engine.PaintingEngine.begin
    assert len(open_dataset(data).shards) > FIRST_SHARDS

    def begin_one_otherwise(engine, setup):
        return begin(engine, replace(setup, seed=setup.seed + (setup.seed == attempt_seed(last.seed, 0))))

    monkeypatch.setattr(painting_engine.PaintingEngine, "begin", begin_one_otherwise)
    assert "no longer plays as it did" in capture(recipe, data, "--scale", 1.1, "--part", "0/1", status=2).stderr


def test_a_change_that_shows_in_one_late_episode_is_found(tmp_path, data, monkeypatch):
    capture(recipe := painting_recipe(tmp_path, entry("grid.py", 320), top='frames = "none"'), data)
    late, begin = list(open_dataset(data).episodes())[200], painting_engine.PaintingEngine.begin
    monkeypatch.setattr(
        painting_engine.PaintingEngine,
        "begin",
        lambda engine, setup: begin(
            engine, replace(setup, seed=setup.seed + (setup.seed == attempt_seed(late.seed, 0)))
        ),
    )
    capture(recipe, data, "--scale", 1.1, status=2)


def test_the_parts_of_a_resumed_array_each_refuse_an_edited_helper(helper, tmp_path, data):
    strata = "strata = { colour = { red = 15, blue = 1 } }"
    recipe = painting_recipe(tmp_path, entry("grid.py", 150, strata), top='frames = "none"')
    capture(recipe, data, "--part", "0/2")
    assert rows(data, "episodes", "min(index) > 16", "WHERE stratum LIKE '%blue%'") == [(True,)]
    helper('1 + (colour == "blue")')
    capture(recipe, data, "--part", "1/2", status=2)


def test_a_continued_entry_is_one_to_filters_replacements_and_its_quota(built_in, tmp_path, data):
    capture(recipe := painting_recipe(tmp_path, entry("grid", 20, 'name = "mine"')), data)
    built_in(LONGER)
    capture(recipe, data, "--scale", 2)
    assert [len(list(open_dataset(data).segments(scenario=name))) for name in ("mine", "mine.2")] == [40, 20]
    assert "--replace mine." in capture(recipe, data, "--scale", 2, "--replace", "mine.2", status=2).stderr
    min(data.glob("frames/mine-*")).unlink()
    assert "verify --repair" in capture(recipe, data, "--scale", 2, status=1).stderr
    run_cli("verify", data, "--repair", "--workers", 0)
    min(data.glob("events/mine-*")).unlink()
    run_cli("verify", data, "--discard", "--workers", 0)
    capture(recipe, data, "--scale", 2)
    assert by_entry(data) == {"mine": 4, "mine.2": 36}


def test_rows_stay_when_the_recipe_must_drop_a_stratum_that_we_removed(built_in, tmp_path, data):
    items = [f'{{ stratum = "colour=red,size={size}", segments = 6 }}' for size in (5, 1)]
    capture(painting_recipe(tmp_path, entry("grid", 20, f"extra = [{', '.join(items)}]")), data)
    before = rows(data, "segments")
    built_in(GRID.replace("4, 5]}", "4]}"))
    assert "a quota can only grow" in capture(painting_recipe(tmp_path, entry("grid", 10)), data, status=2).stderr
    for _ in range(2):
        assert capture(painting_recipe(tmp_path, entry("grid", 20)), data).json["complete"]
        assert rows(data, "segments") == before


def test_a_repair_never_puts_other_rows_in_a_shards_place(helper, tmp_path, data):
    capture(recipe := painting_recipe(tmp_path, entry("grid.py", 20)), data)
    min(data.glob("events/*")).write_bytes(b"")
    before = files_of(data)
    helper("2")
    assert "cannot be recorded again" in run_cli("verify", data, "--repair", "--workers", 0, status=1).stderr
    assert "cannot be recorded again" in capture(recipe, data, status=1).stderr
    assert files_of(data) == before


def test_after_an_upgrade_a_users_scenario_that_plays_otherwise_goes_on_in_a_new_entry(
    helper, tmp_path, data, monkeypatch
):
    capture(recipe := painting_recipe(tmp_path, entry("grid.py", 20)), data)
    monkeypatch.setattr(planning, "source_digest", lambda: "the next release")
    helper("2")
    capture(recipe, data, "--scale", 2)
    assert by_entry(data) == {"grid": 20, "grid.2": 20}


def test_a_built_in_scenario_that_was_only_reworded_grows_as_it_would_have(built_in, tmp_path, data):
    capture(recipe := painting_recipe(tmp_path, entry("grid", 20)), data)
    large = capture(recipe, tmp_path / "large", "--scale", 2).json
    built_in(f"# Reworded.\n{GRID}")
    assert capture(recipe, data, "--scale", 2).json["fingerprint"] == large["fingerprint"]
    min(data.glob("events/*")).unlink()
    run_cli("verify", data, "--repair", "--workers", 0)
    assert open_dataset(data).fingerprint == large["fingerprint"]


@pytest.mark.parametrize(
    "edited",
    [LONGER, GRID.replace("ticks=12", "ticks=60"), LONGER.replace("4, 5]}", "4, 5, 6]}, views=2")],
    ids=["its code", "a default", "its strata and views"],
)
def test_a_built_in_scenario_that_plays_otherwise_keeps_its_rows_and_goes_on_in_a_new_entry(
    edited, built_in, tmp_path, data
):
    capture(recipe := painting_recipe(tmp_path, entry("grid", 20)), data)
    before = files_of(data, "entities/", "segments/", "frames/")
    built_in(edited)
    assert capture(recipe, data).json["recorded"]["shards"] == 0
    assert capture(recipe, data, "--scale", 2, "--dry-run").json["segments"] in (20, 24)
    assert "goes into a new entry, grid.2" in capture(recipe, data, "--scale", 2).stderr
    assert by_entry(data) == {"grid": 20, "grid.2": 20}
    assert rows(data, "episodes", "DISTINCT entry, ticks > 55") == [("grid", False), ("grid.2", True)]
    assert capture(data, data).json["recorded"]["shards"] == 0
    assert "new entry" not in capture(recipe, data, "--scale", 3).stderr
    assert by_entry(data) == {"grid": 20, "grid.2": 40}
    assert before.items() <= files_of(data).items()
    assert "a quota can only grow" in capture(recipe, data, "--scale", 2, status=2).stderr
    assert run_cli("verify", data, "--replay", "--workers", 0, "--json").json["ok"]
    replaced = capture(recipe, data, "--replace", "grid").json
    assert replaced["fingerprint"] == capture(recipe, tmp_path / "fresh").json["fingerprint"]


def test_a_run_that_was_interrupted_before_the_edit_is_finished_by_the_new_entry(built_in, tmp_path, data):
    extra = 'extra = [{ stratum = "colour=red,size=1", segments = 10}, {stratum = "colour=red,size=2", segments = 9}]'
    recipe = painting_recipe(tmp_path, entry("grid", 70, extra), top='frames = "none"')
    capture(recipe, data, "--part", "1/2")
    (old,) = by_entry(data).values()
    built_in(LONGER)
    assert capture(recipe, data).json["complete"]
    assert by_entry(data) == {"grid": old, "grid.2": 89 - old}
    extras = rows(data, "episodes", "stratum, count(*)", "WHERE index >= 1e10 GROUP BY ALL ORDER BY ALL")
    assert extras == [("colour=red,size=1", 10), ("colour=red,size=2", 9)]
    planned = {
        (one.name, *item) for one in open_dataset(data).manifest.entries for item in one.strata.items() if item[1]
    }
    assert planned == set(rows(data, "episodes", "entry, stratum, count(*)", "WHERE index < 1e10 GROUP BY ALL"))
    assert capture(recipe, data, "--frames", "stored").json["frames"] == 89 * 32


def test_a_top_up_of_a_continued_entry_fills_its_holes(built_in, tmp_path, data):
    capture(recipe := painting_recipe(tmp_path, entry("grid", 4)), data)
    for number, edited in enumerate((LONGER, LONGER.replace("50", "70")), start=2):
        built_in(edited)
        capture(recipe, data, "--scale", number)
    assert by_entry(data) == {"grid": 4, "grid.2": 4, "grid.3": 4}
    run_cli("audit", data, "--top-up", tmp_path / "more.toml", "--workers", 0)
    capture(tmp_path / "more.toml", data)
    assert rows(data, "segments", "count(DISTINCT stratum)") == [(15,)]
    assert capture(tmp_path / "more.toml", data).json["recorded"]["shards"] == 0


@pytest.mark.parametrize("edited", [f"# Reworded.\n{GRID}", LONGER], ids=["reworded", "longer"])
def test_the_audit_shows_no_command_once_it_would_record_other_rows(edited, built_in, tmp_path, data):
    capture(recipe := painting_recipe(tmp_path, entry("grid", 4)), data)
    assert figures_of(data)["dataset"]["recorded_by"].startswith(f"isoloom run {data} ")
    built_in(edited)
    grown = capture(recipe, data, "--scale", 2).json
    assert capture(data, tmp_path / "again").json["fingerprint"] != grown["fingerprint"]
    assert figures_of(data)["dataset"]["recorded_by"] is None


def test_a_top_up_promises_nothing_of_a_stratum_that_the_scenario_has_lost(built_in, tmp_path, data):
    capture(recipe := painting_recipe(tmp_path, entry("grid", 15), top='frames = "none"'), data)
    built_in(LONGER.replace("4, 5]}", "4]}"))
    capture(recipe, data, "--scale", 2)
    asked = top_up(data, "--threshold", "min_stratum_segments=3")["top_up"]
    assert "Thin strata" in asked["not_addressed"]
    assert rows(data, "segments", "count(*)") == [(30 + asked["segments"],)]
    counts = rows(data, "segments", "stratum LIKE '%size=5', count(*)", "GROUP BY stratum")
    assert set(counts) == {(True, 1), (False, 3)}
    assert all(row["planned"] == row["segments"] for row in figures_of(data)["mix"]["strata"]["rows"])


def test_the_users_own_changes_are_still_refused_beside_ours(built_in, tmp_path, data):
    capture(painting_recipe(tmp_path, entry("grid", 20)), data)
    built_in(LONGER)
    changed = painting_recipe(tmp_path, entry("grid", 40, "parameters.ticks = 30"))
    assert "parameters.ticks was 12, and is now 30" in capture(changed, data, status=2).stderr


def test_an_engine_that_cannot_repeat_itself_grows_without_rewriting_an_episode(tmp_path, data, monkeypatch):
    spec = replace(painting_engine.SPEC, abilities=replace(painting_engine.SPEC.abilities, deterministic=False))
    monkeypatch.setattr(painting_engine.PaintingEngine, "spec", spec)
    capture(recipe := painting_recipe(tmp_path, entry("grid.py", 20)), data)
    capture(recipe, data, "--scale", 2)
    assert by_entry(data) == {"grid": 20, "grid.2": 20}
