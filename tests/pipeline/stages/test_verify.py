"""Damage of every kind is caught, named and mended, on the real game's dataset and on painted ones."""

import shutil
from dataclasses import replace

import pytest

from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.ledger import finish
from isoloom.datasets.storage.manifest import write_manifest
from isoloom.datasets.storage.store import Store
from support.damage import DAMAGE, delete, flip_byte, snapshot
from support.painted_datasets import begin_painted, painted_dataset, painted_episode, write_painted_shard
from support.painting_engine import SCENARIO, SPEC, PaintingCamera, PaintingEngine
from support.s3_server import SECRET_KEY
from support.small_datasets import run_cli, write_recipe

PAINTED_RECIPE = """
engine = "painting"
resolution = [64, 48]
segment_ticks = 8
[[mix]]
scenario = "paint.py"
segments = 12
"""


def verify(data, *options, status=0):
    return run_cli("verify", data, "--workers", 0, "--json", *options, status=status).json


def bad_files(data, *options):
    return {problem["file"] for problem in verify(data, *options, status=1)["problems"]}


def without_audit(files):
    """Its files follow when the shards' files were written."""
    return {key: data for key, data in files.items() if "audit" not in key and "thumbnails" not in key}


def record_painted(folder, out, recipe=PAINTED_RECIPE):
    """The scenario's file is gone afterwards, so a repair has only the dataset to go by."""
    scenario = shutil.copy(SCENARIO, folder / "paint.py")
    run_cli("capture", write_recipe(folder, recipe), "--out", out, "--workers", 0)
    scenario.unlink()
    return out


@pytest.fixture
def painted(tmp_path):
    return record_painted(tmp_path, tmp_path / "data")


def test_the_real_games_dataset_passes_with_replay(small_dataset):
    result = verify(small_dataset, "--replay")
    assert (result["ok"], result["complete"], result["problems"]) == (True, True, [])
    assert result["shards"] == len(list(small_dataset.glob("episodes/*")))


@pytest.mark.parametrize("damage", DAMAGE)
def test_each_kind_of_recorded_file_is_named_and_mended(painted, damage):
    intact = snapshot(painted)
    first_shard = open_dataset(painted).shards[0].name
    keys = [key for key in intact if first_shard in key or "paint-" not in key]
    assert {key.split("/")[0] for key in keys} >= {
        "_meta",
        "art.bin",
        "frames",
        "manifest.json",
        "maps",
        "views",
        "world",
    }
    for key in keys:
        damage(painted / key)
        assert bad_files(painted) == {key}
        assert [problem["file"] for problem in verify(painted, "--repair")["repaired"]] == [key]
        assert snapshot(painted) == intact, key


@pytest.mark.parametrize("damage", DAMAGE)
def test_the_real_games_shards_corpora_and_reports_are_named_and_mended(small_dataset_copy, damage):
    data = small_dataset_copy
    intact = snapshot(data)
    patterns = [
        "art.bin",
        "maps/pool.parquet",
        "entities/wall_push*",
        "frames/full_roster*",
        "_meta/commits/boss_portal*",
        "corpora/simulator/*/*",
        "corpora/renderer/*/*",
        "corpora/renderer/corpus.json",
        "audit/report.html",
        "audit/report.json",
        "_meta/audit/**/wall_push*",
        "_meta/thumbnails/wall_push*",
        "preview/*",
    ]
    keys = {str(min(data.glob(pattern)).relative_to(data)) for pattern in patterns}
    for key in keys:
        damage(data / key)
    assert bad_files(data) == keys
    assert {problem["file"] for problem in verify(data, "--repair")["repaired"]} == keys
    assert without_audit(snapshot(data)) == without_audit(intact)
    assert all((data / key).exists() for key in keys)


@pytest.mark.parametrize("damage", [flip_byte, delete])
def test_a_named_corpus_outlives_the_loss_of_its_records(small_dataset_copy, damage):
    data = small_dataset_copy
    run_cli("tokenize", data, "--corpus", "simulator", "--history", 2, "--name", "short", "--workers", 0)
    intact = snapshot(data)
    for record in sorted(data.glob("_meta/outputs/corpora.short/*"))[:2]:
        damage(record)
    assert all("short" in key for key in bad_files(data))
    verify(data, "--repair")
    assert snapshot(data) == intact


def test_a_shard_that_left_no_trace_is_missed_from_the_plan(tmp_path):
    painted = record_painted(tmp_path, tmp_path / "data", PAINTED_RECIPE.replace("12", "40"))
    intact, lost = snapshot(painted), open_dataset(painted).shards[-1].name
    for path in [*painted.rglob(f"{lost}*"), painted / "_meta/shards.index"]:
        path.unlink()
    assert bad_files(painted) == {f"_meta/commits/{lost}.json", "_meta/shards.index"}
    verify(painted, "--repair")
    assert snapshot(painted) == intact


def test_a_file_that_a_glob_would_count_twice_is_named_and_moved_aside(painted):
    shutil.copy(min(painted.glob("actions/*")), painted / "actions/backup.parquet")
    assert bad_files(painted) == {"actions/backup.parquet"}
    verify(painted, "--repair")
    assert list(painted.rglob("backup.parquet")) == [painted / "_meta/strays/actions/backup.parquet"]


def test_a_record_of_no_planned_shard_is_removed_and_the_dataset_stays_complete(painted):
    intact = snapshot(painted)
    shutil.copy(min(painted.glob("_meta/commits/*")), painted / "_meta/commits/copy.json")
    assert bad_files(painted) == {"_meta/commits/copy.json"}
    assert verify(painted, "--repair")["complete"]
    assert snapshot(painted) == intact


