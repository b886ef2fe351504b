"""One entry of a plan: which episodes it holds, and how they are cut into shards.

Strata and splits are dealt by index alone, so that any first so many episodes are balanced.
"""

import bisect
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from ...datasets.situations.recipe_field import RecipeQuery
from ...datasets.storage.commits import ShardSummary
from ...engine_bridge.records import SPLITS
from ...engine_bridge.seeds import stable_id
from ...scenarios.episodes import DEFAULT_SEGMENT_TICKS, Stratum, stratum_label
from ..recipe import MAX_BRANCH_SEGMENTS, CorpusKind, Extra, FrameMode, MapSplit, Origin

KEPT_AS_BEGUN = ("clip_ticks", "min_visible")
"""An entry that has episodes keeps these, whatever a later recipe says."""


class Cycle:
    """An endless order of choices in which each comes as often as its whole-number weight says, evenly spaced."""

    def __init__(self, weights: Sequence[int]) -> None:
        self.weights: NDArray[np.int64] = np.array(weights, np.int64) // math.gcd(*weights)
        choices = np.repeat(np.arange(len(weights)), self.weights)
        turns = np.concatenate([np.arange(weight) for weight in self.weights])
        order = np.argsort((turns + 0.5) / self.weights[choices], kind="stable")
        self._choices, self._turns = choices[order], turns[order]

    def __len__(self) -> int:
        return len(self._choices)

    def at(self, index: int) -> tuple[int, int]:
        """The choice at this place, and how often it came before."""
        laps, place = divmod(index, len(self))
        choice = int(self._choices[place])
        return choice, laps * int(self.weights[choice]) + int(self._turns[place])

    def length_to_see_all(self) -> int:
        return int(np.flatnonzero(self._turns == 0)[-1]) + 1

    def counts(self, length: int) -> list[int]:
        """How often each choice comes in the first `length` places."""
        laps, rest = divmod(length, len(self))
        return [int(n) for n in laps * self.weights + np.bincount(self._choices[:rest], minlength=len(self.weights))]


class Quotas:
    """Quotas that episodes fill one after another. The last episode of each keeps only the segments that it lacks."""

    def __init__(self, quotas: Sequence[int], per_episode: Sequence[int]) -> None:
        self._per_episode = [*per_episode, 0]
        episodes = (math.ceil(quota / each) for quota, each in zip(quotas, per_episode, strict=True))
        self._episodes = [0, *itertools.accumulate(episodes)]
        self._segments = [0, *itertools.accumulate(quotas)]
        self.episodes = self._episodes[-1]

    def filled_by(self, episode: int) -> int:
        """The number of the quota that this episode counts toward."""
        return bisect.bisect_right(self._episodes, episode) - 1

    def segments_between(self, first: int, stop: int) -> int:
        return self._segments_before(stop) - self._segments_before(first)

    def _segments_before(self, episode: int) -> int:
        quota = self.filled_by(episode)
        return self._segments[quota] + (episode - self._episodes[quota]) * self._per_episode[quota]


