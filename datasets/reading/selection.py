"""Chooses episodes and segments by their labels, events and situations, and says where their moments are."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.records import SPLITS
from ..situations.query import Moment, Query, Where, read_situation
from ..situations.search import Found, search
from ..storage.manifest import Manifest
from .episode import Episode, Segment, Shard

Names: TypeAlias = str | Iterable[str] | None
"""One name, any of several, or no condition."""


class ShownMoment(NamedTuple):
    """The states from `start` up to `stop`."""

    start: int
    stop: int
    sighted: int | None
    """A tick at which its subject is on screen, unless it is throughout."""


class _Showing(NamedTuple):
    """What a query found in one shard."""

    sightings: NDArray[np.int64]
    """[each moment that a segment shows, 4]: the segment's id, and the fields of a `ShownMoment`."""
    moments: NDArray[np.int64]
    """[all those of their episodes, 4]: the first fields of a `Moment`."""


class Selection:
    """Conditions that must all hold. A name that the dataset cannot have is refused at once."""

    def __init__(
        self,
        manifest: Manifest,
        shards: Sequence[Shard],
        scenario: Names = None,
        stratum: Names = None,
        split: Names = None,
        event: Names = None,
        *,
        where: Where = None,
    ) -> None:
        planned = {name for entry in manifest.entries for name in (entry.name, entry.scenario)}
        recorded = {name for shard in shards for name in (shard.summary.entry, shard.summary.scenario)}
        self._scenarios = manifest.with_continuations(
            _names("scenario", scenario, None if "" in recorded else planned | recorded)
        )
        self._splits = _names("split", split, SPLITS)
        self._events = _names("event", event, _event_kinds(manifest))
        self._strata = [_pairs(label) for label in _names("stratum", stratum, None)]
        self._check_strata(manifest)
        self._query = None if where is None else Query(read_situation(where), manifest.spec)
        self._showing: dict[str, _Showing] = {}
        """By shard. They travel with a copy, so that workers do not run the query again."""
        self.shards = [shard for shard in shards if self._may_hold_any(shard)]
        """Those that may hold a match."""

    def episodes(self) -> Iterator[Episode]:
        for shard in self.shards:
            ticks = self._event_ticks(shard)
            episodes = (found.episode for found in search(self._query, shard)) if self._query else shard.episodes()
            for episode in filter(self._matches, episodes):
                if not self._events or ticks[episode.episode_id]:
                    yield episode

    def segments(self) -> Iterator[Segment]:
        for shard in self.shards:
            yield from self.segments_of(shard)

    def segments_of(self, shard: Shard) -> Iterator[Segment]:
        ticks = self._event_ticks(shard)
        for segment in filter(self._matches, self._segments_showing(shard)):
            inside = (0 <= tick - segment.start_tick < segment.ticks for tick in ticks[segment.episode_id])
            if not self._events or any(inside):
                yield segment

    def lengths_of(self, shard: Shard) -> Counter[tuple[str, int]]:
        """Its matching segments, counted by scenario and ticks. The plan often tells, with nothing read."""
        summary = shard.summary
        entry = shard.source.manifest.entry(summary.entry)
        needs_rows = self._strata or self._events or self._query or shard.source.manifest.spec.can_end
        if not (entry and entry.segment_ticks and summary.scenario) or needs_rows or not self._may_hold_any(shard):
            return Counter((segment.scenario, segment.ticks) for segment in self.segments_of(shard))
        segments = sum(summary.splits.get(split, 0) for split in self._splits or summary.splits)
        return +Counter({(summary.scenario, entry.segment_ticks): segments})

    def moments_of(self, shard: Shard) -> list[Moment]:
        """Those of `where`, in the episodes where a segment shows any. It runs the query."""
        sightings: list[tuple[int, ...]] = []
        moments: list[Moment] = []
        for found in search(self._query, shard) if self._query else ():
            shown = [(segment, *pair) for segment, seen in found.views() for pair in seen.items()]
            sightings += [(s.segment_id, each.start_tick, each.start_tick + each.ticks, at) for s, each, at in shown]
            moments += found.moments if shown else []
        tables = (np.array(rows, np.int64).reshape(-1, 4) for rows in (sightings, [each[:4] for each in moments]))
        self._showing[shard.name] = _Showing(*tables)
        return moments

    def moments_in(self, segment: Segment) -> list[ShownMoment]:
        """Those of `where` that a selected segment shows; with no `where`, the one that it was recorded for."""
        shard = segment.episode.shard
        if self._query:
            sightings = self._found_in(shard).sightings
            return [ShownMoment(*row) for row in sightings[sightings[:, 0] == segment.segment_id, 1:].tolist()]
        return [] if segment.moment_id is None else [ShownMoment(*shard.moment_spans()[segment.moment_id], None)]

    def moments_during(self, segment: Segment, ticks: range) -> list[ShownMoment]:
        """The same, and those of `where` that its player sees at ticks of a clip that reaches beyond it."""
        shown, stop = self.moments_in(segment), ticks[-1] + 1
        if self._query is None or segment.start_tick <= ticks.start < stop <= segment.start_tick + segment.ticks:
            return shown
        rows = self._found_in(segment.episode.shard).moments
        rows = rows[(rows[:, 0] == segment.episode_id) & (rows[:, 2] < stop) & (rows[:, 2] + rows[:, 3] > ticks.start)]
        found = Found(segment.episode, [Moment._make([*row, ()]) for row in rows.tolist()])
        seen = found.sightings(segment.player, range(ticks.start, stop))
        return [ShownMoment(each.start_tick, each.start_tick + each.ticks, at) for each, at in seen.items()]

    def _found_in(self, shard: Shard) -> _Showing:
        if shard.name not in self._showing:
            self.moments_of(shard)
        return self._showing[shard.name]

    def _segments_showing(self, shard: Shard) -> list[Segment]:
        if self._query is None:
            return shard.segments()
        ids = set(self._found_in(shard).sightings[:, 0].tolist())
        return [segment for segment in shard.segments() if segment.segment_id in ids] if ids else []

    def _may_hold_any(self, shard: Shard) -> bool:
        summary = shard.summary
        if self._splits and self._splits.isdisjoint(summary.splits):
            return False
        return not (self._scenarios and summary.scenario) or bool(self._scenarios & {summary.scenario, summary.entry})

    def _matches(self, item: Episode | Segment) -> bool:
        return (
            (not self._scenarios or bool(self._scenarios & {item.scenario, item.entry}))
            and (not self._splits or item.split in self._splits)
            and (not self._strata or any(wanted <= _pairs(item.stratum) for wanted in self._strata))
        )

    def _event_ticks(self, shard: Shard) -> defaultdict[int, list[int]]:
        ticks = defaultdict[int, list[int]](list)
        if self._events:
            events = shard.table("events", ["episode_id", "tick", "kind"])
            events = events.filter(pc.is_in(events["kind"], pa.array(sorted(self._events))))
            for episode_id, tick in zip(events["episode_id"].to_pylist(), events["tick"].to_pylist(), strict=True):
                ticks[episode_id].append(tick)
        return ticks

    def _check_strata(self, manifest: Manifest) -> None:
        planned = [_pairs(label) for entry in manifest.entries for label in entry.strata] if self._strata else []
        known = set[str]().union(*planned)
        for pair in sorted(set[str]().union(*self._strata) - known) if known else ():
            raise unknown_name("stratum", pair, known)


def name_list(what: str, given: Names) -> list[str] | None:
    if given is None:
        return None
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not names or isinstance(given, dict) or not all(isinstance(name, str) for name in names):
        raise InputError(f"`{what}` takes a name, or a list of one or more, not {given!r}.")
    return names


def _names(what: str, given: Names, known: Collection[str] | None) -> set[str]:
    names = name_list(what, given) or []
    for name in names:
        if known is not None and name not in known:
            raise unknown_name(what, name, known)
    return set(names)


def _pairs(label: str) -> set[str]:
    return {pair.strip() for pair in label.split(",")}


def _event_kinds(manifest: Manifest) -> Sequence[str]:
    kind = next(column for column in manifest.spec.table("events").fields if column.name == "kind")
    return manifest.spec.vocabulary.get(kind.enum or "", ())
