"""`isoloom train renderer`"""

from typing import Any

import click

from ....training.order import TrainingOrder
from ...model_commands import report_training, training_options
from ...options import pool_options


@click.command("renderer", short_help="Cache latents, and train the renderer.")
@training_options
@pool_options
def command(as_json: bool, workers: int | None, address: str | None, **options: Any) -> None:
    """Train the renderer on DATA, with the codec in MODELS. Presets: tiny, small, agora2.

    First it caches the latents that MODELS/latents lacks. --workers and --address are for that stage, which a small
    dataset runs in this process.
    """
    from ....training.codec.latents import Workers
    from ....training.renderer.task import train_renderer

    report_training(as_json, [train_renderer(TrainingOrder(**options), Workers(workers, address))])