def diagonal_order(sizes: Sequence[int]) -> list[tuple[int, ...]]:
    """Every cell of a grid once, with all axes advancing together, so that a small quota still sees each value."""
    cells: list[tuple[int, ...]] = [()]
    for size in sizes:
        count, lap = len(cells), math.lcm(len(cells), size)
        cells = [(*cells[place % count], (place + place // lap) % size) for place in range(count * size)]
    return cells


def deal_split(splits: Cycle, stratum: int, strata: int, turn: int) -> str:
    """The split of a stratum's `turn`th episode.

    Each stratum goes through the cycle of splits in order. They start at evenly spaced places, so that the whole entry
    is balanced too, and each block of them is turned at random, so that no axis lines up with a split.
    """
    block, place = divmod(stratum, len(splits))
    block_size = min(len(splits), strata - block * len(splits))
    start = place * len(splits) // block_size + (stable_id("split", block) if block else 0)
    return SPLITS[splits.at(start + turn)[0]]


# In frames' worth of segments. Small first shards keep every worker busy in a small run, and large later ones keep the
# files few in a large one. Changing these renames shards, so datasets that exist would be recorded again.
FIRST_SHARD_FRAMES = 512
LARGEST_SHARD_FRAMES = 16_384
SHARDS_OF_EACH_SIZE = 4

FIRST_EXTRA = 10**10
"""The quota's episodes are numbered from 0 and the extra ones from here, so that each can grow."""


@dataclass(frozen=True, slots=True)
class PlannedShard:
    """Episodes `first` to `stop` of one entry. The name differs whenever the rows would."""

    name: str
    entry: str
    first: int
    stop: int
    segments: int

    @classmethod
    def of(cls, summary: ShardSummary) -> "PlannedShard":
        return cls(summary.name, summary.entry, summary.first, summary.stop, summary.segments)

    @staticmethod
    def name_without_size(name: str) -> str:
        """What a shard's name shares with that of the same shard under a larger quota."""
        return name.rpartition("-")[0]


class Place(NamedTuple):
    """What an episode's index stands for."""

    stratum: Stratum
    split: str
    seed: int
    branch_of: Origin | None = None
    """Where it is set, that episode is played, and only other futures of it are kept."""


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
    clip_ticks: int = 0
    """0 unless it is more than `segment_ticks`."""
    min_visible: float = 0
    where: RecipeQuery | None = None
    query_axes: tuple[str, ...] = ()
    """Those of `axes` that are the query's, and not the scenario's."""
    unlisted_axes: tuple[str, ...] = ()
    """Those that `strata` leaves out, on which a search may move to other values."""
    search_ticks: int | None = None
    isoloom: str = ""
    """A hash of the source of the isoloom that last recorded it."""
    continues: str | None = None
    """The recipe's entry, where this one takes over from a closed one."""
    kept: tuple[PlannedShard, ...] | None = None
    """Set once it is closed: all the shards that it will ever have. Its quotas then say what those hold."""
    dealt_extra: tuple[Extra, ...] = ()
    """What `extra` was when it was closed, which says what the extra episodes stand for."""

    @property
    def asked_name(self) -> str:
        """What the recipe calls it."""
        return self.continues or self.name

    def changed(self, **values: Any) -> "EntryPlan":
        """Unlike `model_copy`, this keeps nothing that was worked out from the old values."""
        return EntryPlan(**{name: getattr(self, name) for name in EntryPlan.model_fields} | values)

    def closed(self, shards: Sequence[PlannedShard]) -> "EntryPlan":
        """With only these shards, and with quotas that say what they hold."""
        held: Counter[int] = Counter()
        for shard in shards:
            for index in range(max(shard.first, FIRST_EXTRA), shard.stop):
                held[self._extras.filled_by(index - FIRST_EXTRA)] += self.most_segments(index)
        segments = sum(shard.segments for shard in shards if shard.first < FIRST_EXTRA)
        extra = [item.of(held[place]) for place, item in enumerate(self.extra)]
        return self.changed(kept=shards, segments=segments, extra=extra, dealt_extra=self.dealt_extra or self.extra)

    def owns(self, shard: str) -> bool:
        """Whether the shard of this name was recorded for it, under whatever quota."""
        return shard.startswith(f"{self._prefix}-")

    def extra_segments(self, place: int, item: Extra) -> int:
        """How many it has of this item, which is at that place in a later `extra`."""
        return sum(own.segments for own in self.extra[place : place + 1] if own.of(0) == item.of(0))

    @property
    def total_segments(self) -> int:
        return self.segments + sum(extra.segments for extra in self.extra)

    @property
    def fewest_shards(self) -> int:
        """A bound that takes no time to work out."""
        return self.total_segments // (self._episodes_in(LARGEST_SHARD_FRAMES) * self.segments_per_episode)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that decides the episode at an index. Quota, frame mode and corpora are not among it."""
        apart = {"segments", "extra", "frames", "corpora", "isoloom", "continues", "kept", "dealt_extra"}
        # Shards are named after this, so a key that came later counts only where it is set.
        later: dict[str, Any] = {"clip_ticks": self.clip_ticks, "where": self.where and self.where.sql}
        later |= {"unlisted_axes": list(self.unlisted_axes), "min_visible": self.min_visible}
        identity = self.model_dump(mode="json", exclude={*apart, *later, "query_axes", "search_ticks"})
        return identity | {key: value for key, value in later.items() if value}

    @cached_property
    def strata(self) -> dict[str, Stratum]:
        """By label, in the order in which episodes take them."""
        cells = ({axis.name: axis.values[i] for axis, i in zip(self.axes, cell, strict=True)} for cell in self._cells)
        return {stratum_label(cell): cell for cell in cells}

    def planned_segments(self) -> dict[str, int]:
        """The quota's segments in each stratum, in the scenario's own order."""
        spans = [(0, self.segments)]
        if self.kept is not None:
            spans = [
                (one.first * self.segments_per_episode, one.segments) for one in self.kept if one.first < FIRST_EXTRA
            ]
        counts = np.zeros(len(self.strata), np.int64)
        for start, length in spans:
            counts += self._by_stratum(start + length) - self._by_stratum(start)
        return {label: count for _, label, count in sorted(zip(self._cells, self.strata, counts.tolist(), strict=True))}

    def empty_strata(self) -> list[str]:
        counts = Counter(self.planned_segments())
        counts.update({extra.stratum: extra.segments for extra in self.extra if extra.segments})
        return [label for label, count in counts.items() if not count]

    def segments_to_fill_strata(self) -> int:
        """The smallest quota that gives every stratum a whole episode."""
        return self._strata_cycle.length_to_see_all() * self.segments_per_episode

    def place(self, index: int) -> Place:
        if index < FIRST_EXTRA:
            stratum, turn = self._strata_cycle.at(index)
            label, split = self._labels[stratum], deal_split(self._split_cycle, stratum, len(self.strata), turn)
        else:
            extra = self.extra[self._extras.filled_by(index - FIRST_EXTRA)]
            stratum, turn = self._strata_cycle.at(index - FIRST_EXTRA)
            label, split = extra.stratum, extra.split or SPLITS[self._split_cycle.at(index - FIRST_EXTRA)[0]]
            if not label:
                label = self._labels[stratum]
                split = extra.split or deal_split(self._split_cycle, stratum, len(self.strata), turn)
            if extra.branch_of:
                return Place(self.strata[label], split, extra.branch_of.seed, extra.branch_of)
        seed = stable_id(self.seed, self.name, self.source_digest, self.parameters, index, label, split)
        return Place(self.strata[label], split, stable_id(seed, self.where.sql) if self.where else seed)

    def choices(self, index: int) -> list[Stratum]:
        """The strata in which a search may take this episode. What the recipe names is kept."""
        dealt = self.place(index).stratum
        if index >= FIRST_EXTRA and self.extra[self._extras.filled_by(index - FIRST_EXTRA)].stratum:
            return [dealt]
        kept = {(axis, value) for axis, value in dealt.items() if axis not in self.unlisted_axes}
        return [stratum for stratum in self.strata.values() if kept <= stratum.items()]

    def most_segments(self, index: int) -> int:
        """How many of this episode's segments a shard may keep."""
        if index < FIRST_EXTRA:
            return self.segments_per_episode
        return self._extras.segments_between(index - FIRST_EXTRA, index - FIRST_EXTRA + 1)

    def shards(self) -> Iterator[PlannedShard]:
        """Boundaries follow from the index alone, so a larger quota changes only the last shard."""
        if self.kept is not None:
            yield from self.kept
            return
        quota = Quotas([self.segments], [self.segments_per_episode])
        for first, stop in self._ranges(quota.episodes):
            yield self._shard(first, stop, quota.segments_between(first, stop))
        for first, stop in self._ranges(self._extras.episodes):
            held = self.extra[self._extras.filled_by(first) : self._extras.filled_by(stop - 1) + 1]
            mark = f"x{stable_id(first, [extra.model_dump() for extra in held]) % 16**8:08x}"
            yield self._shard(FIRST_EXTRA + first, FIRST_EXTRA + stop, self._extras.segments_between(first, stop), mark)

    def _by_stratum(self, segments: int) -> NDArray[np.int64]:
        """Where the first so many segments go."""
        episodes, rest = divmod(segments, self.segments_per_episode)
        counts = np.array(self._strata_cycle.counts(episodes), np.int64) * self.segments_per_episode
        counts[self._strata_cycle.at(episodes)[0]] += rest
        return counts

    def _shard(self, first: int, stop: int, segments: int, mark: str = "") -> PlannedShard:
        return PlannedShard(f"{self._prefix}-{first:08d}-{segments}{mark}", self.name, first, stop, segments)

    def _ranges(self, episodes: int) -> Iterator[tuple[int, int]]:
        first, size, largest = 0, self._episodes_in(FIRST_SHARD_FRAMES), self._episodes_in(LARGEST_SHARD_FRAMES)
        for number in itertools.count(1):
            if first >= episodes:
                return
            yield first, min(first + size, episodes)
            first += size
            if number % SHARDS_OF_EACH_SIZE == 0:
                size = min(2 * size, largest)

    def _episodes_in(self, frames: int) -> int:
        # However short its segments, an episode has a warm-up and all its state.
        return max(frames // (self.segments_per_episode * max(self.segment_ticks, DEFAULT_SEGMENT_TICKS)), 1)

    @cached_property
    def _prefix(self) -> str:
        slug = re.sub(r"[^a-z0-9]+", "_", self.name.lower()).strip("_")[:40] or "entry"
        return f"{slug}-{stable_id(self.identity) % 16**10:010x}"

    @cached_property
    def _extras(self) -> Quotas:
        items = self.dealt_extra or self.extra
        each = [MAX_BRANCH_SEGMENTS if item.branch_of else self.segments_per_episode for item in items]
        return Quotas([item.segments for item in items], each)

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
