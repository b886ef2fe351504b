"""`isoloom train simulator`"""

from typing import Any

import click

from ....training.order import TrainingOrder
from ...model_commands import report_training, training_options


@click.command("simulator", short_help="Train the simulator.")
@training_options
def command(as_json: bool, **options: Any) -> None:
    """Train the simulator on the simulator corpus of DATA. Presets: tiny, small, raw, agora2."""
    from ....simulator.training import train_simulator

    report_training(as_json, [train_simulator(TrainingOrder(**options))])
