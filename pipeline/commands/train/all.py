"""`isoloom train all`"""

import importlib
from dataclasses import replace
from typing import Any

import click

from ...model_commands import report_training, training_options
from ...output import note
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
            if model == "codec" and _has_renderer(order):
                note("Keeping the codec as it is, since the renderer was trained on its latents.")
                continue
            minutes = order.minutes and order.minutes * share / sum(SHARES.values())
            runs += importlib.import_module(f"{__package__}.{model}").train(replace(order, minutes=minutes))
    return runs


def _has_renderer(order: TrainingOrder) -> bool:
    """Whether the run goes on from a renderer, which any change to its codec would make useless."""
    from ...training.checkpoints import has_model

    folders = (order.init, None if order.restart else order.out)
    return any(folder and has_model(folder, "renderer") for folder in folders)


@click.command("all", short_help="Train every model in order.")
@training_options
def command(as_json: bool, **options: Any) -> None:
    """Train every model on DATA, in order. They share --minutes; --steps is for each."""
    report_training(as_json, train(TrainingOrder(**options)))
