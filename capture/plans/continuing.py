"""Fits a recipe's plan to what a dataset holds, so that no entry ever mixes two ways of playing.

An entry that no longer plays as it did is closed: it keeps its shards, and a new entry gets the rest of its quota.
"""

import itertools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from ...datasets.storage.commits import ShardSummary
from ...engine_bridge.errors import InputError
from ...scenarios.finding import is_built_in
from .entry_plan import KEPT_AS_BEGUN, EntryPlan, PlannedShard
from .plan import Plan


def continued(
    old: Plan, asked: Plan, held: Mapping[str, ShardSummary], replaced: Collection[str], closing: Collection[str]
) -> Plan:
    """`replaced` names entries of the recipe that start over, and `closing` entries of the dataset that must end."""
    entries, sources = [], {}
    taken = {entry.name for entry in (*old.entries, *asked.entries)}
    for wanted in asked.entries:
        earlier = [one for one in old.entries if one.asked_name == wanted.name and wanted.name not in replaced]
        if any(one.owns(name) for one in earlier for name in held):
            wanted = wanted.changed(**{key: getattr(earlier[-1], key) for key in KEPT_AS_BEGUN})
        for entry in _generations(wanted, earlier, held, closing, taken):
            if entry.name in sources:
                raise InputError(f"The dataset has an entry {entry.name!r} already. Give yours another `name`.")
            # The manifest goes on showing the built-in text that an entry began with. No other stored code gets in.
            began_with = old.sources[entry.name] if entry.source_digest != wanted.source_digest else None
            sources[entry.name] = began_with if began_with and is_built_in(began_with) else asked.sources[wanted.name]
            entries.append(entry)
    return replace(asked, entries=tuple(entries), sources=sources)


def _generations(
    wanted: EntryPlan,
    earlier: list[EntryPlan],
    held: Mapping[str, ShardSummary],
    closing: Collection[str],
    taken: Collection[str],
) -> list[EntryPlan]:
    if not earlier:
        return [wanted]
    free = {name: getattr(wanted, name) for name in ("frames", "corpora", "search_ticks")}
    *closed, last = (entry.changed(**free) for entry in earlier)
    closed = [entry.closed(_still_held(entry, held)) for entry in closed]
    fresh, shards = _rest(wanted, closed, last.name), _longest(one for one in held.values() if last.owns(one.name))
    if not shards:
        return [*closed, fresh]
    # A built-in scenario's text may have changed. The entry keeps the digest that its seeds come from.
    grown = last.changed(segments=max(fresh.segments, last.segments), extra=fresh.extra)
    # Under other items, the extra episodes that it holds would stand for something else.
    if last.name not in closing and grown.extra[: len(last.extra)] == last.extra:
        if all(shard.name in held for shard in grown.shards()):
            return [*closed, grown]
        if grown.identity == fresh.identity | {"source_digest": grown.source_digest}:
            return [*closed, grown.changed(isoloom=wanted.isoloom)]
    closed.append(last.closed(shards))
    name = next(name for number in itertools.count(2) if (name := f"{wanted.name}.{number}") not in taken)
    return [*closed, _rest(wanted, closed, name)]


def _rest(wanted: EntryPlan, closed: list[EntryPlan], name: str) -> EntryPlan:
    """Today's plan, for as much as the closed entries lack."""
    extra = [
        item.of(max(item.segments - sum(old.extra_segments(place, item) for old in closed), 0))
        for place, item in enumerate(wanted.extra)
    ]
    segments = max(wanted.segments - sum(old.segments for old in closed), 0)
    return wanted.changed(name=name, continues=wanted.name if closed else None, segments=segments, extra=extra)


def _still_held(entry: EntryPlan, held: Collection[str]) -> tuple[PlannedShard, ...]:
    """One that `verify --discard` removed cannot be recorded again, so the next entry makes up for it."""
    return tuple(shard for shard in entry.shards() if shard.name in held)


def _longest(shards: Iterable[ShardSummary]) -> list[PlannedShard]:
    by_first = {one.first: one for one in sorted(shards, key=lambda one: (one.first, one.segments))}
    return list(map(PlannedShard.of, by_first.values()))
