"""Works out the entries with `where` that fill the situations' shortfalls, and which checks they are sure to mend."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...scenarios.definition import plain_name
from ...scenarios.episodes import parse_stratum_label
from .plan import AuditPlan, PlannedEntry, Routes
from .situation_counts import Searched
from .situations import Limit, situation_limits, thin_strata
from .sources import Seen, choose_source, free_name, open_entries
from .wording import Evidence

_UNSEARCHABLE = {"segments", "moments", "views"}
"""Tables that an episode has only once it is kept."""
_MOST_STRATA = 50


class Search(NamedTuple):
    """More segments for an entry with `where`. Each is of another moment."""

    situation: str
    entry: str
    keys: dict[str, Any]
    """Of a new entry; none for one that the recipe has."""
    segments: int
    """In the recipe's usual fractions."""
    splits: Mapping[str, int]
    """Those that are for one split."""
    is_sure: bool

    @property
    def total(self) -> int:
        return self.segments + sum(self.splits.values())


def plan_searches(
    evidence: Evidence, searched: Mapping[str, Searched], plan: AuditPlan, routes: Routes
) -> tuple[list[Search], set[str]]:
    """With the names of the checks that pass once they are recorded."""
    searches, mends = list[Search](), set[str]()
    hazards, limits = evidence.figures["hazards"], list(situation_limits(evidence))
    # What is missing or damaged may hold all that is lacking.
    if hazards["missing_shards"]["count"] or hazards["damaged_files"]["count"] or not open_entries(plan):
        return searches, mends
    planner = _Planner(evidence, plan, routes)
    for name, each in searched.items():
        failed = [limit for limit in limits if limit.situation == name and _lacking(limit)]
        if failed and _UNSEARCHABLE.isdisjoint(each.counts.query.columns):
            by_stratum = list(planner.for_strata(name, each))
            whole = list(planner.for_whole(name, each, failed, sum(search.total for search in by_stratum)))
            searches += whole + by_stratum
            if all(search.is_sure for search in whole + by_stratum):
                mends |= {limit.name for limit in failed if planner.can_mend(limit)}
    return searches, mends


def _lacking(limit: Limit) -> int:
    return max(int(limit.threshold - (limit.outcome.value or 0)), 0) if limit.key.startswith("min_") else 0


class _Planner:
    def __init__(self, evidence: Evidence, plan: AuditPlan, routes: Routes) -> None:
        self._evidence, self._plan, self._routes, self._taken = evidence, plan, routes, set(plan.names)

    def can_mend(self, limit: Limit) -> bool:
        return limit.key != "min_stratum_segments" or 0 < len(self._thin(limit.situation)) <= _MOST_STRATA

    def for_strata(self, name: str, searched: Searched) -> Iterator[Search]:
        least = self._evidence.thresholds.situations[name].min_stratum_segments or 0
        for label, count in list(self._thin(name).items())[:_MOST_STRATA]:
            yield self._search(name, parse_stratum_label(label), searched.seen[label], least - count, {})

    def for_whole(self, name: str, searched: Searched, failed: list[Limit], coming: int) -> Iterator[Search]:
        splits = {limit.split: _lacking(limit) for limit in failed if limit.split}
        lacking = max((_lacking(limit) for limit in failed if limit.key in ("min_segments", "min_moments")), default=0)
        if (segments := max(lacking - coming - sum(splits.values()), 0)) or splits:
            yield self._search(name, {}, sum(searched.seen.values(), Counter()), segments, splits)

    def _thin(self, name: str) -> dict[str, int]:
        least = self._evidence.thresholds.situations[name].min_stratum_segments
        return thin_strata(self._evidence.figures["situations"][name], least or 0)

    def _search(self, name: str, cell: dict[str, str], seen: Seen, segments: int, splits: dict[str, int]) -> Search:
        """`cell` is one of the query's strata, or empty for any."""
        thresholds, axes = self._evidence.thresholds, self._evidence.figures["situations"][name]["axes"]
        where = thresholds.situations[name].where
        assert where

        def serves(entry: PlannedEntry, stratum: str) -> bool:
            routes = self._routes.get((entry.settings["scenario"], stratum), ())
            return not splits or any(
                route.entry is entry and route.certain and route.splits >= splits.keys() for route in routes
            )

        for entry in open_entries(self._plan):
            asked = {axis: values for axis, values in entry.settings.get("strata", {}).items() if axis in axes}
            is_same = entry.settings.get("where", {}).get("sql") == where.sql and "forks" not in entry.settings
            is_pinned = asked == cell if cell else not any(isinstance(values, str) for values in asked.values())
            if is_same and is_pinned and all(serves(entry, stratum) for stratum in entry.strata):
                return Search(name, entry.asked_name, {}, segments, splits, is_sure=True)

        source = choose_source(self._plan, seen, serves)
        keys = source.keys | {"where": where.model_dump(exclude_none=True)}
        if cell:
            # The query's axes join the strata's names, and new strata are held to the recipe's own thresholds.
            keys["strata"] = keys.get("strata", {}) | cell
            splits = +Counter(dict.fromkeys(self._plan.splits, thresholds.min_split_segments * source.strata))
            segments = max(segments - sum(splits.values()), max(thresholds.min_stratum_segments, 1) * source.strata)
        self._taken.add(entry_name := free_name(plain_name("_".join((name, *cell.values())))[:90], self._taken))
        return Search(name, entry_name, keys, segments, splits, source.is_sure)
