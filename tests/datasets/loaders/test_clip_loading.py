import itertools
import json
from collections import Counter

import numpy as np
import pytest
import torch

from isoloom.datasets.loaders import ClipDataset, Loader, clip_source
from isoloom.datasets.reader import DamagedFileError, open_dataset
from isoloom.datasets.reading.episode import Shard
from isoloom.engine_bridge.errors import InputError
from support.painted_datasets import painted_dataset
from support.painting_engine import mark_of, read_paint


@pytest.fixture(scope="module")
def painted(tmp_path_factory):
    return painted_dataset(tmp_path_factory.mktemp("painted"), shards=(3, 1, 2, 2, 1))


def keys(batches):
    """(dataset, segment, first tick) of each clip."""
    columns = ((batch["dataset"], batch["segment_id"], batch["ticks"][:, 0]) for batch in batches)
    return [key for each in columns for key in zip(*(column.tolist() for column in each), strict=True)]


def every_clip(dataset, offsets=(0, 4), number=0, **filters):
    return sorted(
        (number, each.segment_id, each.start_tick + offset)
        for each in dataset.segments(**filters)
        for offset in offsets
    )


def assert_aligned(dataset, batch, skip=1):
    for row, episode_id in enumerate(batch["episode_id"].tolist()):
        episode, ticks, player = dataset.episode(episode_id), batch["ticks"][row].tolist(), batch["player"][row].item()
        assert [read_paint(frame.numpy()) for frame in batch["frames"][row, 0]] == [
            (mark_of(episode.seed), t, player) for t in ticks
        ]
        moves = episode.rows("actions")["move"].reshape(-1, 2).T[:, ticks[0] : ticks[-1] + skip]
        assert np.array_equal(batch["actions"][row, :2].flatten(1), moves)
        assert np.array_equal(batch["own_actions"][row].flatten(), moves[player])


@pytest.mark.parametrize("frames", ["stored", "on-demand"])
def test_frames_and_all_players_actions_are_aligned_with_skipped_ticks(tmp_path, frames):
    dataset = painted_dataset(tmp_path, frames=frames)
    clips = ClipDataset(dataset.store.uri, 3, skip=2, split=None)
    batches = list(Loader(clips, 5))
    assert batches[0]["frames"].shape == (5, 1, 3, 12, 32, 3) and batches[0]["frames"].dtype == torch.uint8
    assert sorted(keys(batches)) == every_clip(dataset, offsets=(0, 3))
    for batch in batches:
        assert_aligned(dataset, batch, skip=2)
        assert batch["acted"][:, :2].all() and not batch["acted"][:, 2:].any()


@pytest.mark.parametrize("shards", [(4,), (2, 1, 2), (1, 1, 2, 1, 1)])
def test_two_ranks_of_two_workers_take_equal_steps_over_disjoint_samples(tmp_path, shards):
    dataset = painted_dataset(tmp_path, shards=shards)
    clips = ClipDataset(dataset, 4, split=None)
    options = {"world_size": 2, "num_workers": 2, "multiprocessing_context": "fork"}
    loaders = [Loader(clips, 3, rank=rank, **options) for rank in range(2)]
    first, second = map(list, loaders)
    assert len(first) == len(second) == len(loaders[0])
    assert sorted(keys(first) + keys(second)) == every_clip(dataset)


def test_spawned_persistent_workers_give_the_in_process_order_epoch_after_epoch(painted):
    clips = ClipDataset(painted, 4)
    alone = Loader(clips, 6, seed=5)
    spawned = Loader(clips, 6, seed=5, num_workers=2, multiprocessing_context="spawn", persistent_workers=True)
    epochs = [keys(alone), keys(alone)]
    assert [keys(spawned), keys(spawned)] == epochs
    assert epochs[0] != epochs[1]
    assert sorted(epochs[0]) == sorted(epochs[1]) == every_clip(painted, split="train")


def test_batches_mix_shards(painted):
    shard_of = {episode.episode_id: episode.shard.name for episode in painted.episodes()}
    batches = list(Loader(ClipDataset(painted, 4), 14))
    assert all(len({shard_of[each] for each in batch["episode_id"].tolist()}) > 1 for batch in batches)


def test_three_stops_give_the_order_of_an_unbroken_run(painted):
    def fresh(workers):
        return Loader(ClipDataset(painted, 4), 4, seed=2, buffer_mb=2, num_workers=workers)

    def endless(loader):
        return itertools.chain.from_iterable(itertools.repeat(loader))

    length = len(fresh(0))
    unbroken = keys(itertools.islice(endless(fresh(0)), 2 * length))
    broken, state = [], fresh(0).state_dict()
    for workers, steps in ((2, 3), (0, 4), (1, length - 7), (2, length)):
        loader = fresh(workers)
        loader.load_state_dict(json.loads(json.dumps(state)))
        loader.set_epoch(loader.epoch)
        broken += keys(itertools.islice(endless(loader), steps))
        state = loader.state_dict()
    assert broken == unbroken


def test_a_position_saved_for_another_order_is_refused(painted):
    state = Loader(ClipDataset(painted, 4), 4).state_dict()
    with pytest.raises(InputError, match="other data, batch_size"):
        Loader(ClipDataset(painted, 2), 8).load_state_dict(state)
    with pytest.raises(InputError, match="upgrade"):
        Loader(ClipDataset(painted, 4), 4).load_state_dict(state | {"version": 2})


