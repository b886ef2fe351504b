"""`--replace` keeps the old rows until all the new ones are there, whatever goes wrong on the way."""

import signal

import pytest

from isoloom.capture.recording import Recorder
from isoloom.capture.signals import Stopped
from isoloom.datasets.storage.store import Store
from support.painting_recipes import DATA_FOLDERS, GRID, PAINT, capture, entry, files_of, painting_recipe, rig, rows
from support.small_datasets import run_cli, write_recipe


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


def stop_at(patch, owner, method, when):
    original = getattr(owner, method)

    def stopping(self, *arguments):
        if when(*arguments):
            raise Stopped(signal.SIGTERM)
        return original(self, *arguments)

    patch.setattr(owner, method, stopping)


def test_a_changed_scenario_is_refused_until_its_entry_is_replaced(tmp_path, data):
    recipe = painting_recipe(tmp_path, entry(), entry("grid.py", 15))
    capture(recipe, data)
    write_recipe(tmp_path, PAINT.replace("tick - 4", "tick - 6"), "paint.py")
    refusal = capture(recipe, data, status=2).stderr
    assert "paint.py: +    return stage.moment(stage.tick - 6" in refusal
    replaced = capture(recipe, data, "--replace", "paint").json
    assert (replaced["kept"]["segments"], replaced["recorded"]["segments"]) == (15, 40)
    capture(recipe, tmp_path / "fresh")
    assert files_of(data, *DATA_FOLDERS) == files_of(tmp_path / "fresh", *DATA_FOLDERS)
    assert not (data / "_meta/replacement").exists()


def test_a_replacement_on_s3_gives_the_fresh_dataset(tmp_path, s3_uri):
    capture(recipe := painting_recipe(tmp_path), s3_uri)
    write_recipe(tmp_path, PAINT.replace("tick - 4", "tick - 6"), "paint.py")
    replaced = capture(recipe, s3_uri, "--replace", "paint").json
    assert replaced["fingerprint"] == capture(recipe, tmp_path / "fresh").json["fingerprint"]
    assert run_cli("verify", s3_uri, "--json").json["ok"]
    assert not Store(s3_uri).list("_meta/replacement")


@pytest.mark.parametrize(
    "typo",
    [
        GRID.replace("stage.run", "stage.rnu"),
        GRID.replace("    stage.run", '    1 / ((colour, size) != ("red", 2))\n    stage.run'),
        GRID.replace("stage.run", "stage.rnu").replace("def grid", "def renamed"),
    ],
    ids=["always", "in one shard", "under a new name"],
)
def test_a_replacement_that_fails_leaves_every_file_as_it_was(typo, tmp_path, data):
    capture(recipe := painting_recipe(tmp_path, entry("grid.py", 20)), data)
    before = files_of(data)
    write_recipe(tmp_path, typo, "grid.py")
    assert "Nothing was replaced" in capture(recipe, data, "--replace", "grid", status=1).stderr
    assert {name: file for name, file in files_of(data).items() if not name.startswith("_meta/replacement")} == before
    assert "A --replace is unfinished" in run_cli("info", data).stdout
    rig(tmp_path, "stage.run(ticks=1)")
    fixed = capture(recipe, data, "--replace", "grid").json
    assert fixed["fingerprint"] == capture(recipe, tmp_path / "fresh").json["fingerprint"]


def test_an_interrupted_replacement_resumes_and_a_finished_one_starts_over(tmp_path, data, monkeypatch):
    capture(recipe := painting_recipe(tmp_path), data)
    before = rows(data, "segments")
    with monkeypatch.context() as patch:
        stop_at(patch, Recorder, "record", lambda shard: shard.first)
        capture(recipe, data, "--replace", "paint", status=143)
    assert rows(data, "segments") == before
    kept = ["Kept 16 segments" in capture(recipe, data, "--replace", "paint").stderr for _ in range(2)]
    assert kept == [True, False]


@pytest.mark.parametrize(("first", "kept"), [(0, 40), (8, 24)])
def test_a_stop_in_the_middle_of_the_swap_ends_in_the_fresh_dataset(first, kept, tmp_path, data, monkeypatch):
    capture(recipe := painting_recipe(tmp_path), data)
    write_recipe(tmp_path, PAINT.replace("tick - 4", "tick - 6"), "paint.py")
    with monkeypatch.context() as patch:
        stop_at(patch, Store, "take", lambda _, keys: f"-{first:08d}-" in keys[0])
        capture(recipe, data, "--replace", "paint", status=143)
    told = run_cli("info", data).stdout
    assert "INCOMPLETE" in told and "delete" not in told
    assert f"Kept {kept} segments" in capture(recipe, data, "--replace", "paint").stderr
    capture(recipe, tmp_path / "fresh")
    assert files_of(data, *DATA_FOLDERS) == files_of(tmp_path / "fresh", *DATA_FOLDERS)


@pytest.mark.parametrize("stopped_in", ["grid", "paint"], ids=["before the swap", "after it"])
def test_what_an_interrupted_replacement_recorded_goes_if_it_plays_otherwise_now(
    stopped_in, tmp_path, data, monkeypatch
):
    rig(tmp_path, 'stage.run(ticks=int(__import__("os").environ["WAIT"]))')
    monkeypatch.setenv("WAIT", "1")
    capture(painting_recipe(tmp_path, entry("grid.py", 20), entry(segments=2)), data)
    recipe = painting_recipe(tmp_path, entry("grid.py", 20), entry(segments=20))
    with monkeypatch.context() as patch:
        stop_at(patch, Recorder, "record", lambda shard: shard.first and shard.entry == stopped_in)
        capture(recipe, data, "--replace", "grid", status=143)
    monkeypatch.setenv("WAIT", "2")
    replaced = capture(recipe, data, "--replace", "grid").json
    assert replaced["fingerprint"] == capture(recipe, tmp_path / "fresh").json["fingerprint"]


def test_a_replacement_that_ended_starts_over_even_if_another_entry_failed(tmp_path, data):
    rig(tmp_path, "1 / 0")
    recipe = painting_recipe(tmp_path, entry(), entry("grid.py", 15))
    for _ in range(2):
        assert capture(recipe, data, "--replace", "paint", status=1).json["recorded"]["segments"] == 40


def test_parts_can_record_a_replacement_that_was_begun(tmp_path, data, monkeypatch):
    capture(recipe := painting_recipe(tmp_path), data)
    write_recipe(tmp_path, PAINT.replace("tick - 4", "tick - 6"), "paint.py")
    with monkeypatch.context() as patch:
        stop_at(patch, Recorder, "record", lambda shard: True)
        capture(recipe, data, "--replace", "paint", status=143)
    for part in ("0/2", "1/2"):
        capture(data / "_meta/replacement", data / "_meta/replacement", "--part", part)
    last = capture(recipe, data, "--replace", "paint")
    assert "Kept 40 segments in 3 shards; nothing is left" in last.stderr
    assert last.json["fingerprint"] == capture(recipe, tmp_path / "fresh").json["fingerprint"]
