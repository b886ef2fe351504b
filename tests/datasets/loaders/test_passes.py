"""What each pass over a loader gives, and to which rank."""

import itertools
import json
import pickle

import numpy as np
import pytest

from isoloom.datasets.loaders import ClipDataset, Loader
from isoloom.engine_bridge.errors import InputError
from support.painted_datasets import painted_dataset


@pytest.fixture(scope="module")
def painted(tmp_path_factory):
    return painted_dataset(tmp_path_factory.mktemp("painted"), shards=(3, 1, 2, 2, 1))


@pytest.fixture(scope="module")
def clips(painted):
    return ClipDataset(painted, 8, frames=False)


def ids(loader, batches=None):
    return [each for batch in itertools.islice(loader, batches) for each in batch["segment_id"].tolist()]


def whole(painted, split="train"):
    return sorted(segment.segment_id for segment in painted.segments(split=split))


def become(monkeypatch, rank, world_size):
    monkeypatch.setenv("RANK", str(rank))
    monkeypatch.setenv("WORLD_SIZE", str(world_size))


def test_a_loader_made_before_the_ranks_finds_its_own(painted, clips, monkeypatch):
    early, seen = Loader(clips, 2), []
    assert len(early) == 14
    for rank in range(2):
        copy = pickle.loads(pickle.dumps(early))
        become(monkeypatch, rank, 2)
        seen += ids(copy)
        assert len(copy) == 7 and copy.state_dict()["order"]["world_size"] == 2
    assert sorted(seen) == whole(painted)


def test_a_pass_after_one_that_was_left_is_the_whole_next_epoch(painted, clips):
    unbroken, left = Loader(clips, 2), Loader(clips, 2)
    epochs = [ids(unbroken) for _ in range(3)]
    assert [ids(left, 3), ids(left, 1), ids(left)] == [epochs[0][:6], epochs[1][:2], epochs[2]]
    assert epochs[0] != epochs[1] and sorted(epochs[2]) == whole(painted)


def test_set_epoch_starts_that_epoch_whole_even_after_a_part_of_it(clips):
    loader = Loader(clips, 2)
    loader.set_epoch(4)
    first = ids(loader)
    for _ in range(2):
        loader.set_epoch(4)
        assert ids(loader, 3) == first[:6]


@pytest.mark.parametrize(("split", "shuffle"), [("train", False), ("test", True), (["val", "test"], True)])
def test_every_validation_scores_the_same_samples(painted, split, shuffle):
    loader = Loader(ClipDataset(painted, 8, frames=False, split=split), 1, shuffle=shuffle)
    sanity, limited, full, again = ids(loader, 2), ids(loader, 3), ids(loader), ids(loader, 3)
    assert (sanity, limited, again) == (full[:2], full[:3], full[:3])
    assert sorted(full) == whole(painted, split)


@pytest.mark.parametrize("stops", [(1, 3), (2, None), (7, 6)])
def test_ranks_that_stopped_at_different_points_share_the_next_epoch(painted, clips, stops):
    ranks = [Loader(clips, 2, rank=rank, world_size=2) for rank in range(2)]
    for loader, stop in zip(ranks, stops, strict=True):
        ids(loader, stop)
    assert sorted(ids(ranks[0]) + ids(ranks[1])) == whole(painted)


def test_a_look_at_a_batch_leaves_the_pass_under_way_alone(clips):
    loader, seen = Loader(clips, 2), []
    for batch in loader:
        seen += batch["segment_id"].tolist()
        if len(seen) == 4:
            next(iter(loader))
    assert seen == ids(Loader(clips, 2)) and loader.epoch == 1


def test_a_position_resumes_one_pass_and_may_be_loaded_before_the_ranks_exist(clips, monkeypatch):
    unbroken, stopped = (Loader(clips, 2, rank=1, world_size=2) for _ in range(2))
    epochs, _ = [ids(unbroken), ids(unbroken)], ids(stopped, 3)
    resumed = Loader(clips, 2)
    resumed.load_state_dict(stopped.state_dict())
    assert resumed.state_dict() == stopped.state_dict()
    with pytest.raises(InputError, match="other world_size"):
        ids(resumed)
    become(monkeypatch, 1, 2)
    assert [ids(resumed, 1), ids(resumed)] == [epochs[0][6:8], epochs[1]]


def test_numpy_s_numbers_do_as_well_as_python_s(clips):
    loader = Loader(clips, np.int64(2), seed=np.int32(3), weights={"paint": np.float32(2)}, shuffle=np.True_)
    plain = Loader(clips, 2, seed=3, weights={"paint": 2})
    plain.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    assert ids(loader) == ids(plain)


@pytest.mark.parametrize(
    "change", [{"epoch": "1"}, {"batches_done": -1}, {"batches_done": 14}, {"order": None}, {"order": {}}]
)
def test_a_damaged_position_is_refused(clips, change):
    loader = Loader(clips, 2)
    with pytest.raises(InputError):
        loader.load_state_dict(loader.state_dict() | change)
    assert loader.state_dict() == Loader(clips, 2).state_dict()
