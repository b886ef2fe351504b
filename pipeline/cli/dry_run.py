"""What `--dry-run` prints."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...capture.driver import Capture
from ...capture.estimates import Cost, Estimate, estimate_run, total_of
from ...capture.recipe import FRAME_MODES
from ...datasets.audit.report import FOLDER as AUDIT_FOLDER
from ...engine_bridge.registry import load_engine
from ..console import progress_bar
from ..formatting import size_text, table_text
from ..stages.derived import report_cost
from .reporting import report

_PART_TITLES = {
    "state": "state, maps and art",
    "simulator": "simulator corpus",
    "renderer": "renderer corpus",
    "report": "audit page and clip",
}


def report_estimate(capture: Capture, as_json: bool, derived: bool = True) -> None:
    """`derived` counts the corpora and the audit, which `run` makes and `capture` does not."""
    entries = len({shard.entry for shard in capture.wanted()})
    is_first_report = derived and not capture.store.list(AUDIT_FOLDER)  # A later one takes the place of the last.
    with progress_bar("Sampling", entries, "entries") as advance:
        estimate = estimate_run(capture, lambda: advance(1), report_cost=report_cost if is_first_report else None)
    facts = _facts(capture, estimate, derived)
    report(as_json, facts, "\n".join(_lines(facts)))


def _facts(capture: Capture, estimate: Estimate, derived: bool) -> dict[str, Any]:
    result, free, total = capture.result, capture.store.free_bytes(), estimate.total(derived)
    can_draw = load_engine(capture.plan.recipe.engine, capture.plan.engine_options).spec.abilities.draw_from_state
    modes = [mode for mode in reversed(FRAME_MODES) if can_draw or mode != "on-demand"]
    return {
        "dataset": capture.store.uri,
        "dry_run": True,
        "segments": result.wanted_segments,
        "shards": result.wanted_shards,
        "kept": {"shards": result.kept_shards, "segments": result.kept_segments},
        **_figures(total),
        "free_bytes": free,
        "fits": None if free is None else total.bytes <= free,
        "frames": capture.plan.recipe.frames,
        "parts": {part: _figures(cost) for part, cost in estimate.parts(derived).items()},
        "frame_modes": {mode: _figures(estimate.total(derived, mode)) for mode in modes},
        "entries": {
            each.entry.name: each.wanted._asdict() | _figures(total_of(each.costs(derived, None).values()))
            for each in estimate.entries
        },
        "searched_ticks": {each.entry.name: each.searched_ticks for each in estimate.entries if each.entry.where},
    }


def _figures(cost: Cost) -> dict[str, float]:
    return {"core_hours": cost.seconds / 3600, "files": cost.files, "bytes": round(cost.bytes)}


def _lines(facts: Mapping[str, Any]) -> Iterator[str]:
    kept = f", beside the {facts['kept']['segments']:,} that it has" if facts["kept"]["shards"] else ""
    yield f"{facts['dataset']} would get {facts['segments']:,} segments in {facts['shards']:,} shards{kept}."
    if not facts["shards"]:
        return
    parts = {_PART_TITLES.get(part, part): figures for part, figures in facts["parts"].items()}
    modes = {mode + " (this run)" * (mode == facts["frames"]): each for mode, each in facts["frame_modes"].items()}
    for title, rows in (
        ("entry", facts["entries"]),
        ("part", parts | {"total": facts}),
        ("total with --frames", modes),
    ):
        cells = [
            (name, f"{row['core_hours']:,.3f}".rjust(10), row["files"], size_text(row["bytes"]).rjust(8))
            for name, row in rows.items()
        ]
        yield "\n" + table_text(cells, (title, "core-hours", "files", "size".rjust(8)))
    yield ""
    for name, ticks in facts["searched_ticks"].items():
        yield f"{name} would search about {float(f'{ticks:.2g}'):,.0f} ticks of play, which its core-hours include."
    if facts["fits"] is not None:
        verdict = "fits" if facts["fits"] else "does NOT fit"
        yield f"The disk has {size_text(facts['free_bytes'])} free, so this run {verdict}."
    yield "These are projections from a small sample, timed on this machine. Nothing was written."
