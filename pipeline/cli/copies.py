"""`isoloom subset` and `merge`: the commands that make a dataset from others."""

from typing import Any

import click

from ..formatting import size_text
from .options import Command, data_argument, filter_options, json_option, pool_options, with_options
from .reporting import report


def copy_options(command: Command) -> Command:
    out = click.option("--out", required=True, metavar="DATA", help="A new folder, or a URI such as s3://b/name.")
    allow = click.option("--allow-incomplete", is_flag=True, help="Take what an unfinished dataset holds so far.")
    return with_options([out, allow, pool_options, json_option], command)


@click.command("subset", short_help="Copy some of a dataset's segments into a new dataset.")
@data_argument
@filter_options
@copy_options
def subset(
    data: str, out: str, allow_incomplete: bool, workers: int | None, address: str | None, as_json: bool, **filters: Any
) -> None:
    """Copy the segments of DATA that pass every filter, with their whole episodes. Run it again to resume.

    A branch keeps its parent, if need be with no segments. Of the audit's thresholds, the subset keeps min_yield and
    each maximum.
    """
    from ..stages.copy import copy_datasets

    result = copy_datasets([data], out, filters, allow_incomplete, workers, address)
    report(as_json, result, f"{_holds(result)}\nThe input has {result['inputs'][0]['segments']:,}.")


@click.command("merge", short_help="Join datasets of one world into a new dataset.")
@click.argument("data", nargs=-1, required=True, metavar="DATA DATA...")
@copy_options
def merge(
    data: tuple[str, ...], out: str, allow_incomplete: bool, workers: int | None, address: str | None, as_json: bool
) -> None:
    """Copy every episode and segment of these datasets, once, into a new one. Run it again to resume.

    Seeds, split shares and entries may differ, and entries of one name stay under it. Where the audit's thresholds
    differ, those of the first dataset are kept.
    """
    from ..stages.copy import copy_datasets

    if len(data) < 2:
        raise click.UsageError("Give two or more datasets to merge.")
    result = copy_datasets(data, out, None, allow_incomplete, workers, address)
    repeats = {name: sum(each[name] for each in result["inputs"]) - result[name] for name in ("segments", "episodes")}
    text = "\nLeft out as repeats: {segments:,} segment(s), {episodes:,} episode(s).".format(**repeats)
    report(as_json, result, _holds(result) + text * any(repeats.values()))


def _holds(result: dict[str, Any]) -> str:
    from ...datasets.audit.wording import counted

    return (
        f"{result['dataset']} holds {counted(result['segments'], 'segment')} of "
        f"{counted(result['episodes'], 'episode')}, {size_text(result['bytes'])}. "
        f"Corpora: {', '.join(result['corpora']) or 'none'}."
    )