def test_checking_changes_nothing_and_says_how_to_mend(painted):
    flip_byte(min(painted.glob("events/*")))
    before = snapshot(painted)
    ran = run_cli("verify", painted, status=1)
    assert "Bad: events/paint-" in ran.stdout
    assert f"isoloom verify {painted} --repair" in ran.stderr
    assert snapshot(painted) == before


def test_damage_on_s3_is_named_and_mended(tmp_path, s3_uri):
    store = Store(record_painted(tmp_path, s3_uri))
    intact = {key: store.read(key) for key in store.list()}
    flipped, truncated, deleted = (min(store.list(folder)) for folder in ("entities", "frames", "maps"))
    store.write(flipped, intact[flipped][:-1] + b"?")
    store.write(truncated, intact[truncated][:100])
    store.delete(deleted)
    assert bad_files(s3_uri) == {flipped, truncated, deleted}
    assert SECRET_KEY not in str(run_cli("verify", s3_uri, status=1))
    verify(s3_uri, "--repair")
    assert {key: store.read(key) for key in store.list()} == intact


def test_nothing_is_dropped_when_the_rules_have_changed_since(painted, monkeypatch):
    flip_byte(min(painted.glob("events/*")))
    before = snapshot(painted)
    monkeypatch.setattr(PaintingEngine, "spec", replace(SPEC, rules_version=2))
    for option in ("--repair", "--replay"):
        assert "rules" in verify(painted, option, status=2)["error"]
    assert snapshot(painted) == before


def test_with_no_plan_frames_are_redrawn_and_lost_rows_can_be_discarded(tmp_path):
    shards = painted_dataset(tmp_path).shards
    redrawn, lost = f"frames/{shards[0].name}.frames", f"world/{shards[1].name}.parquet"
    for key in (redrawn, lost):
        flip_byte(tmp_path / key)
    result = verify(tmp_path, "--repair", status=1)
    assert [[problem["file"] for problem in result[part]] for part in ("repaired", "problems")] == [[redrawn], [lost]]
    verify(tmp_path, "--discard")
    assert [episode.seed for episode in open_dataset(tmp_path).episodes()] == [0, 1, 2, 4, 5]


def test_with_both_manifests_damaged_nothing_is_guessed(painted):
    for key in ("manifest.json", "_meta/manifest.json"):
        flip_byte(painted / key)
    assert "Both" in verify(painted, "--repair", status=2)["error"]


def _edit(table, column, row, value):
    def edit(episode):
        episode.record.tables[table][column][row] = value
        return episode

    return edit


@pytest.mark.parametrize(
    ("folder", "words", "spoil"),
    [
        ("actions", "out of order", _edit("actions", "tick", -1, 21)),
        ("actions", "entity that is not there", _edit("actions", "entity_id", 3, 7)),
        ("segments", "moment that is not there", lambda episode: replace(episode, moments=[])),
        ("moments", "out of range", lambda one: replace(one, moments=[replace(one.moments[0], ticks=99)])),
        ("episodes", "parent", lambda episode: replace(episode, parent_id=1)),
        ("entities", "differs from its replay at tick 7", _edit("entities", "x", 14, 99)),
    ],
)
def test_wrong_rows_with_right_checksums_are_named(tmp_path, folder, words, spoil):
    store, manifest = begin_painted(tmp_path, frames="none")
    name = write_painted_shard(store, manifest, [painted_episode(0), spoil(painted_episode(1))]).name
    (problem,) = verify(tmp_path, "--replay", status=1)["problems"]
    assert problem["file"] == f"{folder}/{name}.parquet"
    assert words in problem["problem"]


def test_an_episode_in_two_shards_is_named(tmp_path):
    store, manifest = begin_painted(tmp_path, frames="none")
    for indices in ([0, 1], [1, 2], [3]):
        write_painted_shard(store, manifest, [painted_episode(index) for index in indices])
    finish(store, complete=True)
    assert bad_files(tmp_path) == {"episodes/paint-0000-0002.parquet", "episodes/paint-0001-0003.parquet"}


def test_only_a_replay_sees_frames_that_are_a_tick_late_and_a_repair_redraws_them(tmp_path, monkeypatch):
    store, manifest = begin_painted(tmp_path)
    film = PaintingCamera.film

    def late(camera, record, player, ticks):
        return film(camera, record, player, [tick + 1 for tick in ticks])

    with monkeypatch.context() as patch:
        patch.setattr(PaintingCamera, "film", late)
        name = write_painted_shard(store, manifest, [painted_episode(0)]).name
    assert verify(tmp_path)["complete"] is False
    assert bad_files(tmp_path, "--replay") == {f"frames/{name}.frames"}
    assert verify(tmp_path, "--replay", "--repair")["ok"]


def test_a_copy_made_without_its_records_is_refused_rather_than_read_as_empty_or_swept(painted):
    shutil.rmtree(painted / "_meta")
    before = snapshot(painted)
    assert "_meta/commits" in run_cli("info", painted, status=1).stderr
    assert "copy its _meta folder" in verify(painted, "--repair", status=1)["error"]
    assert snapshot(painted) == before


def test_a_replay_without_the_models_that_played_is_refused_rather_than_called_damage(small_dataset_copy, tmp_path):
    dataset = open_dataset(small_dataset_copy)
    options = replace(dataset.manifest.engine_options, learned={"simulator": "0123"}, models=str(tmp_path / "models"))
    write_manifest(dataset.store, replace(dataset.manifest, engine_options=options))
    assert "holds no simulator" in verify(dataset.store.uri, "--replay", "--repair", status=2)["error"]
    assert "simulator 0123" in run_cli("info", dataset.store.uri).stdout
