from collections import Counter

import numpy as np
import pytest

from isoloom.datasets.loaders import ClipDataset, Loader, RendererDataset, SimulatorDataset
from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.iso.prefix.drawing import draw_pair
from support.arenas import match
from support.eventful_episodes import one_move
from support.painted_datasets import painted_dataset
from support.recorded_datasets import add_shards, episode_of, recorded_dataset, tokenized
from support.tokens import recorded_samples


def shards():
    cuts = [(0, 10, 8), (1, 10, 8), (1, 30, 4)]
    fights = [
        episode_of(index, match(index, 40), cuts, "fight", "test" if index == 2 else "train") for index in range(4)
    ]
    return [fights[:3], fights[3:], [episode_of(4, one_move(), [(0, 0, 16)], "step")]]


def with_corpora(uri, frames="stored"):
    dataset = recorded_dataset(uri, shards(), frames)
    for kind in ("simulator", "renderer"):
        tokenized(dataset, kind)
    return dataset


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return with_corpora(tmp_path_factory.mktemp("corpora"))


def ticks_of(batches):
    return [pair for b in batches for pair in zip(b["episode_id"].tolist(), b["world"][:, 0].tolist(), strict=True)]


TRAIN_TICKS = [(e, tick) for e in (0, 1, 3) for tick in (*range(10, 18), *range(30, 34))] + [(4, t) for t in range(16)]


def test_simulator_samples_come_once_each_and_equal_the_tokenizer_s(dataset):
    steps = SimulatorDataset(dataset)
    ranks = [list(Loader(steps, 7, rank=rank, world_size=2, num_workers=2 * rank)) for rank in range(2)]
    assert len(ranks[0]) == len(ranks[1])
    assert sorted(ticks_of(ranks[0] + ranks[1])) == TRAIN_TICKS
    for batch in ranks[1]:
        for row, (episode_id, tick) in enumerate(ticks_of([batch])):
            expected = recorded_samples(dataset.episode(episode_id).record(), tick, tick + 1)
            assert all(np.array_equal(batch[name][row], values[0]) for name, values in expected.items())
            assert steps.scenarios[batch["scenario"][row]] == dataset.episode(episode_id).scenario
    for name, array in steps.description["arrays"].items():
        assert list(steps[0][name].shape) == array["shape"] and len(steps.fields[name]) == array["shape"][-1]


def test_scenarios_can_be_chosen_and_weighted(dataset):
    assert {episode for episode, _ in ticks_of(Loader(SimulatorDataset(dataset, split="test"), 8))} == {2}
    assert len(SimulatorDataset(dataset, scenario="step")) == 16
    weighted = ticks_of(Loader(SimulatorDataset(dataset), 8, weights={"step": 3, "fight": 0.5}))
    assert Counter(episode == 4 for episode, _ in weighted) == {True: 48, False: 18}


@pytest.mark.parametrize("frames", ["stored", "on-demand"])
def test_renderer_samples_carry_the_frames_that_their_prefixes_describe(tmp_path, frames):
    dataset = with_corpora(tmp_path, frames)
    tokenized(dataset, "renderer", history=3)
    pairs = RendererDataset(dataset, "renderer-h3-s1")
    assert len(pairs) == 3 * 2 * 2 + 6
    for batch in Loader(pairs, 8):
        assert batch["frames"].shape[1:] == (3, 2, 120, 160, 3)
        assert (batch["frame_keys"][..., 3].flatten(1).diff() == 1).all()
        assert ((batch["frame_keys"][..., 4] >= 0) == (frames == "stored")).all()
        for row, pair in np.ndindex(*batch["frames"].shape[:2]):
            prefix = {name: batch[name][row, pair].numpy() for name in pairs.fields}
            assert np.array_equal(draw_pair(prefix, dataset.camera()), batch["frames"][row, pair])
            episode_id, _, player, tick, _ = batch["frame_keys"][row, pair, 0].tolist()
            assert np.array_equal(
                dataset.episode(episode_id).clip(tick, 2, player).frames[0], batch["frames"][row, pair]
            )


def test_corpora_stream_from_s3_as_from_disk(dataset, s3_uri):
    with_corpora(s3_uri)
    for kind in (SimulatorDataset, RendererDataset):
        for local, remote in zip(Loader(kind(dataset), 16), Loader(kind(s3_uri), 16), strict=True):
            assert all(np.array_equal(local[name], remote[name]) for name in local)
    both = list(Loader(SimulatorDataset([dataset, s3_uri]), 16))
    assert Counter(ticks_of(both)) == dict.fromkeys(TRAIN_TICKS, 1)


def test_a_corpus_that_is_behind_its_dataset_is_refused_until_it_is_tokenized(tmp_path):
    grown = add_shards(with_corpora(tmp_path, "on-demand").store, [[episode_of(5, one_move(), [(0, 0, 16)])]])
    with pytest.raises(InputError, match=r"lacks 1 shards.*isoloom tokenize"):
        SimulatorDataset(grown)
    tokenized(grown, "simulator")
    assert len(SimulatorDataset(grown)) == len(TRAIN_TICKS) + 16


def test_the_wrong_corpus_or_company_is_refused(dataset, tmp_path):
    painted = painted_dataset(tmp_path)
    with pytest.raises(InputError, match=r"has no corpus named 'simulator'.*isoloom tokenize"):
        SimulatorDataset(painted)
    with pytest.raises(InputError, match="Open it with RendererDataset"):
        SimulatorDataset(dataset, "renderer")
    with pytest.raises(InputError, match="different tables or vocabularies"):
        ClipDataset([dataset, painted], 4)


def test_a_planned_dataset_gives_what_its_segments_table_holds(small_dataset):
    segments = list(open_dataset(small_dataset).segments(split="train"))
    clips = list(Loader(ClipDataset(small_dataset, 8, frames=False), 32))
    assert Counter(each for batch in clips for each in batch["segment_id"].tolist()) == {
        s.segment_id: 2 for s in segments
    }
    ticks = {(each.episode_id, each.start_tick + offset) for each in segments for offset in range(each.ticks)}
    assert sorted(ticks_of(Loader(SimulatorDataset(small_dataset), 64))) == sorted(ticks)
    assert len(RendererDataset(small_dataset)) == 8 * len(segments)
