"""The formats of LeRobot, stable-worldmodel and MIRA. A slow test reads them with those projects' own loaders."""

import io
import json
import os
import pickle
import subprocess
import tarfile
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest

import support
from isoloom.datasets.loaders import ClipDataset
from isoloom.datasets.reader import open_dataset
from support.painted_datasets import begin_painted, painted_episode, write_painted_shard
from support.painting_engine import mark_of, read_paint
from support.small_datasets import run_cli

TRAINERS_PYTHON = os.environ.get("ISOLOOM_TRAINERS_PYTHON")


def export(data, kind, out, *options, status=0):
    return run_cli("export", data, "--format", kind, "--out", out, "--workers", 0, "--json", *options, status=status)


def painted_views(video):
    with av.open(video) as container:
        return [read_paint(frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def read_lerobot(split):
    data, info = pd.read_parquet(split / "data"), json.loads((split / "meta/info.json").read_text())
    assert data["index"].tolist() == list(range(info["total_frames"]))
    assert pd.read_parquet(split / "meta/tasks.parquet").index.tolist() == ["paint"]
    assert json.loads((split / "meta/stats.json").read_text())["tick"]["std"] == pytest.approx([data.tick.std(ddof=0)])
    for number, rows in data.groupby("episode_index"):
        video = info["video_path"].format(video_key="observation.images.view", chunk_index=0, file_index=number)
        yield rows["segment_id"].iloc[0], painted_views(str(split / video)), np.hstack(rows["action"])


def read_stable_worldmodel(split):
    columns = {path.stem: np.load(path)["arr_0"] for path in split.glob("*.npz")}
    assert len(list(split.glob("pixels/*"))) == len(columns["ep_len"])
    for number, (first, length) in enumerate(zip(columns["ep_offset"], columns["ep_len"], strict=True)):
        views = painted_views(str(split / f"pixels/ep_{number}.mp4"))
        yield columns["segment_id"][first], views, columns["action"][first : first + length].ravel()


def read_mira(split):
    moves = json.loads((split.parent / "export.json").read_text())["action_codes"]["move"]
    for entry in json.loads((split / "index-2.json").read_text())["entries"]:
        with tarfile.open(split / entry["shard"]) as tar:
            for player in range(entry["n_players"]):
                video, lines = (
                    tar.extractfile(f"{entry['match_id']}_c00000.p{player}.{each}") for each in ("mp4", "jsonl")
                )
                keys = [json.loads(line)["keys"] or ["none"] for line in lines]
                codes = [moves.index(key.removeprefix("move=")) for (key,) in keys]
                yield entry["match_id"].partition("_")[0], painted_views(io.BytesIO(video.read())), codes


READERS = {"lerobot": read_lerobot, "stable-worldmodel": read_stable_worldmodel, "mira": read_mira}


def files_in(out):
    return {path.relative_to(out): path.read_bytes() for path in out.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", READERS)
def test_a_grown_export_is_as_a_new_one_and_has_every_view_with_its_actions(tmp_path, kind):
    store, manifest = begin_painted(tmp_path / "data")
    for indices in ([0], [2, 3], [4]):
        write_painted_shard(store, manifest, [painted_episode(index, ticks=8) for index in indices])
    export(store.uri, kind, tmp_path / "out", "--lossless")
    assert "Keeping 3 of 3" in export(store.uri, kind, tmp_path / "out", "--lossless").stderr
    (tmp_path / "out/train/mine.npz").write_bytes(b"a user's own column")
    write_painted_shard(store, manifest, [painted_episode(index, ticks=8) for index in (0, 1)])
    summary, _ = (export(store.uri, kind, tmp_path / out, "--lossless").json for out in ("out", "new"))
    (tmp_path / "out/train/mine.npz").unlink()
    assert files_in(tmp_path / "out") == files_in(tmp_path / "new")

    dataset, seen = open_dataset(store), []
    for split in ("train", "test"):
        for segment_id, views, moves in READERS[kind](tmp_path / "out" / split):
            episode, player = dataset.segment(segment_id).episode, views[0][2]
            assert episode.split == split and views == [(mark_of(episode.seed), tick, player) for tick in range(8)]
            assert list(moves) == episode.rows("actions")["move"][player::2].tolist()
            seen.append((episode.seed, player))
    assert sorted(seen) == [(index, player) for index in range(5) for player in (0, 1)] and summary["frames"] == 80


@pytest.mark.slow
@pytest.mark.skipif(not TRAINERS_PYTHON, reason="CONTRIBUTING.md says what ISOLOOM_TRAINERS_PYTHON needs")
@pytest.mark.parametrize("kind", READERS)
@pytest.mark.parametrize("lossless", [True, False])
def test_the_trainers_own_loader_finds_the_same_frames_and_actions_on_the_same_ticks(
    small_dataset, tmp_path, kind, lossless
):
    extras = ("cameras", "keys", "rewards", "state", "captions")
    options = ["--length=9", "--skip=2", "--anchor=moment", "--split=val", *(f"--{name}" for name in extras)]
    summary = export(small_dataset, kind, tmp_path / "out", *options, *["--lossless"] * lossless).json
    script, saved = Path(support.__file__).with_name("trainer_readers.py"), tmp_path / "views.pickle"
    environment = os.environ | {"HF_HOME": str(tmp_path / "cache")}
    subprocess.run([TRAINERS_PYTHON, "-I", script, kind, tmp_path / "out/val", saved], check=True, env=environment)

    dataset, views = open_dataset(small_dataset), pickle.loads(saved.read_bytes())
    clips = ClipDataset(dataset, 9, skip=2, anchor="moment", split="val", **dict.fromkeys(extras, True))
    samples = {sample["segment_id"].item(): sample for sample in map(clips.__getitem__, range(len(clips)))}
    assert 9 * len(views) == summary["frames"] >= 9 * len(clips) > 0
    for view in views:
        sample, player = samples[view["segment_id"][0]], view["player"][0]
        clip = dataset.episode(sample["episode_id"].item()).clip(view["tick"][0], 9, player, skip=2)
        assert view["tick"] == sample["ticks"].tolist()
        errors = abs(np.transpose(view["frames"], (0, 2, 3, 1))[:, None] - clip.frames[0]).mean((2, 3, 4))
        assert errors.diagonal().max() <= (0 if lossless else 8) and (errors.diagonal() < errors.min(1) + 0.1).all()
        if kind == "mira":
            moves = np.array(dataset.spec.vocabulary["move"])[clip.actions["move"][player]]
            assert [row[0] for row in view["keys"]] == np.isin(moves, ("n", "ne", "nw")).any(1).tolist()
        else:
            assert view["action"] == sample["own_actions"][..., :2].flatten(1).tolist()
            assert view["reward"] == sample["rewards"][0].tolist() and view["cameras"] == sample["cameras"][0].tolist()
            assert view["state_entities"] == sample["state_entities"].tolist()
        if player == sample["player"]:
            assert view["caption"] == sample["caption"] and view["keys"] == sample["keys"][0].tolist()
