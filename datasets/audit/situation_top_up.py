"""Works out the entries with `where` that fill the situations' shortfalls, and which checks they are sure to mend."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...scenarios.definition import plain_name
from ...scenarios.episodes import parse_stratum_label, stratum_label
from ..situations.query import NOT_SEARCHED
from .plan import AuditPlan, PlannedEntry, Routes
from .situation_counts import Searched
from .situations import Limit, situation_limits, thin_strata
from .sources import Seen, choose_source, free_name, open_entries
from .totals import Totals
from .wording import Evidence

_MOST_STRATA = 50
"""Of one situation, in one top-up. Each takes an entry."""


class Search(NamedTuple):
    """More segments for an entry with `where`."""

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
    evidence: Evidence, totals: Totals, searched: Mapping[str, Searched], plan: AuditPlan, routes: Routes
) -> tuple[list[Search], set[str]]:
    """With the names of the checks that pass once they are recorded."""
    searches, mends = list[Search](), set[str]()
    hazards, limits = evidence.figures["hazards"], list(situation_limits(evidence))
    # What is missing or damaged may hold all that is lacking.
    if hazards["missing_shards"]["count"] or hazards["damaged_files"]["count"] or not open_entries(plan):
        return searches, mends
    planner = _Planner(evidence, totals, plan, routes)
    for name, each in searched.items():
        failed = [limit for limit in limits if limit.situation == name and _lacking(limit)]
        if not failed or each.counts.query.columns.keys() & NOT_SEARCHED:
            continue
        by_stratum = planner.for_strata(name, each)
        whole = planner.for_whole(name, each, failed, sum(search.total for search in by_stratum))
        # New play may bring to light a stratum that was not known, and is thin.
        mends |= {limit.name for limit in failed if limit.key != "min_stratum_segments" and whole.is_sure}
        searches += [whole] * bool(whole.total) + by_stratum
    return searches, mends


def _lacking(limit: Limit) -> int:
    return max(int(limit.threshold - (limit.outcome.value or 0)), 0) if limit.key.startswith("min_") else 0


class _Planner:
    def __init__(self, evidence: Evidence, totals: Totals, plan: AuditPlan, routes: Routes) -> None:
        self._thresholds, self._found = evidence.thresholds, evidence.figures["situations"]
        self._totals, self._plan, self._routes, self._taken = totals, plan, routes, set(plan.names)

    def for_strata(self, name: str, searched: Searched) -> list[Search]:
        """One that no play is known to show is not searched for."""
        least, searches = self._thresholds.situations[name].min_stratum_segments or 0, list[Search]()
        for label, count in thin_strata(self._found[name], least).items():
            cell = parse_stratum_label(label)
            if len(searches) < _MOST_STRATA and stratum_label(cell) == label and [*cell] == self._found[name]["axes"]:
                search = self._search(name, cell, searched.seen[label], least - count, 0, {})
                searches += [search] * search.is_sure
        return searches

    def for_whole(self, name: str, searched: Searched, failed: list[Limit], coming: int) -> Search:
        lacking = Counter({limit.key: _lacking(limit) for limit in failed})
        splits = {limit.split: _lacking(limit) for limit in failed if limit.split}
        seen = sum(searched.seen.values(), Counter())
        return self._search(name, {}, seen, lacking["min_segments"] - coming, lacking["min_moments"], splits)

    def _search(
        self, name: str, cell: dict[str, str], seen: Seen, segments: int, moments: int, splits: dict[str, int]
    ) -> Search:
        """`cell` is one of the query's strata, or empty for any. `segments` and `moments` include those of `splits`."""
        thresholds, where = self._thresholds, self._thresholds.situations[name].where
        assert where

        def serves(entry: PlannedEntry, stratum: str) -> bool:
            routes = self._routes.get((entry.settings["scenario"], stratum), ())
            own = parse_stratum_label(stratum)
            return all(own.get(axis, value) == value for axis, value in cell.items()) and all(
                any(route.entry is entry and route.certain and split in route.splits for route in routes)
                for split in splits
            )

        def in_any_split(entry: PlannedEntry) -> int:
            """A find gives one group of views."""
            return max(max(segments, moments * entry.group_size(self._totals)) - sum(splits.values()), 0)

        for entry in open_entries(self._plan):
            # A branch may not show what its parent does, and an entry for one stratum would tilt the whole.
            is_same = entry.settings.get("where", {}).get("sql") == where.sql and "forks" not in entry.settings
            pinned = {axis for axis, values in entry.settings.get("strata", {}).items() if isinstance(values, str)}
            is_same &= pinned & set(self._found[name]["axes"]) == cell.keys()
            if is_same and entry.strata and all(serves(entry, stratum) for stratum in entry.strata):
                return Search(name, entry.asked_name, {}, in_any_split(entry), splits, is_sure=True)

        source = choose_source(self._plan, seen, serves)
        keys, count = source.keys | {"where": where.model_dump(exclude_none=True)}, in_any_split(source.entry)
        if cell:
            # The query's axes join the strata's names, and new strata are held to the recipe's own thresholds.
            keys["strata"] = keys.get("strata", {}) | cell
            each = source.strata * source.entry.group_size(self._totals)
            splits = +Counter(dict.fromkeys(self._plan.splits, thresholds.min_split_segments * each))
            count = max(count - sum(splits.values()), max(thresholds.min_stratum_segments, 1) * each)
        self._taken.add(entry_name := free_name(plain_name("_".join((name, *cell.values())))[:90], self._taken))
        return Search(name, entry_name, keys, count, splits, source.is_sure)
