"""Resuming, growing, replacing and sharing out a capture, on the painting engine."""

import json
import shlex
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from isoloom.capture.driver import HOPELESS_FAILURES
from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.strays import PLANNED_SHARD
from isoloom.scenarios.episodes import MAX_ATTEMPTS
from support import painting_engine
from support.painting_recipes import DATA_FOLDERS, GRID, capture, entry, files_of, painting_recipe, plan_of, rig, rows
from support.small_datasets import ISOLOOM, run_cli, write_recipe


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


def test_the_recorded_rows_meet_the_quota_and_the_plan(tmp_path, data):
    recipe = painting_recipe(tmp_path, entry(segments=37), entry("grid.py", 20, "forks = 2"))
    assert capture(recipe, data).json["complete"]
    counts = rows(data, "segments", "scenario, stratum, count(*)", "GROUP BY ALL")
    planned = {
        (one.scenario, *item) for one in plan_of(recipe).entries for item in one.planned_segments().items() if item[1]
    }
    assert set(counts) == planned
    assert rows(data, "segments", "count(*), count(DISTINCT segment_id)") == [(57, 57)]
    splits = dict(rows(data, "episodes", "episode_id, split"))
    branches = rows(data, "episodes", "parent_id, split", "WHERE parent_id IS NOT NULL")
    assert len(branches) == 13 and all(splits[parent] == split for parent, split in branches)


def test_running_again_records_only_what_is_missing_and_says_what_it_kept(tmp_path, data):
    recipe = painting_recipe(tmp_path)
    whole = capture(recipe, tmp_path / "whole").json
    capture(recipe, data, "--part", "0/3")
    assert not open_dataset(data).complete
    ran = capture(recipe, data)
    assert "Kept 16 segments in 1 shards; 24 segments are left" in ran.stderr
    assert (ran.json["recorded"]["segments"], ran.json["fingerprint"]) == (24, whole["fingerprint"])
    before = files_of(data)
    assert capture(recipe, data).json["recorded"]["shards"] == 0
    assert files_of(data) == before


def test_a_grown_dataset_has_the_very_files_of_one_recorded_large(tmp_path, data):
    capture(painting_recipe(tmp_path, entry(segments=37)), data)
    large = painting_recipe(tmp_path, entry("grid.py", 20), entry(segments=101))
    grown = capture(large, data).json
    assert grown["kept"] == {"shards": 2, "segments": 32}
    assert grown["fingerprint"] == capture(large, tmp_path / "large").json["fingerprint"]
    assert files_of(data, *DATA_FOLDERS) == files_of(tmp_path / "large", *DATA_FOLDERS)


def test_a_growth_that_fails_loses_nothing(tmp_path, data):
    rig(tmp_path, "assert size < 4")
    capture(painting_recipe(tmp_path, entry("grid.py", 3)), data)
    before = rows(data, "segments")
    capture(painting_recipe(tmp_path, entry("grid.py", 10)), data, status=1)
    assert rows(data, "segments") == before


@pytest.mark.parametrize("mode", ["none", "on-demand"])
def test_frames_can_be_stored_later_at_any_size(mode, tmp_path, data):
    capture(painting_recipe(tmp_path), data, "--frames", mode)
    assert not files_of(data, "frames/")
    stored = painting_recipe(tmp_path, top="resolution = [32, 20]")
    assert capture(stored, data).json["fingerprint"] == capture(stored, tmp_path / "at once").json["fingerprint"]
    assert files_of(data, *DATA_FOLDERS) == files_of(tmp_path / "at once", *DATA_FOLDERS)
    assert open_dataset(data).manifest.sample_frames == open_dataset(tmp_path / "at once").manifest.sample_frames


@pytest.mark.parametrize(
    ("top", "mix", "difference", "can_replace"),
    [
        ("seed = 8", entry(), "seed was 0, and is now 8", False),
        ("resolution = [32, 32]", entry(), "resolution was [16, 16], and is now [32, 32]", False),
        ("rules.kinds.archer.hp = 5", entry(), "rules.kinds.archer.hp was not set, and is now 5", False),
        ("splits.val = 0.5", entry(), "splits was [0.8, 0.1, 0.1], and is now [0.5, 0.5, 0.0]", False),
        ("segment_ticks = 16", entry(), "paint: segment_ticks was 32, and is now 16", True),
        ("", entry(segments=20), "paint: segments was 40, and is now 20", True),
        ("", entry(more="parameters.ticks = 50"), "paint: parameters.ticks was 40, and is now 50", True),
        ("", entry(more='strata.colour = "red"'), 'strata.colour was ["red", "blue"], and is now ["red"]', True),
        ("", entry(more='frames = "none"'), "frames can only be added", True),
        ("", entry("grid.py", 15), "paint: it is no longer in the recipe", True),
    ],
)
def test_a_changed_recipe_is_refused_with_the_difference_and_the_way_out(
    top, mix, difference, can_replace, tmp_path, data
):
    capture(painting_recipe(tmp_path), data)
    before, changed = files_of(data), painting_recipe(tmp_path, mix, top=top)
    refusal = capture(changed, data, status=2).stderr
    assert difference in refusal and "new folder" in refusal
    assert ("--replace paint" in refusal) == can_replace
    assert files_of(data) == before
    capture(changed, data, "--replace", "paint", status=0 if can_replace else 2)
    if can_replace:
        capture(changed, tmp_path / "fresh")
        assert files_of(data, *DATA_FOLDERS) == files_of(tmp_path / "fresh", *DATA_FOLDERS)


