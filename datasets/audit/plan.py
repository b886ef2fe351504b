"""What a dataset was meant to hold, and which splits each planned stratum can be in. Nothing is counted from it.

An episode does not always stay in the split that it was dealt: a held-out environment takes it to test, and a fixed map
to that map's split. No scenario is run to find out, so the recipe gives a first answer and the episodes correct it.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

from ...engine_bridge.audit_profile import AuditProfile
from ...engine_bridge.records import SPLITS
from ...scenarios.definition import plain_name
from ...scenarios.episodes import SHARED, parse_stratum_label
from .totals import Totals


@dataclass(frozen=True)
class PlannedEntry:
    name: str
    asked_name: str
    """What the recipe calls it, which differs for one that continues a closed entry."""
    is_open: bool
    strata: Mapping[str, int]
    """Planned segments, `extra` included, for each of its strata."""
    fixed_map_split: str
    segments_per_episode: int
    is_long: bool
    """Whether its segments are longer than the recipe's usual ones."""
    dealt_split: Callable[[int], str | None]
    """The split that the episode of an index was dealt; None for an index of which that is not known."""
    axes: Mapping[str, tuple[str, ...]]
    """Its scenario's own, with the values that it records."""
    settings: Mapping[str, Any]
    """Its keys in the recipe, but for its name and quotas. Those at their defaults are left out."""
    chooses_strata: bool = False
    """Whether it searches, and may leave a stratum in which it finds nothing."""

    def group_size(self, totals: Totals) -> int:
        """A scenario may round a quota up to whole groups of views. Whatever size those have, it divides this."""
        groups = (size for name, size in totals.tallies["group_sizes"] if name == self.name)
        return math.gcd(self.segments_per_episode, *groups)


@dataclass(frozen=True)
class PlannedScenario:
    """What the recipe asks of one value of the `scenario` column."""

    name: str
    entries: tuple[PlannedEntry, ...]
    """The largest first, but those with `where` last: their segments take longer to record."""
    strata: Mapping[str, int]
    """Planned segments for every value of the `stratum` column, zeros included, in the scenario's own order."""
    axes: Mapping[str, tuple[str, ...]]
    """Each stratum axis and its values, as they are written in a stratum's name."""

    @property
    def segments(self) -> int:
        return sum(self.strata.values())


@dataclass(frozen=True)
class AuditPlan:
    scenarios: tuple[PlannedScenario, ...]
    splits: tuple[str, ...]
    """Those that the recipe gives a share."""
    command: str | None
    """Records the same dataset again, if any command can."""
    missing_shards: Mapping[str, str] = field(default_factory=dict)
    """Planned shards that have no commit (the first 1,000), each with its error if it was set aside, else ''."""
    missing_shard_count: int = 0
    names: frozenset[str] = frozenset()
    """Of the recipe's entries."""


def summed_strata(entries: Iterable[PlannedEntry]) -> dict[str, int]:
    strata = Counter[str]()
    for entry in entries:
        strata.update(entry.strata)
    return dict(strata)


def as_searched(plan: AuditPlan, totals: Totals) -> AuditPlan:
    """An entry that chooses its strata is held to its quota, in those that it chose."""
    recorded = totals.nested("entry_strata")

    def followed(entry: PlannedEntry) -> PlannedEntry:
        if not (entry.chooses_strata and (found := recorded[entry.name])):
            return entry
        labels = [label for label in dict.fromkeys([*entry.strata, *sorted(found)]) if found[label]]
        each, rest = divmod(max(sum(entry.strata.values()) - found.total(), 0), len(labels))
        return replace(entry, strata={label: found[label] + each + (at < rest) for at, label in enumerate(labels)})

    scenarios = []
    for scenario in plan.scenarios:
        entries = tuple(map(followed, scenario.entries))
        sums = summed_strata(entries)
        strata = {label: sums[label] for label in (*scenario.strata, *sums) if label in sums}
        scenarios.append(replace(scenario, entries=entries, strata=strata))
    return replace(plan, scenarios=tuple(scenarios))


_FIRST_EPISODES = """
    SELECT stratum, entry, number, split FROM (
        SELECT *, row_number() OVER (PARTITION BY entry, stratum ORDER BY number, split) AS turn
        FROM (SELECT DISTINCT place, entry, number FROM episodes) JOIN places USING (place)
    ) WHERE turn <= 100
"""
_DRAWS_ITS_MAP = """
    SELECT scenario, stratum, min(pooled) = 0 FROM map_uses JOIN places USING (place) JOIN maps USING (map_id)
    GROUP BY 1, 2
"""
_AS_DEALT = {split: split for split in SPLITS}


class Route(NamedTuple):
    """Where one entry's episodes of one stratum go."""

    entry: PlannedEntry
    splits: frozenset[str]
    certain: bool
    """False if asking for a split may not give it, as when the scenario moves some episodes and not others."""


Routes: TypeAlias = Mapping[tuple[str, str], list[Route]]
"""By scenario and stratum, in the order of the entries."""
_Moves: TypeAlias = set[tuple[str, str]]
"""The split that an episode was dealt, and the one that it is in."""


def find_routes(totals: Totals, plan: AuditPlan, game: AuditProfile) -> Routes:
    moves, routes = _moves(totals, plan.scenarios), {}
    drawing: defaultdict[str, dict[str, bool]] = defaultdict(dict)
    for name, stratum, draws in totals.query(_DRAWS_ITS_MAP):
        drawing[name][stratum] = bool(draws)
    for scenario in plan.scenarios:
        usual = set(drawing[scenario.name].values())
        for stratum in scenario.strata:
            # A stratum with no episodes is taken to be like the scenario's others.
            draws = {drawing[scenario.name][stratum]} if stratum in drawing[scenario.name] else usual
            values, found = parse_stratum_label(stratum), []
            for entry in (entry for entry in scenario.entries if stratum in entry.strata):
                drawn = _AS_DEALT if entry.fixed_map_split == SHARED else dict.fromkeys(SPLITS, entry.fixed_map_split)
                expected = {
                    split: game.home_split(
                        split, plain_name(scenario.name), values, drawn[split] if draws == {True} else None
                    )
                    for split in SPLITS
                }
                rule = _rule(expected, moves[scenario.name, stratum, entry.fixed_map_split])
                splits = frozenset((rule or _AS_DEALT)[split] for split in plan.splits)
                is_known = len(draws) == 1 or not game.has_fixed_maps
                found.append(Route(entry, splits, certain=rule is not None and is_known))
            routes[scenario.name, stratum] = found
    return routes


def _moves(totals: Totals, scenarios: tuple[PlannedScenario, ...]) -> Mapping[tuple[str, str, str], _Moves]:
    """By scenario, stratum and `fixed_map_split`: entries that agree in these are taken to move episodes alike."""
    entries = {entry.name: (scenario.name, entry) for scenario in scenarios for entry in scenario.entries}
    moves: defaultdict[tuple[str, str, str], _Moves] = defaultdict(set)
    for stratum, name, index, split in totals.query(_FIRST_EPISODES):
        if name in entries:
            scenario, entry = entries[name]
            if dealt := entry.dealt_split(index):
                moves[scenario, stratum, entry.fixed_map_split].add((dealt, split))
    return moves


def _rule(expected: dict[str, str], moves: _Moves) -> dict[str, str] | None:
    """The first that explains every move: the expected one, that episodes stay, or that all go to one split."""
    rules = (expected, _AS_DEALT, *(dict.fromkeys(SPLITS, split) for split in SPLITS))
    return next((rule for rule in rules if moves <= rule.items()), None)
