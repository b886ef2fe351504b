"""Anchors, clips beyond their segments, and what a clip has on request, each against the rows."""

import io
import json
import tarfile
from dataclasses import replace

import cv2
import datasets
import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

from isoloom.datasets.loaders import ClipDataset, Loader
from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.errors import InputError
from isoloom.pipeline.environments import REWARDS
from support.painted_datasets import painted_dataset
from support.painting_engine import PaintingEngine, read_paint
from support.small_datasets import run_cli, write_recipe

EXTRAS = ("cameras", "keys", "state", "rewards", "captions", "depth", "classes", "instances")
HITS = "SELECT episode_id, tick, entity_id FROM entities WHERE damage > 0"


@pytest.fixture(scope="module")
def dataset(small_dataset):
    return open_dataset(small_dataset)


def samples(clips, dataset):
    return [(each, dataset.segment(each["segment_id"].item())) for each in map(clips.__getitem__, range(len(clips)))]


@pytest.mark.parametrize(("length", "skip"), [(25, 1), (6, 3), (2, 1)])
def test_each_segment_gives_one_anchored_clip_that_holds_and_marks_its_moment(dataset, length, skip):
    clips = ClipDataset(dataset, length, skip=skip, anchor="moment", frames=False, split=None)
    found = samples(clips, dataset)
    assert sorted(segment.segment_id for _, segment in found) == sorted(s.segment_id for s in dataset.segments())
    for sample, segment in found:
        ticks = sample["ticks"].tolist()
        moments = [each for each in segment.episode.moments() if each.moment_id == segment.moment_id]
        held = {tick for each in moments for tick in range(each.start_tick, each.start_tick + each.ticks)}
        assert sample["moment"].tolist() == [not held.isdisjoint(range(tick, tick + skip)) for tick in ticks]
        wanted = held or set(range(segment.start_tick, segment.start_tick + segment.ticks))
        spanned = set(range(ticks[0], ticks[-1] + 1))
        assert wanted <= spanned or spanned <= wanted


def test_offsets_follow_the_seed_and_the_epoch_and_not_the_workers(dataset):
    clips = ClipDataset(dataset, 20, anchor="moment", frames=False, captions=True, scenario="wall_push")

    def starts(loader):
        return {b["segment_id"].item(): (b["ticks"][0, 0].item(), b["caption"][0]) for b in loader}

    loader = Loader(clips, 1, seed=3)
    first, second = starts(loader), starts(loader)
    assert all(first[key][0] != second[key][0] for key in first)
    assert starts(Loader(clips, 1, seed=3, num_workers=2, multiprocessing_context="fork")) == first
    assert starts(Loader(clips, 1, seed=4)) != first
    clips.set_epoch(1, seed=3)
    assert starts(torch.utils.data.DataLoader(clips)) == second


def test_a_situations_moments_anchor_the_clip_and_are_marked_wherever_the_player_sees_them(dataset, tmp_path):
    where = write_recipe(tmp_path, HITS, "hits.sql")
    found = samples(ClipDataset(dataset, 24, where=where, anchor="moment", frames=False, split=None), dataset)
    assert len(found) == len(list(dataset.segments(where=where))) > 5
    for sample, segment in found:
        record, ticks = segment.episode.record(), sample["ticks"].numpy()
        hurt = record.tables["entities"][record.tables["entities"]["damage"] > 0]
        seen = hurt["tick"][dataset.engine().visible(record, segment.player, hurt)]
        assert np.array_equal(sample["moment"], np.isin(ticks, seen))
        assert (abs(ticks[sample["moment"]] - segment.start_tick - 7.5) < 8).any()


