import json
import pickle
from collections import Counter

import pytest

from isoloom.datasets.loaders import ClipDataset, Loader, RendererDataset, SimulatorDataset
from isoloom.datasets.reader import open_dataset
from isoloom.datasets.situations import sandbox
from isoloom.datasets.situations.query import read_situation
from isoloom.engine_bridge.errors import InputError
from isoloom.pipeline.viewer.answers import Answers
from support.arenas import match
from support.painted_datasets import painted_dataset
from support.recorded_datasets import episode_of, recorded_dataset, tokenized
from support.situations import HURT, query_file, recount, rows_of
from support.small_datasets import run_cli


@pytest.fixture(scope="module")
def where(tmp_path_factory):
    return query_file(tmp_path_factory.mktemp("query"), HURT)


@pytest.fixture(scope="module")
def moments(small_dataset):
    return recount(small_dataset)


@pytest.fixture(scope="module")
def showing(small_dataset, moments):
    """Rows of `segments`, by id."""
    ids, rows = set().union(*moments.values()), rows_of(small_dataset, "segments")
    assert 0 < len(ids) < len(rows)
    return {row["segment_id"]: row for row in rows if row["segment_id"] in ids}


def ticks_of(segment, step=1):
    return range(segment["start_tick"], segment["start_tick"] + segment["ticks"], step)


def steps_of(samples):
    batches = Loader(samples, batch_size=100)
    return Counter(
        key for b in batches for key in zip(b["episode_id"].tolist(), b["world"][:, 0].tolist(), strict=True)
    )


def subjects_of(samples):
    marked = []
    for batch in Loader(samples, batch_size=50):
        rows, slots = batch["subjects"].nonzero().T
        keys = batch["episode_id"][rows], batch["world"][rows, 0], batch["entity_keys"][rows, slots, 0]
        marked += zip(*(each.tolist() for each in keys), strict=True)
    return sorted(marked)


def pairs_of(samples):
    names = samples.fields["frame_keys"]
    for batch in Loader(samples, batch_size=100):
        columns = (batch["frame_keys"].flatten(1)[:, names.index(name)].tolist() for name in ("player", "tick"))
        yield from zip(batch["episode_id"].tolist(), *columns, strict=True)


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_one_query_selects_the_same_segments_everywhere(small_dataset, where, showing, tmp_path, workers):
    data, dataset, part = small_dataset, open_dataset(small_dataset), tmp_path / "part"
    options = "--where", where, "--workers", workers
    run_cli("export", data, *options, "--format", "mp4", "--skip", 16, "--out", tmp_path / "clips")
    run_cli("subset", data, *options, "--out", part)
    clips = ClipDataset(data, 16, frames=False, split=None, where=where)
    selected = {
        "reader": [segment.segment_id for segment in dataset.segments(where=where)],
        "clips": [clip["segment_id"].item() for clip in clips],
        "export": [int(path.stem.partition("_")[0]) for path in tmp_path.glob("clips/*/*/*.mp4")],
        "view": [int(row["segment_id"]) for row in Answers(dataset, read_situation(where)).segments({})["segments"]],
        "subset": [row["segment_id"] for row in rows_of(part, "segments")],
    }
    assert {name: sorted(ids) for name, ids in selected.items()} == dict.fromkeys(selected, sorted(showing))
    found = run_cli("find", data, where, "--json").json
    for key, column in (("splits", "split"), ("scenarios", "scenario")):
        counts = Counter({name: row["segments"] for name, row in found[key].items()})
        assert counts == Counter(row[column] for row in showing.values())

    steps = Counter({(row["episode_id"], tick) for row in showing.values() for tick in ticks_of(row)})
    pairs = [(row["episode_id"], row["player"], tick) for row in showing.values() for tick in ticks_of(row, 2)]
    for source, query in ((data, where), (part, None)):
        assert steps_of(SimulatorDataset(source, split=None, where=query)) == steps
        assert sorted(pairs_of(RendererDataset(source, frames=False, split=None, where=query))) == sorted(pairs)


def test_the_reader_selects_what_a_recount_does(small_dataset, where, moments, showing):
    dataset = open_dataset(small_dataset)
    assert sorted(segment.segment_id for segment in dataset.segments(where=where)) == sorted(showing)
    assert {episode.episode_id for episode in dataset.episodes(where=str(where))} == {key[0] for key in moments}
    expected = {key for key, row in showing.items() if (row["scenario"], row["split"]) == ("boss_portal", "train")}
    assert (
        {each.segment_id for each in dataset.segments("boss_portal", split="train", where=where)} == expected != set()
    )


