"""Chooses the rare combinations that the report proposes as situations."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import Any

from ...engine_bridge.audit_profile import AuditProfile
from ...engine_bridge.crossing import Combination, Trait
from ..situations.counting import COUNTS
from .figures import figure
from .plan import AuditPlan
from .sources import Seen, choose_source, entry_text, free_name, open_entries
from .totals import Totals

RARE_SHARE = 0.02
"""Of all segments."""
MOST_PROPOSED = 100
_SEGMENTS_PROPOSED = 100


def proposal_figure(totals: Totals, game: AuditProfile, plan: AuditPlan | None) -> dict[str, Any]:
    """A combination that never occurs is left out: most such cannot, and a search for one would find nothing."""
    crossing, limit = game.crossing(), max(int(RARE_SHARE * totals.total("segments")), 1)
    codes = {crossing.combination(code): code for code in totals.by("combination_moments")}
    counts = {
        each: {name: totals.tallies[f"combination_{name}"][code,] for name in COUNTS} for each, code in codes.items()
    }
    rare = {each: row for each, row in counts.items() if row["segments"] <= limit}
    # Three traits say nothing new where two of them are rare already.
    plainest = {
        each: row
        for each, row in rare.items()
        if len(each.traits) == 2 or not any(Combination(pair) in rare for pair in combinations(each.traits, 2))
    }
    seen, rows = defaultdict[tuple[int, bool], Seen](Counter), []
    for (code, name, stratum, is_shown), episodes in totals.tallies["combination_seen"].items():
        seen[code, is_shown][name, stratum] = episodes
    long = {entry.name for entry in open_entries(plan) if entry.is_long} if plan else set()

    def doubt(each: Combination) -> int:
        """One episode's may be a fluke that no search repeats, and a long segment is mostly something else."""
        entries = {name for name, _ in seen[codes[each], True]}
        return int(rare[each]["episodes"] == 1 or entries <= long) if rare[each]["segments"] else 2

    for each in _in_turns({each: (doubt(each), row["segments"], row["moments"]) for each, row in plainest.items()}):
        row = {"name": each.name, "words": each.words, "sql": each.sql, **rare[each], "scenario": None, "entry": None}
        if plan and open_entries(plan):
            keys = choose_source(plan, seen[codes[each], True] or seen[codes[each], False]).keys
            entry = {"name": free_name(each.name, plan.names), **keys, "segments": _SEGMENTS_PROPOSED}
            row |= {"scenario": keys["scenario"], "entry": entry_text(entry | {"where": {"sql": each.sql}})}
        rows.append(row)
    return figure(
        "Rare combinations",
        "all ticks, and the segments that show them",
        most_segments=limit,
        occurring=len(counts),
        rare=len(plainest),
        rows=rows,
    )


def _in_turns(ranks: dict[Combination, tuple[int, ...]]) -> Iterator[Combination]:
    """By rank, but among those that agree in its first part the traits take turns, so that none fills the list."""
    left, uses = list(ranks), Counter[Trait]()
    for _ in range(min(len(left), MOST_PROPOSED)):
        first = min(left, key=lambda each: (ranks[each][0], max(uses[trait] for trait in each.traits), ranks[each]))
        left.remove(first)
        uses.update(first.traits)
        yield first
