"""Every stored record names its format, and a newer one is refused by name and left as it is."""

import json

import pytest

from isoloom.datasets.storage.checksums import seal
from isoloom.datasets.storage.commits import Failure, set_aside
from isoloom.datasets.storage.outputs import Outputs
from isoloom.engine_bridge.errors import InputError, require_known_format
from support.painted_datasets import painted_dataset
from support.painting_recipes import files_of
from support.small_datasets import run_cli


@pytest.mark.parametrize("folder", ["commits", "outputs", "failures"])
def test_a_repair_refuses_a_newer_record_and_does_not_overwrite_it(tmp_path, folder):
    dataset = painted_dataset(tmp_path, shards=[1])
    Outputs(dataset.store, "preview").write(None, {"clip.mp4": b"film"})
    set_aside(dataset.store, Failure("other", "paint", "It failed.", "isoloom capture"))
    (file,) = (tmp_path / "_meta" / folder).rglob("*.json")
    record = json.loads(file.read_text())
    assert record["format_version"] == 1
    del record["checksum"]
    file.write_bytes(seal(record | {"format_version": 2, "novelty": 1}))
    before = files_of(tmp_path)

    message = run_cli("verify", tmp_path, "--repair", status=2).stderr
    assert file.name in message and "format version 2" in message and "Upgrade isoloom" in message
    assert files_of(tmp_path) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 3}, "Upgrade isoloom"),
        ({"format_version": 1}, "by an earlier isoloom"),
        ({"format_version": "one"}, "no isoloom writes"),
        ({"settings": None}, "holds something else"),
    ],
)
def test_an_export_that_is_newer_or_was_edited_is_refused_untouched(tmp_path, change, message):
    painted_dataset(tmp_path / "data", shards=[1])
    command = ("export", tmp_path / "data", "--format", "webdataset", "--out", tmp_path / "out", "--workers", 0)
    run_cli(*command)
    description = tmp_path / "out/export.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | change))
    before = files_of(tmp_path / "out")

    assert message in run_cli(*command, status=2).stderr
    assert files_of(tmp_path / "out") == before


@pytest.mark.parametrize("version", [None, "1", 0, -1, 1.0, True, [1]])
def test_only_a_whole_number_from_one_is_a_version(version):
    with pytest.raises(InputError, match="no isoloom writes"):
        require_known_format("The file", version, 3)
