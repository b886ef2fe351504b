"""`isoloom run`, `capture` and `tokenize`: the commands that make a dataset and its corpora."""

import re
from typing import Any

import click

from .options import Command, data_argument, json_option, pool_options, trust_option, with_options
from .reporting import report


class Part(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """`2/8` becomes (2, 8). Parts count from 0, as Slurm's arrays usually do."""

    name = "I/N"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[int, int]:
        written = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", str(value))
        if not written or int(written[1]) >= int(written[2]):
            self.fail(f"{value!r} is no part. Give I/N with I from 0 to N-1: 0/4, 1/4, 2/4 or 3/4.", param, ctx)
        return int(written[1]), int(written[2])


def recording_options(command: Command) -> Command:
    """What `run` and `capture` share. The names are the fields of `stages.capture.CaptureRequest`."""
    options = [
        click.option(
            "--out", required=True, metavar="DATA", help="The dataset: a folder or a URI such as s3://b/name."
        ),
        click.option("--seed", metavar="N", type=click.IntRange(min=0), help="Use this seed instead of the recipe's."),
        click.option(
            "--scale", metavar="X", type=float, default=1.0, help="Multiply every quota by this; none falls below 1."
        ),
        click.option(
            "--frames",
            type=click.Choice(["stored", "on-demand", "none"], case_sensitive=False),
            help="Use this frame mode for the entries that set none.",
        ),
        click.option(
            "--replace", metavar="NAME", multiple=True, help="Record this entry, or this scenario's entries, anew."
        ),
        click.option("--part", type=Part(), help="Record only share I of N (from 0), without Ray, for job arrays."),
        click.option("--dry-run", is_flag=True, help="Estimate time, files and bytes, and write nothing."),
        click.option("--ignore-space", is_flag=True, help="Start even if the dataset will not fit on the disk."),
        trust_option,
        pool_options,
        click.option(
            "--hang-seconds",
            metavar="S",
            type=click.FloatRange(min=0, min_open=True),
            help="Retry a shard that makes no progress for this long.  [default: 600]",
        ),
        json_option,
    ]
    return with_options(options, command)


@click.command("run", short_help="Record, tokenize and audit a dataset.")
@click.argument("recipe", default="quickstart")
@recording_options
def run(dry_run: bool, as_json: bool, **options: Any) -> None:
    """Record a dataset, build its corpora and audit it. Run it again to resume, or to grow the dataset.

    RECIPE is quickstart (the default), best, agora2, demo, vizdoom, a TOML file, or a dataset, for its own recipe.

    Each stage redoes only the shards that changed, and an engine without a tokenizer gets no corpora. The run ends by
    writing audit/report.html and preview/clip.mp4, which has a scene from each of the first ten scenarios.
    """
    _record(dry_run, as_json, derived=options["part"] is None, **options)


@click.command("capture", short_help="Record a dataset, and nothing more.")
@click.argument("recipe")
@recording_options
@click.option("--shard", "shards", metavar="NAME", multiple=True, help="Record only this shard; show its traceback.")
def capture(dry_run: bool, as_json: bool, **options: Any) -> None:
    """Record a dataset, without tokenizing or auditing it. Run it again to resume, or to grow the dataset.

    RECIPE is quickstart, best, agora2, demo, vizdoom, a TOML file, or a dataset, for its own recipe.
    """
    _record(dry_run, as_json, **options)


def _record(dry_run: bool, as_json: bool, **options: Any) -> None:
    from ..stages.capture import CaptureRequest, check_request, recorded
    from .run_summary import report_run

    request, derived = CaptureRequest(**options), None
    if dry_run:
        from .dry_run import report_estimate

        return report_estimate(check_request(request), as_json, request.derived)
    with recorded(request) as (capture, pool, lease):
        if request.derived:
            from ..stages.derived import derive  # A bare capture is spared its imports.

            derived = derive(capture.store, pool, lease)
    return report_run(capture, derived, as_json)


@click.command("tokenize", short_help="Build a dataset's corpora.")
@data_argument
@click.option("--corpus", "kind", metavar="KIND", help="Build only this kind: simulator or renderer.")
@click.option(
    "--history", metavar="N", type=int, help="Steps in a sample, 1 to 256.  [default: 4; renderer: 1 pair of frames]"
)
@click.option("--stride", metavar="N", type=int, help="Steps from one sample to the next, 1 to 10,000.  [default: 1]")
@click.option("--name", metavar="NAME", help="The corpus's folder.  [default: as in simulator-h8-s2]")
@pool_options
@json_option
def tokenize(
    data: str,
    kind: str | None,
    history: int | None,
    stride: int | None,
    name: str | None,
    workers: int | None,
    address: str | None,
    as_json: bool,
) -> None:
    """Bring the corpora of DATA up to date with its shards.

    With --history, --stride or --name, make one more corpus beside them: a simulator corpus, unless --corpus says
    otherwise. Nothing is recorded again, and later runs keep every corpus up to date.

    A corpus holds the entries whose `corpora` name its kind, or all entries if none does.
    """
    from ...datasets.corpora.spec import SIMULATOR, corpus_spec
    from ..stages.tokenize import tokenize_dataset
    from .run_summary import corpora_facts, corpora_table

    chosen = None
    if any(option is not None for option in (kind, history, stride, name)):
        chosen = corpus_spec((kind or SIMULATOR).lower(), history, 1 if stride is None else stride, name)
    corpora = tokenize_dataset(data, chosen, workers, address)
    report(as_json, {"corpora": corpora_facts(corpora)}, corpora_table(corpora))
