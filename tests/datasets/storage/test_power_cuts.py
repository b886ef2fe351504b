"""Files reach the disk in an order that no power cut can spoil. tests/capture/test_power_cuts.py cuts a real one."""

import os
from pathlib import Path

import pytest

from isoloom.datasets.storage.outputs import Outputs
from support.painted_datasets import begin_painted, painted_episode, write_painted_shard
from support.small_datasets import run_cli


class Disk:
    """The least that POSIX promises: content is safe once its file is synced, and a name once its folder is."""

    def __init__(self, root):
        self.root, self.contents, self.names, self.safe_before = root, set(), {root}, {}

    def synced(self, descriptor):
        path = Path(os.readlink(f"/proc/self/fd/{descriptor}"))
        if path.is_dir():
            self.names |= set(path.iterdir())
        else:
            self.contents.add((path.stat().st_ino, path.read_bytes()))

    def renaming(self, file, name):
        assert (file.stat().st_ino, file.read_bytes()) in self.contents, f"{name} could be left empty"
        self.safe_before[name] = self.safe()

    def safe(self):
        return {
            file
            for file in self.files()
            if all(part in self.names for part in (file, *file.parents) if part.is_relative_to(self.root))
        }

    def files(self):
        return {path for path in self.root.rglob("*") if path.is_file() and "_meta/tmp" not in str(path)}


@pytest.fixture
def disk(tmp_path, monkeypatch):
    disk, replace = Disk(tmp_path), Path.replace
    monkeypatch.setattr(os, "fsync", disk.synced)
    monkeypatch.setattr(Path, "replace", lambda file, name: disk.renaming(file, name) or replace(file, name))
    return disk


def test_a_record_gets_its_name_only_when_all_that_it_vouches_for_is_on_the_disk(tmp_path, disk):
    data = tmp_path / "new/data"
    store, manifest = begin_painted(data)
    assert {data / file.key for file in manifest.assets} <= disk.safe_before[data / "manifest.json"]
    name = write_painted_shard(store, manifest, [painted_episode(0)]).name
    files = set(data.glob(f"*/{name}.*"))
    assert len(files) > 8 and files <= disk.safe_before[data / f"_meta/commits/{name}.json"]
    Outputs(store, "stage").write(None, {"a": b"1", "b/c": b"2"})
    assert {data / "stage/a", data / "stage/b/c"} <= disk.safe_before[data / "_meta/outputs/stage/_whole.json"]
    assert disk.safe() == disk.files()


def test_an_export_says_that_it_is_complete_only_when_all_of_it_is_on_the_disk(tmp_path, disk):
    write_painted_shard(*begin_painted(tmp_path / "data"), [painted_episode(0)])
    run_cli("export", tmp_path / "data", "--format", "mp4", "--out", tmp_path / "out", "--workers", 0)
    (receipt,) = tmp_path.glob("out/_meta/receipts/*")
    clips = set(tmp_path.glob("out/train/*/*"))
    assert len(clips) > 8 and clips <= disk.safe_before[receipt]
    assert disk.safe_before[tmp_path / "out/export.json"] == disk.safe() == disk.files()
