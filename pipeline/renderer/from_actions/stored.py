"""Its settings and presets, and a trained one that continues clips."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from pydantic import Field
from torch import Tensor

from ...settings import Settings, parsed
from ...training.checkpoints import Card, load_weights, read_card
from ...training.machine import choose_device
from ...training.task import TrainingSettings
from ..blocks import solve
from ..codec.network import PAIR, to_bytes
from ..codec.stored import StoredCodec, load_codec, require_codec
from ..presets import NAME, RendererData
from .network import ActionNetwork, ActionShape

Batch = Mapping[str, Tensor]
"""Of a `ClipDataset`."""


class ActionObjective(Settings):
    pure_noise: float = Field(default=0.5, ge=0, le=1)
    """The share of samples that are all noise, where only the actions tell what happens."""
    history_noise: float = Field(default=0.1, ge=0)
    """The earlier latents get Gaussian noise whose sigma is uniform up to this."""
    recompute: bool = False


class ActionSettings(Settings):
    network: ActionShape
    training: TrainingSettings
    objective: ActionObjective = ActionObjective()
    data: RendererData = RendererData()


PRESETS = {
    "tiny": ActionSettings(
        network=ActionShape(blocks=3, width=192, heads=4, expansion=2, history=1, token_rows=3, token_columns=2),
        training=TrainingSettings(steps=2_000, batch_size=16, optimizer="muon", learning_rate=5e-3, ema=0.98),
    ),
    "small": ActionSettings(
        network=ActionShape(blocks=8, width=512, heads=8, history=4, normalized_attention=True),
        training=TrainingSettings(minutes=15, batch_size=32, optimizer="muon", learning_rate=2e-3, ema=0.998),
        data=RendererData(workers=8),
    ),
}


def encode(codec: StoredCodec, frames: Tensor, past: int) -> tuple[Tensor, Tensor]:
    """For clips [batch, frames, height, width, 3]: the latent of the last past frame held still, and every pair's."""
    pairs = torch.cat([frames[:, [past - 1] * PAIR], frames], 1)
    latents = codec.encode(pairs.view(-1, PAIR, *frames.shape[2:])).unflatten(0, (len(frames), -1))  # type: ignore[no-untyped-call]
    return latents[:, 0], latents[:, 1:]


def read_actions(network: ActionNetwork, batch: Batch, first: int = 0) -> Tensor:
    """Of the steps from frame `first`, the earliest past one."""
    steps = slice(first, first + network.shape.past_frames + PAIR - 1)
    return network.read_actions(batch["actions"][:, :, steps, 0], batch["acted"][:, :, steps, 0], batch["player"])


@dataclass(frozen=True)
class Predictor:
    network: ActionNetwork
    codec: StoredCodec
    card: Card

    @torch.no_grad()
    def continued(self, batch: Batch, seed: int, from_truth: bool = False) -> Tensor:
        """The frames after a batch's first few, as uint8 [batch, frames, height, width, 3].

        Each pair is drawn from the model's own frames before it; or, `from_truth`, from the batch's.
        """
        shape, device = self.network.shape, self.network.centres.device
        batch = {name: batch[name].to(device) for name in ("frames", "actions", "acted", "player")}
        truth, past, noise = batch["frames"][:, 0], shape.past_frames, torch.Generator().manual_seed(seed)
        drawn = truth.clone()
        for first in range(0, truth.shape[1] - past, PAIR):
            still, history = encode(self.codec, (truth if from_truth else drawn)[:, first : first + past], past)
            actions = read_actions(self.network, batch, first)
            denoise = partial(self.network, still=still, history=history, actions=actions)
            latent = solve(denoise, torch.randn(still.shape, generator=noise).to(device), shape.of_blocks)
            drawn[:, first + past : first + past + PAIR] = to_bytes(self.codec.network.decode(latent))
        return drawn[:, past:].cpu()


def load_predictor(models: str | Path, device: str = "auto") -> Predictor:
    card, chosen = read_card(models, NAME), choose_device(device)
    codec = load_codec(models, chosen)
    require_codec(card, codec, models)
    shape = parsed(ActionSettings, card.config, f"the renderer in {models}").network
    network = ActionNetwork(shape, dict(card.details["inputs"]), card.details["seats"])
    load_weights(network, models, NAME)
    return Predictor(network.to(chosen).eval(), codec, card)
