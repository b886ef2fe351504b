"""What a loader needs from clips or a corpus: samples that lie in blocks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.protocol import Frame
from ...engine_bridge.tokens.layout import Arrays
from ..reader import Dataset
from ..reading.episode import Shard
from .order import Block, Indices, Picks
from .repeats import first_copies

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
        self._kept = first_copies(self.datasets, self.blocks, shards, spans, shows_art)
        for block, places in self._kept.items():
            self.blocks[block] = self.blocks[block]._replace(samples=len(places))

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

    def make_room(self, window_bytes: int) -> None:
        """Prepare to have blocks of this much `memory` open at once."""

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
        batch = self.blank_batch(blocks)
        for row, (block, place) in enumerate(zip(blocks.tolist(), places.tolist(), strict=True)):
            self.fetch(opened[block], place)(batch, row)
        return batch

    @cached_property
    def _tags(self) -> Indices:
        codes = {name: code for code, name in enumerate(self.scenarios)}
        return np.array([[block.dataset for block in self.blocks], [codes[block.scenario] for block in self.blocks]])


def copy_frames(film: Iterable[Frame], into: NDArray[np.uint8]) -> None:
    for pixels, frame in zip(into, film, strict=True):
        pixels[:] = frame.pixels
