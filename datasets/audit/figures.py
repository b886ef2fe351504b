"""The figures of `report.json` that describe a dataset: its mix against the plan, its variety, and its labels."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, TypeAlias

from ...engine_bridge.audit_profile import ON_SCREEN_COUNT, AuditProfile, Label
from ...engine_bridge.records import SPLITS
from ...scenarios.episodes import parse_stratum_label
from .counting import CHANGED, MOMENT_BINS, SAME
from .plan import AuditPlan, PlannedScenario, Routes
from .thresholds import Thresholds
from .totals import Totals

Figure: TypeAlias = dict[str, Any]

ALL_TICKS = "all ticks"
VISIBLE = "what is visible inside segments"
SEGMENTS = "all segments"
EPISODES = "all episodes"


def figure(title: str, population: str, sampled: bool = False, **values: Any) -> Figure:
    return {"title": title, "population": population, "sampled": sampled, **values}


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def distance(first: Mapping[Any, int], second: Mapping[Any, int]) -> float | None:
    """Total variation distance: the share of one distribution that would have to move to give the other."""
    firsts, seconds = sum(first.values()), sum(second.values())
    if not firsts or not seconds:
        return None
    moved = sum(abs(first.get(key, 0) * seconds - second.get(key, 0) * firsts) for key in {*first, *second})
    return moved / (2 * firsts * seconds)


def in_split_order(splits: Iterable[str]) -> list[str]:
    present = set(splits)
    return [split for split in SPLITS if split in present] + sorted(present - set(SPLITS))


_DISTINCT = {"episodes": ("episodes", "id"), "moments": ("moments", "content"), "maps": ("map_uses", "map_id")}


def mix_figures(
    totals: Totals, game: AuditProfile, plan: AuditPlan | None, routes: Routes, thresholds: Thresholds
) -> dict[str, Figure]:
    planned = {scenario.name: scenario for scenario in plan.scenarios} if plan else {}
    recorded = list(totals.by("segments", 2))
    wanted = list(plan.splits) if plan else in_split_order(recorded)
    meant_for = {key: in_split_order(split for route in each for split in route.splits) for key, each in routes.items()}
    splits = in_split_order(chain(wanted, recorded, *meant_for.values()))
    strata = _strata(totals, planned, splits, defaultdict(lambda: wanted, meant_for), thresholds)
    axes = {name: _axes([row["stratum"] for row in rows], planned.get(name)) for name, rows in strata.items()}
    return {
        "scenarios": figure(
            "Planned against recorded", SEGMENTS, rows=_scenario_rows(strata, planned, splits, game.reference_mix)
        ),
        "strata": figure(
            "Strata",
            SEGMENTS,
            splits=splits,
            wanted_splits=wanted,
            axes=axes,
            rows=[row for rows in strata.values() for row in rows],
        ),
        "yield": figure(
            "Yield and causes of rejection",
            f"{EPISODES}; the causes are those that capture noted, since a rejected attempt leaves no rows",
            rows=_yield_rows(totals, list(strata)),
        ),
    }


def _strata(
    totals: Totals,
    planned: dict[str, PlannedScenario],
    splits: list[str],
    meant_for: Mapping[tuple[str, str], list[str]],
    thresholds: Thresholds,
) -> dict[str, list[dict[str, Any]]]:
    """Each scenario's rows: its planned strata in their order, then any others that were recorded."""
    quotas: defaultdict[str, dict[str, int | None]] = defaultdict(dict)
    quotas.update({name: dict(scenario.strata) for name, scenario in planned.items()})
    for scenario, stratum, _ in sorted({*totals.tallies["segments"], *totals.tallies["episodes"]}):
        quotas[scenario].setdefault(stratum, None)
    distinct = {
        name: totals.counts(
            f"SELECT scenario, stratum, count(DISTINCT {column}) FROM {table} JOIN places USING (place) GROUP BY 1, 2"
        )
        for name, (table, column) in _DISTINCT.items()
    }

    def row(scenario: str, stratum: str, quota: int | None) -> dict[str, Any]:
        by_split = {split: totals.tallies["segments"][scenario, stratum, split] for split in splits}
        segments = sum(by_split.values())
        thin = segments < thresholds.min_stratum_segments or (quota and segments / quota < thresholds.min_stratum_share)
        meant = meant_for[scenario, stratum]
        return {
            "scenario": scenario,
            "stratum": stratum,
            "planned": quota,
            "segments": segments,
            "status": "empty" if not segments else "thin" if thin else "ok",
            "splits": by_split,
            "meant_for": meant,
            "empty_in": [split for split in meant if not by_split[split]],
            "thin_in": [split for split in meant if 0 < by_split[split] < thresholds.min_split_segments],
            **{name: counts[scenario, stratum] for name, counts in distinct.items()},
        }

    return {name: [row(name, stratum, quota) for stratum, quota in strata.items()] for name, strata in quotas.items()}


