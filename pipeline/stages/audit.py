"""The audit stage: summarizes on the workers the shards that changed, merges them all, and writes the report."""

import contextlib
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, TypeVar

from ...capture.plans.for_audit import audit_plan, stored_thresholds
from ...capture.pool import Pool
from ...capture.recipes.top_up import Cell, top_up_commands, write_top_up
from ...datasets.audit.report import Audit, audited, compare, write_report
from ...datasets.audit.situation_counts import Searched, checked_queries, kept_counts, merged_counts, search_unit
from ...datasets.audit.summarizing import kept_partials, prune_partials, summarize_unit
from ...datasets.audit.thresholds import SITUATIONS, Thresholds, overridden
from ...datasets.audit.top_up import Addition
from ...datasets.audit.totals import Partial
from ...datasets.audit.units import Unit, list_units
from ...datasets.reader import Dataset, open_unlisted
from ...datasets.storage.faults import AccessError
from ...datasets.storage.outputs import Outputs
from ...datasets.storage.store import Store
from ..console import progress_bar

_CACHE_BYTES = 16 << 20
"""An audit visits each shard once, so a larger cache would only fill with what it is done with."""
Result = TypeVar("Result")


@dataclass(frozen=True)
class AuditOptions:
    thresholds: Sequence[str] = ()
    """`name=value` for each threshold that is not to be the recipe's."""
    against: Dataset | None = None
    top_up: str | None = None
    out: Store | None = None


def run_audit(dataset: Dataset, pool: Pool, options: AuditOptions | None = None) -> dict[str, Any]:
    """What `report.json` holds, with where the `page` is, and what a `top_up` recipe adds if one was asked for."""
    options, extras = options or AuditOptions(), dict[str, Any]()
    thresholds = overridden(stored_thresholds(dataset), options.thresholds)
    with _audited(dataset, pool, options, thresholds) as audit:
        if options.against:
            theirs = _compared_thresholds(options.against, dataset, thresholds, options.thresholds)
            with _audited(options.against, pool, options, theirs) as other:
                audit.report["comparison"] = compare(audit.report, other.report, audit.totals, other.totals)
        if options.top_up:
            extras["top_up"] = _top_up(dataset, audit, options.top_up)
        try:
            extras["page"] = write_report(_for_workers(dataset), audit, pool.map, options.out)
        except AccessError as error:
            raise AccessError(f"{error} `--out FOLDER` writes the report elsewhere.") from None
        return audit.report | extras


def _compared_thresholds(other: Dataset, dataset: Dataset, ours: Thresholds, settings: Sequence[str]) -> Thresholds:
    """The other dataset is searched for this one's situations too, if it has the same tables."""
    theirs = overridden(
        stored_thresholds(other), (each for each in settings if not each.strip().startswith(SITUATIONS))
    )
    shared = ours.situations if other.spec.tables == dataset.spec.tables else {}
    return theirs.model_copy(update={SITUATIONS: theirs.situations | shared})


@contextlib.contextmanager
def _audited(dataset: Dataset, pool: Pool, options: AuditOptions, thresholds: Thresholds) -> Iterator[Audit]:
    units = list_units(dataset)
    searched, partials = _searched(dataset, pool, units, thresholds), _partials(dataset, pool, units)
    with audited(dataset, partials, audit_plan(dataset), thresholds, _command(dataset, options), searched) as audit:
        yield audit


def _partials(dataset: Dataset, pool: Pool, units: list[Unit]) -> Iterator[Partial]:
    yield from _results("Auditing", partial(summarize_unit, _for_workers(dataset)), units, kept_partials(dataset), pool)
    prune_partials(dataset, units)


def _searched(dataset: Dataset, pool: Pool, units: list[Unit], thresholds: Thresholds) -> dict[str, Searched]:
    queries, shards = checked_queries(thresholds, dataset.spec), {shard.name for shard in dataset.shards}
    units, kept = [unit for unit in units if unit.name in shards], kept_counts(dataset, queries)
    search = partial(search_unit, _for_workers(dataset), queries)
    searched = merged_counts(dataset, queries, _results("Searching", search, units, kept, pool)) if queries else {}
    with contextlib.suppress(AccessError):
        kept.prune(units)
    return searched


def _results(
    title: str, work: Callable[[Unit], Result], units: list[Unit], kept: Outputs, pool: Pool
) -> Iterator[Result]:
    """Those that are up to date need only be read, which takes no worker."""
    stale = kept.missing(units)
    stale_names = {unit.name for unit in stale}
    read = kept.store.each(work, (unit for unit in units if unit.name not in stale_names))
    with progress_bar(title, len(units)) as advance:
        for result in chain(read, pool.map(work, stale)):
            yield result
            advance(1)


def _for_workers(dataset: Dataset) -> Dataset:
    return open_unlisted(dataset.store, cache_bytes=_CACHE_BYTES)


def _top_up(dataset: Dataset, audit: Audit, path: str) -> Mapping[str, Any]:
    additions, mends, searches = audit.top_up
    cells: dict[Cell, Addition] = {(each.scenario, each.stratum, each.split): each for each in additions}
    wanted = {cell: each.segments for cell, each in cells.items()}
    # Even with nothing to add, so that an earlier top-up is not left there and a script can go on to record it.
    write_top_up(dataset, path, wanted, {cell: each.entry for cell, each in cells.items()}, searches)
    failed = [check for check in audit.report["checks"] if check["status"] == "fail"]
    return {
        "recipe": path,
        "segments": sum(wanted.values()) + sum(each.total for each in searches),
        "situations": {name: sum(each.total for each in group) for name, group in groupby(searches, itemgetter(0))},
        "strata": len({cell[:2] for cell in cells}),
        "missing_shards": audit.report["hazards"]["missing_shards"]["count"],
        "command": top_up_commands(dataset, path),
        "mends": [check["title"] for check in failed if check["name"] in mends],
        "not_addressed": [check["title"] for check in failed if check["name"] not in mends],
    }


def _command(dataset: Dataset, options: AuditOptions) -> str:
    words = ["isoloom", "audit", dataset.store.uri, "--check"]
    words += [word for setting in options.thresholds for word in ("--threshold", setting)]
    return shlex.join([*words, *(("--against", options.against.store.uri) if options.against else ())])
