"""Lists of datasets: which may be mixed, and that what they share comes once."""

import shutil
from collections import Counter
from dataclasses import replace

import pytest
import torch

from isoloom.datasets.loaders import ClipDataset, Loader, RendererDataset, SimulatorDataset
from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.manifest import write_manifest
from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.protocol import EngineOptions
from support.arenas import match
from support.recorded_datasets import episode_of, recorded_dataset, tokenized
from support.small_datasets import run_cli, write_recipe
from support.tiled_maps import write_map

KINDS = {
    "clips": lambda data, **options: ClipDataset(data, 4, frames=False, **options),
    "all views": lambda data, **options: ClipDataset(data, 4, size=(16, 12), views="all", **options),
    "simulator": SimulatorDataset,
    "renderer": lambda data, **options: RendererDataset(data, frames=False, **options),
}
CUTS = [(0, 10, 8), (1, 10, 8), (1, 30, 4)]


def with_corpora(folder, shards):
    dataset = recorded_dataset(folder, shards)
    for kind in ("simulator", "renderer"):
        tokenized(dataset, kind)
    return dataset


@pytest.fixture(scope="module")
def monday(tmp_path_factory):
    episodes = [episode_of(index, match(index, 40), CUTS[: 1 if index == 2 else 3]) for index in range(3)]
    return with_corpora(tmp_path_factory.mktemp("monday"), [episodes[:1], episodes[1:]])


@pytest.fixture(scope="module")
def tuesday(tmp_path_factory):
    """Its first shard is Monday's. Episode 1 is played for longer, 2 has more segments, and 3 is new."""
    episodes = [episode_of(index, match(index, 50 if index == 1 else 40), CUTS) for index in range(4)]
    return with_corpora(tmp_path_factory.mktemp("tuesday"), [episodes[:1], episodes[1:]])


def contents(samples):
    """Each sample as bytes, without what only says where it is stored."""
    left_out = ("dataset", "segment_id", "player", "own_actions")
    return Counter(
        b"".join(values.numpy().tobytes() for name, values in sample.items() if name not in left_out)
        + (sample["player"].numpy().tobytes() if "player" in sample and "frames" not in sample else b"")
        for sample in samples
    )


def streamed(dataset):
    ranks = [Loader(dataset, 5, rank=rank, world_size=2) for rank in range(2)]
    batches = [batch for loader in ranks for batch in loader]
    return [{name: batch[name][row] for name in batch} for batch in batches for row in range(len(batch["dataset"]))]


@pytest.mark.parametrize("kind", KINDS)
def test_what_datasets_share_comes_once_and_nothing_else_is_lost(monday, tuesday, kind):
    make = KINDS[kind]
    apart = contents(make(monday)) + contents(make(tuesday))
    assert set(apart.values()) == {1, 2}
    for data in ([monday, tuesday], [tuesday, monday], [monday.store.uri, monday.store.uri, tuesday, tuesday]):
        together = make(data)
        assert contents(together) == contents(streamed(together)) == dict.fromkeys(apart, 1)


@pytest.mark.parametrize("kind", KINDS)
def test_other_play_under_the_same_ids_is_kept(monday, tmp_path, kind):
    other = with_corpora(tmp_path, [[episode_of(index, match(index + 1, 40), CUTS) for index in range(2)]])
    make = KINDS[kind]
    assert len(make([monday, other])) == len(make(monday)) + len(make(other))


def test_a_copy_without_frames_does_not_hide_the_one_with_them(monday, tmp_path):
    bare = relabelled(monday, tmp_path, frames="none")
    assert len(ClipDataset([bare, monday], 4)) == len(ClipDataset(monday, 4))


def relabelled(dataset, folder, **changes):
    copy = open_dataset(shutil.copytree(dataset.store.uri, folder / "copy"))
    write_manifest(copy.store, replace(copy.manifest, **changes))
    return open_dataset(copy.store)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        (
            {"engine_options": EngineOptions(rules={"kinds": {"mage": {"hp": 7}}})},
            "rules.kinds.mage.hp: unset against 7",
        ),
        ({"engine_options": EngineOptions(holdout_environment="caldera")}, "holdout_environment: unset"),
        ({"engine_options": EngineOptions(learned={"simulator": "1f"})}, "learned.simulator"),
        ({"art_digest": "0" * 64}, "art: "),
    ],
)
def test_other_rules_art_or_maps_are_mixed_only_when_asked(monday, tuesday, tmp_path, changes, named):
    other = relabelled(tuesday, tmp_path, **changes)
    for make in KINDS.values():
        with pytest.raises(InputError, match=f"{named}.*allow_mismatch=True"):
            make([monday, other])
        assert make([monday, other], allow_mismatch=True)[-1]["dataset"] == torch.tensor(1)


def test_other_art_makes_other_frames_of_the_same_play_and_another_seed_needs_no_asking(monday, tmp_path):
    repainted = [monday, relabelled(monday, tmp_path / "art", art_digest="0" * 64)]
    assert len(ClipDataset(repainted, 4, allow_mismatch=True)) == 2 * len(ClipDataset(monday, 4))
    assert len(SimulatorDataset(repainted, allow_mismatch=True)) == len(SimulatorDataset(monday))
    assert len(ClipDataset([monday, relabelled(monday, tmp_path, engine_options=EngineOptions(seed=9))], 4))


@pytest.mark.slow
def test_a_map_that_one_dataset_trains_on_and_another_holds_out_is_refused(tmp_path):
    write_map(tmp_path)
    for split in ("train", "test"):
        maps = f'maps = [{{ path = "map.tmx", split = "{split}" }}]'
        recipe = write_recipe(tmp_path, f'frames = "none"\n{maps}\n[[mix]]\nscenario = "solo_movement"\nsegments = 1')
        run_cli("capture", recipe, "--out", tmp_path / split, "--workers", 0)
    with pytest.raises(InputError, match="the split of map 1: train against test"):
        ClipDataset([tmp_path / "train", tmp_path / "test"], frames=False)
