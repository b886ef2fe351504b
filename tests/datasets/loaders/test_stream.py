import threading
import weakref

import numpy as np
import pytest

from isoloom.datasets.loaders.order import Block, EpochOrder, OrderSettings
from isoloom.datasets.loaders.source import REMOTE_THREADS, SAMPLES_AHEAD, Source, stream_batches


class Page:
    def __init__(self, block):
        self.block = block


class CountingSource(Source):
    """Counts what is opened, kept and read."""

    reads_each_sample = True
    shard_of = within = _spans = None

    def __init__(self, remote, before_reading=lambda: None):
        super().__init__([])
        self.blocks, self.remote, self._before_reading = [Block("a", 10, 1)] * 60, remote, before_reading
        self.alive, self.opened, self.reads = weakref.WeakSet(), [], []

    def open(self, block):
        page = Page(block)
        self.alive.add(page)
        self.opened.append(block)
        return page

    def allocate(self, samples):
        return {"picks": np.zeros((samples, 2), np.int64)}

    def fetch(self, opened, place):
        self._before_reading()
        self.reads.append(place)
        pick = opened.block, place
        return lambda batch, row: batch["picks"].__setitem__(row, pick)


def order_of(source):
    return EpochOrder(source.blocks, OrderSettings(4, window_bytes=5), 0)


@pytest.mark.parametrize("remote", [False, True])
def test_each_block_is_read_once_and_only_a_few_are_held(remote):
    source = CountingSource(remote)
    order = order_of(source)
    for number, batch in enumerate(stream_batches(source, order, range(len(order)))):
        assert np.array_equal(batch["picks"].T, order.batch(number))
        assert len(source.alive) <= 4 * 5
        assert len(source.reads) <= 4 * (number + 1) + SAMPLES_AHEAD
    assert sorted(source.opened) == list(range(60))


def test_resuming_reads_nothing_that_came_before():
    source = CountingSource(remote=True)
    order = order_of(source)
    assert len(list(stream_batches(source, order, range(len(order) - 5, len(order))))) == 5
    assert (len(source.opened), len(source.reads)) == (5, 20)


def test_remote_samples_are_fetched_side_by_side_across_batches():
    source = CountingSource(remote=True, before_reading=threading.Barrier(REMOTE_THREADS, timeout=60).wait)
    assert len(list(stream_batches(source, order_of(source), range(REMOTE_THREADS)))) == REMOTE_THREADS


def test_a_failed_read_is_raised_and_leaves_no_threads():
    def fail():
        raise OSError("gone")

    source, before = CountingSource(remote=True, before_reading=fail), set(threading.enumerate())
    with pytest.raises(OSError, match="gone"):
        next(stream_batches(source, order_of(source), range(100)))
    assert set(threading.enumerate()) <= before
