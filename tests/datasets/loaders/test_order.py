import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from isoloom.datasets.loaders.order import Block, EpochOrder, OrderSettings
from isoloom.engine_bridge.errors import InputError

blocks_of_any_size = st.lists(
    st.builds(Block, st.sampled_from("abc"), st.integers(0, 30), st.integers(1, 5)), max_size=12
)


def batches(blocks, options, epoch=0, rank=0):
    order = EpochOrder(blocks, options, epoch, rank)
    return [list(zip(*(each.tolist() for each in order.batch(number)), strict=True)) for number in range(len(order))]


def samples(*arguments):
    return [sample for batch in batches(*arguments) for sample in batch]


def everything(blocks):
    return [(number, place) for number, block in enumerate(blocks) for place in range(block.samples)]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(blocks_of_any_size, st.integers(1, 9), st.integers(1, 5), st.integers(1, 20), st.booleans())
def test_ranks_get_each_sample_once_in_equally_many_batches(blocks, batch_size, ranks, window, shuffle):
    assume(len(everything(blocks)) >= ranks)
    options = OrderSettings(batch_size, shuffle, world_size=ranks, window_bytes=window)
    by_rank = [batches(blocks, options, 3, rank) for rank in range(ranks)]
    assert len({len(each) for each in by_rank}) == 1
    assert sorted(sample for each in by_rank for batch in each for sample in batch) == everything(blocks)
    for each in by_rank:
        assert all(1 <= len(batch) <= max(batch_size, 2) for batch in each)
        assert all(len(batch) == batch_size for batch in each[:-2])


@settings(derandomize=True, max_examples=50, deadline=None)
@given(blocks_of_any_size, st.integers(1, 5), st.integers(1, 3))
def test_drop_last_gives_only_full_batches(blocks, batch_size, ranks):
    total = len(everything(blocks))
    assume(total >= ranks * batch_size)
    options = OrderSettings(batch_size, drop_last=True, world_size=ranks, window_bytes=6)
    given_out = [batch for rank in range(ranks) for batch in batches(blocks, options, 0, rank)]
    assert {len(batch) for batch in given_out} == {batch_size}
    assert len({sample for batch in given_out for sample in batch}) == total - total % (ranks * batch_size)


def test_the_order_follows_from_the_seed_and_the_epoch():
    blocks = [Block("a", 20, 1)] * 6
    first = samples(blocks, OrderSettings(4, window_bytes=3), 0)
    assert first == samples(blocks, OrderSettings(4, window_bytes=3), 0)
    assert first != samples(blocks, OrderSettings(4, window_bytes=3), 1)
    assert first != samples(blocks, OrderSettings(4, seed=1, window_bytes=3), 0)
    assert samples(blocks, OrderSettings(4, shuffle=False, window_bytes=3), 5) == everything(blocks)


def test_a_batch_is_the_same_whichever_others_were_made():
    blocks = [Block("a", 7, 1)] * 9
    order = EpochOrder(blocks, OrderSettings(5, window_bytes=2), 0)
    backwards = [list(zip(*order.batch(number), strict=True)) for number in reversed(range(len(order)))]
    assert backwards[::-1] == batches(blocks, OrderSettings(5, window_bytes=2))


def test_every_window_mixes_blocks_and_has_the_whole_mix_of_scenarios():
    blocks = [Block("common", 50, 1)] * 120 + [Block("rare", 50, 1)] * 40
    order = EpochOrder(blocks, OrderSettings(40, window_bytes=16), 0)
    for window in range(10):
        opened = order.blocks_of(range(window, window + 1))
        assert len(opened) == 16
        assert 3 <= sum(blocks[number].scenario == "rare" for number in opened) <= 5
        assert max(opened) - min(opened) > 100
    assert np.mean([len(set(order.batch(number).blocks)) for number in range(len(order))]) > 14


def test_a_windows_blocks_are_opened_in_the_order_that_its_batches_need_them():
    order = EpochOrder([Block("a", 5, 1)] * 200, OrderSettings(4, window_bytes=100), 0)
    used = np.concatenate([order.batch(number).blocks for number in range(len(order))])
    assert order.blocks_of(range(3)) == list(dict.fromkeys(used.tolist()))


def test_weights_repeat_or_thin_scenarios_and_another_part_is_seen_each_epoch():
    blocks = [Block(name, size, 1) for name in ("twice", "third", "never", "plain") for size in (10, 3, 17)]
    options = OrderSettings(4, weights={"twice": 2.5, "third": 1 / 3, "never": 0}, world_size=2, window_bytes=4)
    thinned = []
    for epoch in range(2):
        seen = Counter(sample for rank in range(2) for sample in samples(blocks, options, epoch, rank))
        assert Counter(blocks[block].scenario for block, _ in seen.elements()) == {
            "twice": 75,
            "third": 10,
            "plain": 30,
        }
        times = {(blocks[block].scenario, count) for (block, _), count in seen.items()}
        assert times == {("twice", 2), ("twice", 3), ("third", 1), ("plain", 1)}
        thinned.append({sample for sample in seen if blocks[sample[0]].scenario == "third"})
    assert thinned[0] != thinned[1]


@pytest.mark.parametrize(
    ("options", "rank", "message"),
    [
        ({"batch_size": 0}, 0, "batch_size is 0"),
        ({"seed": -1}, 0, "seed is -1"),
        ({"weights": {"wall_push": 0}}, 0, "An epoch of 0 samples"),
        ({"world_size": 4}, 0, "each of 4 ranks a sample"),
        ({"batch_size": 4, "drop_last": True}, 0, "a full batch of 4"),
        ({"world_size": 2}, 2, "rank is 2"),
    ],
)
def test_an_impossible_order_is_refused(options, rank, message):
    with pytest.raises(InputError, match=message):
        EpochOrder([Block("wall_push", 3, 1)], OrderSettings(**{"batch_size": 1} | options), 0, rank)


def test_without_torch_the_order_works_and_a_dataset_names_the_install_command():
    script = """
import sys
sys.modules["torch"] = None
import isoloom.datasets.loaders.order
from isoloom.datasets.loaders import ClipDataset
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "ClipDataset needs torch" in done.stderr.splitlines()[-1]
    assert 'pip install ".[torch]"' in done.stderr
