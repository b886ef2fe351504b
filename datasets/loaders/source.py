"""A source of samples that lie in blocks, and how an epoch's batches are read from it, ahead and in bounded memory."""

import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.tokens.layout import Arrays
from ..reader import Dataset
from ..reading.episode import Segment, Shard
from .opening import first_copies
from .order import Block, EpochOrder, Indices, Picks

Opened = TypeVar("Opened")
Writer: TypeAlias = Callable[[Arrays, int], None]
"""Decodes one fetched sample into a row of a batch."""


class Source(ABC, Generic[Opened]):
    """It is picklable, and its methods may be called from several threads."""

    identity: int
    """Changes whenever a block and a place could mean another sample."""
    reads_each_sample: bool
    """Each sample takes a request of its own, so samples are worth fetching side by side."""
    is_held_out = False
    """Whether the train split was left out."""

    def __init__(self, datasets: list[Dataset]) -> None:
        self.datasets = datasets
        self.remote = not all(dataset.store.is_local for dataset in datasets)
        self.blocks: list[Block] = []
        self._kept: dict[int, Indices] = {}

    def drop_repeats(self, shards: Sequence[Shard], spans: Callable[[int], Indices], shows_art: bool) -> None:
        """Leave out the samples that an earlier dataset has. The arguments are those of `first_copies`."""

        def kept_spans(block: int) -> Indices:
            return spans(block)[self.kept_places(block)]

        for block, places in first_copies(self.datasets, self.blocks, shards, kept_spans, shows_art).items():
            self.keep(block, places)

    def keep(self, block: int, places: Indices) -> None:
        """Narrow a block to these of its present samples."""
        self._kept[block] = self._kept[block][places] if block in self._kept else places
        self.blocks[block] = self.blocks[block]._replace(samples=len(places))

    def kept_places(self, block: int) -> Indices | slice:
        """Which of all a block's samples it has now."""
        return self._kept.get(block, slice(None))

    def as_stored(self, picks: Picks) -> Picks:
        """An order counts only the samples that are kept, while `fetch` and `gather` count all of a block's."""
        if not self._kept:
            return picks
        places = picks.places.copy()
        for block in self._kept.keys() & set(picks.blocks.tolist()):
            rows = picks.blocks == block
            places[rows] = self._kept[block][places[rows]]
        return Picks(picks.blocks, places)

    @cached_property
    def scenarios(self) -> tuple[str, ...]:
        return tuple(sorted({block.scenario for block in self.blocks}))

    def drawn(self, seed: int, epoch: int) -> "Source[Opened]":
        """The same samples, with whatever is left to chance inside them decided by these."""
        return self

    def make_room(self, window_bytes: int) -> None:
        """Prepare to have blocks of this much `memory` open at once."""

    @abstractmethod
    def shard_of(self, block: int) -> Shard: ...

    @abstractmethod
    def _spans(self, block: int) -> Indices:
        """As `first_copies` takes them."""

    def episodes_of(self, block: int) -> Indices:
        """For each of all a block's samples, its episode's id."""
        return self._spans(block)[:, 0]

    @abstractmethod
    def within(self, block: int, segments: Sequence[Segment]) -> NDArray[np.bool_]:
        """For each of all a block's samples, whether it is of one of these segments."""

    @abstractmethod
    def open(self, block: int) -> Opened: ...

    @abstractmethod
    def allocate(self, samples: int) -> Arrays: ...

    @abstractmethod
    def fetch(self, opened: Opened, place: int) -> Writer:
        """Do the reading for one sample. It stays compressed, and so small, until it is written."""

    def blank_batch(self, blocks: Indices) -> Arrays:
        """For a sample from each of these blocks. It already says where they are from."""
        dataset, scenario = self._tags[:, blocks]
        tags = {"dataset": dataset, "scenario": scenario, "episode_id": np.zeros(len(blocks), np.int64)}
        return self.allocate(len(blocks)) | tags

    def gather(self, opened: Mapping[int, Opened], blocks: Indices, places: Indices) -> Arrays:
        return self.written(blocks, self.fetched(opened, blocks, places))

    def fetched(self, opened: Mapping[int, Opened], blocks: Indices, places: Indices) -> Iterator[Writer]:
        pairs = zip(blocks.tolist(), places.tolist(), strict=True)
        return (self.fetch(opened[block], place) for block, place in pairs)

    def written(self, blocks: Indices, writers: Iterable[Writer]) -> Arrays:
        batch = self.blank_batch(blocks)
        for row, write in enumerate(writers):
            write(batch, row)
        return batch

    @cached_property
    def _tags(self) -> Indices:
        codes = {name: code for code, name in enumerate(self.scenarios)}
        return np.array([[block.dataset for block in self.blocks], [codes[block.scenario] for block in self.blocks]])