def _axes(strata: list[str], planned: PlannedScenario | None) -> dict[str, list[str]]:
    axes = {axis: dict.fromkeys(values) for axis, values in planned.axes.items()} if planned else {}
    for stratum in strata:
        for axis, value in parse_stratum_label(stratum).items():
            axes.setdefault(axis, {})[value] = None
    return {axis: list(values) for axis, values in axes.items()}


def _scenario_rows(
    strata: dict[str, list[dict[str, Any]]],
    planned: dict[str, PlannedScenario],
    splits: list[str],
    reference: Mapping[str, int],
) -> list[dict[str, Any]]:
    recorded = Counter({name: sum(row["segments"] for row in rows) for name, rows in strata.items()})
    quotas = Counter({name: scenario.segments for name, scenario in planned.items()})
    return [
        {
            "scenario": name,
            "planned": quotas.get(name),
            "segments": recorded[name],
            "of_plan": share(recorded[name], quotas[name]),
            "planned_share": share(quotas[name], quotas.total()),
            "recorded_share": share(recorded[name], recorded.total()),
            "agora2_share": reference[name] / sum(reference.values()) if name in reference else None,
            "episodes": sum(row["episodes"] for row in rows),
            "splits": {split: sum(row["splits"][split] for row in rows) for split in splits},
        }
        for name, rows in strata.items()
    ]


def _yield_rows(totals: Totals, scenarios: list[str]) -> list[dict[str, Any]]:
    attempts, causes = totals.nested("attempts"), totals.nested("rejections")
    return [
        {
            "scenario": name,
            "kept": attempts[name]["kept"],
            "attempts": attempts[name].total(),
            "yield": share(attempts[name]["kept"], attempts[name].total()),
            "causes": dict(causes[name].most_common()),
        }
        for name in scenarios
        if attempts[name].total()
    ]


_COVERAGE = """
    SELECT environment, split, pooled, count(*), sum(visited > 0), sum(walkable), sum(min(visited, walkable))
    FROM (SELECT *, (SELECT count(*) FROM visits WHERE visits.map_id = maps.map_id) AS visited FROM maps)
    WHERE walkable > 0 GROUP BY 1, 2, 3 ORDER BY pooled DESC, 1, 2
"""


def variety_figures(totals: Totals, game: AuditProfile) -> dict[str, Figure]:
    places = {
        name: [bins[place] for place in range(MOMENT_BINS)] for name, bins in totals.nested("moment_places").items()
    }
    figures = {
        "moment_places": figure(
            "Where in its segment a moment falls", f"{SEGMENTS} that hold a moment", eighths=places
        ),
        "contiguous_lengths": figure(
            "Unbroken stretches of one view", SEGMENTS, **_lengths(totals.by("contiguous_lengths"))
        ),
        "episode_lengths": figure("Lengths of episodes", EPISODES, **_lengths(totals.by("episode_lengths"))),
        "key_holds": figure(
            f"How long players hold one {'direction' if game.has_directions else 'input'}",
            f"players' actions, {ALL_TICKS}",
            rows=_key_holds(totals, game),
        ),
    }
    if coverage := _coverage(totals):
        figures["map_coverage"] = figure("Map coverage", f"players' positions, {ALL_TICKS}", rows=coverage)
    return figures


