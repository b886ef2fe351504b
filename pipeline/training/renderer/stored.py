"""Opens a trained renderer, with the codec whose latents it draws."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from ....engine_bridge.errors import InputError
from ...models.renderer.network import RendererNetwork
from ...models.renderer.streaming import Stream
from ...settings import parsed
from ..checkpoints import Card, load_weights, read_card
from ..codec.stored import StoredCodec, load_codec
from ..machine import Machine, choose_device
from .presets import RendererSettings

NAME = "renderer"


@dataclass(frozen=True)
class StoredRenderer:
    network: RendererNetwork
    codec: StoredCodec
    settings: RendererSettings
    card: Card
    numbers: torch.dtype

    def stream(self, views: int, seed: int = 0, graph: bool = True) -> Stream:
        """Streams share the weights, and each has its own history. A CUDA `graph` pays only over many updates."""
        return Stream(self.network, self.codec.network, views, seed, self.numbers, graph)


def load_renderer(models: str | Path, device: str = "auto") -> StoredRenderer:
    card, machine = read_card(models, NAME), Machine(choose_device(device))
    codec = load_codec(models, machine.device)
    require_codec(card, codec, models)
    settings = parsed(RendererSettings, card.config, f"the renderer in {models}")
    network = RendererNetwork(settings.network, card.vocabulary)
    load_weights(network, models, NAME)
    numbers = machine.number_type("auto")
    return StoredRenderer(for_inference(network, machine.device, numbers), codec, settings, card, numbers)


def for_inference(network: RendererNetwork, device: torch.device, numbers: torch.dtype) -> RendererNetwork:
    """The blocks' matrices are narrowed once, where mixed precision would do it at every use."""
    for layer in network.blocks.modules():
        if isinstance(layer, nn.Linear):
            layer.to(numbers)
    return network.to(device).eval()


def require_codec(card: Card, codec: StoredCodec, models: str | Path) -> None:
    if card.details["codec"] != codec.digest:
        raise InputError(
            f"The renderer in {models} draws the latents of codec {card.details['codec']}, but the codec at hand is "
            f"{codec.digest}. Put its own codec back, or train the renderer anew with --restart."
        )
