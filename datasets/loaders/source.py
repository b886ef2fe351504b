"""What a loader needs from clips or a corpus: samples that lie in blocks."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Generic, TypeVar

import numpy as np

from ..corpora.layout import Arrays
from ..reader import Dataset
from .order import Block, Indices

Opened = TypeVar("Opened")
TAGS = ("dataset", "scenario", "episode_id")
"""Every sample says where it is from."""


class Source(ABC, Generic[Opened]):
    """It is picklable, and its methods may be called from several threads."""

    datasets: list[Dataset]
    blocks: list[Block]
    scenarios: tuple[str, ...]
    identity: int
    """Changes whenever a block and a place could mean another sample."""
    remote: bool
    reads_each_sample: bool
    """`fill` reads from storage, so samples are worth fetching side by side."""

    @abstractmethod
    def open(self, block: int) -> Opened: ...

    @abstractmethod
    def allocate(self, samples: int) -> Arrays:
        """A blank batch."""

    @abstractmethod
    def fill(self, batch: Arrays, rows: Indices, opened: Opened, places: Indices) -> None:
        """Write the samples at these places of one block into these rows of the batch."""

    def gather(self, opened: Mapping[int, Opened], blocks: Indices, places: Indices) -> Arrays:
        batch = self.allocate(len(blocks))
        for block in np.unique(blocks).tolist():
            rows = np.flatnonzero(blocks == block)
            self.fill(batch, rows, opened[block], places[rows])
        return batch

    def tag(self, batch: Arrays, rows: Indices, block: int, dataset: int) -> None:
        batch["dataset"][rows] = dataset
        batch["scenario"][rows] = self.scenarios.index(self.blocks[block].scenario)
