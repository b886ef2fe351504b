import json
from dataclasses import replace

import pytest

from isoloom.datasets.reader import DamagedFileError, open_dataset
from isoloom.datasets.storage.checksums import seal
from isoloom.datasets.storage.creation import create_dataset
from isoloom.datasets.storage.manifest import (
    FORMAT_VERSION,
    PlannedEntry,
    check_destination,
    read_manifest,
    write_manifest,
)
from isoloom.datasets.storage.store import Store
from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.iso.declaration import SPEC
from isoloom.engine_bridge.protocol import EngineOptions
from support.painted_datasets import SIZE, begin_painted, painted_dataset
from support.painting_engine import PaintingEngine
from support.s3_server import ACCESS_KEY, SECRET_KEY


def test_a_manifest_reads_back_equal_and_is_plain_json(tmp_path):
    store, manifest = begin_painted(tmp_path)
    entry = PlannedEntry("é<b>", "paint", 10, 8, "stored", ("renderer",), {"a=1": 10}, {"a": ["1"]}, 2)
    manifest = replace(manifest, spec=SPEC, entries=(entry,), recipe={"seed": 7})
    write_manifest(store, manifest)
    assert read_manifest(store) == manifest

    document = json.loads((tmp_path / "manifest.json").read_text())
    assert (document["format_version"], document["spec"]["rules_version"]) == (FORMAT_VERSION, SPEC.rules_version)
    assert {"isoloom", "python", "pyarrow"} <= document["versions"].keys()


@pytest.mark.parametrize("write", [seal, lambda document: json.dumps(document).encode()])
def test_a_newer_format_gets_a_clear_message(tmp_path, write):
    store, _ = begin_painted(tmp_path)
    store.write("manifest.json", write({"format": "isoloom-dataset", "format_version": FORMAT_VERSION + 1}))
    with pytest.raises(InputError, match=f"format version {FORMAT_VERSION + 1}, which is newer.*Upgrade isoloom"):
        open_dataset(store)


def test_an_edited_manifest_is_not_believed(tmp_path):
    store, _ = begin_painted(tmp_path)
    store.write("manifest.json", store.read("manifest.json").replace(b'"complete": false', b'"complete": true'))
    with pytest.raises(DamagedFileError, match=r"manifest\.json"):
        open_dataset(store)


@pytest.mark.parametrize("name", ["thesis.txt", "manifest.json", "photos/cat.png"])
def test_a_folder_that_holds_something_else_is_refused_and_untouched(tmp_path, name):
    store = Store(tmp_path)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"name": "mine"}')
    with pytest.raises(InputError, match="not an isoloom dataset"):
        begin_painted(tmp_path)
    with pytest.raises(InputError, match="no isoloom dataset"):
        open_dataset(tmp_path)
    with pytest.raises(InputError, match="is a file"):
        check_destination(Store(tmp_path / name / "below"))
    assert list(store.list()) == [name]
    assert not (tmp_path / "_meta").exists()


def test_a_creation_that_was_cut_short_can_be_done_again(tmp_path):
    store, whole = begin_painted(tmp_path)
    store.delete("manifest.json", "art.bin")
    assert read_manifest(store).assets == ()
    begin_painted(tmp_path)
    assert read_manifest(store) == whole


def test_credentials_reach_no_file(s3_uri):
    store = Store(s3_uri)
    create_dataset(store, PaintingEngine(), EngineOptions(), SIZE, command=f"isoloom run --out '{s3_uri}'")
    stored = b"".join(map(store.read, store.list()))
    assert b"isoloom run" in stored
    assert SECRET_KEY.encode() not in stored
    assert ACCESS_KEY.encode() not in stored


def test_reading_never_runs_the_kept_sources(tmp_path):
    dataset = painted_dataset(tmp_path / "data", shards=[1], frames="on-demand")
    sources = {"paint": {"paint.py": f"open({str(tmp_path / 'ran')!r}, 'w')"}}
    write_manifest(dataset.store, replace(dataset.manifest, sources=sources))
    dataset = open_dataset(dataset.store)
    next(dataset.segments()).clip()
    assert dataset.manifest.sources == sources
    assert not (tmp_path / "ran").exists()
