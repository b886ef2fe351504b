import json

import duckdb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isoloom.datasets.corpora import build
from isoloom.datasets.corpora.build import prepare_corpus, tokenize_shard
from isoloom.datasets.corpora.corpus import corpus_kinds, corpus_names, open_corpus, stored_specs
from isoloom.datasets.corpora.spec import corpus_spec
from isoloom.datasets.reader import DamagedFileError
from isoloom.datasets.storage.creation import create_dataset
from isoloom.datasets.storage.outputs import Outputs
from isoloom.datasets.storage.store import Store
from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.iso.rulebook import KINDS
from isoloom.engine_bridge.protocol import EngineOptions
from isoloom.engine_bridge.registry import load_engine
from isoloom.engine_bridge.tokens.excerpts import window_starts
from support.arenas import arena, events, match, press
from support.eventful_episodes import death_at_the_end
from support.painted_datasets import painted_dataset
from support.recorded_datasets import add_shards, episode_of, recorded_dataset, tokenized

CUTS = [(0, 0, 8), (0, 20, 8), (1, 20, 8), (2, 24, 8), (3, 34, 4)]
COVERED = [*range(8), *range(20, 32), *range(34, 38)]


def shard_of(*indices):
    return [episode_of(index, match(index, 40), CUTS, split="val" if index % 3 == 2 else "train") for index in indices]


@pytest.fixture
def dataset(tmp_path):
    return recorded_dataset(tmp_path / "data", [shard_of(0, 1, 2), shard_of(3)])


def query(dataset, corpus, table, columns, where="true"):
    files = str(dataset.store.local_path / "corpora" / corpus / table / "*.parquet")
    return duckdb.execute(f"SELECT {columns} FROM read_parquet(?) WHERE {where} ORDER BY ALL", [files]).fetchall()


def files_of(dataset):
    return {path: path.read_bytes() for path in (dataset.store.local_path / "corpora").rglob("*.*")}


def test_each_tick_is_stored_once_however_many_players_saw_it(dataset):
    summary = tokenized(dataset, "simulator")
    with_history = [*range(8), *range(17, 38)]
    assert query(dataset, "simulator", "steps", "episode_id, tick") == [(e, t) for e in range(4) for t in with_history]
    assert query(dataset, "simulator", "steps", "tick", "sample AND episode_id = 2") == [(tick,) for tick in COVERED]
    assert (summary.steps, summary.samples, summary.short_windows) == (4 * 29, 4 * 24, 4 * 3)
    assert summary.bytes == sum(len(data) for path, data in files_of(dataset).items() if path.suffix == ".parquet")


def test_other_options_make_another_named_corpus(dataset):
    tokenized(dataset, "simulator")
    before = files_of(dataset)
    assert tokenized(dataset, "simulator", history=2, stride=5).name == "simulator-h2-s5"
    sampled = [0, 5, 7, 20, 25, 30, 31, 34, 37]
    assert query(dataset, "simulator-h2-s5", "steps", "tick", "sample AND episode_id = 0") == [(t,) for t in sampled]
    kept = sorted({max(tick - back, 0) for tick in sampled for back in (0, 1)})
    assert query(dataset, "simulator-h2-s5", "steps", "tick", "episode_id = 0") == [(tick,) for tick in kept]
    assert before.items() <= files_of(dataset).items()
    assert corpus_names(dataset) == ["simulator", "simulator-h2-s5"]
    assert stored_specs(dataset) == [corpus_spec("simulator"), corpus_spec("simulator", 2, 5)]


def test_windows_keep_to_their_episode_and_keep_its_last_death(tmp_path):
    records = [death_at_the_end(ticks) for ticks in (2, 4, 6)]
    assert [events(record, "death")["tick"].tolist() for record in records] == [[1], [3], [5]]
    episodes = [episode_of(index, record, [(0, 0, record.ticks)]) for index, record in enumerate(records)]
    dataset = recorded_dataset(tmp_path, [episodes])

    summary = tokenized(dataset, "simulator", stride=4, name="wide")
    samples = query(dataset, "wide", "steps", "episode_id, tick, earlier", "sample")
    assert samples == [(0, 0, 0), (0, 1, 1), (1, 0, 0), (1, 3, 3), (2, 0, 0), (2, 4, 3), (2, 5, 3)]
    assert summary.short_windows == 4
    assert query(dataset, "wide", "entities", "episode_id, tick", "label_damage >= hp AND label_known") == [
        (0, 1),
        (1, 3),
        (2, 5),
    ]

    assert tokenized(dataset, "renderer", history=2, stride=2, name="pairs").short_windows == 1
    assert query(dataset, "pairs", "frames", "episode_id, tick", "sample") == [(1, 0), (2, 0), (2, 2)]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 40), st.integers(1, 12), st.integers(1, 12))
def test_windows_fit_and_reach_both_ends(length, span, stride):
    fitting = [start for start in range(length) if start + span <= length]
    assert window_starts(length, span, stride).tolist() == sorted({*fitting[::stride], *fitting[-1:]})


