"""`isoloom demo`"""

from pathlib import Path

import click

from ...engine_bridge.extras import require_extra
from ..model_commands import device_option, report_training
from ..options import json_option


@click.command("demo", short_help="Record, train and serve a fully learned world.")
@click.option("--out", required=True, metavar="DIR", type=click.Path(path_type=Path), help="For the data and models.")
@click.option("--minutes", metavar="M", type=click.FloatRange(min=0, min_open=True), help="[default: 30]")
@click.option("--no-serve", is_flag=True)
@click.option("--workers", type=int)
@device_option
@json_option
def command(out: Path, minutes: float | None, no_serve: bool, workers: int | None, device: str, as_json: bool) -> None:
    """Go from nothing to a playable, fully learned world. Run it again to resume."""
    require_extra("torch", "isoloom demo")
    from ..demo.building import build_demo

    report_training(as_json, build_demo(out, minutes, workers, device))
