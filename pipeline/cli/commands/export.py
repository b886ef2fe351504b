"""`isoloom export`"""

from dataclasses import asdict
from typing import Any

import click

from ..options import FrameSize, data_argument, json_option, pool_options


@click.command("export", short_help="Copy a dataset's clips into a format that other libraries read.")
@data_argument
@click.option("--format", required=True, type=click.Choice(["webdataset", "mp4", "huggingface"], case_sensitive=False))
@click.option("--out", required=True, metavar="DIR", help="A folder or a URI such as s3://b/name.")
@click.option("--size", metavar="WxH", type=FrameSize(), help="Resize the frames.  [default: the dataset's size]")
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
    from ....datasets.exports.items import ExportOptions
    from ...console import size_text
    from ...stages.export import export_dataset
    from ..reporting import report

    location, summary = export_dataset(data, out, ExportOptions(**chosen), workers, address)
    text = f"{summary.clips:,} clips of {summary.frames:,} frames in all, {size_text(summary.bytes)}, are in {location}"
    if summary.short_segments:
        text += f"\n{summary.short_segments:,} segments are shorter than a clip, and were left out."
    report(as_json, {"out": location, "format": chosen["format"], **asdict(summary)}, text)
