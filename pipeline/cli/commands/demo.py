"""`isoloom demo`"""

import math
from pathlib import Path

import click

from ....engine_bridge.errors import InputError
from ....engine_bridge.extras import require_extra
from ...console import note
from ..browser import browser_option
from ..model_commands import device_option, report_training
from ..options import json_option
from .serve import host_game


@click.command("demo", short_help="Record, train and serve a fully learned world.")
@click.option("--out", required=True, metavar="DIR", type=click.Path(path_type=Path), help="For the data and models.")
@click.option("--minutes", metavar="M", type=float, help="For recording and training together.  [default: 30]")
@click.option("--serve/--no-serve", default=True, help="Host the game once it is trained.  [default: serve]")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, metavar="N", help="0 finds one.  [default: 8000]")
@click.option("--workers", type=click.IntRange(min=0), metavar="N", help="For recording; 0 works without Ray.")
@device_option
@browser_option
@json_option
def command(
    out: Path,
    minutes: float | None,
    serve: bool,
    port: int,
    workers: int | None,
    device: str,
    browser: bool | None,
    as_json: bool,
) -> None:
    """Go from nothing to a playable, fully learned world. Run it again to resume, or to play again.

    It records DIR/data, trains every model into DIR/models, and serves them.
    """
    if minutes is not None and not (math.isfinite(minutes) and minutes > 0):
        raise InputError(f"--minutes is {minutes:g}; give a number above 0.")
    for extra in ("torch", "serve") if serve else ("torch",):
        require_extra(extra, "isoloom demo")
    from ...demo import build_demo
    from ...serving.settings import Settings

    settings = Settings(port=port, models=str(out / "models"), devices=(device,))
    if serve:
        from ...serving.routes import Listener

        Listener(settings.host, port, wants_token=False).close()  # A port in use is named now, not after the training.
    runs = build_demo(out, minutes, workers, device)
    if not serve:
        return report_training(as_json, runs)
    note("Every model is trained. Starting the server.")
    return host_game(settings, as_json, browser)
