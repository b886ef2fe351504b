"""Projects what the audit's page and the preview clip take, by making both from a dry run's sample."""

import time

from ...capture.estimates.sampling import Cost
from ...capture.plans.for_audit import audit_plan, stored_thresholds
from ...capture.plans.plan import Plan
from ...datasets.audit.partials import SAMPLES_A_STRATUM
from ...datasets.audit.report import audited, write_report
from ...datasets.audit.summarizing import summarize_unit
from ...datasets.audit.thumbnails import MOST_STRATA, THUMBNAIL_BYTES
from ...datasets.audit.units import list_units
from ...datasets.reader import open_dataset
from ...datasets.storage.files.store import Store
from ..previews.showreel import write_showreel

_KEPT_PICTURES = "_meta/thumbnails/"
_SEGMENTS_A_PICTURE = 8
_COPIES = 2  # one in the page, and one kept for the next audit
_BASE64_GROWTH = 4 / 3


def report_cost(plan: Plan, sample: Store) -> Cost:
    """The pictures grow in number with the plan, up to their budget. The rest is as large as for the sample."""
    before, started, dataset = sample.list(), time.process_time(), open_dataset(sample)
    partials = (summarize_unit(dataset, unit) for unit in list_units(dataset))
    with audited(dataset, partials, audit_plan(dataset), stored_thresholds(dataset), "") as audit:
        write_report(dataset, audit)
        drawn = len(audit.samples)
    write_showreel(dataset)
    written = {key: size for key, size in sample.list().items() if key not in before}
    sampled = sum(size for key, size in written.items() if key.startswith(_KEPT_PICTURES))
    projected = min(sampled * _pictures(plan, drawn) / max(drawn, 1), THUMBNAIL_BYTES * _BASE64_GROWTH)
    return Cost(time.process_time() - started, sum(written.values()) + _COPIES * (projected - sampled), len(written))


def _pictures(plan: Plan, drawn: int) -> int:
    """About how many the audit draws: one for each stratum, and more where there are many segments."""
    strata = len(
        {(each.scenario, label) for each in plan.entries for label, count in each.planned_segments().items() if count}
    )
    more = min(plan.segments // _SEGMENTS_A_PICTURE, SAMPLES_A_STRATUM * strata)
    return min(max(drawn, strata, more), plan.segments, MOST_STRATA)