def test_new_thresholds_corpora_and_order_are_no_change(tmp_path, data):
    capture(painting_recipe(tmp_path, entry(), entry("grid.py", 15)), data)
    recipe = painting_recipe(tmp_path, entry("grid.py", 15), entry(), top="corpora = []\naudit.min_yield = 0.9")
    assert capture(recipe, data).json["recorded"]["shards"] == 0
    assert json.loads((data / "manifest.json").read_text())["recipe"]["audit"] == {"min_yield": 0.9}


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"")], ids=["deleted", "emptied"])
def test_the_same_command_mends_what_has_lost_a_file(damage, tmp_path, data):
    capture(recipe := painting_recipe(tmp_path), data)
    whole = files_of(data)
    for file in (min(data.glob("frames/*")), max(data.glob("_meta/commits/*")), data / "art.bin"):
        damage(file)
    assert "2 shard(s) have lost a file" in capture(recipe, data).stderr
    assert files_of(data) == whole


def test_a_users_files_in_the_tables_are_moved_aside_with_a_word_and_never_lost(tmp_path, data):
    recipe = painting_recipe(tmp_path, entry(more='extra = [{ stratum = "colour=red", segments = 2 }]'))
    capture(recipe, data)
    shards = [shard.name for shard in open_dataset(data).shards]
    assert all(map(PLANNED_SHARD.fullmatch, shards))
    mine = ["episodes/part-0.parquet", "events/labels-2024-01.parquet", f"actions/backup/{shards[0]}.parquet"]
    for version in ("first", "second"):
        for key in mine:
            write_recipe(data, f"{version} {key}", key)
        assert "3 file(s) that are no part of the dataset" in capture(recipe, data).stderr
    kept = {f"{version} {key}".encode() for version in ("first", "second") for key in mine}
    assert set(files_of(data, "_meta/strays").values()) == kept


def test_a_uri_that_lost_a_slash_is_refused_rather_than_made_a_local_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    refusal = capture(painting_recipe(tmp_path), "s3:/me:hush@bucket/data", status=2).stderr
    assert "s3://" in refusal and "hush" not in refusal
    assert not (tmp_path / "s3:").exists()


def test_what_macos_and_windows_leave_in_a_copy_is_no_damage(tmp_path, data):
    run_cli("run", recipe := painting_recipe(tmp_path), "--out", data, "--workers", 0)
    (data / "_meta/failures").mkdir()
    for path in list(data.rglob("*")):
        litter = [path / ".DS_Store", path / "Thumbs.db"] if path.is_dir() else [Path(f"{path}:Zone.Identifier")]
        for file in (*litter, path.with_name(f"._{path.name}")):
            file.write_text("x")
    assert run_cli("verify", data, "--json").json["ok"]
    again = run_cli("run", recipe, "--out", data, "--workers", 0, "--json")
    assert (again.json["complete"], again.json["recorded"]["shards"]) == (True, 0)
    assert "Warning" not in again.stderr


