"""Trains all the models in order, on one budget."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ..datasets.corpora.corpus import corpus_kinds, has_prefix
from ..datasets.reader import open_unlisted
from ..engine_bridge.errors import InputError
from .console import note
from .policies.iso.training import train_policies
from .renderer.codec.training import train_codec
from .renderer.from_actions.training import train_from_actions
from .renderer.iso.latents import Workers
from .renderer.iso.sprites.training import train_sprites
from .renderer.iso.training import train_renderer
from .renderer.presets import SPRITES
from .simulator.training import train_simulator
from .training.checkpoints import has_model
from .training.machine import open_machine
from .training.request import TrainingRequest

SHARES = {"simulator": 5, "policies": 2, "codec": 1, "renderer": 8}
"""The models in training order, each with its part of the minutes."""

_TRAINERS: dict[str, Callable[[TrainingRequest], list[dict[str, Any]]]] = {
    "simulator": lambda request: [train_simulator(request)],
    "policies": train_policies,
    "codec": lambda request: [train_codec(request)],
    "renderer": lambda request: [train_any_renderer(request, Workers())],
}


def train_every_model(request: TrainingRequest, shares: Mapping[str, float] | None = None) -> list[dict[str, Any]]:
    """With the preset `sprites` there is no codec, and the other models are `tiny`."""
    shares = shares or {model: SHARES[model] for model in _trainable(request.data)}
    presets = dict.fromkeys(shares, request.preset)
    if request.preset == SPRITES:
        _require_prefix(request.data)
        shares = {model: share for model, share in shares.items() if model != "codec"}
        presets |= {"simulator": "tiny", "policies": "tiny"}
    runs = []
    with open_machine(request.device):
        for model, share in shares.items():
            if model == "codec" and _has_renderer(request):
                note("Keeping the codec as it is, since the renderer was trained on its latents.")
                continue
            minutes = request.minutes and request.minutes * share / sum(shares.values())
            runs += _TRAINERS[model](replace(request, minutes=minutes, preset=presets[model]))
    return runs


def train_any_renderer(request: TrainingRequest, workers: Workers) -> dict[str, Any]:
    if request.preset == SPRITES:
        _require_prefix(request.data)
        return train_sprites(request)
    return train_renderer(request, workers) if has_prefix(open_unlisted(request.data)) else train_from_actions(request)


def _require_prefix(data: str) -> None:
    if not has_prefix(open_unlisted(data)):
        raise InputError(f"The preset {SPRITES} needs our game's tokens, which {data} lacks. Use tiny or small.")


def _trainable(data: str) -> list[str]:
    dataset = open_unlisted(data)
    return [*SHARES] if has_prefix(dataset) else [*corpus_kinds(dataset), "codec", "renderer"]


def _has_renderer(request: TrainingRequest) -> bool:
    """Whether the run goes on from a renderer, which any change to its codec would make useless."""
    folders = (request.init, None if request.restart else request.out)
    return any(folder and has_model(folder, "renderer") for folder in folders)
