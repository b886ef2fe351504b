"""`isoloom export`"""

import re
from dataclasses import asdict
from typing import Any

import click

from ..options import data_argument, json_option, pool_options


def _size(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    written = re.fullmatch(r"\s*(\d{1,9})\s*[xX×,]\s*(\d{1,9})\s*", text)
    if not written:
        raise click.BadParameter(f"{text!r} is no size. Give the width and the height, as in 320x240.")
    return int(written[1]), int(written[2])


@click.command("export", short_help="Copy a dataset's clips into a format that other libraries read.")
@data_argument
@click.option("--format", required=True, type=click.Choice(["webdataset", "mp4", "huggingface"], case_sensitive=False))
@click.option("--out", required=True, metavar="DIR", help="A folder or a URI such as s3://b/name.")
@click.option("--size", metavar="WxH", callback=_size, help="Resize the frames.  [default: the dataset's size]")
@click.option("--length", metavar="N", type=click.IntRange(min=1), help="Frames in a clip.  [default: a segment's]")
@click.option(
    "--skip", metavar="N", type=click.IntRange(min=1), default=1, help="Keep every Nth frame, and all actions."
)
@click.option("--lossless", is_flag=True, help="PNG for JPEG, and RGB H.264 for CRF 18.")
@click.option("--scenario", metavar="NAME", multiple=True, help="Only this scenario or entry. Filters may be repeated.")
@click.option("--stratum", metavar="AXIS=VALUE", multiple=True, help="Only strata with these values.")
@click.option("--split", metavar="NAME", multiple=True, help="Only this split.")
@click.option("--event", metavar="KIND", multiple=True, help="Only segments in which this happens.")
@pool_options
@json_option
def command(data: str, out: str, workers: int | None, address: str | None, as_json: bool, **chosen: Any) -> None:
    """Write the segments of DATA as clips with their actions. Run it again to resume, or after the dataset grew."""
    from ...datasets.exports.options import ExportOptions
    from ..export_stage import export_dataset
    from ..output import report, size_text

    location, summary = export_dataset(data, out, ExportOptions(**chosen), workers, address)
    text = f"{summary.clips:,} clips of {summary.frames:,} frames in all, {size_text(summary.bytes)}, are in {location}"
    if summary.short_segments:
        text += f"\n{summary.short_segments:,} segments are shorter than a clip, and were left out."
    report(as_json, {"out": location, "format": chosen["format"], **asdict(summary)}, text)
