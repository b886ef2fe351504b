"""`isoloom info`, `find`, `audit`, `verify`, `view` and `export`: the commands for a dataset that is there."""

import contextlib
import shlex
import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from ...engine_bridge.credits import Credit
from ...engine_bridge.errors import IsoloomError, one_line
from ..formatting import duration_text, size_text, table_text
from .options import FrameSize, data_argument, filter_options, json_option, pool_options, trust_option
from .reporting import browser_option, open_page, report

if TYPE_CHECKING:
    from ...datasets.storage.manifest import Manifest
    from ..stages.verify import Verdict


_FAILURES_SHOWN = 10
_STRATA_SHOWN = 20

_TICKS_WORTH_WORKERS = 500_000
"""Below this, starting workers takes longer than the audit does."""


@click.command("info")
@data_argument
@click.option("--code", is_flag=True, help="Show the scenario code that it keeps, without running it.")
@json_option
def info(data: str, code: bool, as_json: bool) -> None:
    """Show what a dataset holds, its fingerprint, and whether it is complete or when it will be."""
    from ...capture.lease import running
    from ...datasets.overview import overview
    from ...datasets.reader import open_dataset

    dataset = open_dataset(data)
    if code:
        return _report_code(dataset.manifest, as_json)
    facts = overview(dataset)
    facts["running"] = running(
        dataset.store, sum(entry["planned"] or 0 for entry in facts["entries"]) - facts["segments"]
    )
    parts = [_summary(facts), _entries(facts), "\n".join(facts["behind"]), *_failures(facts["failures"])]
    return report(as_json, facts, "\n\n".join(filter(None, parts)))


def _report_code(manifest: "Manifest", as_json: bool) -> None:
    from ...engine_bridge.gym.names import code_named
    from ...scenarios.finding import is_built_in
    from ...scenarios.sources import SourceBundle

    sources: dict[str, SourceBundle] = {}
    for entry in manifest.entries:
        kept = dict.fromkeys((each["main"], each["source"], each["module"]) for each in entry.origins)
        for number, (main, key, module) in enumerate(kept, start=1):  # A merge may have several under one name.
            if not is_built_in(source := SourceBundle(main, manifest.sources[key], module)):
                sources[entry.name + f" ({number})" * (len(kept) > 1)] = source
    engine = code_named(manifest.spec.name, manifest.engine_options)
    parts = [f"# It plays {engine}."] if engine else []
    for name, source in sources.items():
        if source.module:
            parts.append(f"# The entry {name!r} imports the installed module {source.module!r}.")
        for path, text in () if source.module else source.files.items():
            # Python also ends a line at a bare carriage return, which a terminal would use to hide what came before.
            parts.append("\n".join([f"# {path!r}, of the entry {name!r}", *text.replace("\r", "\n").split("\n")]))
    facts = {name: {"module": source.module, "files": source.files} for name, source in sources.items()}
    report(
        as_json,
        {"code": facts, "engine": engine or None},
        "\n\n".join(parts) or "It keeps no code but that of built-in scenarios.",
    )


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
    if facts["running"]:
        rows.insert(1, ("Running", _running_text(facts["running"])))
    return table_text(rows)


def _running_text(running: dict[str, Any]) -> str:
    writers = f" ({running['writers']:,} writers)" if running["writers"] > 1 else ""
    if running["stage"] is None:
        return f"A command is writing to it{writers}"
    text = f"{running['stage']}: {running['done']:,}/{running['total']:,} {running['unit']}"
    if rate := running["per_second"]:
        text += f", {rate:,.1f}/s" if rate >= 1 else f", {60 * rate:,.1f}/min"
        text += f", {duration_text(running['seconds_left'])} left"
    return text + writers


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


@click.command("find", short_help="Count a situation, written in SQL, and show examples of it.")
@data_argument
@click.argument("query")
@click.option(
    "--out", metavar="PAGE", help="Also write an HTML page of up to 48 moments. It replaces only an earlier such page."
)
@json_option
def find(data: str, query: str, out: str | None, as_json: bool) -> None:
    """Count a situation's moments in DATA, and the segments that show one.

    QUERY is a .sql file over the dataset's tables. It gives episode_id and tick, and may give ticks and entity_id. Its
    other columns are strata.
    """
    from ..stages.find import find_situation

    result = find_situation(data, query, out)
    report(as_json, result, "\n\n".join(_found_text(result)))


