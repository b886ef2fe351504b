"""Runs a query over stored shards, a batch of episodes at a time, and finds the segments that show its moments."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...engine_bridge.progress import report_progress
from ...engine_bridge.protocol import Engine, EngineSpec
from ...engine_bridge.records import NOBODY, EpisodeRecord
from ...engine_bridge.visibility import VISIBILITY, visibility_rows
from ..reading.episode import Episode, Segment, Shard
from ..storage.schemas import EPISODE_ID, maps_to_arrow, to_arrow, wrap_array
from .query import Moment, Query

BATCH_ROWS = 1 << 20
"""Of the largest table that is read. A batch is at least one episode."""
_LEAST_ROWS = 2_000
"""What an episode counts as, for its map and its place in the catalogue, however few rows it has."""

_Batch = list[tuple[Shard, slice]]
"""Episodes, by their positions in their shards."""


class Found(NamedTuple):
    """An episode's moments."""

    episode: Episode
    moments: list[Moment]

    def views(self) -> Iterator[tuple[Segment, dict[Moment, int]]]:
        """Each segment that shows any of them, with the first tick at which it shows each."""
        episode, states = self.episode, cache(partial(_states, self.episode))
        starts = np.array([moment.start_tick for moment in self.moments])
        stops = starts + [moment.ticks for moment in self.moments]
        for segment in episode.segments():
            span = range(segment.start_tick, segment.start_tick + segment.ticks)
            during = [self.moments[at] for at in np.flatnonzero((starts < span.stop) & (stops > span.start))]
            if shown := Found(episode, during).sightings(segment.player, span, states):
                yield segment, shown

    def sightings(
        self, player: int, span: range, states: Callable[[], EpisodeRecord] | None = None
    ) -> dict[Moment, int]:
        """Each that this player sees in `span`, with the first such tick. They must all overlap it."""
        shown = {each: max(each.start_tick, span.start) for each in self.moments if each.entity_id == NOBODY}
        if len(shown) < len(self.moments):
            record = states() if states else _states(self.episode)
            shown |= first_sightings(self.episode.shard.source.engine(), record, player, span, self.moments)
        return shown


def first_sightings(
    engine: Engine, record: EpisodeRecord, player: int, span: range, moments: Sequence[Moment]
) -> dict[Moment, int]:
    """For each moment whose subject is on the player's screen at one of its ticks in `span`, the first such tick."""
    start = max(span.start, min(moment.start_tick for moment in moments))
    stop = min(span.stop, max(moment.start_tick + moment.ticks for moment in moments))
    rows = record.between("entities", start, stop)
    rows = rows[np.isin(rows["entity_id"], [moment.entity_id for moment in moments])]
    seen = rows[engine.visible(record, player, rows)] if len(rows) else rows
    sightings = {}
    for moment in moments:
        ticks: NDArray[np.int32] = seen["tick"][seen["entity_id"] == moment.entity_id]
        ticks = ticks[(ticks >= moment.start_tick) & (ticks < moment.start_tick + moment.ticks)]
        if len(ticks):
            sightings[moment] = int(ticks[0])
    return sightings


def search(query: Query, *shards: Shard) -> Iterator[Found]:
    """The shards' episodes that hold a moment. Small shards share a batch, so many at once are the fastest."""
    for batch in _batches(query, shards):
        homes = {each: shard for shard, part in batch for each in shard.commit.episode_ids[part]}
        tables = {name: _table(batch, name, columns) for name, columns in query.columns.items()}
        moments = query.moments(tables, _Ticks(homes))
        del tables
        report_progress()
        by_id = {key: list(group) for key, group in itertools.groupby(moments, lambda moment: moment.episode_id)}
        yield from (Found(shard.episode(each), by_id[each]) for each, shard in homes.items() if each in by_id)


class _Ticks(Mapping[int, int]):
    """Episodes' lengths. Reading a shard's catalogue takes longer than the query, so that waits for a moment."""

    def __init__(self, homes: Mapping[int, Shard]) -> None:
        self._homes = homes

    def __getitem__(self, episode_id: int) -> int:
        return self._homes[episode_id].episode(episode_id).ticks

    def __iter__(self) -> Iterator[int]:
        return iter(self._homes)

    def __len__(self) -> int:
        return len(self._homes)


def _batches(query: Query, shards: Sequence[Shard]) -> Iterator[_Batch]:
    batch: _Batch = []
    held = 0
    for shard in shards:
        names = ("entities" if name == VISIBILITY.name else name for name in query.columns)
        counts = [shard.commit.rows[name] for name in names if name in shard.commit.rows]
        first = 0
        for position in range(shard.summary.episodes):
            rows = max([_LEAST_ROWS, *(each[position] for each in counts)])
            if held and held + rows > BATCH_ROWS:
                yield [*batch, (shard, slice(first, position))]
                batch, first, held = [], position, 0
            held += rows
        batch.append((shard, slice(first, shard.summary.episodes)))
    if batch:
        yield batch


def _table(batch: _Batch, name: str, columns: list[str]) -> pa.Table:
    source = batch[0][0].source
    if is_derived(source.manifest.spec, name):
        episodes = (episode for shard, part in batch for episode in shard.episodes()[part])
        return visibility_table(source.engine(), ((each.episode_id, each.record()) for each in episodes), columns)
    if name != "maps":
        return pa.concat_tables(shard.episodes_table(name, part.start, part.stop, columns) for shard, part in batch)
    homes = {map_id: shard for shard, part in batch for episode in shard.episodes()[part] for map_id in episode.map_ids}
    maps = [shard.map(map_id) for map_id, shard in sorted(homes.items())]
    return maps_to_arrow(maps, source.manifest.spec).select(columns)


def is_derived(spec: EngineSpec, name: str) -> bool:
    return name == VISIBILITY.name and all(table.name != name for table in spec.tables)


def visibility_table(engine: Engine, records: Iterable[tuple[int, EpisodeRecord]], columns: list[str]) -> pa.Table:
    """Of records that are given with their episodes' ids."""
    parts = []
    for episode_id, record in records:
        rows = visibility_rows(engine, record)
        ids = wrap_array(np.full(len(rows), episode_id, np.int64))
        parts.append(pa.table({EPISODE_ID.name: ids, **to_arrow(rows, VISIBILITY, {})}).select(columns))
        report_progress()
    return pa.concat_tables(parts)


def _states(episode: Episode) -> EpisodeRecord:
    """What an engine needs to say who is on screen."""
    shard, spec = episode.shard, episode.shard.source.manifest.spec
    tables = {table.name: table.empty() for table in spec.tables}
    if columns := getattr(shard.source.engine(), "visible_columns", None):
        tables["entities"] = shard.episode_rows("entities", episode.position, columns)
    else:
        tables |= {each.name: shard.episode_rows(each.name, episode.position) for each in spec.tables if each.is_state}
    return EpisodeRecord(episode.ticks, tables, episode.players)