def test_a_segment_is_found_by_its_id(small_dataset):
    dataset = open_dataset(small_dataset)
    for row in rows_of(small_dataset, "segments"):
        segment = dataset.segment(row["segment_id"])
        assert {name: getattr(segment, name) for name in row} == row
    assert dataset.segment(str(segment.segment_id)) == segment
    for wrong in (segment.episode_id, float(segment.segment_id), "one", 2**70):
        with pytest.raises(InputError, match="has no segment"):
            dataset.segment(wrong)


def test_clips_are_of_those_segments_and_a_copy_runs_no_query(small_dataset, where, showing, monkeypatch):
    clips = ClipDataset(small_dataset, 8, frames=False, split=None, where=where)
    monkeypatch.delattr(sandbox, "ask")
    found = [(clip["segment_id"].item(), clip["ticks"][0].item()) for clip in pickle.loads(pickle.dumps(clips))]
    assert sorted(found) == sorted((key, tick) for key, row in showing.items() for tick in ticks_of(row, 8))


def test_the_simulator_gets_each_tick_of_those_segments_once(small_dataset, where, showing):
    covered = {
        (row["episode_id"], tick) for row in showing.values() if row["split"] == "train" for tick in ticks_of(row)
    }
    assert steps_of(SimulatorDataset(small_dataset, where=where)) == Counter(covered)


def test_subjects_are_the_entities_of_a_moment_during_it(small_dataset, where, moments, showing):
    covered = {(row["episode_id"], tick) for row in showing.values() for tick in ticks_of(row)}
    during = {(key[0], tick, key[1]) for key in moments for tick in range(key[2], key[2] + key[3])}
    samples = SimulatorDataset(small_dataset, split=None, where=where)
    marked = subjects_of(samples)
    assert marked == sorted(key for key in during if key[:2] in covered)
    assert 0 in {key[2] for key in marked}  # Free slots have that id too.
    assert sum(sample["subjects"].sum() for sample in samples) == len(marked)


def test_without_a_query_subjects_are_those_of_the_recorded_moments(small_dataset):
    samples = SimulatorDataset(small_dataset, split=None)
    during = {
        (row["episode_id"], tick, subject)
        for row in rows_of(small_dataset, "moments")
        for tick in ticks_of(row)
        for subject in row["subjects"]
    }
    covered = steps_of(samples)
    assert subjects_of(samples) == sorted(key for key in during if key[:2] in covered) != []


def test_of_several_datasets_a_selected_tick_comes_once(tmp_path):
    record = match(0, 40)
    one = recorded_dataset(tmp_path / "one", [[episode_of(0, record, [(0, 0, 8), (0, 10, 8)])]])
    two = recorded_dataset(tmp_path / "two", [[episode_of(0, record, [(0, 0, 8), (0, 14, 8), (0, 30, 8)])]])
    for dataset in (one, two):
        tokenized(dataset, "simulator")
    where = query_file(tmp_path, "SELECT episode_id, 15 AS tick FROM episodes")
    assert steps_of(SimulatorDataset([one, two], where=where)) == Counter((0, tick) for tick in range(10, 22))


def test_a_position_is_refused_under_another_query_with_as_many_clips(tmp_path):
    dataset = painted_dataset(tmp_path / "data")

    def loader(tick):
        where = query_file(tmp_path, f"SELECT episode_id, {tick} AS tick FROM episodes")
        return Loader(ClipDataset(dataset, 8, where=where), batch_size=2)

    assert len(loader(0)) == len(loader(8))
    loader(0).load_state_dict(loader(0).state_dict())
    with pytest.raises(InputError):
        loader(8).load_state_dict(loader(0).state_dict())


@pytest.mark.parametrize("kind", [ClipDataset, SimulatorDataset, RendererDataset])
def test_a_query_that_selects_nothing_is_an_error(small_dataset, tmp_path, kind):
    with pytest.raises(InputError, match="match"):
        kind(small_dataset, where=query_file(tmp_path, "SELECT episode_id, tick FROM world WHERE tick < 0"))


def test_an_export_has_those_segments_and_knows_its_query_by_content(small_dataset, showing, tmp_path):
    out = tmp_path / "out"
    command = ("export", small_dataset, "--format", "mp4", "--skip", 16, "--out", out, "--workers", 0)

    def stamps():
        return {path: path.stat().st_mtime_ns for path in out.glob("*/*/*.mp4")}

    run_cli(*command, "--where", query_file(tmp_path, HURT))
    before = stamps()
    assert sorted(int(path.stem.partition("_")[0]) for path in before) == sorted(showing)
    assert json.loads((out / "export.json").read_text())["settings"]["where"] == HURT
    run_cli(*command, "--where", query_file(tmp_path, f"\ufeff{HURT}\r\n", "moved.sql"))
    for other in (["--where", query_file(tmp_path, f"{HURT} AND hp > 5")], []):
        assert "--where differs" in run_cli(*command, *other, status=2).stderr
    assert stamps() == before