def _found_text(result: dict[str, Any]) -> Iterator[str]:
    from ...datasets.audit.wording import counted

    searched = counted(result["searched"]["ticks"], "tick")
    if not result["moments"]:
        yield f"No moment in {searched}."
    else:
        yield (
            f"{counted(result['moments'], 'moment')} in {counted(result['episodes'], 'episode')}, from {searched}. "
            f"Shown: {result['shown_moments']:,} of them, in {counted(result['segments'], 'segment')}."
        )
        strata = [*result["strata"].items()]
        tables = {"split": result["splits"], "scenario": result["scenarios"], "stratum": dict(strata[:_STRATA_SHOWN])}
        for title, rows in tables.items():
            if rows:
                header = title, "moments", "shown", "episodes", "segments"
                yield table_text([(name, *row.values()) for name, row in rows.items()], header)
        if len(strata) > _STRATA_SHOWN:
            yield f"--json and the page list {len(strata) - _STRATA_SHOWN:,} more."
    if result["page"]:
        yield f"Page: {one_line(result['page'])}"


@click.command("audit")
@data_argument
@click.option("--check", is_flag=True, help="Exit with status 1 if any check fails.")
@click.option(
    "--against",
    metavar="OTHER",
    help="Compare checks, holes, mixes and labels with another dataset, and count what both hold.",
)
@click.option("--top-up", metavar="RECIPE", help="Write a recipe that grows the dataset to fill the holes found.")
@click.option(
    "--threshold",
    multiple=True,
    metavar="NAME=VALUE",
    help="Override a threshold for this audit, as in require_all=skill,branch or situations.hurt.where=hurt.sql.",
)
@click.option(
    "--out", metavar="FOLDER", type=click.Path(file_okay=False), help="Write the report here.  [default: DATA/audit]"
)
@pool_options
@json_option
def audit(
    data: str,
    check: bool,
    against: str | None,
    top_up: str | None,
    threshold: tuple[str, ...],
    out: str | None,
    workers: int | None,
    address: str | None,
    as_json: bool,
) -> None:
    """Find what is wrong with a dataset, and write a report.

    By default, a dataset of under 500,000 ticks is audited without workers.
    """
    from ...capture.pool import open_pool
    from ...datasets.reader import open_despite_damage
    from ...datasets.storage.store import Store
    from ..stages.audit import AuditOptions, run_audit
    from .audit_summary import summary_text

    dataset = open_despite_damage(data)
    other = None if against is None else open_despite_damage(against)
    datasets = [dataset, other] if other else [dataset]
    options = AuditOptions(threshold, other, top_up, None if out is None else Store(out))
    if workers is None and address is None and sum(each.totals().ticks for each in datasets) < _TICKS_WORTH_WORKERS:
        workers = 0
    with open_pool(workers, address) as pool:
        for each in datasets:
            pool.require_shared(each.store)
        result = run_audit(dataset, pool, options)
    report(as_json, result, summary_text(result))
    if check and not result["verdict"]["passed"]:
        raise click.exceptions.Exit(1)


@click.command("verify")
@data_argument
@click.option("--replay", is_flag=True, help="Also simulate from the recorded actions, and compare state and frames.")
@click.option("--repair", is_flag=True, help="Mend what is damaged.")
@click.option("--discard", is_flag=True, help="Like --repair, but remove damaged shards instead of recording them.")
@trust_option
@pool_options
@json_option
def verify(
    data: str,
    replay: bool,
    repair: bool,
    discard: bool,
    trust_code: bool,
    workers: int | None,
    address: str | None,
    as_json: bool,
) -> None:
    """Check a dataset's checksums, row counts and links, and name each bad file."""
    from ...datasets.storage.faults import redact
    from ..stages.verify import verify_dataset

    verdict = verify_dataset(data, replay, repair, discard, trust_code, workers, address)
    result = {
        "ok": not verdict.problems,
        "complete": verdict.manifest.complete,
        "shards": verdict.shards,
        "replayed": replay,
        "problems": [asdict(problem) for problem in verdict.problems],
        "repaired": [asdict(problem) for problem in verdict.repaired],
        "behind": verdict.behind,
    }
    report(as_json, result, _verdict_text(verdict, replay))
    if verdict.problems:
        cure = "" if repair or discard else f" To mend it: isoloom verify {shlex.quote(redact(data))} --repair"
        cure += " --replay" if cure and replay else ""
        raise IsoloomError(
            f"The dataset has {len({problem.file for problem in verdict.problems}):,} bad file(s).{cure}"
        )


