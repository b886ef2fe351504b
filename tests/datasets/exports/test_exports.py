import itertools
import json
import shutil
from dataclasses import replace

import av
import datasets
import numpy as np
import pandas as pd
import pytest
import webdataset
from huggingface_hub import DatasetCard

from isoloom.datasets.exports import export
from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.store import Store
from support.arenas import arena, default_engine, press
from support.browser_readers import through_javascript
from support.painted_datasets import begin_painted, painted_dataset, painted_episode, write_painted_shard
from support.painting_engine import PaintingEngine, mark_of, read_paint
from support.recorded_datasets import episode_of, recorded_dataset
from support.small_datasets import run_cli, write_recipe

FORMATS = ("webdataset", "mp4", "huggingface")
IDS = ("episode_id", "segment_id", "group_id")


def with_numbers(facts):
    return facts | {name: int(facts[name]) for name in IDS}


def read_webdataset(out):
    tars = sorted(map(str, out.glob("*/*.tar")))
    for sample in webdataset.WebDataset(tars, shardshuffle=False).decode("rgb8"):
        yield [sample[key] for key in sorted(sample) if key[0].isdigit()], with_numbers(sample["json"])


def read_mp4(out):
    for path in sorted(out.glob("*/*/*.mp4")):
        facts = json.loads(path.with_suffix(".json").read_text())
        with av.open(str(path)) as video:
            frames = list(video.decode(video=0))
        assert [frame.pts * frame.time_base * 30 for frame in frames] == [t - facts["ticks"][0] for t in facts["ticks"]]
        yield [frame.to_ndarray(format="rgb24") for frame in frames], with_numbers(facts)


def frames_and_facts(row):
    if "video" in row:
        with av.open(row.pop("video")["path"]) as video:
            return [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)], with_numbers(row)
    if "json" in row:
        images = [row[name] for name in sorted(row) if name[0].isdigit() and row[name] is not None]
        return list(map(np.asarray, images)), with_numbers(row["json"])
    return list(map(np.asarray, row.pop("frames"))), row


def read_huggingface(out, **options):
    """Any of the formats. Decoding a video would take torchcodec, so PyAV does that."""
    for split, rows in datasets.load_dataset(str(out), cache_dir=str(out.parent / "cache"), **options).items():
        for row in rows.cast_column("video", datasets.Video(decode=False)) if "video" in rows.features else rows:
            frames, facts = frames_and_facts(row)
            assert facts["split"] == split
            yield frames, facts


READERS = dict(zip(FORMATS, (read_webdataset, read_mp4, read_huggingface), strict=True))


@pytest.fixture(scope="module")
def painted(tmp_path_factory):
    return painted_dataset(tmp_path_factory.mktemp("painted"))


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    """Segments of 4, 12 and 8 ticks. The first shard and the test split have none of the longest."""
    store, manifest = begin_painted(tmp_path_factory.mktemp("uneven"))
    for lengths in ({0: 4}, {1: 12, 2: 8, 3: 4}):
        write_painted_shard(store, manifest, [painted_episode(index, 12, ticks) for index, ticks in lengths.items()])
    return open_dataset(store)


def run_export(dataset, kind, out, *options, status=0):
    data = getattr(dataset, "store", dataset).uri
    return run_cli("export", data, "--format", kind, "--out", out, "--workers", 0, "--json", *options, status=status)


def files_in(out):
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in out.rglob("*") if path.is_file()}


def assert_aligned(dataset, clips, skip=1):
    episodes = {episode.episode_id: episode for episode in dataset.episodes()}
    for frames, facts in clips:
        episode, ticks = episodes[facts["episode_id"]], facts["ticks"]
        assert [read_paint(frame) for frame in frames] == [(mark_of(episode.seed), t, facts["player"]) for t in ticks]
        moves = episode.rows("actions")["move"].reshape(-1, 2).T[:, ticks[0] : ticks[-1] + skip].tolist()
        assert [each["move"] for each in facts["all_actions"]] == moves
        assert facts["actions"]["move"] == moves[facts["player"]]


