"""What the audit needs to know of a dataset's plan. It comes from the manifest, and no scenario's code is run."""

import itertools
from collections import Counter

from ...datasets.audit.plan import AuditPlan, PlannedScenario
from ...datasets.audit.thresholds import Thresholds
from ...datasets.reading.dataset import Dataset
from ...datasets.storage.failures import failures
from ...scenarios.episodes import SHARED
from .backlog import Backlog
from .entry_plan import EntryPlan
from .plan import Plan

_MISSING_NAMED = 1_000


def audit_plan(dataset: Dataset) -> AuditPlan | None:
    plan = Plan.from_manifest(dataset.manifest)
    if plan is None:
        return None
    backlog = Backlog(plan, {shard.name: shard.summary for shard in dataset.shards})
    errors = {failure.shard: failure.error for failure in failures(dataset.store)}
    failed_first = itertools.chain(
        (shard.name for shard in backlog.missing() if shard.name in errors),
        (shard.name for shard in backlog.missing() if shard.name not in errors),
    )
    missing = {name: errors.get(name, "") for name in itertools.islice(failed_first, _MISSING_NAMED)}
    by_scenario: dict[str, list[EntryPlan]] = {}
    for entry in plan.entries:
        if entry.total_segments:
            by_scenario.setdefault(entry.scenario, []).append(entry)
    scenarios = tuple(_planned_scenario(name, entries) for name, entries in by_scenario.items())
    return AuditPlan(scenarios, missing, sum(1 for _ in backlog.missing()))


def stored_thresholds(dataset: Dataset) -> Thresholds:
    return Thresholds.model_validate((dataset.manifest.recipe or {}).get("audit", {}))


def _planned_scenario(name: str, entries: list[EntryPlan]) -> PlannedScenario:
    strata: Counter[str] = Counter()
    axes: dict[str, tuple[str, ...]] = {}
    for entry in entries:
        strata.update(entry.planned_segments())
        for axis in entry.axes:
            axes[axis.name] = tuple(dict.fromkeys([*axes.get(axis.name, ()), *axis.values]))
    return PlannedScenario(
        name, dict(strata), axes, shares_maps=any(entry.fixed_map_split == SHARED for entry in entries)
    )
