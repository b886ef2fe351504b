"""Planned against recorded, by scenario and by stratum; and what it took to record them."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import chain
from typing import Any

from ....scenarios.episodes import parse_stratum_label
from ..plan import AuditPlan, PlannedScenario
from ..routes import Routes
from ..thresholds import Thresholds
from ..totals import Totals
from .figure import EPISODES, SEGMENTS, Figure, figure, in_split_order, share

AGORA2_SEGMENTS = {
    "full_roster_combat": 1_200_000,
    "stratified_skills": 2_016_000,
    "corpse_traversal": 504_000,
    "solo_movement": 512_000,
    "boss_portal": 100_800,
}
"""The renderer corpus of the Agora-2 report. Shown for reference; no check uses it."""

_DISTINCT = {"episodes": ("episodes", "id"), "moments": ("moments", "content"), "maps": ("map_uses", "map_id")}


def mix_figures(totals: Totals, plan: AuditPlan | None, routes: Routes, thresholds: Thresholds) -> dict[str, Figure]:
    planned = {scenario.name: scenario for scenario in plan.scenarios} if plan else {}
    recorded = list(totals.by("segments", 2))
    wanted = list(plan.splits) if plan else in_split_order(recorded)
    meant_for = {key: in_split_order(split for route in each for split in route.splits) for key, each in routes.items()}
    splits = in_split_order(chain(wanted, recorded, *meant_for.values()))
    strata = _strata(totals, planned, splits, defaultdict(lambda: wanted, meant_for), thresholds)
    axes = {name: _axes([row["stratum"] for row in rows], planned.get(name)) for name, rows in strata.items()}
    return {
        "scenarios": figure("Planned against recorded", SEGMENTS, rows=_scenario_rows(strata, planned, splits)),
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
    strata: dict[str, list[dict[str, Any]]], planned: dict[str, PlannedScenario], splits: list[str]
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
            "agora2_share": AGORA2_SEGMENTS[name] / sum(AGORA2_SEGMENTS.values()) if name in AGORA2_SEGMENTS else None,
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
