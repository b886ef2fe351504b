"""`isoloom train policies`"""

from typing import Any

import click

from ....training.order import TrainingOrder
from ...model_commands import report_training, training_options


@click.command("policies", short_help="Train the monster and companion policies.")
@training_options
def command(as_json: bool, **options: Any) -> None:
    """Clone the scripted drivers in DATA, then practise on its train maps. Presets: tiny, small, agora2."""
    from ....policies.iso.training import train_policies

    report_training(as_json, train_policies(TrainingOrder(**options)))