def test_only_missing_shards_are_redone_and_to_the_same_bytes(dataset):
    spec, (first, second) = corpus_spec("renderer"), (shard.name for shard in dataset.shards)
    assert prepare_corpus(dataset, spec, [first, second]) == [first, second]
    tokenize_shard(dataset, first, [spec])
    assert prepare_corpus(dataset, spec, [first, second]) == [second]
    tokenize_shard(dataset, second, [spec])
    before = files_of(dataset)
    tokenize_shard(dataset, second, [spec, corpus_spec("simulator")])
    assert before.items() <= files_of(dataset).items()

    grown = add_shards(dataset.store, [shard_of(3, 4)])
    assert prepare_corpus(grown, spec, [shard.name for shard in grown.shards]) == ["part-0003-0005"]
    assert query(grown, "renderer", "steps", "DISTINCT episode_id") == [(0,), (1,), (2,)]


def test_a_name_that_is_given_other_options_is_made_again(dataset):
    assert tokenized(dataset, "simulator", stride=2, name="mine").samples == 4 * (5 + 7 + 3)
    assert tokenized(dataset, "renderer", name="mine").samples == 4 * 18
    assert not list((dataset.store.local_path / "corpora/mine/edits").glob("*"))


def test_chunks_hold_one_split_and_add_up_however_they_are_cut(dataset, monkeypatch):
    monkeypatch.setattr(build, "CHUNK_TICKS", 1)
    tokenized(dataset, "simulator")
    corpus, shard = open_corpus(dataset, "simulator"), dataset.shards[0].name
    assert [(chunk.split, chunk.samples) for chunk in corpus.chunks(shard)] == [
        ("train", 24),
        ("train", 24),
        ("val", 24),
    ]
    for number in range(3):
        assert all(set(table["episode_id"]) <= {number} for table in corpus.read(shard, number, edits=True).values())


def test_the_vocabulary_and_fields_are_stored_with_the_corpus(dataset):
    tokenized(dataset, "simulator")
    description = json.loads((dataset.store.local_path / "corpora/simulator/corpus.json").read_text())
    assert description["format_version"] == 1
    assert description["vocabulary"]["kind"] == list(KINDS)
    assert len(description["vocabulary"]["branch"]) == 14
    used = {field["vocabulary"] for array in description["arrays"].values() for field in array["fields"]}
    assert used - {None} <= description["vocabulary"].keys()
    codes = query(dataset, "simulator", "entities", "slot, kind", "episode_id = 0 AND tick = 0")
    recorded = dataset.episode(0).table("entities")["kind"].to_pylist()[: len(codes)]
    assert [description["vocabulary"]["kind"][code] for _, code in codes] == recorded


def test_a_newer_format_is_neither_read_nor_overwritten(dataset):
    tokenized(dataset, "simulator")
    Outputs(dataset.store, "corpora/simulator").write(None, {"corpus.json": b"{}"}, {"format_version": 2})
    before = files_of(dataset)
    for attempt in (open_corpus, tokenized):
        with pytest.raises(InputError, match=r"format version 2.*Upgrade"):
            attempt(dataset, "simulator")
    assert files_of(dataset) == before


def test_a_flipped_byte_is_never_read_as_tokens(dataset):
    tokenized(dataset, "simulator")
    shard = dataset.shards[0].name
    file = dataset.store.local_path / f"corpora/simulator/entities/{shard}.parquet"
    data = np.fromfile(file, np.uint8)
    data[500] ^= 1
    data.tofile(file)
    with pytest.raises(DamagedFileError, match=file.name):
        open_corpus(dataset, "simulator").read(shard, 0)


def test_an_engine_with_no_tokenizer_says_so(tmp_path, dataset):
    painted = painted_dataset(tmp_path / "painted")
    assert (corpus_kinds(dataset), corpus_kinds(painted)) == (("simulator", "renderer"), ())
    with pytest.raises(InputError, match="no tokenizer for the engine 'painting'"):
        tokenized(painted, "simulator")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "simulater"}, "Did you mean 'simulator'"),
        ({"history": 0}, "history is 0"),
        ({"stride": 10**6}, "stride is 1000000"),
        ({"name": "../maps"}, "cannot name a corpus"),
        ({"name": "renderer"}, "kept for"),
        ({"history": 8, "name": "simulator"}, "kept for"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        corpus_spec(**{"kind": "simulator"} | options)


def test_tokens_follow_the_recipe_s_rules(tmp_path):
    options = EngineOptions(rules={"kinds": {"archer": {"speed": 17}}}, map_pool=1)
    engine = load_engine("iso", options)
    session = arena(engine=engine)
    press(session, session.spawn("archer", 200, 200), move="se", ticks=2)
    create_dataset(Store(tmp_path), engine, options, (160, 120))
    dataset = add_shards(tmp_path, [[episode_of(0, session.record(), [(0, 0, 2)])]])
    tokenized(dataset, "simulator")
    assert query(dataset, "simulator", "entities", "x, speed") == [(200, 17), (217, 17)]
