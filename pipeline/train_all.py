"""Trains all the models in order, on one budget."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from .console import note
from .policies.iso.training import train_policies
from .simulator.training import train_simulator
from .training.checkpoints import has_model
from .training.codec.latents import Workers
from .training.codec.task import train_codec
from .training.machine import open_machine
from .training.order import TrainingOrder
from .training.renderer.task import train_renderer

SHARES = {"simulator": 5, "policies": 2, "codec": 1, "renderer": 8}
"""The models in training order, each with its part of the minutes."""

_TRAINERS: dict[str, Callable[[TrainingOrder], list[dict[str, Any]]]] = {
    "simulator": lambda order: [train_simulator(order)],
    "policies": train_policies,
    "codec": lambda order: [train_codec(order)],
    "renderer": lambda order: [train_renderer(order, Workers())],
}


def train_every_model(order: TrainingOrder, shares: Mapping[str, float] | None = None) -> list[dict[str, Any]]:
    shares = shares or SHARES
    runs = []
    with open_machine(order.device):
        for model, share in shares.items():
            if model == "codec" and _has_renderer(order):
                note("Keeping the codec as it is, since the renderer was trained on its latents.")
                continue
            minutes = order.minutes and order.minutes * share / sum(shares.values())
            runs += _TRAINERS[model](replace(order, minutes=minutes))
    return runs


def _has_renderer(order: TrainingOrder) -> bool:
    """Whether the run goes on from a renderer, which any change to its codec would make useless."""
    folders = (order.init, None if order.restart else order.out)
    return any(folder and has_model(folder, "renderer") for folder in folders)
