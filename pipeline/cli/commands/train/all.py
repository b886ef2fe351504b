"""`isoloom train all`"""

from typing import Any

import click

from ....training.order import TrainingOrder
from ...model_commands import report_training, training_options


@click.command("all", short_help="Train every model in order.")
@training_options
def command(as_json: bool, **options: Any) -> None:
    """Train every model on DATA, in order. They share --minutes; --steps is for each."""
    from ....train_all import train_every_model

    report_training(as_json, train_every_model(TrainingOrder(**options)))
