import shutil

import numpy as np
import pytest

from isoloom.datasets.copying import writing
from isoloom.datasets.corpora import build
from isoloom.datasets.frames.codec import Encoder
from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.ledger import finish
from isoloom.datasets.storage.store import Store
from isoloom.engine_bridge.errors import IsoloomError
from isoloom.engine_bridge.iso.session import IsoSession
from isoloom.pipeline.stages import copy as stage
from support.damage import delete, flip_byte, snapshot
from support.painted_datasets import painted_dataset
from support.painting_recipes import capture, entry, files_of, painting_recipe, rows
from support.pinned_datasets import DATASETS, FOLDER
from support.s3_server import SECRET_KEY
from support.situations import HURT, query_file
from support.small_datasets import run_cli, write_recipe

BRANCHES = "SELECT episode_id, fork_tick + 1 AS tick FROM episodes WHERE parent_id IS NOT NULL"


def subset(data, out, *options, status=0):
    return run_cli("subset", data, "--out", out, "--json", *options, status=status)


def replays(data):
    return run_cli("verify", data, "--replay", "--workers", 0, "--json").json["ok"]


def test_a_subset_has_the_same_rows_and_pixels_with_nothing_played_or_encoded(small_dataset, tmp_path, monkeypatch):
    where, out = query_file(tmp_path, HURT), tmp_path / "out"
    with monkeypatch.context() as patch:
        patch.delattr(Encoder, "encode")
        patch.delattr(IsoSession, "step")
        made = subset(small_dataset, out, "--where", where, "--split", "train").json
    wanted = list(open_dataset(small_dataset).segments(split="train", where=where))
    copy = open_dataset(out)
    assert (made["segments"], made["corpora"]) == (len(wanted), ["renderer", "simulator"])
    for segment in wanted:
        assert copy.segment(segment.segment_id) == segment
        assert np.array_equal(copy.segment(segment.segment_id).clip().frames, segment.clip().frames)
    kept = f"WHERE episode_id IN ({', '.join(str(each.episode_id) for each in wanted)}) ORDER BY ALL"
    for table in ("episodes", "events", "moments"):
        assert rows(out, table) == rows(small_dataset, table, rest=kept)
    assert replays(out)
    run_cli("audit", out, "--check")


def test_a_branch_keeps_its_parent_without_the_parents_segments(small_dataset, tmp_path):
    subset(small_dataset, tmp_path / "out", "--where", query_file(tmp_path, BRANCHES))
    episodes = list(open_dataset(tmp_path / "out").episodes())
    kinds = {(episode.parent_id is not None, bool(episode.segments())) for episode in episodes}
    assert kinds == {(True, True), (False, False)}
    assert all(episode.family()[0].parent_id is None for episode in episodes)
    assert replays(tmp_path / "out")
    run_cli("audit", tmp_path / "out", "--check")


def test_whole_shards_and_their_tokens_are_copied_byte_for_byte(small_dataset, tmp_path, monkeypatch):
    monkeypatch.delattr(writing, "ShardWriter")
    monkeypatch.delattr(build, "_PartBuilder")
    subset(small_dataset, tmp_path / "out", "--scenario", "wall_push")
    ours, theirs = (files_of(each, "frames/", "entities/", "corpora/") for each in (tmp_path / "out", small_dataset))
    assert ours == {name: data for name, data in theirs.items() if "wall_push" in name or name.endswith(".json")}
    assert run_cli("verify", tmp_path / "out", "--json").json["behind"] == []


@pytest.mark.parametrize("name", DATASETS)
def test_a_released_dataset_is_an_input(name, tmp_path):
    data = FOLDER / "format-1" / name
    first = "SELECT episode_id, min(start_tick) AS tick FROM segments GROUP BY ALL"
    subset(data, tmp_path / "part", "--where", query_file(tmp_path, first))
    merged = run_cli("merge", tmp_path / "part", data, "--out", tmp_path / "both", "--json").json
    assert merged["fingerprint"] == open_dataset(data).fingerprint
    assert replays(tmp_path / "both")
    assert files_of(tmp_path / "both", "CREDITS", "art") == files_of(data, "CREDITS", "art")


def test_an_interrupted_or_damaged_copy_is_finished_by_the_same_command(tmp_path, monkeypatch):
    data, out, written = painted_dataset(tmp_path / "data").store.uri, tmp_path / "out", []

    def write_only_one(*arguments):
        if written:
            raise IsoloomError("The disk is gone.")
        written.append(writing.write_shard(*arguments))

    with monkeypatch.context() as patch:
        patch.setattr(stage, "write_shard", write_only_one)
        subset(data, out, "--stratum", "colour=red", status=1)
    assert (open_dataset(out).complete, len(open_dataset(out).shards)) == (False, 1)
    (frames,) = out.glob("frames/*")
    stamp = frames.stat().st_mtime_ns
    subset(data, out, "--stratum", "colour=red")
    assert frames.stat().st_mtime_ns == stamp
    subset(data, tmp_path / "again", "--stratum", "colour=red")
    assert snapshot(out) == snapshot(tmp_path / "again")

    delete(frames)
    flip_byte(out / "art.bin")
    subset(data, out, "--stratum", "colour=red")
    assert snapshot(out) == snapshot(tmp_path / "again")


