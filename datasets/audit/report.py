"""Turns the partials of a dataset into its report, as figures for programs and as a page for people."""

import contextlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

from ..reader import Dataset
from ..storage.outputs import Outputs
from ..storage.store import Store
from .checks.verdict import judge
from .checks.wording import Evidence
from .figures.figure import figure
from .figures.hazards import hazard_figures
from .figures.labels import label_figures, skill_figure
from .figures.mix import mix_figures
from .figures.variety import variety_figures
from .games import game_of
from .page.rendering import render_page
from .partials import Partial
from .plan import AuditPlan
from .routes import find_routes
from .summarizing import damaged_commits
from .thresholds import Thresholds
from .thumbnails import RunTasks, Sample, choose_samples, make_thumbnails
from .top_up import TopUp, plan_top_up
from .totals import Totals, merged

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


@contextlib.contextmanager
def audited(
    dataset: Dataset, partials: Iterable[Partial], plan: AuditPlan | None, thresholds: Thresholds, command: str
) -> Iterator[Audit]:
    """The partials may come in any order; only one is held at a time."""
    game = game_of(dataset.manifest)
    with merged(partials) as totals:
        totals.add(damaged_commits(dataset))
        samples, routes = choose_samples(totals), find_routes(totals, plan, game) if plan else {}
        figures = {
            "dataset": _identity(dataset, plan),
            "command": command,
            "thresholds": thresholds.model_dump(mode="json"),
            "totals": _totals(totals),
            "mix": mix_figures(totals, plan, routes, thresholds),
            "variety": variety_figures(totals, game),
            "labels": label_figures(totals, game),
            "skills": skill_figure(totals, game),
            "hazards": hazard_figures(totals, game, dataset, plan),
            "samples": _sample_figure(samples),
        }
        evidence = Evidence(figures, game, thresholds)
        top_up = plan_top_up(evidence, totals, routes)
        verdict = judge(evidence, top_up.mends)
        report = {"format": REPORT_FORMAT, "format_version": REPORT_FORMAT_VERSION, **verdict, **figures}
        yield Audit(report, evidence, totals, samples, top_up)


def write_report(dataset: Dataset, audit: Audit, run_tasks: RunTasks = map, out: Store | None = None) -> str:
    """Write both files into the dataset, or into `out`, and return where the page is."""
    page = render_page(audit.report, make_thumbnails(dataset, audit.samples, run_tasks))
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
        {"scenario": each.scenario, "stratum": each.stratum, "segment_id": str(each.segment_id)} for each in samples
    ]
    return figure(
        "Thumbnails", "each stratum's moments, in an order that follows from the seed", sampled=True, rows=rows
    )
