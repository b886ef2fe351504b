"""A batch of a unit's episodes, laid end to end on one clock, so that their rows are counted at once."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...engine_bridge.records import EpisodeRecord, Rows, TableSpec
from ..storage.schemas import to_rows
from .unit_files import UnitFiles

Row: TypeAlias = dict[str, Any]
Indices: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]

NO_ROW = -1
_GAP_TICKS = 8
"""Left between episodes on the clock, so that looking a few ticks on never finds another episode's rows."""


@dataclass(frozen=True)
class Timed:
    """One engine table, sorted by the unit's clock."""

    rows: Rows
    episode: Indices
    """Each row's place in `UnitRows.episodes`."""
    clock: Indices

    def span(self, start: int, stop: int) -> slice:
        first, last = np.searchsorted(self.clock, (start, stop))
        return slice(first, last)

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
    def _index(self) -> tuple[Indices, Indices]:
        keys = _keys(self.clock, self.rows["entity_id"])
        order = np.argsort(keys, kind="stable")
        return np.append(keys[order], np.iinfo(np.int64).max), np.append(order, NO_ROW)


class Sightings(NamedTuple):
    """One item for each segment and each row of `entities` that is on screen in it."""

    segment: Indices
    row: Indices


class UnitRows:
    def __init__(self, files: UnitFiles, batch: slice | None) -> None:
        self.files, self.spec, self._batch = files, files.dataset.spec, batch
        self.broken: Counter[str] = Counter()
        """How many rows do not fit the other tables, by what is wrong with them."""
        self.listed_episodes: list[Row] = files.table("episodes", batch).to_pylist()
        self.episodes = list({row["episode_id"]: row for row in self.listed_episodes}.values())
        """Each id once."""
        self.place_of = {row["episode_id"]: place for place, row in enumerate(self.episodes)}
        stored = {table.name: self.read(table.name) for table in self.spec.tables}
        self.ticks = self._episode_lengths(stored["entities"])
        self.starts = np.concatenate(([0], np.cumsum(self.ticks + _GAP_TICKS)))
        """Where each episode's tick 0 is on the clock, and then where the clock ends."""
        self.tables = {table.name: self._on_clock(stored.pop(table.name), table) for table in self.spec.tables}
        self.entities, self.actions, self.events = (self.tables[name] for name in ("entities", "actions", "events"))
        self.segments = [row for row in self.read("segments").to_pylist() if self._place_segment(row)]
        """Each also has its `episode` and the `clock` of its first tick."""
        self.moments: dict[int, Row] = {row["moment_id"]: row for row in self.read("moments").to_pylist()}

    def read(self, name: str) -> pa.Table:
        return self.files.table(name, self._batch, list(self.place_of)) if self.episodes else self.files.no_rows(name)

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
        records = {episode: self._record(episode) for episode in {segment["episode"] for segment in self.segments}}
        return [(segment, records[segment["episode"]]) for segment in self.segments]

    @cached_property
    def sightings(self) -> Sightings:
        engine, found = self.files.dataset.engine(), [np.empty(0, np.int64)]
        for segment, record in self.segment_records:
            span = self.entities.span(segment["clock"], segment["clock"] + segment["ticks"])
            found.append(
                np.flatnonzero(engine.visible(record, segment["player"], self.entities.rows[span])) + span.start
            )
        counts = np.array([len(rows) for rows in found[1:]], np.int64)
        return Sightings(np.repeat(np.arange(len(counts)), counts), np.concatenate(found))

    @cached_property
    def seen(self) -> Flags:
        """For each row of `entities`, whether any segment shows it. One more item, for `NO_ROW`, is false."""
        flags = np.zeros(len(self.entities.rows) + 1, np.bool_)
        flags[self.sightings.row] = True
        return flags

    def _record(self, episode: int) -> EpisodeRecord:
        start, stop = self.starts[episode : episode + 2]
        tables = {name: table.rows[table.span(start, stop)] for name, table in self.tables.items()}
        return EpisodeRecord(int(self.ticks[episode]), tables, tuple(self.episodes[episode]["players"]))

    def _episode_lengths(self, entities: pa.Table) -> Indices:
        # A length that no row bears out must not decide how much memory the clock takes.
        longest = int(numbers(entities, "tick").max(initial=0))
        return np.clip(np.array([episode["ticks"] for episode in self.episodes], np.int64), 0, longest)

    def _on_clock(self, columns: pa.Table, table: TableSpec) -> Timed:
        rows = to_rows(columns, table, self.spec.vocabulary)
        episode = places_among(numbers(columns, "episode_id"), self.place_of)
        tick = rows["tick"]
        fits = (episode != NO_ROW) & (tick >= 0) & (tick < self.ticks[episode] + table.is_state)
        clock = self.starts[episode] + tick
        if fits.all() and np.all(clock[1:] >= clock[:-1]):
            return Timed(rows, episode, clock)
        self.broken[f"rows of {table.name} that lie outside any episode"] += int(np.count_nonzero(~fits))
        kept = np.flatnonzero(fits)[np.argsort(clock[fits], kind="stable")]
        return Timed(rows[kept], episode[kept], clock[kept])

    def _place_segment(self, segment: Row) -> bool:
        """Put a segment on the clock, if the rows that it should show are there."""
        place = self.place_of.get(segment["episode_id"])
        if place is None:
            self.broken["segments of an episode that is not there"] += 1
            return False
        segment.update(episode=place, clock=int(self.starts[place]) + segment["start_tick"])
        shown = self.entities.rows[self.entities.span(segment["clock"], segment["clock"] + segment["ticks"])]
        within = 0 <= segment["start_tick"] < segment["start_tick"] + segment["ticks"] <= self.ticks[place] + 1
        if not within or len(np.unique(shown["tick"][shown["entity_id"] == segment["player"]])) < segment["ticks"]:
            self.broken["segments whose player has no state on some tick"] += 1
            return False
        if any(segment[name] != self.episodes[place][name] for name in ("scenario", "stratum", "split")):
            self.broken["segments whose scenario, stratum or split is not their episode's"] += 1
        return True


def places_among(ids: NDArray[Any], place_of: Mapping[int, int]) -> Indices:
    """Each id's place, or `NO_ROW`. It is quick because ids come in long runs."""
    heads = np.flatnonzero(np.diff(ids, prepend=ids[:1] - 1))
    found = np.array([place_of.get(each, NO_ROW) for each in ids[heads].tolist()], np.int64)
    return np.repeat(found, np.diff(heads, append=len(ids)))


def numbers(table: pa.Table, name: str) -> Indices:
    return np.asarray(table[name].to_numpy(), np.int64)


def _keys(clock: Indices, entity_ids: NDArray[Any]) -> Indices:
    keys: Indices = (clock << 32) + entity_ids
    return keys
