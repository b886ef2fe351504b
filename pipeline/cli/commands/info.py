"""`isoloom info`."""

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from ....engine_bridge.credits import Credit
from ...console import duration_text, size_text, table_text
from ..options import data_argument, json_option
from ..reporting import report

if TYPE_CHECKING:
    from ....datasets.storage.manifest import Manifest

_FAILURES_SHOWN = 10


@click.command("info")
@data_argument
@click.option("--code", is_flag=True, help="Show the scenario code that it keeps, without running it.")
@json_option
def command(data: str, code: bool, as_json: bool) -> None:
    """Show what a dataset holds, its fingerprint, and whether it is complete."""
    from ....datasets.overview import overview
    from ....datasets.reader import open_dataset

    dataset = open_dataset(data)
    if code:
        return _report_code(dataset.manifest, as_json)
    facts = overview(dataset)
    parts = [_summary(facts), _entries(facts), "\n".join(facts["behind"]), *_failures(facts["failures"])]
    return report(as_json, facts, "\n\n".join(filter(None, parts)))


def _report_code(manifest: "Manifest", as_json: bool) -> None:
    from ....capture.plans.plan import Plan
    from ....scenarios.finding import is_built_in

    plan = Plan.from_manifest(manifest)
    sources = {name: source for name, source in (plan.sources if plan else {}).items() if not is_built_in(source)}
    parts = []
    for name, source in sources.items():
        if source.module:
            parts.append(f"# The entry {name!r} imports the installed module {source.module!r}.")
        for path, text in () if source.module else source.files.items():
            # Python also ends a line at a bare carriage return, which a terminal would use to hide what came before.
            parts.append("\n".join([f"# {path!r}, of the entry {name!r}", *text.replace("\r", "\n").split("\n")]))
    facts = {name: {"module": source.module, "files": source.files} for name, source in sources.items()}
    report(as_json, {"code": facts}, "\n\n".join(parts) or "It keeps no code but that of built-in scenarios.")


def _summary(facts: dict[str, Any]) -> str:
    splits = ", ".join(f"{count:,} {split}" for split, count in facts["splits"].items())
    versions = ", ".join(f"{what} version {facts[f'{what}_version']}" for what in ("rules", "picture", "format"))
    state = "complete" if facts["complete"] else "INCOMPLETE" + ", its art and maps are being made" * facts["starting"]
    rows = [
        ("Dataset", f"{facts['dataset']} ({state})"),
        ("Engine", f"{facts['engine']} ({versions}), seed {facts['seed']}"),
        ("Episodes", f"{facts['episodes']:,} in {facts['shards']:,} shards"),
        ("Ticks", f"{facts['ticks']:,} ({duration_text(facts['ticks'] / facts['tick_rate'])} of play)"),
        ("Segments", f"{facts['segments']:,}" + (f" ({splits})" if splits else "")),
        ("Stored frames", f"{facts['frames']:,} at {'x'.join(map(str, facts['resolution']))}"),
        ("Size", f"{size_text(facts['bytes'])}, corpora and audit apart"),
        ("Corpora", ", ".join(facts["corpora"]) or "none"),
        ("Fingerprint", facts["fingerprint"]),
        *(("Credit", str(Credit(**credit))) for credit in facts["credits"]),
    ]
    if facts["learned"]:
        rows.insert(2, ("Learned", ", ".join(f"{part} {digest}" for part, digest in facts["learned"].items())))
    return table_text(rows)


def _entries(facts: dict[str, Any]) -> str:
    rows = [
        (
            entry["name"],
            entry["segments"],
            "-" if entry["planned"] is None else entry["planned"],
            entry["episodes"],
            entry["ticks"],
            entry["frame_mode"],
            size_text(entry["bytes"]),
        )
        for entry in facts["entries"]
    ]
    return table_text(rows, ("entry", "segments", "planned", "episodes", "ticks", "frames", "size"))


def _failures(failures: list[dict[str, Any]]) -> Iterator[str]:
    for failure in failures[:_FAILURES_SHOWN]:
        error = textwrap.indent(failure["error"], "  ")
        yield f"Shard {failure['shard']} was set aside:\n{error}\n  Reproduce it: {failure['command']}"
    if len(failures) > _FAILURES_SHOWN:
        yield f"{len(failures) - _FAILURES_SHOWN:,} more were set aside; --json lists them all."
