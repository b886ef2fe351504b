"""Stretches of several episodes laid end to end, so that a tokenizer treats them all at once."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..records import EpisodeRecord, MapRecord, Rows
from .layout import Arrays


class Stretch(NamedTuple):
    """Ticks `start` to `stop` of one episode."""

    episode_id: int
    record: EpisodeRecord
    start: int
    stop: int


class StepRows(NamedTuple):
    rows: Rows
    steps: NDArray[np.int64]
    """For each row, its tick's place in the excerpt."""


class Excerpt:
    """Its steps are the ticks of its stretches, in order."""

    def __init__(self, stretches: Sequence[Stretch]) -> None:
        self.stretches = stretches
        self._lengths = np.array([stretch.stop - stretch.start for stretch in stretches])
        self._firsts = np.cumsum(self._lengths) - self._lengths
        self._step_of_tick_zero = self._firsts - [stretch.start for stretch in stretches]
        self.steps = int(self._lengths.sum())
        self._tables: dict[tuple[str, int], StepRows] = {}

    def table(self, name: str, later: int = 0) -> StepRows:
        """A table's rows at each step, or so many ticks after it."""
        if (name, later) not in self._tables:
            parts = [each.record.between(name, each.start + later, each.stop + later) for each in self.stretches]
            rows = join_rows(parts)
            shifts = np.repeat(self._step_of_tick_zero - later, [len(part) for part in parts])
            self._tables[name, later] = StepRows(rows, rows["tick"] + shifts)
        return self._tables[name, later]

    @property
    def world(self) -> Rows:
        return self.table("world").rows

    @cached_property
    def episode_ids(self) -> NDArray[np.int64]:
        return np.repeat(np.array([stretch.episode_id for stretch in self.stretches], np.int64), self._lengths)

    def steps_before(self) -> NDArray[np.int64]:
        """For each step, how many earlier ones its stretch has."""
        counts: NDArray[np.int64] = np.arange(self.steps) - np.repeat(self._firsts, self._lengths)
        return counts

    def record_at(self, step: int) -> EpisodeRecord:
        return self.stretches[int(np.searchsorted(self._firsts, step, "right")) - 1].record

    def by_map(self, steps: NDArray[np.int64]) -> Iterator[tuple[MapRecord, slice]]:
        """Cut ascending steps into slices that each lie on one map."""
        map_ids = self.world["map_id"]
        firsts = [0, *(np.flatnonzero(np.diff(map_ids)) + 1).tolist()]
        edges = np.searchsorted(steps, [*firsts, self.steps]).tolist()
        for first, (start, stop) in zip(firsts, itertools.pairwise(edges), strict=True):
            yield self.record_at(first).maps[int(map_ids[first])], slice(start, stop)


def join_rows(parts: Sequence[Rows]) -> Rows:
    # As plain bytes: numpy would compare the parts' types and copy them field by field.
    return np.concatenate([np.ascontiguousarray(part).view(np.uint8) for part in parts]).view(parts[0].dtype)


def record_of(ticks: Sequence[Mapping[str, Rows]], maps: Iterable[MapRecord]) -> EpisodeRecord:
    """A record that holds only these consecutive ticks' rows."""
    tables = {name: join_rows([tick[name] for tick in ticks]) for name in ticks[0]}
    return EpisodeRecord(int(tables["world"]["tick"][-1]), tables, (), {level.map_id: level for level in maps})


def matching_rows(mine: StepRows, theirs: StepRows, key: str) -> tuple[Rows, NDArray[np.bool_]]:
    """For each of my rows, their row with its step and key, and whether there is one. If not, the row is arbitrary."""
    if not len(theirs.rows):
        return np.zeros(len(mine.rows), theirs.rows.dtype), np.zeros(len(mine.rows), bool)
    wanted, offered = ((side.steps << 32) + side.rows[key].astype(np.int64) for side in (mine, theirs))
    order = np.argsort(offered, kind="stable")
    places = order.take(np.searchsorted(offered[order], wanted), mode="clip")
    return theirs.rows.take(places), offered[places] == wanted


def runs_of(wanted: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The start and stop of each unbroken run of true values."""
    edges = np.flatnonzero(np.diff(wanted, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def row_starts(counts: NDArray[np.integer]) -> NDArray[np.int64]:
    """Where each step's rows begin, and where the last one's end."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


class View(NamedTuple):
    """A segment, as far as a tokenizer cares."""

    segment_id: int
    player: int
    start_tick: int
    ticks: int
    first_frame: int | None = None
    """Where its frames begin in the shard's frame file, if they are stored."""


class Take(NamedTuple):
    episode_id: int
    record: EpisodeRecord
    views: Sequence[View]


@dataclass(frozen=True)
class Chunk:
    tables: Mapping[str, Arrays]
    """Columns by table."""
    steps: int
    samples: int
    short_windows: int
    overflow: Mapping[str, int] = field(default_factory=dict)


def window_starts(length: int, span: int, stride: int) -> NDArray[np.int64]:
    """One every `stride`, and one more at the very end if they miss it: the last tick often holds the outcome."""
    if length < span:
        return np.zeros(0, np.int64)
    last = length - span
    return np.minimum(np.arange(0, last + stride, stride), last)
