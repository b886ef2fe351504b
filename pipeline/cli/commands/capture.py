"""`isoloom capture`"""

from typing import Any

import click

from ..options import recording_options


@click.command("capture", short_help="Record a dataset, and nothing more.")
@click.argument("recipe")
@recording_options
@click.option("--shard", "shards", metavar="NAME", multiple=True, help="Record only this shard; show its traceback.")
def command(dry_run: bool, as_json: bool, **options: Any) -> None:
    """Record a dataset, without tokenizing or auditing it. Run it again to resume, or to grow the dataset.

    RECIPE is quickstart, agora2, demo, vizdoom, a TOML file, or a dataset whose own recipe is meant.
    """
    from ...stages.capture import CaptureRequest
    from ..sequence import carry_out

    carry_out(CaptureRequest(**options), dry_run, as_json)