@pytest.mark.parametrize("kind", FORMATS)
def test_its_own_library_reads_every_segment_back_with_frames_and_actions_aligned(painted, tmp_path, kind):
    summary = run_export(painted, kind, tmp_path / "out", "--lossless").json
    clips, segments = list(READERS[kind](tmp_path / "out")), {each.segment_id: each for each in painted.segments()}
    assert sorted(facts["segment_id"] for _, facts in clips) == sorted(segments)
    assert (summary["clips"], summary["frames"]) == (len(segments), 8 * len(segments))
    assert_aligned(painted, clips)
    assert all(np.array_equal(frames, segments[facts["segment_id"]].clip().frames[0]) for frames, facts in clips)


@pytest.mark.parametrize(("streaming", "skip"), [(False, 1), (True, 3)])
@pytest.mark.parametrize("kind", FORMATS)
def test_hugging_face_loads_clips_of_mixed_lengths_whole(uneven, tmp_path, kind, streaming, skip):
    run_export(uneven, kind, tmp_path / "out", "--lossless", "--skip", skip)
    clips = list(read_huggingface(tmp_path / "out", streaming=streaming))
    expected = [(each.segment_id, len(range(0, each.ticks, skip))) for each in uneven.segments()]
    assert sorted((facts["segment_id"], len(frames)) for frames, facts in clips) == sorted(expected)
    assert_aligned(uneven, clips, skip)


def test_hugging_face_loads_a_split_s_tars_whole_with_no_card(uneven, tmp_path):
    run_export(uneven, "webdataset", tmp_path / "out")
    rows = datasets.load_dataset("webdataset", data_files=f"{tmp_path}/out/train/*.tar", cache_dir=tmp_path / "cache")
    lengths = [len(frames_and_facts(row)[0]) for row in rows["train"]]
    assert sorted(lengths) == sorted(each.ticks for each in uneven.segments(split="train"))


def test_javascript_and_pandas_read_every_id_as_it_is(painted, page, tmp_path):
    for kind in FORMATS:
        run_export(painted, kind, tmp_path / kind, "--split", "train")
    ids = sorted([getattr(each, name) for name in IDS] for each in painted.segments(split="train"))
    index, tars = tmp_path / "mp4/train/metadata.jsonl", list(map(str, tmp_path.glob("webdataset/train/*.tar")))
    for texts in (
        index.read_text().splitlines(),
        [path.read_text() for path in tmp_path.glob("mp4/train/*/*.json")],
        [sample["json"].decode() for sample in webdataset.WebDataset(tars, shardshuffle=False)],
    ):
        parsed = json.loads(through_javascript(page, f"[{','.join(texts)}]"))
        assert sorted([int(facts[name]) for name in IDS] for facts in parsed) == ids
    for table in (pd.read_json(index, lines=True), pd.read_parquet(tmp_path / "huggingface/train")):
        assert sorted(table[list(IDS)].map(int).to_numpy().tolist()) == ids


@pytest.mark.parametrize("kind", FORMATS)
def test_lossy_resized_frames_show_each_step_after_its_action(tmp_path, kind):
    session = arena()
    session.load_map(default_engine().pool_map("train", "meadow", 0))
    session.start_match(["archer"], ["aggressive"], population=0)
    for tick in range(12):
        press(session, 0, move=("none", "e", "none", "w")[tick % 4])
    dataset = recorded_dataset(tmp_path / "data", [[episode_of(0, session.record(), [(0, 0, 12)])]])
    run_export(dataset, kind, tmp_path / "out", "--size", "320x240")
    ((frames, facts),) = READERS[kind](tmp_path / "out")
    truth, frames = dataset.episode(0).clip(0, 12, size=(320, 240)).frames[0].astype(int), np.array(frames, int)
    assert np.abs(frames - truth).mean() < 5
    changes = np.abs(np.diff(frames, axis=0)).mean(axis=(1, 2, 3))
    assert (changes > changes.max() / 2).tolist() == [move != 0 for move in facts["actions"]["move"][:-1]]


