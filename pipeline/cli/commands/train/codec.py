"""`isoloom train codec`"""

from typing import Any

import click

from ....training.order import TrainingOrder
from ...model_commands import report_training, training_options


@click.command("codec", short_help="Train the codec, which turns frames into latents.")
@training_options
def command(as_json: bool, **options: Any) -> None:
    """Train the codec on the frames of the renderer corpus of DATA. Presets: tiny, small, agora2."""
    from ....training.codec.task import train_codec

    report_training(as_json, [train_codec(TrainingOrder(**options))])
