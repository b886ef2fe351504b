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
    seen, rows = defaultdict[int, Seen](Counter), []
    for (code, name, stratum), episodes in totals.tallies["combination_seen"].items():
        seen[code][name, stratum] = episodes
    for each in _in_turns(plainest):
        row = {"name": each.name, "words": each.words, "sql": each.sql, **rare[each], "scenario": None, "entry": None}
        if plan and open_entries(plan):
            keys = choose_source(plan, seen[codes[each]]).keys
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


def _in_turns(rare: dict[Combination, dict[str, int]]) -> Iterator[Combination]:
    """The rarest first, but traits take turns, so that one rare trait does not fill the list.

    What is never shown, or is in one episode alone, may be a fluke that no search repeats, so that comes last.
    """
    left, uses = list(rare), Counter[Trait]()

    def rank(each: Combination) -> tuple[int, ...]:
        counts = rare[each]
        is_fluke = counts["episodes"] == 1 or not counts["segments"]
        return is_fluke, max(uses[trait] for trait in each.traits), counts["segments"], counts["moments"]

    for _ in range(min(len(left), MOST_PROPOSED)):
        left.remove(first := min(left, key=rank))
        uses.update(first.traits)
        yield first