def test_first_and_last_frames_of_200_odd_length_episodes_are_right(tmp_path):
    store, manifest = begin_painted(tmp_path / "data")
    episodes = [painted_episode(index, 3 + index % 20 * 2, 2 + index % 20 * 2) for index in range(200)]
    write_painted_shard(store, manifest, [replace(episode, segments=episode.segments[:1]) for episode in episodes])
    run_export(store, "mp4", tmp_path / "out", "--lossless")
    ends = {
        facts["episode_id"]: [read_paint(frames[0]), read_paint(frames[-1])]
        for frames, facts in read_mp4(tmp_path / "out")
    }
    marks = {each.episode_id: (mark_of(each.seed), each.record.ticks) for each in episodes}
    assert ends == {key: [(mark, 0, 0), (mark, ticks - 2, 0)] for key, (mark, ticks) in marks.items()}


@pytest.mark.parametrize("kind", FORMATS)
def test_filters_and_shorter_clips_with_skipped_frames(painted, tmp_path, kind, monkeypatch):
    monkeypatch.setattr(export, "FILE_PIXELS", 5 * 32 * 12)
    filters = {"scenario": "paint", "split": "train", "stratum": "colour=red"}
    options = [text for name, value in filters.items() for text in (f"--{name}", value)]
    run_export(painted, kind, tmp_path / "out", "--lossless", "--length", 2, "--skip", 3, *options)
    clips = list(READERS[kind](tmp_path / "out"))
    expected = [
        (s.segment_id, [s.start_tick + at, s.start_tick + at + 3]) for s in painted.segments(**filters) for at in (0, 4)
    ]
    assert sorted((facts["segment_id"], facts["ticks"]) for _, facts in clips) == sorted(expected)
    assert_aligned(painted, clips, skip=3)


def test_a_clip_one_frame_shorter_than_its_segment_comes_once_and_ends_with_it(painted, tmp_path):
    run_export(painted, "webdataset", tmp_path / "out", "--length", 7)
    ends = sorted((facts["segment_id"], facts["ticks"][-1]) for _, facts in read_webdataset(tmp_path / "out"))
    assert ends == sorted((each.segment_id, each.start_tick + 7) for each in painted.segments())


GROWING = """
resolution = [32, 24]
map_pool = 2
corpora = []
frames = "on-demand"
[[mix]]
scenario = "full_roster_combat"
segments = 3
segment_ticks = 4
[[mix]]
scenario = "solo_movement"
segments = 2
segment_ticks = 8
"""


def capture(folder, recipe, *options):
    run_cli("capture", write_recipe(folder.parent, recipe), "--out", folder, "--workers", 0, *options)
    return open_dataset(folder)


def test_a_length_that_would_drop_a_scenario_is_refused(tmp_path):
    dataset = capture(tmp_path / "data", f"{GROWING}clip_ticks = 400")
    message = run_export(dataset, "mp4", tmp_path / "out", "--length", 5, "--skip", 99, status=2).stderr
    assert "1 of 2 scenarios: full_roster_combat (" in message and "--scenario solo_movement" in message
    assert not (tmp_path / "out").exists()
    options = "--length", 5, "--skip", 99, "--scenario", "solo_movement"
    assert run_export(dataset, "mp4", tmp_path / "out", *options).json["clips"] == 2


@pytest.mark.parametrize("kind", FORMATS)
def test_a_dataset_that_moved_and_then_grew_gives_what_a_new_export_would(tmp_path, kind):
    run_export(capture(tmp_path / "data", GROWING), kind, tmp_path / "out")
    moved = (tmp_path / "data").rename(tmp_path / "moved")
    assert "Keeping 2 of 2 shards" in run_export(open_dataset(moved), kind, tmp_path / "out").stderr
    longer = '[[mix]]\nname = "longer"\nscenario = "solo_movement"\nsegments = 1\nsegment_ticks = 12'
    grown = capture(moved, GROWING + longer, "--scale", 3)
    for out in ("out", "new"):
        run_export(grown, kind, tmp_path / out)
    assert files_in(tmp_path / "out") == files_in(tmp_path / "new")


