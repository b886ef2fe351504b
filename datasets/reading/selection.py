"""Chooses episodes and segments by their labels, events and situations, and cuts them into clips by one rule."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.records import SPLITS
from ..situations.query import Moment, Query, Where, read_situation
from ..situations.search import search
from ..storage.manifest import Manifest
from .episode import Episode, Segment, Shard

Names: TypeAlias = str | Iterable[str] | None
"""One name, any of several, or no condition."""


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
        self._showing: dict[str, NDArray[np.int64]] = {}
        """Segments' ids, by shard. They travel with a copy, so that workers do not run the query again."""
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
        needs_rows = self._strata or self._events or self._query
        if not (entry and entry.segment_ticks and summary.scenario) or needs_rows or not self._may_hold_any(shard):
            return Counter((segment.scenario, segment.ticks) for segment in self.segments_of(shard))
        segments = sum(summary.splits.get(split, 0) for split in self._splits or summary.splits)
        return +Counter({(summary.scenario, entry.segment_ticks): segments})

    def moments_of(self, shard: Shard) -> list[Moment]:
        """Those of `where`, in the episodes where a segment shows any. It runs the query."""
        ids: list[int] = []
        moments: list[Moment] = []
        for found in search(self._query, shard) if self._query else ():
            if shown := [segment.segment_id for segment, _ in found.views()]:
                ids += shown
                moments += found.moments
        self._showing[shard.name] = np.array(ids, np.int64)
        return moments

    def _segments_showing(self, shard: Shard) -> list[Segment]:
        if self._query is None:
            return shard.segments()
        if shard.name not in self._showing:
            self.moments_of(shard)
        ids = set(self._showing[shard.name].tolist())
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


def clip_starts(ticks: int, length: int, skip: int = 1, stride: int | None = None) -> NDArray[np.int64]:
    """The offsets of the clips in a segment of `ticks` ticks. A segment that is too short has none.

    A clip begins every `stride` ticks, by default where the one before ends. The last clip ends with the segment, whose
    last tick often holds the outcome. The one before it is left out if it would be a near-copy.
    """
    last = ticks - _span(length, skip)
    if last < 0:
        return np.zeros(0, np.int64)
    stride = stride or length * skip
    starts = np.arange(0, last, stride, dtype=np.int64)
    return np.append(starts[2 * (last - starts) >= min(stride, length * skip)], last)


def require_every_scenario(
    segments: Iterable[tuple[str, int]], length: int, skip: int = 1, *, command_line: bool = False
) -> None:
    """Refuse a clip that fits no segment of some scenario. `segments` has the scenario and ticks of those selected."""
    longest: dict[str, int] = {}
    for scenario, ticks in sorted(set(segments)):
        longest[scenario] = ticks
    span = _span(length, skip)
    short = {scenario: ticks for scenario, ticks in longest.items() if ticks < span}
    if not short:
        return
    most, fitting = len(range(0, min(short.values()), skip)), [name for name in longest if name not in short]
    fixes = [f"Give --length {most} or less" if command_line else f"Give length={most} or less"]
    if fitting:
        only = " ".join(f"--scenario {name}" for name in fitting) if command_line else f"scenario={fitting}"
        fixes.append(f"take only the others with {only}")
    fixes.append(f"record with segment_ticks = {span + span % 2} in the recipe")
    raise InputError(
        f"A clip of {length} frames spans {span} ticks. The segments are too short for that in {len(short)} of "
        f"{len(longest)} scenarios: {', '.join(f'{name} ({ticks} ticks)' for name, ticks in short.items())}. "
        f"{', or '.join(fixes)}."
    )


def _span(length: int, skip: int) -> int:
    return (length - 1) * skip + 1
