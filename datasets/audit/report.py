"""Turns a dataset's partials into its report, as figures and as a page, and compares two datasets' reports."""

import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from ..reader import Dataset
from ..storage.outputs import Outputs
from ..storage.store import Store
from .checks import judge
from .figures import SEGMENTS, VISIBLE, distance, figure, label_figures, mix_figures, skill_figure, variety_figures
from .hazards import hazard_figures
from .page import render_page
from .plan import AuditPlan, as_searched, find_routes
from .proposals import proposal_figure
from .situation_counts import Searched
from .situation_top_up import plan_searches
from .situations import draw_situations, situation_figures
from .summarizing import damaged_commits
from .thresholds import Thresholds
from .thumbnails import RunTasks, Sample, choose_samples, make_thumbnails
from .top_up import TopUp, plan_top_up
from .totals import Partial, Totals, merged
from .units import profile_of
from .wording import Evidence

REPORT_FORMAT = "isoloom-audit"
REPORT_FORMAT_VERSION = 1
FOLDER, PAGE, FIGURES = "audit", "report.html", "report.json"


@dataclass(frozen=True)
class Audit:
    report: dict[str, Any]
    """What `report.json` holds."""
    evidence: Evidence
    totals: Totals
    samples: list[Sample]
    top_up: TopUp
    searched: Mapping[str, Searched]


@contextlib.contextmanager
def audited(
    dataset: Dataset,
    partials: Iterable[Partial],
    plan: AuditPlan | None,
    thresholds: Thresholds,
    command: str,
    searched: Mapping[str, Searched] | None = None,
) -> Iterator[Audit]:
    """The partials may come in any order; only one is held at a time. `searched` are the situations to judge."""
    game, searched = profile_of(dataset), searched or {}
    with merged(partials) as totals:
        totals.add(damaged_commits(dataset))
        plan = plan and as_searched(plan, totals)
        samples, routes = choose_samples(totals), find_routes(totals, plan, game) if plan else {}
        figures = {
            "dataset": _identity(dataset, plan),
            "command": command,
            "thresholds": thresholds.model_dump(mode="json"),
            "totals": _totals(totals),
            "mix": mix_figures(totals, game, plan, routes, thresholds),
            "situations": situation_figures(searched, plan.splits if plan else ()),
            "proposals": proposal_figure(totals, game, plan),
            "variety": variety_figures(totals, game),
            "labels": label_figures(totals, game),
            "skills": skill_figure(totals, game),
            "hazards": hazard_figures(totals, game, dataset, plan),
            "samples": _sample_figure(samples),
        }
        evidence = Evidence(figures, game, thresholds)
        top_up = plan_top_up(evidence, totals, routes)
        if plan:
            searches, mends = plan_searches(evidence, totals, searched, plan, routes)
            top_up = TopUp(top_up.additions, top_up.mends | mends, searches)
        verdict = judge(evidence, top_up.mends)
        report = {"format": REPORT_FORMAT, "format_version": REPORT_FORMAT_VERSION, **verdict, **figures}
        yield Audit(report, evidence, totals, samples, top_up, searched)


def write_report(dataset: Dataset, audit: Audit, run_tasks: RunTasks = map, out: Store | None = None) -> str:
    """Write both files into the dataset, or into `out`, and return where the page is."""
    thumbnails = make_thumbnails(dataset, audit.samples, run_tasks)
    examples = draw_situations(dataset, audit.searched, run_tasks)
    page = render_page(audit.report, audit.evidence.game.labels(), thumbnails, examples)
    files = {PAGE: page.encode(), FIGURES: json.dumps(audit.report, indent=1).encode()}
    if out is None:
        Outputs(dataset.store, FOLDER).write(None, files)
        return dataset.store.location(f"{FOLDER}/{PAGE}")
    for name, data in files.items():
        out.write(name, data)
    return out.location(PAGE)


def _identity(dataset: Dataset, plan: AuditPlan | None) -> dict[str, Any]:
    manifest = dataset.manifest
    return {
        "location": dataset.store.uri,
        "fingerprint": dataset.fingerprint,
        "engine": manifest.spec.name,
        "tick_rate": manifest.spec.tick_rate,
        "seed": str(manifest.engine_options.seed),
        "complete": manifest.complete,
        "planned": plan is not None,
        "recorded_by": plan.command if plan else manifest.command,
        "credits": [asdict(credit) for credit in manifest.credits],
    }