@pytest.mark.parametrize("can_draw", [True, False])
def test_a_long_clip_reaches_into_the_episode_or_across_stored_neighbours(tmp_path, can_draw):
    engine = PaintingEngine()
    engine.spec = replace(engine.spec, abilities=replace(engine.spec.abilities, draw_from_state=can_draw))
    painted = painted_dataset(tmp_path, (1,), engine=engine)  # States 0 to 21, and segments at 0 and 8.
    found = samples(ClipDataset(painted, 16), painted)
    assert {(s.start_tick, each["ticks"][0].item()) for each, s in found} == {(0, 0), (8, 6 if can_draw else 0)}
    for sample, segment in found:
        assert [read_paint(frame.numpy())[1:] for frame in sample["frames"][0]] == [
            (tick, segment.player) for tick in sample["ticks"].tolist()
        ]
    with pytest.raises(InputError, match="length=22 .* clip_ticks = 30" if can_draw else "=16 .* segment_ticks = 30"):
        ClipDataset(painted, 30)


def test_cameras_keys_state_and_rewards_are_the_rows(dataset):
    extras = dict.fromkeys(EXTRAS[:4], True)
    clips = ClipDataset(dataset, 8, skip=2, views="all", split=None, scenario="full_roster_combat", **extras)
    names, rewarded = dataset.spec.vocabulary, 0
    for sample, segment in samples(clips, dataset):
        record = segment.episode.record()
        for step, tick in enumerate(sample["ticks"].tolist()):
            rows, table = record.at("entities", tick), sample["state_entities"][step].numpy()
            assert table[:, 0].sum() == len(rows)
            for column, name in enumerate(clips.state_fields["entities"][1:], 1):
                assert np.array_equal(table[rows["slot"], column], rows[name])
            for player in segment.episode.players:
                x, y = rows[rows["entity_id"] == player][["x", "y"]].item()
                assert sample["cameras"][player, step].tolist() == [
                    ((x - y) // 2 - 320) // 4,
                    ((x + y) // 4 - 280) // 4,
                ]
                keys = set()
                for _, entity, move, button, _ in record.between("actions", tick, tick + 2).tolist():
                    if entity == player:
                        arrows = {"n": "up", "e": "right", "s": "down", "w": "left"}
                        keys |= {arrows[each] for each in names["move"][move] if move} | {names["button"][button]}
                assert set(np.array(clips.key_names)[sample["keys"][player, step].numpy()]) == keys - {"none"}
                reward = 0
                for _, kind, source, target, _, _, amount, _, _ in record.between("events", tick, tick + 2).tolist():
                    gain, loss = {"hit": (amount / 100,) * 2, "death": (REWARDS["kills"], 2)}.get(
                        names["event"][kind], (0, 0)
                    )
                    reward += gain * (source == player) - loss * (target == player)
                assert sample["rewards"][player, step].item() == pytest.approx(reward, abs=1e-5)
                rewarded += bool(reward)
    assert rewarded


def test_a_run_ends_at_the_portal_and_is_cut_short_at_the_episodes_last_action(dataset):
    clips = ClipDataset(dataset, 16, frames=False, rewards=True, scenario="boss_portal", split=None)
    ends = np.zeros(2, int)
    for sample, segment in samples(clips, dataset):
        events = segment.episode.table("events").to_pylist()
        entered = np.isin(sample["ticks"], [each["tick"] for each in events if each["kind"] == "portal_entered"])
        assert np.array_equal(sample["terminated"][0], entered)
        assert np.array_equal(sample["truncated"][0], (sample["ticks"].numpy() == segment.episode.ticks - 1) & ~entered)
        ends += entered.sum(), sample["truncated"].sum()
    assert ends.all()


def test_a_crop_and_a_pad_keep_the_views_pixels_and_move_everything_alike(dataset):
    def sample(**options):
        return ClipDataset(dataset, 2, masks=True, cameras=True, depth=True, instances=True, **options)[0]

    whole, cropped, padded = sample(), sample(size=(120, 120), fit="crop"), sample(size=(160, 160), fit="pad")
    for name, fill in (("frames", 0), ("masks", -1), ("depth", 0), ("instances", -1)):
        assert torch.equal(cropped[name], whole[name][:, :, :, 20:140])
        assert torch.equal(padded[name][:, :, 20:140], whole[name])
        assert (padded[name][:, :, :20] == fill).all() and (padded[name][:, :, 140:] == fill).all()
    assert (cropped["cameras"] - whole["cameras"]).tolist() == [[[20, 0]] * 2]
    assert (padded["cameras"] - whole["cameras"]).tolist() == [[[0, -20]] * 2]
    assert torch.equal(sample(size=(80, 30), fit="crop")["frames"], sample(size=(80, 60))["frames"][:, :, 15:45])


def test_an_engine_that_declares_nothing_has_keys_and_state_and_says_what_it_lacks(tmp_path):
    painted = painted_dataset(tmp_path, (1,))
    clips = ClipDataset(painted, 4, keys=True, state=True)
    batch = next(iter(Loader(clips, 3)))
    moves = [painted.spec.vocabulary["move"][code] for code in batch["own_actions"][0, :, 0, 0]]
    assert [[clips.key_names[at] for at in row.nonzero()] for row in batch["keys"][0, 0]] == [
        [f"move={move}"] * (move != "none") for move in moves
    ]
    assert batch["state_entities"].shape[:3] == (3, 4, 2)
    for name in ("captions", "depth", "rewards"):
        with pytest.raises(InputError, match=f"gives no {name}.* It has cameras, keys, state"):
            ClipDataset(painted, 4, **{name: True})


def exported(out, kind):
    """Each clip's facts, arrays and first frame."""
    if kind == "huggingface":
        for row in pq.read_table(out / "test").to_pylist():
            yield row, row["npz"], row["frames"][0]["bytes"]
    for path in out.glob("test/*.tar"):
        with tarfile.open(path) as tar:
            files = {each.name: tar.extractfile(each).read() for each in tar}
        for key in {name.partition(".")[0] for name in files}:
            yield json.loads(files[f"{key}.json"]), files[f"{key}.npz"], files[f"{key}.00000.png"]
    for path in out.glob("test/*/*.json"):
        yield json.loads(path.read_text()), path.with_suffix(".npz").read_bytes(), None


@pytest.mark.parametrize("kind", ["webdataset", "mp4", "huggingface"])
def test_an_export_has_what_the_loader_gives(dataset, tmp_path, kind):
    chosen = {"anchor": "moment", "fit": "crop", "scenario": "whiffed_attack", "split": "test"}
    flags = [f"--{name}" for name in EXTRAS] + [f"--{name}={value}" for name, value in chosen.items()]
    flags += ["--length=19", "--size=48x48", "--lossless", "--workers=0"]
    run_cli("export", dataset.store.uri, "--format", kind, "--out", tmp_path / "out", *flags)
    clips = ClipDataset(dataset, 19, size=(48, 48), **chosen, **dict.fromkeys(EXTRAS, True))
    loaded, found = {s.segment_id: each for each, s in samples(clips, dataset)}, list(exported(tmp_path / "out", kind))
    assert len(found) == len(loaded) > 0
    for facts, arrays, image in found:
        sample, arrays = loaded[int(facts["segment_id"])], dict(np.load(io.BytesIO(arrays)))
        assert (facts["caption"], facts["phrases"]) == (sample["caption"], json.loads(sample["phrases"]))
        assert len(arrays) == 6
        for name in ("ticks", "moment", "cameras", "keys", "rewards", "terminated", "truncated", *arrays):
            assert np.array_equal(np.squeeze((facts | arrays)[name]), sample[name].squeeze())
        if image:
            assert np.array_equal(cv2.imdecode(np.frombuffer(image, np.uint8), 1)[..., ::-1], sample["frames"][0, 0])
    assert json.loads((tmp_path / "out/export.json").read_text())["class_names"] == list(clips.class_names)
    (rows,) = datasets.load_dataset(str(tmp_path / "out"), cache_dir=str(tmp_path / "cache")).values()
    row = next(iter(rows.cast_column("video", datasets.Video(decode=False)) if kind == "mp4" else rows))
    assert row.get("json", row)["caption"] in [sample["caption"] for sample in loaded.values()]