def test_loading_leaves_the_training_run_s_random_numbers_alone(painted):
    before = torch.get_rng_state()
    next(iter(Loader(ClipDataset(painted, 4), 4)))
    assert torch.equal(torch.get_rng_state(), before)


def test_clips_never_cross_an_episode_s_end_and_short_ones_are_counted(tmp_path):
    datasets = [painted_dataset(tmp_path / str(ticks), (1,), ticks, ticks) for ticks in (6, 8, 10)]
    with pytest.warns(UserWarning, match="2 segments are left out"):
        clips = ClipDataset(datasets, 8)
    assert clips.short_segments == 2
    batches = list(Loader(clips, 1))
    assert Counter((number, tick) for number, _, tick in keys(batches)) == {(1, 0): 2, (2, 2): 2}
    for batch in batches:
        assert_aligned(datasets[batch["dataset"]], batch)


def test_all_views_of_a_group_make_one_sample(painted):
    clips = ClipDataset(painted, 8, views="all", seats=2, masks=True, stratum="colour=red")
    assert len(clips) == len({segment.group_id for segment in painted.segments(split="train", stratum="colour=red")})
    sample = clips[-1]
    assert [read_paint(view[3].numpy())[1:] for view in sample["frames"]] == [
        (sample["ticks"][3], 0),
        (sample["ticks"][3], 1),
    ]
    assert [set(view.unique().tolist()) for view in sample["masks"]] == [{-1, 1}, {-1, 0}]


def test_a_plain_dataloader_indexes_every_clip(painted):
    batches = list(torch.utils.data.DataLoader(ClipDataset(painted, 4, event="blocked"), batch_size=4, shuffle=True))
    assert sorted(keys(batches)) == every_clip(painted, split="train", event="blocked")
    assert_aligned(painted, batches[0])


def test_local_and_s3_datasets_stream_together(painted, s3_uri):
    remote = painted_dataset(s3_uri, shards=(2, 3, 7))
    batches = list(
        Loader(ClipDataset([painted, s3_uri], 4, split=None), 8, num_workers=2, multiprocessing_context="fork")
    )
    local = every_clip(painted)
    added = [key for key in every_clip(remote, number=1) if (0, *key[1:]) not in local]
    assert added and sorted(keys(batches)) == local + added
    assert_aligned(remote, batches[0])


def test_a_damaged_frame_file_stops_the_epoch(tmp_path):
    dataset = painted_dataset(tmp_path)
    file = next((tmp_path / "frames").iterdir())
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(DamagedFileError, match=file.name):
        list(Loader(ClipDataset(dataset, 4, split=None), 4))


def test_datasets_of_two_sizes_need_one_size(painted, tmp_path):
    wide = painted_dataset(tmp_path, size=(64, 12))
    with pytest.raises(InputError, match="Give one `size`"):
        ClipDataset([painted, wide], 4)
    assert ClipDataset([painted, wide], 4, size=(16, 6))[-1]["frames"].shape == (1, 4, 6, 16, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"length": 23}, "episodes are too short"),
        ({"anchor": "start"}, "give 'moment'"),
        ({"anchor": "moment", "stride": 2}, "no `stride`"),
        ({"fit": "crops"}, "Did you mean 'crop'"),
        ({"depth": "false"}, "True or False"),
        ({"length": 0}, "`length` must be"),
        ({"scenario": "piant"}, "Did you mean 'paint'"),
        ({"split": "tarin"}, "Did you mean 'train'"),
        ({"split": "val"}, "No clips"),
        ({"views": "both"}, "'own' or 'all'"),
        ({"size": 64}, "width, height"),
    ],
)
def test_bad_options_name_their_cause(painted, options, message):
    with pytest.raises(InputError, match=message):
        ClipDataset(painted, **{"length": 4} | options)


def test_a_path_for_a_dataset_and_half_a_saved_position_are_refused(small_dataset):
    with pytest.raises(InputError, match=r"Loader\(ClipDataset\(data\)"):
        Loader("data", 4)
    with pytest.raises(InputError, match="loader state"):
        Loader(ClipDataset(small_dataset, split=None), 4).load_state_dict({"version": 1})


@pytest.mark.parametrize("buffer_mb", [256, 4])
def test_an_epoch_of_on_demand_clips_decodes_each_shards_state_once(tmp_path, monkeypatch, buffer_mb):
    dataset = painted_dataset(tmp_path, shards=(3,) * 6, frames="on-demand")
    reads, read_rows = Counter(), Shard._read_rows

    def counted(shard, table, groups):
        reads[shard.name, table] += 1
        return read_rows(shard, table, groups)

    monkeypatch.setattr(Shard, "_read_rows", counted)
    monkeypatch.setattr(clip_source, "CACHE_BYTES", 0)
    clips = ClipDataset(open_dataset(tmp_path, cache_bytes=1), 4, split=None)
    assert sorted(keys(Loader(clips, 2, buffer_mb=buffer_mb))) == every_clip(dataset)
    assert set(reads.values()) == {1}
