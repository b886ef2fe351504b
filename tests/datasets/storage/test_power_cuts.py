"""What cannot be made again is synced to the disk, in an order that no power cut can spoil."""

import os
from pathlib import Path

import pytest

from support.painted_datasets import begin_painted, painted_episode, write_painted_shard


@pytest.fixture
def synced(tmp_path, monkeypatch):
    """Each file that is synced, with the number of commit records that there were by then."""
    files, fsync = {}, os.fsync

    def noting(descriptor):
        path = Path(os.readlink(f"/proc/self/fd/{descriptor}"))
        if path.is_file():
            files[str(path.relative_to(tmp_path))] = len(list(tmp_path.glob("_meta/commits/*")))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", noting)
    return files


def test_a_shard_that_no_recipe_made_is_on_the_disk_before_its_commit_is_written(tmp_path, synced):
    store, manifest = begin_painted(tmp_path)
    synced.clear()
    name = write_painted_shard(store, manifest, [painted_episode(0)]).name
    files = {str(path.relative_to(tmp_path)): 0 for path in tmp_path.glob(f"*/{name}.*")}
    assert len(files) > 8
    assert synced == files | {f"_meta/commits/{name}.json": 1}


def test_both_copies_of_the_manifest_are_synced(tmp_path, synced):
    begin_painted(tmp_path)
    assert set(synced) == {"_meta/manifest.json", "manifest.json"}