REMOTE_THREADS = 24
SAMPLES_AHEAD = 2 * REMOTE_THREADS
_SAMPLES_TOGETHER = 16


def stream_batches(source: Source[Any], order: EpochOrder, numbers: Iterable[int]) -> Iterator[Arrays]:
    """These batches of the epoch. Their window's blocks and the next window's are open, and no others."""
    threads = REMOTE_THREADS if source.remote else 1
    block_readers, sample_readers = ThreadPoolExecutor(threads), ThreadPoolExecutor(threads)
    try:
        planned = _with_blocks(source, order, numbers, block_readers)
        if source.reads_each_sample and source.remote:
            yield from _fetched_ahead(source, planned, sample_readers)
        elif source.reads_each_sample:
            yield from _fetched_together(source, planned)
        else:
            for picks, opening in planned:
                yield source.gather(_opened(opening), *picks)
    finally:
        if not sys.is_finalizing():  # By then the threads have ended, and `shutdown` would print a traceback.
            sample_readers.shutdown(cancel_futures=True)
            block_readers.shutdown(cancel_futures=True)


def _with_blocks(
    source: Source[Any], order: EpochOrder, numbers: Iterable[int], readers: ThreadPoolExecutor
) -> Iterator[tuple[Picks, dict[int, Future[Any]]]]:
    """Each batch's picks, with its blocks on their way."""
    opening: dict[int, Future[Any]] = {}
    current = range(0)
    for number in numbers:
        picks, windows = source.as_stored(order.batch(number)), order.windows_of(number)
        needed = list(dict.fromkeys(picks.blocks.tolist()))
        if windows != current:
            current = windows
            wanted = dict.fromkeys(needed + order.blocks_of(range(windows.start, windows.stop + 1)))
            opening = {block: opening.get(block) or readers.submit(source.open, block) for block in wanted}
        yield picks, {block: opening[block] for block in needed}


def _opened(opening: Mapping[int, Future[Any]]) -> dict[int, Any]:
    return {block: future.result() for block, future in opening.items()}


def _fetched_together(source: Source[Any], planned: Iterator[tuple[Picks, dict[int, Future[Any]]]]) -> Iterator[Arrays]:
    """Fetch several samples before writing any: frames empty the processor's caches, and a fetch after them is slow."""
    while True:
        waiting: deque[tuple[Indices, list[Writer]]] = deque()
        for picks, opening in planned:
            waiting.append((picks.blocks, list(source.fetched(_opened(opening), *picks))))
            if len(waiting) * len(picks.blocks) >= _SAMPLES_TOGETHER:
                break
        if not waiting:
            return
        while waiting:
            yield source.written(*waiting.popleft())


def _fetched_ahead(
    source: Source[Any], planned: Iterable[tuple[Picks, dict[int, Future[Any]]]], readers: ThreadPoolExecutor
) -> Iterator[Arrays]:
    """Keep enough samples in flight to hide the storage's latency, and decode them in this thread, in order."""

    def fetch(opening: Future[Any], place: int) -> Writer:
        return source.fetch(opening.result(), place)

    def decoded(picks: Picks, fetches: list[Future[Writer]]) -> Arrays:
        return source.written(picks.blocks, (future.result() for future in fetches))

    waiting: deque[tuple[Picks, list[Future[Writer]]]] = deque()
    for picks, opening in planned:
        pairs = zip(picks.blocks.tolist(), picks.places.tolist(), strict=True)
        waiting.append((picks, [readers.submit(fetch, opening[block], place) for block, place in pairs]))
        if (len(waiting) - 1) * len(picks.blocks) >= SAMPLES_AHEAD:
            yield decoded(*waiting.popleft())
    while waiting:
        yield decoded(*waiting.popleft())