def test_clips_that_a_dataset_lacks_stay_until_their_owner_deletes_them(tmp_path):
    out, shorter = tmp_path / "out", GROWING.replace("segment_ticks = 8", "segment_ticks = 6")
    run_export(capture(tmp_path / "data", GROWING), "mp4", out)
    before = files_in(out)
    smaller = capture(tmp_path / "smaller", GROWING.replace("segments = 2", "segments = 1"))
    replaced = capture(tmp_path / "data", shorter, "--replace", "solo_movement")
    for dataset in (smaller, replaced):
        assert "delete what has 'solo_movement-' in its name" in run_export(dataset, "mp4", out, status=2).stderr
        assert files_in(out) == before
    for folder in out.glob("*/*solo_movement-*"):
        shutil.rmtree(folder)
    for each in (out, tmp_path / "new"):
        run_export(replaced, "mp4", each)
    assert files_in(out) == files_in(tmp_path / "new")


def test_a_publisher_s_edits_to_the_card_are_never_lost(tmp_path):
    store, manifest = begin_painted(tmp_path / "data")
    write_painted_shard(store, manifest, [painted_episode(0)])
    run_export(store, "huggingface", tmp_path / "out")
    card = tmp_path / "out/README.md"
    card.write_text(edited := card.read_text() + "My licence")
    run_export(store, "huggingface", tmp_path / "out")
    assert card.read_text() == edited
    write_painted_shard(store, manifest, [painted_episode(3)])
    warning = run_export(store, "huggingface", tmp_path / "out").stderr
    (copy,) = card.parent.glob("README.*.md")
    assert copy.read_text() == edited and copy.name in warning
    assert {facts["split"] for _, facts in read_huggingface(tmp_path / "out")} == {"train", "test"}


@pytest.mark.parametrize("kind", FORMATS)
def test_a_second_run_redoes_only_what_is_missing_or_cut_short(painted, tmp_path, kind):
    out = tmp_path / "out"
    run_export(painted, kind, out)
    whole = files_in(out)
    first, second, third = (next(p for p in out.glob("t*/**/*.*") if each.name in str(p)) for each in painted.shards)
    first.unlink()
    second.write_bytes(b"cut short")
    untouched = third.stat().st_mtime_ns
    assert "Keeping 1 of 3 shards" in run_export(painted, kind, out).stderr
    assert files_in(out) == whole
    assert third.stat().st_mtime_ns == untouched


def test_an_export_follows_its_dataset_s_growth(tmp_path):
    store, manifest = begin_painted(tmp_path / "data")
    write_painted_shard(store, manifest, [painted_episode(0)])
    assert "incomplete" in run_export(store, "webdataset", tmp_path / "out").stderr
    write_painted_shard(store, manifest, [painted_episode(0), painted_episode(1)])
    run_export(store, "webdataset", tmp_path / "out")
    ids = [facts["segment_id"] for _, facts in read_webdataset(tmp_path / "out")]
    assert len(ids) == len(set(ids)) == 8


def test_an_export_that_stops_at_any_write_is_finished_by_the_same_command(tmp_path, monkeypatch):
    store, manifest = begin_painted(tmp_path / "data")
    write_painted_shard(store, manifest, [painted_episode(0, ticks=8)])
    run_export(store, "mp4", tmp_path / "small")
    write_painted_shard(store, manifest, [painted_episode(index, ticks=8) for index in (0, 1, 2, 3)])
    run_export(store, "mp4", tmp_path / "whole")
    write_all, allowed = Store.write_all, []

    def until_stopped(store, files):
        if not allowed:
            raise KeyboardInterrupt
        allowed.pop()
        write_all(store, files)

    for writes in itertools.count(1):
        out, allowed[:] = shutil.copytree(tmp_path / "small", tmp_path / str(writes)), range(writes)
        with monkeypatch.context() as patch:
            patch.setattr(Store, "write_all", until_stopped)
            if run_export(store, "mp4", out, status=None).status == 0:
                break
        assert not json.loads((out / "export.json").read_text())["complete"]
        run_export(store, "mp4", out)
        assert files_in(out) == files_in(tmp_path / "whole")
    assert writes > 6


