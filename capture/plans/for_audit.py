"""What the audit needs to know of a dataset's plan. It comes from the manifest, and no scenario's code is run."""

import itertools
import shlex
from collections import Counter
from functools import partial

from ...datasets.audit.plan import AuditPlan, PlannedEntry, PlannedScenario
from ...datasets.audit.thresholds import Thresholds
from ...datasets.reading.dataset import Dataset
from ...datasets.storage.failures import failures
from ...engine_bridge.records import SPLITS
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
    splits = tuple(split for split, weight in zip(SPLITS, plan.recipe.splits.weights, strict=True) if weight)
    # The command that began it knows nothing of later growth, and names files that may have changed or gone.
    command = shlex.join(["isoloom", "run", dataset.store.uri, "--out", f"copy-{dataset.fingerprint[:8]}"])
    return AuditPlan(scenarios, splits, command, missing, sum(1 for _ in backlog.missing()))


def stored_thresholds(dataset: Dataset) -> Thresholds:
    return Thresholds.model_validate((dataset.manifest.recipe or {}).get("audit", {}))


def _planned_scenario(name: str, entries: list[EntryPlan]) -> PlannedScenario:
    planned = [_planned_entry(entry) for entry in entries]
    strata: Counter[str] = Counter()
    axes: dict[str, tuple[str, ...]] = {}
    for entry, quotas in zip(entries, planned, strict=True):
        strata.update(quotas.strata)
        for axis in entry.axes:
            axes[axis.name] = tuple(dict.fromkeys([*axes.get(axis.name, ()), *axis.values]))
    planned.sort(key=lambda entry: -sum(entry.strata.values()))
    return PlannedScenario(name, tuple(planned), dict(strata), axes)


def _planned_entry(entry: EntryPlan) -> PlannedEntry:
    strata = entry.planned_segments()
    for extra in entry.extra:
        strata[extra.stratum] += extra.segments
    if not entry.segments:  # It asks only for the strata that `extra` names.
        strata = {stratum: segments for stratum, segments in strata.items() if segments}
    dealt = partial(_dealt_split, entry)
    return PlannedEntry(entry.name, strata, entry.fixed_map_split, entry.segments_per_episode, dealt)


def _dealt_split(entry: EntryPlan, index: int) -> str | None:
    try:
        return entry.place(index).split
    except IndexError:
        return None