def _lengths(counts: Counter[int]) -> dict[str, Any]:
    return {
        "count": counts.total(),
        "mean": share(sum(length * count for length, count in counts.items()), counts.total()),
        "median": _median(counts),
        "longest": max(counts, default=None),
        "ticks": {str(length): count for length, count in sorted(counts.items())},
    }


def _median(counts: Counter[int]) -> int | None:
    """The lower of the two middle values, where there are two."""
    passed, total = 0, counts.total()
    for length, count in sorted(counts.items()):
        passed += count
        if 2 * passed >= total:
            return length
    return None


def _key_holds(totals: Totals, game: AuditProfile) -> list[dict[str, Any]]:
    reversals = totals.by("reversals")
    rows = [{"style": style, **_lengths(lengths)} for style, lengths in totals.nested("key_holds").items()]
    for row in rows if game.has_directions else ():
        row.update(reversals=reversals[row["style"]], reversal_share=reversals[row["style"]] / row["count"])
    return rows


def _coverage(totals: Totals) -> list[dict[str, Any]]:
    names = ("environment", "split", "pooled", "maps", "maps_visited", "walkable_cells", "cells_visited")
    rows = [dict(zip(names, values, strict=True)) for values in totals.query(_COVERAGE)]
    return [
        row | {"pooled": bool(row["pooled"]), "share": row["cells_visited"] / row["walkable_cells"]} for row in rows
    ]


def label_figures(totals: Totals, game: AuditProfile) -> dict[str, dict[str, Figure]]:
    """For each label, a figure for `all` ticks and one for what is `visible`."""
    counts: defaultdict[tuple[str, bool], Counter[Any]] = defaultdict(Counter)
    for (key, _, seen, value), count in totals.tallies["labels"].items():
        counts[key, seen][value] += count

    def of(label: Label, population: str, *seen: bool) -> Figure:
        values = sum((counts[label.key, each] for each in seen), Counter())
        same, changed = (
            sum(totals.tallies["sequels"][label.key, each, kind] for each in seen) for kind in (SAME, CHANGED)
        )
        return figure(
            label.title,
            population,
            counted=label.rows,
            **_distribution(label, values),
            previous_accuracy=share(same, same + changed),
            switch_rate=share(changed, same + changed),
        )

    return {
        label.key: ({} if label is ON_SCREEN_COUNT else {"all": of(label, ALL_TICKS, False, True)})
        | {"visible": of(label, VISIBLE, True)}
        for label in game.labels()
    }


def _distribution(label: Label, values: Counter[Any]) -> dict[str, Any]:
    possible: Sequence[Any] = label.names or _span(values)
    names = [name for name in possible if values[name] or name not in label.unusual]
    counts, total = {str(name): values[name] for name in names}, values.total()
    return {
        "total": total,
        "numeric": label.names is None,
        "counts": counts,
        "missing": [name for name, count in counts.items() if not count],
        "imbalance": _imbalance(list(counts.values())),
        "commonest": max(counts, key=counts.__getitem__) if total else None,
        "commonest_accuracy": share(max(counts.values(), default=0), total),
    }


def _span(values: Counter[int]) -> range:
    return range(min(values, default=0), max(values, default=-1) + 1)


def _imbalance(counts: list[int]) -> float | None:
    """One minus the entropy over its greatest value: 0 when all values are equally common, 1 when only one occurs."""
    total = sum(counts)
    if not total or len(counts) < 2:
        return 1.0 if total else None
    entropy = -sum(count / total * math.log(count / total) for count in counts if count)
    return max(0.0, 1 - entropy / math.log(len(counts)))


def skill_figure(totals: Totals, game: AuditProfile) -> Figure:
    """A skill that was really used shows in several tables."""
    traces = totals.tallies["skill_traces"]
    rows = {skill: {table: traces[table, skill] for table in game.skill_tables} for skill in game.skills}
    return figure("Rows that show each skill", ALL_TICKS, rows=rows)