def test_what_is_refused_touches_nothing(tmp_path):
    data = painted_dataset(tmp_path / "data").store.uri
    painted_dataset(tmp_path / "other", shards=(1,))
    subset(data, tmp_path / "red", "--stratum", "colour=red")
    (tmp_path / "link").symlink_to(data)
    bad, nothing = (
        query_file(tmp_path, f"SELECT episode_id, tick FROM world WHERE {each}", f"{at}.sql")
        for at, each in enumerate(("nope", "false"))
    )
    before = snapshot(tmp_path)
    for out, options, message in [
        ("data", (), "outside the input"),
        ("link/part", (), "outside the input"),
        ("other", (), "holds another dataset"),
        ("red", ("--stratum", "colour=blue"), "holds another dataset"),
        (".", (), "not an isoloom dataset"),
        ("new", ("--where", bad), "line 1: Binder Error"),
        ("new", ("--where", nothing), "No segment matches"),
        ("new", ("--where", ""), "The query"),
        ("new", ("--split", "tset"), "test"),
    ]:
        assert message in subset(data, tmp_path / out, *options, status=2).stderr
    assert snapshot(tmp_path) == before
    assert not (tmp_path / "new").exists()


def test_an_incomplete_input_is_taken_only_if_asked_for(tmp_path):
    dataset = painted_dataset(tmp_path / "data")
    finish(dataset.store, complete=False)
    assert "is incomplete" in subset(tmp_path / "data", tmp_path / "out", status=2).stderr
    assert subset(tmp_path / "data", tmp_path / "out", "--allow-incomplete").json["fingerprint"] == dataset.fingerprint


@pytest.mark.parametrize("options", [(), ("--stratum", "colour=red")])
def test_damage_in_an_input_is_not_given_a_fresh_checksum(tmp_path, options):
    painted_dataset(tmp_path / "data")
    flip_byte(frames := min(tmp_path.glob("data/frames/*")))
    assert frames.name in subset(tmp_path / "data", tmp_path / "out", *options, status=1).stderr
    assert not open_dataset(tmp_path / "out").complete


def test_damaged_rows_are_mended_as_the_repair_says(tmp_path):
    dataset, out = painted_dataset(tmp_path / "data"), tmp_path / "out"
    subset(tmp_path / "data", out)
    flip_byte(min((out / "entities").iterdir()))
    assert "the command that made it" in run_cli("verify", out, "--repair", "--workers", 0, status=1).stderr
    run_cli("verify", out, "--discard", "--workers", 0)
    assert subset(tmp_path / "data", out).json["fingerprint"] == dataset.fingerprint
    run_cli("verify", out, "--workers", 0)


def test_a_copy_cannot_grow_and_trusts_no_code(tmp_path, monkeypatch):
    recipe, data, out = painting_recipe(tmp_path, entry(segments=8)), tmp_path / "data", tmp_path / "out"
    capture(recipe, data)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "receiver"))
    subset(data, out, "--stratum", "colour=red")
    before = snapshot(out)
    for command in (
        ("run", out, "--out", out),
        ("run", out, "--out", tmp_path / "new", "--trust-code"),
        ("run", recipe, "--out", out),
    ):
        assert "cannot grow" in run_cli(*command, "--workers", 0, status=2).stderr
    assert {name: snapshot(out)[name] for name in before} == before
    more = write_recipe(tmp_path, 'extends = "out"\n[[mix]]\nscenario = "paint"\nsegments = 2', "more.toml")
    for given in (data, more):
        assert "--trust-code" in run_cli("run", given, "--out", tmp_path / "new", "--workers", 0, status=2).stderr
    shutil.rmtree(data)
    assert "def paint(" in run_cli("info", out, "--code").stdout


@pytest.mark.slow
def test_s3_on_either_side_and_no_key_is_stored(tmp_path, s3_server):
    dataset, (red, both) = painted_dataset(tmp_path / "data"), map(s3_server.uri, (tmp_path.name, f"{tmp_path.name}2"))
    said = subset(tmp_path / "data", red, "--stratum", "colour=red")
    subset(tmp_path / "data", tmp_path / "blue", "--stratum", "colour=blue")
    run_cli("merge", red, tmp_path / "blue", "--out", both)
    assert "outside the input" in subset(both, both, status=2).stderr
    assert subset(both, tmp_path / "back").json["fingerprint"] == dataset.fingerprint
    assert replays(both)
    assert SECRET_KEY not in said.stdout + Store(both).read("manifest.json").decode()
