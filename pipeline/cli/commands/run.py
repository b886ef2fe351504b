"""`isoloom run`"""

from typing import Any

import click

from ..options import recording_options


@click.command("run", short_help="Record, tokenize and audit a dataset.")
@click.argument("recipe", default="quickstart")
@recording_options
def command(dry_run: bool, as_json: bool, **options: Any) -> None:
    """Record a dataset, build its corpora and audit it. Run it again to resume, or to grow the dataset.

    RECIPE is quickstart (the default), agora2, demo, vizdoom, a TOML file, or a dataset whose own recipe is meant.
    """
    from ...stages.capture import CaptureRequest
    from ..sequence import carry_out

    carry_out(CaptureRequest(**options, derived=options["part"] is None), dry_run, as_json)
