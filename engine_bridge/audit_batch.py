"""What the audit counts: a batch of episodes laid end to end on one clock, and hashes of many rows at once.

The hashes find repeated content; they do not resist an adversary.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .protocol import Engine, EngineSpec
from .records import EpisodeRecord, Rows

Row: TypeAlias = dict[str, Any]
Indices: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
NO_ROW = -1


@dataclass(frozen=True)
class Timed:
    """One engine table, sorted by the batch's clock."""

    rows: Rows
    episode: Indices
    """Each row's place in `Batch.episodes`."""
    clock: Indices

    def span(self, start: int, stop: int) -> slice:
        return slice(self.clock.searchsorted(start), self.clock.searchsorted(stop))

    def column(self, name: str) -> NDArray[Any]:
        """A packed copy, which is several times quicker to go through again."""
        if name not in self._columns:
            self._columns[name] = np.ascontiguousarray(self.rows[name])
        return self._columns[name]

    def find(self, clock: Indices, entity_ids: NDArray[Any]) -> Indices:
        """The row of each entity at each time, or `NO_ROW`."""
        keys, order = self._index
        wanted = _keys(clock, entity_ids)
        places = np.searchsorted(keys[:-1], wanted)
        return np.where(keys[places] == wanted, order[places], NO_ROW)

    @cached_property
    def previous(self) -> Indices:
        """Each row's entity one tick earlier."""
        return self.find(self.clock - 1, self.rows["entity_id"])

    @property
    def repeated_keys(self) -> int:
        return int(np.count_nonzero(np.diff(self._index[0]) == 0))

    @cached_property
    def _columns(self) -> dict[str, NDArray[Any]]:
        return {}

    @cached_property
    def _index(self) -> tuple[Indices, Indices]:
        keys = _keys(self.clock, self.rows["entity_id"])
        order = np.argsort(keys, kind="stable")
        return np.append(keys[order], np.iinfo(np.int64).max), np.append(order, NO_ROW)


class Sightings(NamedTuple):
    """One item for each segment and each row of `entities` that is on screen in it."""

    segment: Indices
    row: Indices


