"""`isoloom train all`"""

import importlib
from dataclasses import replace
from typing import Any

import click

from ...model_commands import report_training, training_options
from ...training.order import TrainingOrder

SHARES = {
    "simulator": 5,
    "policies": 2,
    "codec": 1,
    "renderer": 8,
}
"""The models in training order, each with its part of `--minutes`. Each one's module here has a `train`."""


def train(order: TrainingOrder) -> list[dict[str, Any]]:
    from ...training.machine import open_machine

    runs = []
    with open_machine(order.device):
        for model, share in SHARES.items():
            minutes = order.minutes and order.minutes * share / sum(SHARES.values())
            runs += importlib.import_module(f"{__package__}.{model}").train(replace(order, minutes=minutes))
    return runs


@click.command("all", short_help="Train every model in order.")
@training_options
def command(as_json: bool, **options: Any) -> None:
    """Train every model on DATA, in order. They share --minutes; --steps is for each."""
    report_training(as_json, train(TrainingOrder(**options)))
