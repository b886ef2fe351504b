"""Runs a query over a stored shard, a batch of episodes at a time, and finds the segments that show its moments."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...engine_bridge.progress import report_progress
from ...engine_bridge.protocol import Engine
from ...engine_bridge.records import NOBODY, EpisodeRecord
from ..reading.episode import Episode, Segment, Shard
from ..storage.schemas import maps_to_arrow
from .query import Moment, Query

BATCH_ROWS = 1 << 20
"""Of the largest table that is read. A batch is at least one episode."""


class Found(NamedTuple):
    """An episode's moments."""

    episode: Episode
    moments: list[Moment]

    def views(self) -> Iterator[tuple[Segment, dict[Moment, int]]]:
        """Each segment that shows any of them, with the first tick at which it shows each."""
        episode, source, record = self.episode, self.episode.shard.source, None
        starts = np.array([moment.start_tick for moment in self.moments])
        stops = starts + [moment.ticks for moment in self.moments]
        for segment in episode.segments():
            span = range(segment.start_tick, segment.start_tick + segment.ticks)
            during = [self.moments[at] for at in np.flatnonzero((starts < span.stop) & (stops > span.start))]
            shown = {each: max(each.start_tick, span.start) for each in during if each.entity_id == NOBODY}
            if len(shown) < len(during):
                record = record or _states(episode)
                shown |= first_sightings(source.engine(), record, segment.player, span, during)
            if shown:
                yield segment, shown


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


def search(query: Query, shard: Shard) -> Iterator[Found]:
    """The shard's episodes that hold a moment."""
    # Making a shard's `Episode`s and `Segment`s takes as long as the query, so that waits for a moment.
    ids, ticks = shard.table("episodes", ["episode_id", "ticks"]).to_pydict().values()
    for batch in _batches(query, shard):
        tables = {name: _table(shard, name, columns, batch) for name, columns in query.columns.items()}
        moments = query.moments(tables, dict(zip(ids[batch], ticks[batch], strict=True)))
        del tables
        report_progress()
        by_id = {key: list(group) for key, group in itertools.groupby(moments, lambda moment: moment.episode_id)}
        yield from (Found(shard.episode(each), by_id[each]) for each in ids[batch] if each in by_id)


def _batches(query: Query, shard: Shard) -> Iterator[slice]:
    """Of the episodes' positions."""
    counts = [shard.commit.rows[name] for name in query.columns if name in shard.commit.rows]
    first = held = 0
    for position in range(shard.summary.episodes):
        rows = max((each[position] for each in counts), default=0)
        if held and held + rows > BATCH_ROWS:
            yield slice(first, position)
            first, held = position, 0
        held += rows
    yield slice(first, shard.summary.episodes)


def _table(shard: Shard, name: str, columns: list[str], batch: slice) -> pa.Table:
    if name != "maps":
        return shard.episodes_table(name, batch.start, batch.stop, columns)
    used = sorted({map_id for episode in shard.episodes()[batch] for map_id in episode.map_ids})
    return maps_to_arrow([shard.map(map_id) for map_id in used], shard.source.manifest.spec).select(columns)


def _states(episode: Episode) -> EpisodeRecord:
    """What an engine needs to say who is on screen."""
    shard = episode.shard
    tables = {
        table.name: shard.episode_rows(table.name, episode.position) if table.is_state else table.empty()
        for table in shard.source.manifest.spec.tables
    }
    return EpisodeRecord(episode.ticks, tables, episode.players)
