"""One entry of a plan: which episodes it holds, and how they are cut into shards."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from ..engine_bridge.records import SPLITS
from ..engine_bridge.seeds import stable_id
from ..scenarios.episodes import DEFAULT_SEGMENT_TICKS, Stratum, stratum_label
from .dealing import Cycle, deal_split, diagonal_order
from .recipes.model import CorpusKind, Extra, FrameMode, MapSplit

# In frames' worth of segments. Small first shards keep every worker busy in a small run, and large later ones keep the
# files few in a large one. Changing these renames shards, so datasets that exist would be recorded again.
FIRST_SHARD_FRAMES = 512
LARGEST_SHARD_FRAMES = 16_384
SHARDS_OF_EACH_SIZE = 4

_RANGE_SIZE = 2**32
"""The quota's episodes are numbered from 0, and each `extra`'s from a multiple of this that is its own."""
_EXTRA_SPLITS = (None, *SPLITS)


@dataclass(frozen=True, slots=True)
class PlannedShard:
    """Episodes `first` to `stop` of one entry. The name differs whenever the rows would."""

    name: str
    entry: str
    first: int
    stop: int
    segments: int

    @staticmethod
    def name_without_size(name: str) -> str:
        """What a shard's name shares with that of the same shard under a larger quota."""
        return name.rpartition("-")[0]


class Place(NamedTuple):
    """What an episode's index stands for."""

    stratum: Stratum
    split: str
    seed: int


class Axis(NamedTuple):
    name: str
    values: tuple[str, ...]
    weights: tuple[int, ...]


class EntryPlan(BaseModel):
    """An entry with every default filled in, and all that planning needs to know of its scenario. It runs no code."""

    model_config = ConfigDict(frozen=True)

    name: str
    scenario: str
    source_digest: str
    seed: int
    parameters: dict[str, Any]
    axes: tuple[Axis, ...]
    split_weights: tuple[int, int, int]
    segment_ticks: int
    forks: int
    fixed_map_split: MapSplit
    segments_per_episode: int
    segments: int
    extra: tuple[Extra, ...]
    frames: FrameMode
    corpora: tuple[CorpusKind, ...]

    @property
    def total_segments(self) -> int:
        return self.segments + sum(extra.segments for extra in self.extra)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that decides the episode at an index. Quota, frame mode and corpora are not among it."""
        return self.model_dump(mode="json", exclude={"segments", "extra", "frames", "corpora"})

    @cached_property
    def strata(self) -> dict[str, Stratum]:
        """By label, in the order in which episodes take them."""
        cells = ({axis.name: axis.values[i] for axis, i in zip(self.axes, cell, strict=True)} for cell in self._cells)
        return {stratum_label(cell): cell for cell in cells}

    def planned_segments(self) -> dict[str, int]:
        """The quota's segments in each stratum, in the scenario's own order."""
        episodes, rest = divmod(self.segments, self.segments_per_episode)
        counts = [count * self.segments_per_episode for count in self._strata_cycle.counts(episodes)]
        counts[self._strata_cycle.at(episodes)[0]] += rest
        return {label: count for _, label, count in sorted(zip(self._cells, self.strata, counts, strict=True))}

    def empty_strata(self) -> list[str]:
        counts = Counter(self.planned_segments())
        counts.update({extra.stratum: extra.segments for extra in self.extra if extra.segments})
        return [label for label, count in counts.items() if not count]

    def segments_to_fill_strata(self) -> int:
        """The smallest quota that gives every stratum a whole episode."""
        return self._strata_cycle.length_to_see_all() * self.segments_per_episode

    def place(self, index: int) -> Place:
        extra, turn = divmod(index, _RANGE_SIZE)
        if extra:
            stratum, chosen_split = divmod(extra - 1, len(_EXTRA_SPLITS))
        else:
            (stratum, turn), chosen_split = self._strata_cycle.at(index), 0
        split = _EXTRA_SPLITS[chosen_split] or deal_split(self._split_cycle, stratum, len(self.strata), turn)
        label = self._labels[stratum]
        seed = stable_id(self.seed, self.name, self.source_digest, self.parameters, index, label, split)
        return Place(self.strata[label], split, seed)

    def shards(self) -> Iterator[PlannedShard]:
        """Boundaries follow from the index alone, so a larger quota changes only the last shard."""
        yield from self._shards_from(0, self.segments)
        for extra in self.extra:
            number = 1 + self._labels.index(extra.stratum) * len(_EXTRA_SPLITS) + _EXTRA_SPLITS.index(extra.split)
            yield from self._shards_from(number * _RANGE_SIZE, extra.segments)

    def _shards_from(self, first: int, segments: int) -> Iterator[PlannedShard]:
        slug = re.sub(r"[^a-z0-9]+", "_", self.name.lower()).strip("_")[:40] or "entry"
        prefix = f"{slug}-{stable_id(self.identity) % 16**10:010x}"
        # However short its segments, an episode has a warm-up and all its state.
        frames = self.segments_per_episode * max(self.segment_ticks, DEFAULT_SEGMENT_TICKS)
        size, largest = max(FIRST_SHARD_FRAMES // frames, 1), max(LARGEST_SHARD_FRAMES // frames, 1)
        for number in itertools.count(1):
            if not segments:
                return
            held = min(size * self.segments_per_episode, segments)
            stop = first + math.ceil(held / self.segments_per_episode)
            yield PlannedShard(f"{prefix}-{first:08d}-{held}", self.name, first, stop, held)
            first, segments = stop, segments - held
            if number % SHARDS_OF_EACH_SIZE == 0:
                size = min(2 * size, largest)

    @cached_property
    def _cells(self) -> list[tuple[int, ...]]:
        return diagonal_order([len(axis.values) for axis in self.axes])

    @cached_property
    def _labels(self) -> list[str]:
        return list(self.strata)

    @cached_property
    def _strata_cycle(self) -> Cycle:
        return Cycle([math.prod(axis.weights[i] for axis, i in zip(self.axes, c, strict=True)) for c in self._cells])

    @cached_property
    def _split_cycle(self) -> Cycle:
        return Cycle(self.split_weights)
