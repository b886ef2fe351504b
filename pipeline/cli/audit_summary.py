"""What `audit` prints."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from ...datasets.audit.wording import counted, listed, measure, percent, strata_by_scenario
from ...engine_bridge.errors import one_line
from ..formatting import table_text

_WIDTH, _INDENT = 110, " " * 6
_LABELS_COMPARED, _PROPOSALS_SHOWN = 5, 3


def summary_text(report: Mapping[str, Any]) -> str:
    size = f"{counted(report['totals']['segments'], 'segment')} of {counted(report['totals']['episodes'], 'episode')}"
    lines = [f"{report['verdict']['headline']}: {size}."]
    for finding in report["findings"]:
        key = f" [{finding['check']}]" if finding["check"] else ""
        lines += ["", f"{finding['severity'].upper()}  {finding['title']}{key}"]
        holes = (
            hole["scenario"] + f" in {hole['split']}" * bool(hole["split"]) + f": {hole['strata']:,}"
            for hole in finding["holes"]
        )
        lines += [*_wrapped("; ".join(holes)), *_wrapped(finding["detail"])]
    for name, found in report["situations"].items():
        lines += ["", *_situation_lines(name, found)]
    if report["proposals"]["rows"]:
        lines += ["", *_proposal_lines(report["proposals"])]
    if "comparison" in report:
        lines += ["", *_comparison_lines(report["comparison"])]
    if "top_up" in report:
        lines += ["", *_top_up_lines(report["top_up"])]
    lines += ["", f"Fingerprint: {report['dataset']['fingerprint']}", f"Report: {report['page']}"]
    return "\n".join(map(one_line, lines))


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(
        one_line(text),
        _WIDTH,
        initial_indent=_INDENT,
        subsequent_indent=_INDENT,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _situation_lines(name: str, found: Mapping[str, Any]) -> Iterator[str]:
    yield (
        f"Situation {name}: {counted(found['segments'], 'segment')} ({percent(found['share'])}), showing "
        f"{found['shown_moments']:,} of its {counted(found['moments'], 'moment')}."
    )
    for title, key in (("split", "splits"), ("scenario", "scenarios"), ("stratum", "strata")):
        rows = sorted(found[key].items(), key=lambda item: -item[1]["segments"] * (key != "splits"))
        counts = [f"{each} ({row['segments']:,})" for each, row in rows if row["segments"] or key != "scenarios"]
        yield from _wrapped(f"By {title}: {listed(counts, between='; ')}." if counts else "")


def _proposal_lines(proposals: Mapping[str, Any]) -> Iterator[str]:
    rare = counted(proposals["rare"], "combination is", "combinations are")
    yield f"{rare} rare. The report lists {len(proposals['rows']):,}, ready to record, such as:"
    for row in proposals["rows"][:_PROPOSALS_SHOWN]:
        words, *query = row["sql"].split("\n")
        yield f"{_INDENT}{words} ({counted(row['segments'], 'segment')})"
        yield from (_INDENT + line for line in query)


def _comparison_lines(comparison: Mapping[str, Any]) -> Iterator[str]:
    yield f"Against {comparison['other']['location']} ({comparison['other']['verdict']['headline'].lower()}):"
    totals = [
        (name.replace("_", " "), *pair, comparison["in_both"].get(name, ""))
        for name, pair in comparison["totals"].items()
    ]
    yield from textwrap.indent(table_text(totals, ("", "this", "other", "in both")), _INDENT).split("\n")
    distances = {"Scenarios": comparison["scenarios"]["distance"]}
    distances |= {row["title"]: row["distance"] for row in comparison["labels"]["rows"][:_LABELS_COMPARED]}
    yield from _wrapped(f"Apart by: {'; '.join(f'{title} {percent(gap)}' for title, gap in distances.items())}.")
    for check in comparison["checks"]:
        ours, theirs = (
            f"{measure(value, check['unit'])} ({status})"
            for value, status in zip(check["value"], check["status"], strict=True)
        )
        if ours != theirs:
            limit = f"{check['bound']} {measure(check['threshold'][0], check['unit'])}"
            yield from _wrapped(f"{check['measures']}, {limit}: {theirs} in the other, {ours} here.")
    for kind, words in (("filled", "Filled here"), ("opened", "Holes only here")):
        for scenario, names in strata_by_scenario(comparison["holes"][kind]).items():
            yield from _wrapped(f"{words}, in {scenario}: {listed(names, between='; ')}.")


def _top_up_lines(top_up: Mapping[str, Any]) -> Iterator[str]:
    staged, situations = top_up["segments"] - sum(top_up["situations"].values()), top_up["situations"].items()
    parts = [f"adds {counted(staged, 'segment')} to {counted(top_up['strata'], 'stratum', 'strata')}"] if staged else []
    searches = listed(f"{counted(count, 'segment')} of {name}" for name, count in situations)
    parts += [f"searches for {searches}"] if situations else []
    parts += [f"records {counted(top_up['missing_shards'], 'missing shard')}"] if top_up["missing_shards"] else []
    yield f"{top_up['recipe']} {' and '.join(parts)}. Record it: {top_up['command']}" if parts else "Nothing to add."
    if top_up["mends"]:
        yield f"It mends: {'; '.join(top_up['mends'])}."
    if top_up["not_addressed"]:
        yield f"A top-up cannot be counted on to mend: {'; '.join(top_up['not_addressed'])}."
