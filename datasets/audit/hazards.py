"""The figures of what would spoil training or evaluation: damage, bad frames, repeats, leaks and drift."""

import json
import math
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from ...engine_bridge.audit_profile import LAGS, AuditProfile
from ...scenarios.episodes import SHARED
from ..reader import Dataset
from ..storage.manifest import Manifest
from .counting import IN_STEP
from .figures import ALL_TICKS, EPISODES, SEGMENTS, VISIBLE, Figure, distance, figure, in_split_order, share
from .frame_counting import DECODED_ONE_IN
from .plan import AuditPlan
from .totals import Totals

_FILES_NAMED = 200


def hazard_figures(totals: Totals, game: AuditProfile, dataset: Dataset, plan: AuditPlan | None) -> dict[str, Figure]:
    broken = totals.by("broken_rows")
    figures = {
        **repeat_figures(totals, dataset.manifest, game.shared_maps()),
        "drift": drift_figure(totals, game, dataset.manifest),
        "idle_segments": by_scenario("Idle segments", VISIBLE, totals.by("idle"), totals.by("segments")),
        "frozen_segments": _frames("Frozen frames", "frozen", totals),
        "blank_segments": _frames("Blank frames", "blank", totals),
        "out_of_step": _timing(totals),
        "missing_shards": _missing_shards(dataset, plan),
        "broken_rows": figure("Rows that do not fit", "all rows", count=broken.total(), problems=dict(broken)),
        "damaged_files": figure(
            "Damaged files",
            "every table's bytes, and the frame files' sizes",
            count=next(totals.query("SELECT count(*) FROM damage"))[0],
            files=dict(totals.query("SELECT * FROM damage ORDER BY 1 LIMIT ?", _FILES_NAMED)),
        ),
    }
    if game.has_prefix:
        figures["prefix"] = _prefix(totals)
    return figures


def _frames(title: str, tally: str, totals: Totals) -> Figure:
    frames = totals.by("frames")
    populations = {
        "stored": f"stored frames: all {frames['stored']:,} by their hashes, and {frames['decoded']:,} by their pixels "
        f"(one segment in {DECODED_ONE_IN}, a few frames of each shard, and all of a changed file)",
        "drawn": f"on-demand frames: {frames['drawn']:,} were drawn (one segment in {DECODED_ONE_IN}, and a few frames "
        "of each entry)",
    }
    population = "; ".join(text for kind, text in populations.items() if frames[kind]) or "frames: there are none"
    counts = {f"{kind}_frames": frames[kind] for kind in ("stored", "decoded", "drawn")}
    return by_scenario(title, population, totals.by(tally), totals.by("filmed"), **counts) | {"sampled": bool(frames)}


def _timing(totals: Totals) -> Figure:
    verdicts = totals.nested("timing")
    wrong = Counter({name: counts.total() - counts[IN_STEP] for name, counts in verdicts.items()})
    steps, explained = totals.total("steps"), totals.by("steps_explained")
    return by_scenario(
        "Actions out of step with movement",
        f"{ALL_TICKS}, judged episode by episode",
        wrong,
        totals.by("timing"),
        episodes={verdict: count for verdict, count in totals.by("timing", 1).most_common() if verdict != IN_STEP},
        steps=steps,
        explained_by_lag={str(lag): share(explained[lag], steps) for lag in LAGS},
    )


def _missing_shards(dataset: Dataset, plan: AuditPlan | None) -> Figure:
    return figure(
        "Missing shards",
        "the plan's shards",
        count=plan.missing_shard_count if plan else None,
        shards=dict(plan.missing_shards) if plan else {},
        complete=dataset.manifest.complete,
    )


def _prefix(totals: Totals) -> Figure:
    lacking, causes = totals.by("incomplete_prefixes"), dict(totals.by("prefix_omissions"))
    return by_scenario("What did not fit the prefix", SEGMENTS, lacking, totals.by("segments"), causes=causes)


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


def repeat_figures(totals: Totals, manifest: Manifest, shared_maps: set[int]) -> dict[str, Figure]:
    episodes, segments, moments = map(totals.by, ("episodes", "segments", "moments"))
    copies = _repeats(totals, "segments", "content") | _repeats(totals, "segments", "id")
    return {
        "leaked_maps": _leaked_maps(totals, manifest, shared_maps),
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


def _leaked_maps(totals: Totals, manifest: Manifest, shared_maps: set[int]) -> Figure:
    plans = (plan for entry in manifest.entries if entry.segments for plan in entry.plans)
    sharing = {plan["scenario"] for plan in plans if plan["fixed_map_split"] == SHARED}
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


_BASE = "train"


class Sample(NamedTuple):
    counts: Counter[Any]
    episodes: float
    """How many episodes of equal size would be as good a sample."""


def drift_figure(totals: Totals, game: AuditProfile, manifest: Manifest) -> Figure:
    titles = {"scenario": "Scenarios, by episode"} | {label.key: label.title for label in game.labels()}
    samples = _samples(totals)
    rows = [
        {"label": key, "title": title, "split": split, **_drift(samples[key, _BASE], samples[key, split])}
        for key, title in titles.items()
        for split in in_split_order(totals.by("episodes", 2))
        if split != _BASE and (key, split) in samples and (key, _BASE) in samples
    ]
    held_out = game.set_by_a_holdout if manifest.engine_options.holdout_environment else ()
    for row in rows:
        row["intended"] = row["label"] in game.set_by_the_map + (held_out if row["split"] == "test" else ())
    return figure("Drift from the training split", VISIBLE, rows=rows)


def _samples(totals: Totals) -> dict[tuple[str, str], Sample]:
    counts: defaultdict[tuple[str, str], Counter[Any]] = defaultdict(Counter)
    for (key, split, seen, value), count in totals.tallies["labels"].items():
        if seen:
            counts[key, split][value] += count
    squares = totals.tallies["squared_sizes"].copy()
    for (scenario, _, split), count in totals.tallies["episodes"].items():
        counts["scenario", split][scenario] += count
        squares["scenario", split] += count
    return {key: Sample(values, values.total() ** 2 / squares[key]) for key, values in counts.items()}


def _drift(base: Sample, other: Sample) -> dict[str, float]:
    """Chance is put at two standard errors of each value's share, as if each episode were a single draw."""
    apart = distance(base.counts, other.counts) or 0.0
    both = base.counts + other.counts
    shares = [count / both.total() for count in sorted(both.values())]
    chance = sum(math.sqrt(part * (1 - part) * (1 / base.episodes + 1 / other.episodes)) for part in shares)
    return {"distance": apart, "chance": min(chance, 1.0), "beyond_chance": max(apart - chance, 0.0)}