def test_a_first_run_that_is_starting_shows_in_info_and_binds_nobody_if_it_dies(tmp_path, data, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(painting_engine.PaintingEngine, "make_art", lambda _: signal.raise_signal(signal.SIGTERM))
        capture(painting_recipe(tmp_path), data, status=143)
    assert "its art and maps are being made" in run_cli("info", data).stdout
    assert capture(painting_recipe(tmp_path, top="seed = 5"), data).json["complete"]


def test_an_installed_packages_scenario_is_recorded_by_name(tmp_path, data, monkeypatch):
    write_recipe(tmp_path / "site", GRID, "grid_cases.py")
    write_recipe(tmp_path / "site/lab-1.dist-info", "Name: lab\nVersion: 1", "METADATA")
    write_recipe(tmp_path / "site/lab-1.dist-info", "[isoloom.scenarios]\ngrid = grid_cases:grid", "entry_points.txt")
    monkeypatch.syspath_prepend(tmp_path / "site")
    capture(painting_recipe(tmp_path, entry("Grid", 15)), data)
    assert rows(data, "segments", "scenario, count(*)", "GROUP BY ALL") == [("grid", 15)]
    assert open_dataset(data).manifest.sources == {"grid": {"grid_cases.py": GRID}}


def test_another_rules_version_is_refused(tmp_path, data, monkeypatch):
    capture(painting_recipe(tmp_path), data)
    monkeypatch.setattr(painting_engine.PaintingEngine, "spec", replace(painting_engine.SPEC, rules_version=2))
    assert "rules version was 1, and is now 2" in capture(painting_recipe(tmp_path), data, status=2).stderr


def test_a_machine_that_draws_other_pixels_adds_no_frames(tmp_path, data, monkeypatch):
    capture(painting_recipe(tmp_path, entry(segments=16)), data)
    camera = painting_engine.PaintingEngine.camera
    monkeypatch.setattr(painting_engine.PaintingEngine, "camera", lambda one, art, size: camera(one, art[::-1], size))
    assert "draws other pixels" in capture(painting_recipe(tmp_path), data, status=1).stderr
    assert rows(data, "segments", "count(*)") == [(16,)]


def test_parts_that_start_together_on_an_empty_folder_and_a_last_run_give_the_whole(tmp_path, data):
    recipe = painting_recipe(tmp_path, entry(segments=90), entry("grid.py", 40), top='frames = "on-demand"')
    command = [*ISOLOOM, "run", recipe, "--out", data, "--json", "--part"]
    parts = [subprocess.Popen([*command, f"{index}/4"], stdout=subprocess.PIPE) for index in range(3)]
    recorded = sum(json.loads(part.communicate()[0])["recorded"]["segments"] for part in parts)
    last = capture(recipe, data).json
    assert 0 < recorded == last["kept"]["segments"] == 130 - last["recorded"]["segments"] < 130
    assert last["fingerprint"] == capture(recipe, tmp_path / "whole").json["fingerprint"]


def test_a_failing_shard_is_set_aside_with_a_command_that_reproduces_it(tmp_path, data):
    rig(tmp_path, '1 / ((colour, size) != ("red", 2))')
    recipe = painting_recipe(tmp_path, entry("grid.py", 20), entry())
    ran = capture(recipe, data, status=1)
    (failure,) = ran.json["failures"]
    assert (ran.json["complete"], ran.json["segments"]) == (False, 44)
    assert all(
        part in ran.stderr for part in ("grid.py, line 6", "ZeroDivisionError", "colour=red,size=2", "incomplete")
    )
    assert not [name for name in files_of(data, *DATA_FOLDERS) if failure["shard"] in name]
    again = run_cli(*shlex.split(failure["command"])[1:], status=1)
    assert "ZeroDivisionError" in again.stderr and "Traceback" in again.stderr

    rig(tmp_path, "pass")
    assert capture(recipe, data, "--replace", "grid").json["complete"]
    assert not files_of(data, "_meta/failures")


def test_a_scenario_that_never_shows_its_moment_counts_zero_and_is_named(tmp_path, data):
    rig(tmp_path, 'stage.require(False, "rigged")')
    ran = capture(painting_recipe(tmp_path, entry("grid.py", 100_000), entry()), data, status=1)
    assert rows(data, "segments", "scenario, count(*)", "GROUP BY ALL") == [("paint", 40)]
    assert len(ran.json["failures"]) == HOPELESS_FAILURES
    assert all(
        part in ran.stderr
        for part in ("of grid", "colour=red,size=1", f"{MAX_ATTEMPTS} × rigged", "more were not tried")
    )


def test_what_a_scenario_prints_stays_out_of_the_json(tmp_path, data):
    write_recipe(
        tmp_path, f'print("loading"){GRID}'.replace("    return", '    print("playing")\n    return'), "grid.py"
    )
    ran = capture(painting_recipe(tmp_path, entry("grid.py", 1)), data)
    assert ran.json["complete"]
    assert "loading" in ran.stderr and "playing" in ran.stderr


def test_rejected_attempts_are_counted_by_cause(tmp_path, data):
    rig(tmp_path, 'stage.require(size != 2 or stage.random.random() < 0.4, "bad luck")')
    capture(painting_recipe(tmp_path, entry("grid.py", 60)), data)
    counted = [
        (cause, n) for shard in open_dataset(data).shards for by in shard.rejections.values() for cause, n in by.items()
    ]
    assert {cause for cause, _ in counted} == {"bad luck"}
    assert [(sum(n for _, n in counted),)] == rows(data, "episodes", "sum(attempt)")


def test_every_stored_frame_shows_its_own_episode_tick_and_player(tmp_path, data):
    capture(painting_recipe(tmp_path, entry(segments=37, more='name = "../<b>é</b>"')), data)
    segments = list(open_dataset(data).segments())
    assert len(segments) == 37
    for segment in segments:
        mark = segment.episode.rows("world")["mark"][0]
        ticks = range(segment.start_tick, segment.start_tick + segment.ticks)
        painted = [painting_engine.read_paint(frame) for frame in segment.clip().frames[0]]
        assert painted == [(mark, tick, segment.player) for tick in ticks]
