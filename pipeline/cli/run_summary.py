"""What `run`, `capture` and `tokenize` say when they end."""

import shlex
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from ...capture.driver import Capture
from ...datasets.overview import behind
from ...datasets.reader import Dataset, open_dataset
from ...datasets.storage.faults import redact
from ...engine_bridge.errors import IsoloomError
from ...engine_bridge.registry import DEFAULT_ENGINE
from ..formatting import size_text, table_text
from ..stages.capture import failure_text
from .reporting import report

if TYPE_CHECKING:
    from ...datasets.corpora.corpus import CorpusSummary
    from ..stages.derived import Derived


def report_run(capture: Capture, derived: "Derived | None", as_json: bool) -> None:
    """Prints the result, then raises if this run's share of the plan is unfinished."""
    result = capture.result
    facts: dict[str, Any] = {
        "dataset": capture.store.uri,
        "complete": result.complete,
        "kept": {"shards": result.kept_shards, "segments": result.kept_segments},
        "recorded": {"shards": result.recorded_shards, "segments": result.recorded_segments},
        "failures": [asdict(failure) | {"error": redact(failure.error)} for failure in result.failures],
    }
    if capture.options.part:
        lines = [_part_line(capture, *capture.options.part)]
    else:
        dataset = open_dataset(capture.store)
        facts = asdict(dataset.totals()) | {"fingerprint": dataset.fingerprint} | facts
        facts |= _derived_facts(derived) if derived else {}
        facts["behind"] = behind(dataset)
        lines = [*_dataset_lines(facts), *facts["behind"], *_derived_lines(derived), "", *_next_steps(dataset, derived)]
    report(as_json, facts, "\n".join(lines))
    if result.failures or (result.recorded_shards < result.wanted_shards and not result.complete):
        raise IsoloomError(
            f"The dataset is incomplete. {failure_text(result)}\n"
            "The same command tries them again. After fixing a scenario or a query, add --replace and its entry's name."
        )


def corpora_facts(corpora: "Sequence[CorpusSummary]") -> dict[str, Any]:
    return {corpus.name: asdict(corpus) for corpus in corpora}


def corpora_table(corpora: "Sequence[CorpusSummary]") -> str:
    rows = [(corpus.name, corpus.samples, corpus.steps, size_text(corpus.bytes)) for corpus in corpora]
    return table_text(rows, ("corpus", "samples", "steps", "size"))


def _part_line(capture: Capture, index: int, count: int) -> str:
    return (
        f"Part {index}/{count} recorded {capture.result.recorded_segments:,} segments into {capture.store.uri}. When "
        "all parts have ended, `isoloom run` without --part fills any gaps, tokenizes and audits."
    )


def _derived_facts(derived: "Derived") -> dict[str, Any]:
    audit = {"report": derived.audit["page"], **derived.audit["verdict"]}
    return {"corpora": corpora_facts(derived.corpora), "audit": audit, "clip": derived.clip}


def _dataset_lines(facts: Mapping[str, Any]) -> Iterator[str]:
    yield f"{facts['dataset']} is {'complete' if facts['complete'] else 'INCOMPLETE'}."
    yield (
        f"{facts['segments']:,} segments of {facts['episodes']:,} episodes: {facts['ticks']:,} ticks, "
        f"{facts['frames']:,} stored frames, {size_text(facts['bytes'])}."
    )
    yield f"Fingerprint: {facts['fingerprint']}"


def _derived_lines(derived: "Derived | None") -> Iterator[str]:
    if derived and derived.corpora:
        yield f"\n{corpora_table(derived.corpora)}"
    if derived:
        yield f"\nAudit: {derived.audit['verdict']['headline']}"


def _next_steps(dataset: Dataset, derived: "Derived | None") -> Iterator[str]:
    data = shlex.quote(dataset.store.uri)
    if derived is None:
        tokenize = f"isoloom tokenize {data}" if dataset.spec.name == DEFAULT_ENGINE else ""
        steps = [("Build the corpora", tokenize), ("Audit it", f"isoloom audit {data}")]
    else:
        steps = [("Watch a clip", derived.clip or ""), ("Read the audit", derived.audit["page"])]
    yield "Next:"
    steps.append(("Browse the segments", f"isoloom view {data}"))
    yield textwrap.indent(table_text(step for step in steps if step[1]), "  ")
