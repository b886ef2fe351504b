"""What the audit needs to know of a dataset's plan. It comes from the manifest, and none of its code is run."""

import itertools
import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from ...datasets.audit.plan import AuditPlan, PlannedEntry, PlannedScenario, summed_strata
from ...datasets.audit.thresholds import Thresholds
from ...datasets.reading.dataset import Dataset
from ...datasets.storage.commits import failures
from ...engine_bridge.records import SPLITS
from ...scenarios.finding import is_built_in, load_scenario
from ..recipe import Entry
from .entry_plan import EntryPlan
from .for_copy import plan_to_extend
from .plan import Backlog, Plan

_MISSING_NAMED = 1_000


def audit_plan(dataset: Dataset) -> AuditPlan | None:
    plan = plan_to_extend(dataset.manifest)
    if plan is None:
        return None
    if dataset.manifest.copy:
        return _of_copy(dataset, plan)
    backlog = Backlog(plan, {shard.name: shard.summary for shard in dataset.shards})
    errors = {failure.shard: failure.error for failure in failures(dataset.store)}
    failed_first = itertools.chain(
        (shard.name for shard in backlog.missing() if shard.name in errors),
        (shard.name for shard in backlog.missing() if shard.name not in errors),
    )
    missing = {name: errors.get(name, "") for name in itertools.islice(failed_first, _MISSING_NAMED)}
    asked = plan.asked()
    scenarios = _scenarios(_planned_entry(one, asked) for one in plan.entries if one.total_segments or one.continues)
    splits = tuple(split for split, weight in zip(SPLITS, plan.recipe.splits.weights, strict=True) if weight)
    names = frozenset(entry.name for entry in asked.entries)
    return AuditPlan(scenarios, splits, _command(dataset, plan), missing, sum(1 for _ in backlog.missing()), names)


def stored_thresholds(dataset: Dataset) -> Thresholds:
    return Thresholds.model_validate((dataset.manifest.recipe or {}).get("audit", {}))


def _of_copy(dataset: Dataset, plan: Plan) -> AuditPlan:
    """A subset or a merge is meant to hold what it does."""
    held, asked = {entry.name: entry.strata for entry in dataset.manifest.entries}, plan.asked()
    entries = (replace(_planned_entry(one, asked), strata=held.get(one.name, {}), is_open=True) for one in plan.entries)
    splits = tuple(split for split in SPLITS if any(shard.summary.splits.get(split) for shard in dataset.shards))
    names = frozenset([*held, *(entry.name for entry in asked.entries)])
    return AuditPlan(_scenarios(entries), splits, dataset.manifest.command, names=names)


def _command(dataset: Dataset, plan: Plan) -> str | None:
    """Not the one that began the dataset, which knows nothing of its growth and names files that may have changed."""
    for entry in plan.entries:
        source = plan.sources[entry.name]
        # A new dataset takes its seeds from today's text of a built-in scenario.
        if entry.kept is not None or (is_built_in(source) and load_scenario(source).digest != entry.source_digest):
            return None
    words = ["isoloom", "run", dataset.store.uri, "--out", f"copy-{dataset.fingerprint[:8]}"]
    return shlex.join(words) if dataset.spec.abilities.deterministic else None


def _scenarios(entries: Iterable[PlannedEntry]) -> tuple[PlannedScenario, ...]:
    by_scenario: dict[str, list[PlannedEntry]] = {}
    for entry in entries:
        by_scenario.setdefault(entry.settings["scenario"], []).append(entry)
    return tuple(itertools.starmap(_planned_scenario, by_scenario.items()))


def _planned_scenario(name: str, planned: list[PlannedEntry]) -> PlannedScenario:
    axes: dict[str, tuple[str, ...]] = {}
    for entry in planned:
        for axis, values in entry.axes.items():
            axes[axis] = tuple(dict.fromkeys([*axes.get(axis, ()), *values]))
    strata = summed_strata(planned)
    planned.sort(key=lambda entry: ("where" in entry.settings, -sum(entry.strata.values())))
    return PlannedScenario(name, tuple(planned), strata, axes)


def _planned_entry(entry: EntryPlan, plan: Plan) -> PlannedEntry:
    asked, strata = plan.entry(entry.asked_name), Counter(entry.planned_segments())
    written = next((each for each in plan.recipe.mix if each.name == entry.asked_name), Entry())
    settings = written.model_dump(mode="json", exclude_defaults=True, exclude={"name", "segments", "extra"})
    for extra in entry.extra:
        spread = None if extra.stratum else entry.changed(segments=extra.segments, kept=None).planned_segments()
        strata.update(spread or {extra.stratum: extra.segments})
    # With no quota, only what `extra` names is wanted. A closed entry may have strata that the scenario has lost.
    wanted = {label: count for label, count in strata.items() if count or (asked.segments and label in asked.strata)}
    return PlannedEntry(
        name=entry.name,
        asked_name=entry.asked_name,
        is_open=entry.kept is None,
        strata=wanted,
        chooses_strata=bool(entry.unlisted_axes),
        fixed_map_split=entry.fixed_map_split,
        segments_per_episode=entry.segments_per_episode,
        is_long=entry.segment_ticks > plan.recipe.segment_ticks,
        dealt_split=partial(_dealt_split, entry),
        axes={axis.name: axis.values for axis in entry.axes},
        settings=settings | {"scenario": entry.scenario},
    )


def _dealt_split(entry: EntryPlan, index: int) -> str | None:
    try:
        return entry.place(index).split
    except IndexError:
        return None