@pytest.mark.parametrize(("kind", "workers"), [("webdataset", 1), ("mp4", 0), ("lerobot", 0)])
def test_workers_export_from_s3_to_s3_what_one_process_writes_to_disk(s3_server, s3_uri, tmp_path, kind, workers):
    painted_dataset(s3_uri)
    target = s3_server.uri(f"export-{tmp_path.name}")
    run_cli("export", s3_uri, "--format", kind, "--out", tmp_path / "out", "--workers", 0)
    ran = run_cli("export", s3_uri, "--format", kind, "--out", target, "--workers", workers)
    assert {key: Store(target).read(key) for key in Store(target).list()} == files_in(tmp_path / "out")
    secret = s3_server.environment["AWS_SECRET_ACCESS_KEY"]
    assert secret not in ran.stdout + ran.stderr + (tmp_path / "out/export.json").read_text()


def test_the_card_lists_the_splits_and_keeps_a_scenario_s_name_as_text(tmp_path):
    store, manifest = begin_painted(tmp_path / "data")
    episode = painted_episode(0)
    write_painted_shard(store, manifest, [replace(episode, scenario="<script>|[a](b)\n# x_y")])
    run_export(store, "huggingface", tmp_path / "out")
    card = DatasetCard.load(tmp_path / "out/README.md")
    assert card.data["configs"][0]["data_files"] == [{"split": "train", "path": ["train/*.parquet"]}]
    assert "| train | &#60;script&#62;&#124;&#91;a&#93;&#40;b&#41;&#10;&#35; x_y | 4 |" in card.text
    assert "| move | none, left, right |" in card.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--scenario", "piant"], "Did you mean 'paint'"),
        (["--split", "val"], "No clips match"),
        (["--length", 23], "Give --length 22 or less"),
        (["--anchor", "moment"], "give --length too"),
        (["--depth"], "gives no depth"),
        (["--size", "31x12"], "even width and height"),
        (["--size", "0x0"], "sides are 1 to"),
        (["--size", "big"], "as in 320x240"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_written(painted, tmp_path, options, message):
    ran = run_export(painted, "mp4", tmp_path / "out", *options, status=2)
    assert message in ran.stderr
    assert not (tmp_path / "out").exists()


def test_a_folder_that_holds_anything_else_is_left_as_it_is(painted, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/export.json").write_text("mine")
    other = painted_dataset(tmp_path / "other", segment_ticks=6)
    run_export(painted, "mp4", tmp_path / "out")
    before = files_in(tmp_path)
    for dataset, out, options, message in (
        (painted, "notes", [], "holds something else"),
        (painted, "notes/export.json", [], "is a file"),
        (painted, "out", ["--skip", 2], "skip was 1 and is now 2"),
        (other, "out", [], "of another dataset"),
        (other, "other/clips", [], "inside the dataset"),
    ):
        assert message in run_export(dataset, "mp4", tmp_path / out, *options, status=2).stderr
    assert files_in(tmp_path) == before


def test_clips_of_the_same_rows_in_other_art_are_not_kept(tmp_path):
    class Repainted(PaintingEngine):
        def make_art(self):
            return super().make_art()[::-1]

    command = ("export", tmp_path / "data", "--format", "webdataset", "--out", tmp_path / "out", "--workers", 0)
    painted_dataset(tmp_path / "data", shards=[1], frames="on-demand")
    run_cli(*command)
    shutil.rmtree(tmp_path / "data")
    painted_dataset(tmp_path / "data", shards=[1], frames="on-demand", engine=Repainted())
    assert "another dataset" in run_cli(*command, status=2).stderr
