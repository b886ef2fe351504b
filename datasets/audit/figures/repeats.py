"""Content that is in the dataset more than once, or on both sides of a split."""

import json
from collections import Counter
from typing import Any

from ....scenarios.episodes import SHARED
from ..plan import AuditPlan
from ..totals import Totals
from .figure import EPISODES, SEGMENTS, VISIBLE, Figure, figure, in_split_order, share

EXAMPLES = 20

# Of the rows that are alike, the one with the lowest id is the original. SQLite takes `place` from that row.
_ORIGINALS = """
    SELECT scenario, count(*) FROM (SELECT place, min(id) FROM {table} GROUP BY {alike})
    JOIN places USING (place) GROUP BY 1
"""
_COPIES = f"""
    SELECT min(id), max(id), count(*) FROM {{table}} GROUP BY content HAVING count(*) > 1 ORDER BY 1 LIMIT {EXAMPLES}
"""
_ACROSS_SPLITS = """
    SELECT scenario, count(*) FROM {table} JOIN places USING (place) WHERE content IN (
        SELECT content FROM {table} JOIN places USING (place) GROUP BY content HAVING min(split) < max(split)
    ) GROUP BY 1 ORDER BY 1
"""
_HELD_OUT_FRAMES = """
    SELECT scenario, sum(times) FROM frames JOIN places USING (place) WHERE split != 'train' {also} GROUP BY 1
"""
_ALSO_IN_TRAIN = "AND content IN (SELECT content FROM frames JOIN places USING (place) WHERE split = 'train')"
# A map is used by the splits of the episodes on it, and by the split that its own row gives it.
_MAPS_ACROSS_SPLITS = """
    SELECT min(map_id), max(pooled), json_group_array(DISTINCT split), json_group_array(DISTINCT scenario) FROM (
        SELECT coalesce(content, map_id) AS content, map_id, coalesce(pooled, 1) AS pooled, places.split, scenario
        FROM map_uses JOIN places USING (place) LEFT JOIN maps USING (map_id)
        UNION ALL SELECT content, map_id, pooled, split, NULL FROM maps WHERE pooled
    ) GROUP BY content HAVING min(split) < max(split) ORDER BY 1
"""
_HAS_MAPS = "SELECT EXISTS (SELECT 1 FROM map_uses UNION ALL SELECT 1 FROM maps)"


def repeat_figures(totals: Totals, plan: AuditPlan | None, shared_maps: set[int]) -> dict[str, Figure]:
    episodes, segments, moments = map(totals.by, ("episodes", "segments", "moments"))
    copies = _repeats(totals, "segments", "content") | _repeats(totals, "segments", "id")
    return {
        "leaked_maps": _leaked_maps(totals, plan, shared_maps),
        "leaked_episodes": by_scenario(
            "Episodes in several splits", EPISODES, totals.counts(_ACROSS_SPLITS.format(table="episodes")), episodes
        ),
        "leaked_segments": by_scenario(
            "Segments in several splits", SEGMENTS, totals.counts(_ACROSS_SPLITS.format(table="segments")), segments
        ),
        "leaked_moments": by_scenario(
            "Moments in several splits", VISIBLE, totals.counts(_ACROSS_SPLITS.format(table="moments")), moments
        ),
        "leaked_frames": by_scenario(
            "Frames that are also in train",
            "the stored frames of val and test, in episodes that are on no map",
            totals.counts(_HELD_OUT_FRAMES.format(also=_ALSO_IN_TRAIN)),
            totals.counts(_HELD_OUT_FRAMES.format(also="")),
        ),
        "duplicate_moments": by_scenario("Duplicate moments", VISIBLE, _repeats(totals, "moments", "content"), moments),
        "duplicate_episodes": by_scenario(
            "Duplicate episodes",
            EPISODES,
            _repeats(totals, "episodes", "content") | _repeats(totals, "episodes", "id"),
            episodes,
            examples=_copies(totals, "episodes"),
        ),
        "duplicate_segments": by_scenario(
            "Duplicate segments", SEGMENTS, copies, segments, examples=_copies(totals, "segments")
        ),
        "near_duplicate_segments": by_scenario(
            "Near-duplicate segments", SEGMENTS, _repeats(totals, "segments", "shape") - copies, segments
        ),
    }


def by_scenario(title: str, population: str, found: Counter[str], among: Counter[str], **more: Any) -> Figure:
    """How many of something were found, among how many, in all and in each scenario that has any."""
    scenarios = {name: {"count": found[name], "of": among[name]} for name in sorted(+found)}
    count, total = found.total(), among.total()
    return figure(title, population, count=count, of=total, share=share(count, total), scenarios=scenarios, **more)


def _repeats(totals: Totals, table: str, alike: str) -> Counter[str]:
    return totals.by(table) - totals.counts(_ORIGINALS.format(table=table, alike=alike))


def _copies(totals: Totals, table: str) -> list[dict[str, Any]]:
    return [
        {"id": str(first), "repeated_by": str(last), "times": times}
        for first, last, times in totals.query(_COPIES.format(table=table))
    ]


def _leaked_maps(totals: Totals, plan: AuditPlan | None, shared_maps: set[int]) -> Figure:
    planned = plan.scenarios if plan else ()
    sharing = {scenario.name for scenario in planned for entry in scenario.entries if entry.fixed_map_split == SHARED}
    leaking: set[str] = set()
    counts: Counter[str] = Counter()
    examples: dict[str, list[dict[str, Any]]] = {"leaked": [], "shared": []}
    for map_id, pooled, splits, users in totals.query(_MAPS_ACROSS_SPLITS):
        scenarios = sorted(filter(None, json.loads(users)))
        kind = "shared" if map_id in shared_maps or (not pooled and sharing.issuperset(scenarios)) else "leaked"
        counts[kind] += 1
        splits = in_split_order(json.loads(splits))
        leaking.update(splits if kind == "leaked" else ())
        if counts[kind] <= EXAMPLES:
            examples[kind].append({"map_id": str(map_id), "splits": splits, "scenarios": scenarios})
    return figure(
        "Maps in several splits",
        "all maps, compared by their cells",
        count=counts["leaked"] if next(totals.query(_HAS_MAPS))[0] else None,
        splits=in_split_order(leaking),
        examples=examples["leaked"],
        declared_shared=counts["shared"],
        shared_examples=examples["shared"],
    )
