"""The policy networks: one for monsters and bosses, one for companions and summons."""

import torch
from pydantic import Field
from torch import Tensor, nn

from ...settings import Settings
from .observation import ACTION_COUNT, FEATURES

ROLES = ("companion", "monster")
"""Indexed by team."""


class PolicyShape(Settings):
    width: int = Field(192, ge=16, le=4096)
    layers: int = Field(2, ge=0, le=16)


class Policy(nn.Module):
    """A residual perceptron with an action head and a value head."""

    def __init__(self, shape: PolicyShape) -> None:
        super().__init__()
        width = shape.width
        self.read = nn.Linear(FEATURES, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width))
            for _ in range(shape.layers)
        )
        self.norm = nn.LayerNorm(width)
        self.act = nn.Linear(width, ACTION_COUNT)
        self.judge = nn.Sequential(nn.Linear(width, width // 4), nn.GELU(), nn.Linear(width // 4, 1))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """[n, FEATURES] to action logits [n, ACTION_COUNT] and values [n]."""
        hidden = self.read(features)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        hidden = self.norm(hidden)
        # The value head only reads: an untrained critic's gradients would undo what cloning taught.
        return self.act(hidden), self.judge(torch.detach(hidden)).squeeze(-1)