def _totals(totals: Totals) -> dict[str, int]:
    return {
        "segments": totals.total("segments"),
        "episodes": totals.total("episodes"),
        "ticks": sum(length * count for length, count in totals.by("episode_lengths").items()),
        "moments": next(totals.query("SELECT count(DISTINCT id) FROM moments"))[0],
        "maps": next(totals.query("SELECT count(DISTINCT map_id) FROM map_uses"))[0],
        "stored_frames": totals.tallies["frames"]["stored",],
    }


def _sample_figure(samples: list[Sample]) -> dict[str, Any]:
    rows = [
        {"scenario": each.scenario, "stratum": each.stratum, "split": each.split}
        | {"segment_id": str(each.segment_id), "episode_id": str(each.episode_id)}
        for each in samples
    ]
    return figure(
        "Thumbnails", "each stratum's moments, in an order that follows from the seed", sampled=True, rows=rows
    )


_CONTENTS = {
    "episodes": "SELECT content FROM episodes",
    "segments": "SELECT content FROM segments",
    "maps": "SELECT content FROM maps WHERE map_id IN (SELECT map_id FROM map_uses)",
}


def compare(ours: dict[str, Any], theirs: dict[str, Any], our_totals: Totals, their_totals: Totals) -> dict[str, Any]:
    """`ours` and `theirs` are the two reports. Each pair of values is ours, then theirs."""
    their_checks = {check["name"]: check for check in theirs["checks"]}
    return {
        "other": theirs["dataset"] | {"verdict": theirs["verdict"]},
        "totals": {name: [count, theirs["totals"][name]] for name, count in ours["totals"].items()},
        "scenarios": _scenarios(ours, theirs),
        "labels": figure("Labels", VISIBLE, rows=_labels(ours["labels"], theirs["labels"])),
        "checks": [
            {part: check[part] for part in ("name", "title", "measures", "unit", "bound")}
            | {part: [check[part], their_checks[check["name"]][part]] for part in ("value", "threshold", "status")}
            for check in ours["checks"]
            if check["name"] in their_checks
        ],
        "holes": figure("Holes", SEGMENTS, filled=_filled(ours, theirs), opened=_filled(theirs, ours)),
        "in_both": figure(
            "Also in the other dataset",
            "this dataset's episodes, segments and used maps, by content",
            sampled=False,
            **{name: our_totals.count_among(query, their_totals.query(query)) for name, query in _CONTENTS.items()},
        ),
    }


def _scenarios(*reports: dict[str, Any]) -> dict[str, Any]:
    ours, theirs = ({row["scenario"]: row["segments"] for row in each["mix"]["scenarios"]["rows"]} for each in reports)
    strata = [
        {(row["scenario"], row["stratum"]) for row in each["mix"]["strata"]["rows"] if row["segments"]}
        for each in reports
    ]
    return figure(
        "Scenarios",
        SEGMENTS,
        distance=distance(ours, theirs),
        segments={name: [ours.get(name, 0), theirs.get(name, 0)] for name in ours | theirs},
        strata_in_one_only=[len(strata[0] - strata[1]), len(strata[1] - strata[0])],
    )


def _filled(fuller: dict[str, Any], thinner: dict[str, Any]) -> list[dict[str, Any]]:
    """The strata, whole or in one split, that are holes in one report, and have more and enough in the other."""
    rows = {(row["scenario"], row["stratum"]): row for row in fuller["mix"]["strata"]["rows"]}
    least = max(each["thresholds"]["min_split_segments"] for each in (fuller, thinner))
    filled: list[dict[str, Any]] = []
    for thin in thinner["mix"]["strata"]["rows"]:
        if full := rows.get((thin["scenario"], thin["stratum"])):
            whole = thin["status"] != "ok" == full["status"] and thin["segments"] < full["segments"]
            splits = [each for each in thin["meant_for"] if thin["splits"][each] < least <= full["splits"].get(each, 0)]
            stratum = {"scenario": thin["scenario"], "stratum": thin["stratum"]}
            filled += [stratum | {"split": split} for split in [None] * whole + splits]
    return filled


def _labels(ours: dict[str, Any], theirs: dict[str, Any]) -> list[dict[str, Any]]:
    rows = []
    for key in filter(theirs.__contains__, ours):
        first, second = ours[key]["visible"], theirs[key]["visible"]
        found = [{name for name, count in side["counts"].items() if count} for side in (first, second)]
        rows.append(
            {
                "label": key,
                "title": first["title"],
                "distance": distance(first["counts"], second["counts"]),
                "imbalance": [first["imbalance"], second["imbalance"]],
                "in_one_only": [sorted(found[0] - found[1]), sorted(found[1] - found[0])],
            }
        )
    return sorted(rows, key=lambda row: -(row["distance"] or 0))
