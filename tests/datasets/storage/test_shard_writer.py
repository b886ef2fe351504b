import errno
import json
from dataclasses import replace
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

from isoloom.datasets.backfill import store_frames
from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.commits import ShardLabel
from isoloom.datasets.storage.faults import DiskFullError
from isoloom.datasets.storage.ledger import finish
from isoloom.datasets.storage.parquet import GROUP_ROWS
from isoloom.datasets.storage.schemas import stored_tables
from isoloom.datasets.storage.shard_writer import ShardWriter
from isoloom.datasets.storage.table_writers import EngineTableWriter
from isoloom.engine_bridge.errors import IsoloomError
from support.painted_datasets import begin_painted, painted_dataset, painted_episode, write_painted_shard
from support.painting_engine import ENTITIES, MOVES, SPEC

LABEL = ShardLabel("paint-0", "paint", 0, 1)


def contents(store):
    return {key: store.read(key) for key in store.list()}


def test_duckdb_reads_what_was_recorded_with_names_for_codes(tmp_path):
    painted_dataset(tmp_path)
    episodes = [painted_episode(index) for index in range(6)]

    actions = duckdb.sql(f"SELECT * FROM '{tmp_path}/actions/*.parquet'").fetchall()
    assert sorted(actions) == sorted(
        (episode.episode_id, tick, player, MOVES[move])
        for episode in episodes
        for tick, player, move in episode.record.tables["actions"].tolist()
    )
    joined = duckdb.sql(f"""
        SELECT e.seed, e.split, e.ticks, m.measurements, count(*) FROM '{tmp_path}/episodes/*.parquet' e
        JOIN '{tmp_path}/segments/*.parquet' s USING (episode_id)
        JOIN '{tmp_path}/moments/*.parquet' m USING (moment_id)
        JOIN '{tmp_path}/views/*.parquet' USING (segment_id) JOIN '{tmp_path}/maps/*.parquet' ON map_id = e.map_ids[1]
        GROUP BY ALL ORDER BY 1""").fetchall()
    assert joined == [(i, episodes[i].split, 21, json.dumps({"index": i}), 16) for i in range(6)]


def test_a_glob_finds_the_columns_of_tables_with_no_rows(tmp_path):
    painted_dataset(tmp_path, shards=[1], frames="on-demand")
    for name, table in stored_tables(SPEC).items():
        found = duckdb.sql(f"SELECT * FROM '{tmp_path}/{name}/*.parquet'")
        assert found.columns == [column.name for column in table.fields]
        assert name not in ("views", "interventions") or not found.fetchall()


def test_the_same_episodes_give_the_same_bytes_anywhere(tmp_path, s3_uri):
    assert contents(painted_dataset(tmp_path).store) == contents(painted_dataset(s3_uri).store)


def test_frames_stored_later_are_the_bytes_of_frames_stored_at_once(tmp_path):
    at_once, later = painted_dataset(tmp_path / "a"), painted_dataset(tmp_path / "b", frames="on-demand")
    for shard in later.shards:
        store_frames(shard)
    assert open_dataset(later.store).totals() == at_once.totals()

    finish(later.store, complete=True)
    one, other = contents(at_once.store), contents(later.store)
    assert {key for key in one | other if one.get(key) != other.get(key)} == {"manifest.json", "_meta/manifest.json"}


def test_a_late_writer_touches_nothing(tmp_path):
    store, manifest = begin_painted(tmp_path)
    summary = write_painted_shard(store, manifest, [painted_episode(0)])
    stamps = store.stamps()
    assert write_painted_shard(store, manifest, [painted_episode(0)]) == summary
    with pytest.raises(IsoloomError, match="not deterministic"):
        write_painted_shard(store, manifest, [painted_episode(0, ticks=22)])
    assert store.stamps() == stamps


def test_nothing_shows_before_the_commit_or_stays_after_a_failure(tmp_path):
    store, manifest = begin_painted(tmp_path)
    before = store.list()
    with pytest.raises(ZeroDivisionError), ShardWriter(store, manifest, LABEL) as writer:
        writer.add(painted_episode(0))
        assert {key.split("/")[1] for key in store.list().keys() - before.keys()} == {"tmp"}
        raise ZeroDivisionError
    assert store.list() == before


@pytest.mark.parametrize("failing", ["world", "frames", "_meta/commits"])
def test_a_disk_that_fills_while_publishing_leaves_no_file_in_the_tables(tmp_path, monkeypatch, failing):
    store, manifest = begin_painted(tmp_path)
    before, move_in = store.list(), Path.replace

    def fill_up(file, name):
        if name.is_relative_to(tmp_path / failing):
            raise OSError(errno.ENOSPC, "No space left on device")
        move_in(file, name)

    monkeypatch.setattr(Path, "replace", fill_up)
    with pytest.raises(DiskFullError):
        write_painted_shard(store, manifest, [painted_episode(0)])
    assert store.list() == before


def test_a_disk_that_fills_while_building_is_named_as_such(tmp_path, monkeypatch):
    store, manifest = begin_painted(tmp_path)

    def fill_up(*_, **__):
        raise OSError(errno.ENOSPC, "Error writing bytes to file")

    monkeypatch.setattr(pq.ParquetWriter, "write_table", fill_up)
    with pytest.raises(DiskFullError, match="Free some space"):
        write_painted_shard(store, manifest, [painted_episode(0)])


def _with_table(episode, name, rows):
    return replace(episode, record=replace(episode.record, tables={**episode.record.tables, name: rows}))


def test_what_cannot_be_stored_faithfully_is_refused(tmp_path):
    store, manifest = begin_painted(tmp_path, frames="none")
    episode = painted_episode(0)
    unnamed = episode.record.tables["actions"].copy()
    unnamed["move"][3] = len(MOVES)
    refused = {
        "twice": [episode, episode],
        "do not cover": [_with_table(episode, "actions", unnamed)],
        "fields that it declares": [_with_table(episode, "actions", ENTITIES.empty())],
        "lies outside": [replace(episode, segments=[replace(episode.segments[0], start_tick=14)])],
    }
    for words, episodes in refused.items():
        with pytest.raises(IsoloomError, match=words):
            write_painted_shard(store, manifest, episodes)
    assert not open_dataset(store).shards


def test_rejections_are_kept_by_stratum_and_cause(tmp_path):
    store, manifest = begin_painted(tmp_path)
    with ShardWriter(store, manifest, LABEL) as writer:
        for stratum, cause, count in [("a", "late", 2), ("a", "late", 1), ("b", "unseen", 1)]:
            writer.reject(stratum, cause, count)
        writer.commit()
    assert open_dataset(store).shards[0].rejections == {"a": {"late": 3}, "b": {"unseen": 1}}


def test_rows_leave_memory_a_row_group_at_a_time_and_no_episode_straddles_two(tmp_path):
    writer, size = EngineTableWriter(tmp_path / "file", ENTITIES, SPEC.vocabulary), GROUP_ROWS * 2 // 3
    for episode_id in range(5):
        writer.add_episode(episode_id, ENTITIES.empty(size))
    writer.finish()
    file = pq.ParquetFile(tmp_path / "file")
    ids = [file.read_row_group(group)["episode_id"].unique().to_pylist() for group in range(file.num_row_groups)]
    assert ids == [[0, 1], [2, 3], [4]]
