"""What a loader needs from clips or a corpus: samples that lie in blocks."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Generic, TypeAlias, TypeVar

import numpy as np

from ..corpora.layout import Arrays
from ..reader import Dataset
from .order import Block, Indices

Opened = TypeVar("Opened")
Filler: TypeAlias = Callable[[Indices, Opened, Indices], None]
"""Writes, into some rows of one batch, the samples at some places of one block."""


class Source(ABC, Generic[Opened]):
    """It is picklable, and its methods may be called from several threads."""

    identity: int
    """Changes whenever a block and a place could mean another sample."""
    reads_each_sample: bool
    """Filling reads from storage, so samples are worth fetching side by side."""

    def __init__(self, datasets: list[Dataset]) -> None:
        self.datasets = datasets
        self.remote = not all(dataset.store.is_local for dataset in datasets)
        self.blocks: list[Block] = []

    @cached_property
    def scenarios(self) -> tuple[str, ...]:
        return tuple(sorted({block.scenario for block in self.blocks}))

    @abstractmethod
    def open(self, block: int) -> Opened: ...

    @abstractmethod
    def allocate(self, samples: int) -> Arrays: ...

    @abstractmethod
    def filler(self, batch: Arrays) -> Filler[Opened]: ...

    def blank_batch(self, blocks: Indices) -> Arrays:
        """For a sample from each of these blocks. It already says where they are from."""
        dataset, scenario = self._tags[:, blocks]
        tags = {"dataset": dataset, "scenario": scenario, "episode_id": np.zeros(len(blocks), np.int64)}
        return self.allocate(len(blocks)) | tags

    def gather(self, opened: Mapping[int, Opened], blocks: Indices, places: Indices) -> Arrays:
        batch = self.blank_batch(blocks)
        fill, rows = self.filler(batch), np.argsort(blocks, kind="stable")
        numbers, starts = np.unique(blocks[rows], return_index=True)
        places = places[rows]
        for block, (start, stop) in zip(numbers.tolist(), itertools.pairwise([*starts.tolist(), None]), strict=True):
            fill(rows[start:stop], opened[block], places[start:stop])
        return batch

    @cached_property
    def _tags(self) -> Indices:
        codes = {name: code for code, name in enumerate(self.scenarios)}
        return np.array([[block.dataset for block in self.blocks], [codes[block.scenario] for block in self.blocks]])