def _verdict_text(verdict: "Verdict", replay: bool) -> str:
    lines = [f"Repaired: {problem.file} {problem.problem}" for problem in verdict.repaired]
    lines += [f"Bad: {problem.file} {problem.problem}" for problem in verdict.problems]
    if not verdict.problems:
        checks = "checksums, row counts, links and replay" if replay else "checksums, row counts and links"
        lines.append(f"Intact: {verdict.shards:,} shard(s) passed {checks}.")
    if not verdict.manifest.complete:
        lines.append("The dataset is incomplete: run the command that last wrote to it again to finish it.")
    return "\n".join(map(one_line, [*lines, *verdict.behind]))


@click.command("view")
@data_argument
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="[default: the one that its report links to, or else a free one]",
)
@click.option("--where", metavar="QUERY", help="Begin with the segments that show this situation, a .sql file.")
@browser_option
@json_option
def view(data: str, port: int, where: str | None, browser: bool | None, as_json: bool) -> None:
    """Look through a dataset in a browser, tick by tick."""
    from ...datasets.reader import open_dataset
    from ...datasets.situations.query import read_situation
    from ..viewer.server import ViewerServer

    dataset, situation = open_dataset(data), None if where is None else read_situation(where)
    with ViewerServer(dataset, port, situation) as server, contextlib.suppress(KeyboardInterrupt):
        report(as_json, {"url": server.url}, f"{dataset.store.uri} is at {server.url} (Ctrl-C stops the viewer)")
        open_page(server.url, browser)
        server.serve_forever()


@click.command("export", short_help="Copy a dataset's clips into a format that other libraries read.")
@data_argument
@click.option(
    "--format",
    required=True,
    type=click.Choice(
        ["webdataset", "mp4", "huggingface", "lerobot", "stable-worldmodel", "mira"], case_sensitive=False
    ),
)
@click.option("--out", required=True, metavar="DIR", help="A folder or a URI such as s3://b/name.")
@click.option("--size", metavar="WxH", type=FrameSize(), help="Resize the frames.  [default: the dataset's size]")
@click.option(
    "--fit",
    type=click.Choice(["stretch", "crop", "pad"], case_sensitive=False),
    default="stretch",
    help="For a --size of another aspect ratio.  [default: stretch]",
)
@click.option("--length", metavar="N", type=click.IntRange(min=1), help="Frames in a clip.  [default: a segment's]")
@click.option(
    "--anchor", type=click.Choice(["moment"], case_sensitive=False), help="One clip a segment, holding its moment."
)
@click.option(
    "--skip", metavar="N", type=click.IntRange(min=1), default=1, help="Keep every Nth frame, and all actions."
)
@click.option("--lossless", is_flag=True, help="PNG for JPEG, and RGB H.264 for CRF 18.")
@filter_options
@click.option("--cameras", is_flag=True, help="Add each frame's camera position.")
@click.option("--keys", is_flag=True, help="Add the keys that are down, as multi-hot.")
@click.option("--state", is_flag=True, help="Add the state tables.")
@click.option("--rewards", is_flag=True, help="Add rewards and ends.")
@click.option("--captions", is_flag=True, help="Add a caption and timed phrases.")
@click.option("--depth", is_flag=True, help="Add each pixel's depth.")
@click.option("--classes", is_flag=True, help="Add each pixel's class.")
@click.option("--instances", is_flag=True, help="Add each pixel's instance.")
@pool_options
@json_option
def export(
    data: str, out: str, where: str | None, workers: int | None, address: str | None, as_json: bool, **chosen: Any
) -> None:
    """Write the segments of DATA as clips with their actions. Run it again to resume, or after the dataset grew."""
    from ...datasets.exports.items import ExportOptions
    from ...datasets.reading.extras import Extras
    from ...datasets.situations.query import read_situation
    from ..stages.export import export_dataset
    from .reporting import report

    extras = Extras(**{name: chosen.pop(name) for name in asdict(Extras())})
    options = ExportOptions(**chosen, extras=extras, where=None if where is None else read_situation(where))
    location, summary = export_dataset(data, out, options, workers, address)
    text = f"{summary.clips:,} clips of {summary.frames:,} frames in all, {size_text(summary.bytes)}, are in {location}"
    if summary.short_segments:
        text += f"\n{summary.short_segments:,} segments were left out: their episodes are too short for a clip."
    report(as_json, {"out": location, "format": chosen["format"], **asdict(summary)}, text)
