"""`isoloom info`."""

import textwrap
from collections.abc import Iterator
from typing import Any

import click

from ...engine_bridge.credits import Credit
from ..terminal.options import data_argument, json_option
from ..terminal.output import duration_text, report, size_text, table_text

_FAILURES_SHOWN = 10


@click.command("info")
@data_argument
@json_option
def command(data: str, as_json: bool) -> None:
    """Show what a dataset holds, its fingerprint, and whether it is complete."""
    from ...datasets.reader import open_dataset
    from ...datasets.reading.overview import overview

    facts = overview(open_dataset(data))
    report(as_json, facts, "\n\n".join([_summary(facts), _entries(facts), *_failures(facts["failures"])]))


def _summary(facts: dict[str, Any]) -> str:
    splits = ", ".join(f"{count:,} {split}" for split, count in facts["splits"].items())
    versions = ", ".join(f"{what} version {facts[f'{what}_version']}" for what in ("rules", "picture", "format"))
    rows = [
        ("Dataset", f"{facts['dataset']} ({'complete' if facts['complete'] else 'INCOMPLETE'})"),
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