class Batch:
    """The audit fills these attributes from a dataset's files. The rest follows from them."""

    spec: EngineSpec
    episodes: list[Row]
    """Each id once."""
    ticks: Indices
    """Each episode's length."""
    starts: Indices
    """Where each episode's tick 0 is on the clock, and then where the clock ends."""
    tables: dict[str, Timed]
    entities: Timed
    actions: Timed
    events: Timed
    segments: list[Row]
    """Each also has its `episode` and the `clock` of its first tick."""
    _engine: Engine

    def of_segments(self, column: str) -> Indices:
        return np.array([segment[column] for segment in self.segments], np.int64)

    @cached_property
    def splits(self) -> tuple[list[str], Indices]:
        """The splits that have episodes here, and each episode's place among them."""
        names = sorted({episode["split"] for episode in self.episodes})
        return names, np.array([names.index(episode["split"]) for episode in self.episodes], np.int64)

    @cached_property
    def players_actions(self) -> Flags:
        flags = np.zeros(len(self.actions.rows), np.bool_)
        for player in {player for episode in self.episodes for player in episode["players"]}:
            plays = np.array([player in episode["players"] for episode in self.episodes])
            flags |= (self.actions.rows["entity_id"] == player) & plays[self.actions.episode]
        return flags

    @cached_property
    def actors(self) -> Indices:
        """For each row of `actions`, the row of `entities` in which it was chosen."""
        return self.entities.find(self.actions.clock, self.actions.rows["entity_id"])

    @cached_property
    def viewers(self) -> Indices:
        """For each of `segment_ticks`, the player's row of `entities`."""
        segment, clock = self.segment_ticks
        return self.entities.find(clock, self.of_segments("player")[segment])

    @cached_property
    def segment_ticks(self) -> tuple[Indices, Indices]:
        """For every tick of every segment, the segment and the clock."""
        lengths = self.of_segments("ticks")
        segment = np.repeat(np.arange(len(lengths)), lengths)
        shifts = self.of_segments("clock") - (np.cumsum(lengths) - lengths)
        return segment, np.arange(len(segment)) + shifts[segment]

    @cached_property
    def segment_records(self) -> list[tuple[Row, EpisodeRecord]]:
        """Each segment with its episode's record, which has no maps."""
        edges = {name: table.clock.searchsorted(self.starts).tolist() for name, table in self.tables.items()}

        def record(place: int) -> EpisodeRecord:
            tables = {name: self.tables[name].rows[at[place] : at[place + 1]] for name, at in edges.items()}
            return EpisodeRecord(int(self.ticks[place]), tables, tuple(self.episodes[place]["players"]))

        records = {episode: record(episode) for episode in {segment["episode"] for segment in self.segments}}
        return [(segment, records[segment["episode"]]) for segment in self.segments]

    @cached_property
    def sightings(self) -> Sightings:
        """An engine whose view follows from its player's row alone can answer for all at once, with `visible_from`."""
        segment, clock = self.segment_ticks
        firsts = self.entities.clock.searchsorted(clock)
        counts = self.entities.clock.searchsorted(clock, "right") - firsts
        frame = np.repeat(np.arange(len(clock)), counts)
        row = np.arange(len(frame)) + (firsts - np.cumsum(counts) + counts)[frame]
        if visible_from := getattr(self._engine, "visible_from", None):
            shown = visible_from(self.entities.rows, self.viewers[frame], row)
        else:
            parts = (
                self._engine.visible(record, each["player"], self.rows_during(each))
                for each, record in self.segment_records
            )
            shown = np.concatenate([np.zeros(0, np.bool_), *parts]).astype(np.bool_)
        return Sightings(segment[frame[shown]], row[shown])

    def rows_during(self, segment: Row) -> Rows:
        """The rows of `entities` on its ticks."""
        return self.entities.rows[self.entities.span(segment["clock"], segment["clock"] + segment["ticks"])]

    @cached_property
    def seen(self) -> Flags:
        """For each row of `entities`, whether any segment shows it. One more item, for `NO_ROW`, is false."""
        flags = np.zeros(len(self.entities.rows) + 1, np.bool_)
        flags[self.sightings.row] = True
        return flags


def _keys(clock: Indices, entity_ids: NDArray[Any]) -> Indices:
    keys: Indices = (clock << 32) + entity_ids
    return keys


Hashes: TypeAlias = NDArray[np.uint64]

_ODD = np.uint64(0x9E3779B97F4A7C15)
_STIRS = (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB))


def hash_columns(first: NDArray[Any], *others: NDArray[Any]) -> Hashes:
    """One hash for each row of these equally long columns."""
    first, *rest = (each.view(f"u{each.itemsize}") if each.dtype.kind == "f" else each for each in (first, *others))
    hashes = first.astype(np.uint64)
    hashes += _ODD
    for column in rest:
        hashes *= _ODD
        np.add(hashes, column, out=hashes, dtype=np.uint64, casting="unsafe")
    for stir in _STIRS:
        hashes ^= hashes >> np.uint64(31)
        hashes *= stir
    hashes ^= hashes >> np.uint64(31)
    return hashes


def hash_fields(rows: NDArray[Any], names: Iterable[str]) -> Hashes:
    return hash_columns(*(rows[name] for name in names))


def sum_by(groups: NDArray[Any], hashes: Hashes, count: int) -> Hashes:
    """For each of `count` groups, a hash of its rows that does not depend on their order."""
    sums = np.zeros(count, np.uint64)
    np.add.at(sums, groups, hashes)
    return sums


def signed(hashes: Hashes) -> list[int]:
    """As numbers that JSON and SQLite both hold."""
    numbers: list[int] = hashes.view(np.int64).tolist()
    return numbers
