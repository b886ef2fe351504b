import shutil

import duckdb
import pytest

from isoloom.datasets.reader import DamagedFileError, open_dataset
from isoloom.datasets.storage.commits import Failure, failures, set_aside
from isoloom.datasets.storage.ledger import committed_shards, finish, remove_shards
from isoloom.datasets.storage.outputs import Outputs
from isoloom.datasets.storage.store import Store
from support.painted_datasets import begin_painted, painted_dataset, painted_episode, write_painted_shard


def seeds_by_glob(folder):
    return [seed for (seed,) in duckdb.sql(f"SELECT seed FROM '{folder}/episodes/*.parquet' ORDER BY 1").fetchall()]


def seeds(dataset):
    return [episode.seed for episode in dataset.episodes()]


def test_a_reader_sees_the_commits_that_existed_when_it_opened(tmp_path):
    store, manifest = begin_painted(tmp_path)
    write_painted_shard(store, manifest, [painted_episode(0)])
    early = open_dataset(store)
    second = write_painted_shard(store, manifest, [painted_episode(1)])
    assert (seeds(early), seeds(open_dataset(store))) == ([0], [0, 1])
    assert early.shard(second.name).episodes()[0].seed == 1
    assert not early.complete


def test_a_killed_writers_files_are_unseen_and_then_swept(tmp_path):
    store, manifest = begin_painted(tmp_path)
    write_painted_shard(store, manifest, [painted_episode(0)])
    killed = write_painted_shard(store, manifest, [painted_episode(1)], "paint-0123456789-00000001-4")
    store.delete(f"_meta/commits/{killed.name}.json")
    store.write("_meta/tmp/isoloom-dead/frames", b"half")
    assert (seeds(open_dataset(store)), seeds_by_glob(tmp_path)) == ([0], [0, 1])

    finish(store, complete=True)
    assert seeds_by_glob(tmp_path) == [0]
    assert not [key for key in store.list() if killed.name in key or "tmp" in key]


def test_a_sweep_moves_a_users_own_file_aside_rather_than_deleting_it(tmp_path):
    dataset = painted_dataset(tmp_path, shards=[1])
    mine = shutil.copy(next(tmp_path.glob("episodes/*")), tmp_path / "episodes/mine.parquet").read_bytes()
    finish(dataset.store, complete=True)
    assert seeds_by_glob(tmp_path) == [0]
    assert (tmp_path / "_meta/strays/episodes/mine.parquet").read_bytes() == mine


def test_a_grown_shard_supersedes_the_short_one_with_its_outputs(tmp_path):
    dataset = painted_dataset(tmp_path, shards=[2, 1])
    short = dataset.shards[1]
    Outputs(dataset.store, "corpora/c").write(short, {f"steps/{short.name}.parquet": b"tokens"})
    write_painted_shard(dataset.store, dataset.manifest, [painted_episode(2), painted_episode(3)])
    assert seeds(open_dataset(tmp_path)) == [0, 1, 2, 3]

    finish(dataset.store, complete=True)
    assert seeds_by_glob(tmp_path) == [0, 1, 2, 3]
    assert not [key for key in dataset.store.list() if short.name in key]
    with pytest.raises(DamagedFileError, match="open the dataset again"):
        short.episodes()


def test_removing_a_shard_makes_the_dataset_incomplete_but_not_damaged(tmp_path):
    dataset = painted_dataset(tmp_path)
    remove_shards(dataset.store, [dataset.shards[0].name])
    after = open_dataset(tmp_path)
    assert seeds(after) == seeds_by_glob(tmp_path) == [3, 4, 5]
    assert not after.complete


def test_a_lost_commit_record_stops_readers_and_is_left_for_resume_to_redo(tmp_path):
    dataset = painted_dataset(tmp_path)
    lost = dataset.shards[1].name
    dataset.store.delete(f"_meta/commits/{lost}.json")
    with pytest.raises(DamagedFileError, match=lost):
        open_dataset(tmp_path)
    assert lost not in committed_shards(dataset.store)

    write_painted_shard(dataset.store, dataset.manifest, [painted_episode(3)])
    assert open_dataset(tmp_path).fingerprint == dataset.fingerprint


def test_opening_and_finding_an_episode_take_as_many_reads_for_many_shards_as_for_one(tmp_path, monkeypatch):
    for count in (1, 12):
        painted_dataset(tmp_path / str(count), shards=[1] * count, frames="none")
    reads, retry = [], Store._retry
    monkeypatch.setattr(Store, "_retry", lambda store, *rest: (reads.append(store.uri), retry(store, *rest))[1])
    for count in (1, 12):
        episode_id = painted_episode(count - 1).episode_id
        assert open_dataset(tmp_path / str(count)).episode(episode_id).seed == count - 1
    assert reads.count(str(tmp_path / "1")) == reads.count(str(tmp_path / "12"))


def test_a_failure_is_kept_without_credentials_until_its_shard_is_committed(tmp_path):
    store, manifest = begin_painted(tmp_path)
    set_aside(store, Failure("paint-0000-0001", "paint", "No s3://me:hush@b/x", "isoloom run --out s3://me:hush@b/x"))
    finish(store, complete=False)
    assert [(one.shard, one.error) for one in failures(store)] == [("paint-0000-0001", "No s3://b/x")]
    assert b"hush" not in store.read("_meta/failures/paint-0000-0001.json")

    write_painted_shard(store, manifest, [painted_episode(0)])
    finish(store, complete=False)
    assert failures(store) == []
