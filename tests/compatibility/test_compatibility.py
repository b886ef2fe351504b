"""Datasets, corpora, recipes and models of every released format still open, and the rules keep their version."""

import json
import shutil

import numpy as np
import pytest

from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.manifest import FORMAT_VERSION
from isoloom.engine_bridge.iso.declaration import RULES_VERSION
from isoloom.engine_bridge.registry import load_engine
from support.pinned_datasets import DATASETS, FOLDER, GOLDEN, record_golden, what_a_reader_sees, what_a_recipe_records
from support.pinned_models import ARCHIVE, OUTPUTS, STEPS, training_arguments, unpack_models, what_the_models_compute
from support.small_datasets import run_cli, write_recipe


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def fixture(request):
    return FOLDER / f"format-{request.param}"


def expected(fixture, name):
    return json.loads((fixture / "expected.json").read_text())[name]


@pytest.mark.parametrize("name", DATASETS)
def test_a_stored_dataset_and_its_corpora_read_as_they_did_when_they_were_made(fixture, name):
    assert what_a_reader_sees(fixture / name) == expected(fixture, name)


@pytest.mark.parametrize("name", DATASETS)
def test_a_stored_dataset_verifies_and_replays_under_its_own_rules(fixture, name):
    spec = open_dataset(fixture / name).spec
    same_rules = spec.rules_version == load_engine(spec.name).spec.rules_version
    assert run_cli("verify", fixture / name, "--json", "--workers", 0, *["--replay"] * same_rules).json["ok"]


@pytest.mark.parametrize("name", [name for name in DATASETS if name != "played"])
def test_a_stored_dataset_grows_and_keeps_every_episode_as_it_was(fixture, name, tmp_path):
    data = shutil.copytree(fixture / name, tmp_path / "data")
    (entry,) = open_dataset(data).manifest.entries
    more = f'extends = "./data"\n[[mix]]\nname = "{entry.name}"\nsegments = {2 * entry.segments}'
    grown = run_cli("capture", write_recipe(tmp_path, more), "--out", data, "--workers", 0, "--json").json
    assert (grown["complete"], grown["segments"]) == (True, 2 * entry.segments)
    after = open_dataset(data)
    for episode in open_dataset(fixture / name).episodes():
        for table in ("segments", *(table.name for table in after.spec.tables)):
            assert after.episode(episode.episode_id).table(table).to_pydict() == episode.table(table).to_pydict()
    assert run_cli("verify", data, "--replay", "--json", "--workers", 0).json["ok"]


def test_damaged_frames_are_drawn_again_in_today_s_format(fixture, tmp_path):
    data = shutil.copytree(fixture / "dataset", tmp_path / "data")
    (frames,) = (data / "frames").iterdir()
    frames.write_bytes(b"lost" + frames.read_bytes()[4:])
    assert run_cli("verify", data, "--repair", "--json", "--workers", 0).json["repaired"]
    assert run_cli("verify", data, "--replay", "--json", "--workers", 0).json["ok"]
    assert open_dataset(data).fingerprint == open_dataset(fixture / "dataset").fingerprint


def test_a_stored_recipe_and_its_scenario_record_what_they_did(fixture, tmp_path):
    assert what_a_recipe_records(fixture / "recipes/everything.toml", tmp_path) == expected(fixture, "recipe")


def test_stored_models_compute_what_they_did(fixture, tmp_path):
    computed = what_the_models_compute(unpack_models(fixture / ARCHIVE, tmp_path), fixture / "dataset")
    with np.load(fixture / OUTPUTS) as pinned:
        assert set(computed) == set(pinned)
        for name, values in pinned.items():
            assert values.std() > 0.1, name
            np.testing.assert_allclose(computed[name], values, rtol=1e-3, atol=1 if name == "decoder" else 2e-3)


@pytest.mark.parametrize("model", ["simulator", "policies", "codec"])
def test_a_stored_checkpoint_resumes(fixture, model, tmp_path):
    models = unpack_models(fixture / ARCHIVE, tmp_path)
    runs = run_cli("train", model, *training_arguments(fixture, models, STEPS + 1), "--json").json["models"]
    assert {(run["resumed_at"], run["steps"]) for run in runs.values()} == {(STEPS, STEPS + 1)}


def test_the_rules_have_not_changed_without_their_version(tmp_path):
    advice = "Raise RULES_VERSION, then in tests/ run `python -m support.pinned_datasets golden`."
    assert record_golden(tmp_path) == json.loads(GOLDEN.read_text()).get(str(RULES_VERSION)), advice


def test_a_recipe_in_the_form_that_the_first_release_mined_still_records(tmp_path):
    folder = shutil.copytree(FOLDER / "mined", tmp_path / "mined")
    data = shutil.copytree(FOLDER / "format-1/dataset", folder / "data")
    run_cli("capture", folder / "mined.toml", "--out", data, "--workers", 0)
    assert [segment.split for segment in open_dataset(data).segments(scenario="provocation")] == ["train"] * 2
