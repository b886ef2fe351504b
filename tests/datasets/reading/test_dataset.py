import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import duckdb
import numpy as np
import pytest

from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.store import Store
from isoloom.engine_bridge.errors import InputError
from support.painted_datasets import begin_painted, painted_dataset, painted_episode, write_painted_shard
from support.painting_engine import ENTITIES, mark_of, read_paint


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return painted_dataset(tmp_path_factory.mktemp("painted"), shards=(5, 1, 6), ticks=41)


def assert_same_record(found, recorded):
    assert (found.ticks, found.players, found.maps.keys()) == (recorded.ticks, recorded.players, recorded.maps.keys())
    for name, rows in recorded.tables.items():
        assert np.array_equal(found.tables[name], rows)
    for map_id, level in recorded.maps.items():
        assert vars(found.maps[map_id]) | {"cells": 0} == vars(level) | {"cells": 0}
        assert np.array_equal(found.maps[map_id].cells, level.cells)


def test_an_episode_reads_back_as_it_was_recorded(dataset):
    streamed = [pair for shard in dataset.shards for pair in shard.records()]
    assert len(streamed) == 12
    for index, (episode, record) in enumerate(streamed):
        given = painted_episode(index, 41)
        assert dataset.episode(given.episode_id) == episode
        assert given.identity().items() <= vars(episode).items()
        assert_same_record(record, given.record)
        assert_same_record(episode.record(), given.record)
        assert episode.moments() == given.moments
        assert [segment.cut for segment in episode.segments()] == given.segments
        assert episode.table("entities")["x"].to_pylist() == given.record.tables["entities"]["x"].tolist()


def test_changing_what_was_read_does_not_change_the_next_read(dataset):
    episode = next(dataset.episodes())
    episode.rows("entities")["x"] = 99
    episode.clip(state=True).state["actions"]["move"] = 9
    assert_same_record(episode.record(), painted_episode(0, 41).record)


def test_one_episode_of_a_large_file_is_read_without_the_rest(tmp_path, monkeypatch):
    store, manifest = begin_painted(tmp_path, frames="none")
    episodes = [painted_episode(index) for index in range(12)]
    for index, episode in enumerate(episodes):
        count = 0 if index in (0, 5) else 40_000
        episode.record.tables["entities"] = np.frombuffer(
            np.random.default_rng(index).bytes(10 * count), ENTITIES.dtype
        )
    write_painted_shard(store, manifest, episodes)
    shard = open_dataset(store).shards[0]
    for (_, record), episode in zip(shard.records(), episodes, strict=True):
        assert_same_record(record, episode.record)

    fetched, read_range = [], Store.read_range
    monkeypatch.setattr(Store, "read_range", lambda *given: (fetched.append(given[3]), read_range(*given))[1])
    assert np.array_equal(shard.episodes()[6].rows("entities"), episodes[6].record.tables["entities"])
    assert 0 < sum(fetched) < shard.commit.files["entities"].size / 6


@pytest.mark.parametrize(
    ("conditions", "where"),
    [
        ({"scenario": "paint"}, "true"),
        ({"split": "test"}, "split = 'test'"),
        ({"split": ["val", "train"], "stratum": "size=huge"}, "split = 'train' AND stratum LIKE '%huge'"),
        ({"stratum": ["size=small, colour=red", "size=large"]}, "stratum SIMILAR TO '.*(red,size=small|large)'"),
        (
            {"event": "blocked"},
            "EXISTS (FROM events WHERE events.episode_id = one.episode_id AND kind = 'blocked' {inside})",
        ),
    ],
)
def test_a_selection_equals_duckdbs(dataset, conditions, where):
    database = duckdb.connect()
    database.sql(f"CREATE VIEW events AS FROM '{dataset.store.uri}/events/*.parquet'")
    for table, inside in (("episode", ""), ("segment", "AND tick BETWEEN start_tick AND start_tick + ticks - 1")):
        query = (
            f"SELECT {table}_id FROM '{dataset.store.uri}/{table}s/*.parquet' one WHERE {where.format(inside=inside)}"
        )
        found = [getattr(each, f"{table}_id") for each in getattr(dataset, f"{table}s")(**conditions)]
        assert found
        assert sorted(found) == sorted(row[0] for row in database.sql(query).fetchall())


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda dataset: dataset.segments(scenario="pain"), "Did you mean 'paint'"),
        (lambda dataset: dataset.episodes(split="tst"), "Did you mean 'test'"),
        (lambda dataset: dataset.episodes(event="block"), "Did you mean 'blocked'"),
        (lambda dataset: dataset.episodes(split=[]), "one or more"),
        (lambda dataset: dataset.episode(5), "no episode 5"),
        (lambda dataset: dataset.episode("five"), "no episode 'five'"),
        (lambda dataset: next(dataset.episodes()).table("entity"), "Did you mean 'entities'"),
        (lambda dataset: dataset.shards[0].table("world", ["marc"]), "Did you mean 'mark'"),
    ],
)
def test_a_wrong_name_is_refused_rather_than_matching_nothing(dataset, ask, words):
    with pytest.raises(InputError, match=words):
        ask(dataset)


def test_branches_come_together_with_their_parent(tmp_path):
    store, manifest = begin_painted(tmp_path)
    parent, stranger, *branches = map(painted_episode, range(4))
    branches = [replace(one, parent_id=parent.episode_id, fork_tick=5) for one in branches]
    write_painted_shard(store, manifest, [branches[0], parent, stranger, branches[1]])
    families = {episode.seed: [each.seed for each in episode.family()] for episode in open_dataset(store).episodes()}
    assert families == {0: [0, 2, 3], 1: [1], 2: [0, 2, 3], 3: [0, 2, 3]}


def test_threads_share_a_dataset_whose_cache_holds_almost_nothing(dataset):
    segments = list(open_dataset(dataset.store, cache_bytes=1).segments())[::3]
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda segment: read_paint(segment.clip().frames[0, -1]), segments))
    assert found == [(mark_of(each.episode.seed), each.start_tick + 7, each.player) for each in segments]


def test_a_pickled_segment_is_read_in_a_fresh_process_with_no_torch_or_ray(dataset):
    segment = list(dataset.segments())[-1]
    script = (
        "import pickle, sys; sys.modules.update(torch=None, ray=None);"
        "sys.stdout.buffer.write(pickle.load(sys.stdin.buffer).clip().frames.tobytes())"
    )
    done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(segment), capture_output=True, check=True)
    assert done.stdout == segment.clip().frames.tobytes()


def test_an_episode_is_found_by_its_id_in_digits(small_dataset):
    dataset = open_dataset(small_dataset)
    episode = next(dataset.episodes())
    assert dataset.episode(str(episode.episode_id)) == episode
