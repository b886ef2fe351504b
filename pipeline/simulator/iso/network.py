"""The simulator's transformer. Each living body and live effect is a token that attends to what is close to it."""

from typing import NamedTuple, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from ....datasets.corpora.spec import MAX_HISTORY
from ....engine_bridge.iso.codes import ANIM_PHASES, Anim, Branch, ClockStep, Impact
from ....engine_bridge.iso.declaration import MOVES
from ....engine_bridge.iso.geometry import DIRECTIONS
from ....engine_bridge.iso.rulebook import build_rules
from ....engine_bridge.iso.tokens.fields import LAYOUT
from ....engine_bridge.tokens.layout import blank_samples
from ...settings import Settings
from .features import Inputs, describe
from .scene import read_scene

HEADS = {
    "branch": len(Branch),
    "facing": len(DIRECTIONS),
    "started": 2,
    "windup": len(ClockStep),
    "active": len(ClockStep),
    "recovery": len(ClockStep),
    "launch": 2,
    "stun": 2,
    "slow": 2,
    "knock": len(MOVES),
    "anim_mode": len(Anim),
    "anim_phase": max(ANIM_PHASES),
}
"""A body's heads, named for the outcomes that they decide, and their classes. Two classes mean no and yes."""
_SCORE_LIMIT = 20.0


class SimulatorShape(Settings):
    layers: int = Field(ge=1, le=128)
    width: int = Field(ge=8, le=8192)
    heads: int = Field(ge=1)
    expansion: int = Field(ge=1, le=16)
    """How many times wider the feed-forward layers are."""
    history: int = Field(default=4, ge=1, le=MAX_HISTORY)

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        if self.width % self.heads:
            raise ValueError("`width` must be a multiple of `heads`")
        return self


class Logits(NamedTuple):
    bodies: Tensor
    """[bodies, the classes of all `HEADS`]"""
    impacts: Tensor
    """[effects, impacts]"""
    strikes: Tensor
    """[contacts]: whether the effect lands on the body. Damage and healing are sums over these."""


class SimulatorNetwork(nn.Module):
    def __init__(self, shape: SimulatorShape) -> None:
        super().__init__()
        self.shape, width = shape, shape.width
        self.body, self.effect, self.meeting, self.contact = (nn.Linear(size, width) for size in _sizes(shape.history))
        self.owner = nn.Linear(width, width, bias=False)
        self.pair = _FeedForward(width, 1)
        self.blocks = nn.ModuleList(_Block(shape) for _ in range(shape.layers))
        self.body_heads = nn.Linear(width, sum(HEADS.values()))
        self.impact_head = nn.Linear(width, len(Impact))
        self.strike = _FeedForward(width, 1)
        self.strike_head = nn.Linear(width, 1)

    def forward(self, inputs: Inputs) -> Logits:
        subjects = torch.cat([self.body(inputs.bodies), self.effect(inputs.effects)]).float()
        pairs = torch.cat([self.meeting(inputs.meetings), self.contact(inputs.contacts)]).float()
        pairs = _normed(self.pair(pairs + self.owner(subjects).index_select(0, inputs.owners)))
        for block in self.blocks:
            subjects = block(subjects, pairs, inputs.owners)
        bodies, effects = torch.split(_normed(subjects), [len(inputs.bodies), len(inputs.effects)])
        strikes = self.strike_head(_normed(self.strike(pairs[len(inputs.meetings) :])))
        return Logits(self.body_heads(bodies).float(), self.impact_head(effects).float(), strikes[:, 0].float())


class _Block(nn.Module):
    """Attention from [subjects, width] to each one's own rows of [pairs, width], with no padding."""

    def __init__(self, shape: SimulatorShape) -> None:
        super().__init__()
        self._heads = (shape.heads, shape.width // shape.heads)
        self.query, self.key, self.value, self.out = (nn.Linear(shape.width, shape.width, bias=False) for _ in range(4))
        self.feed_forward = _FeedForward(shape.width, shape.expansion)

    def forward(self, subjects: Tensor, pairs: Tensor, owners: Tensor) -> Tensor:
        queries = self.query(_normed(subjects)).index_select(0, owners)
        scores = (queries * self.key(pairs)).unflatten(1, self._heads).sum(2).float() / self._heads[1] ** 0.5
        # Bounded scores need no running maximum. The 1 in each total lets a subject attend to nothing.
        weights = (_SCORE_LIMIT * torch.tanh(scores / _SCORE_LIMIT)).exp()
        totals = weights.new_ones(len(subjects), self._heads[0]).index_add(0, owners, weights)
        values = self.value(pairs).unflatten(1, self._heads) * (weights / totals.index_select(0, owners))[..., None]
        attended = torch.zeros_like(subjects).index_add(0, owners, values.flatten(1))
        updated: Tensor = self.feed_forward(subjects + self.out(attended))
        return updated


class _FeedForward(nn.Module):
    def __init__(self, width: int, expansion: int) -> None:
        super().__init__()
        self.gate, self.up = nn.Linear(width, expansion * width), nn.Linear(width, expansion * width)
        self.down = nn.Linear(expansion * width, width, bias=False)

    def forward(self, rows: Tensor) -> Tensor:
        normed = _normed(rows)
        updated: Tensor = rows + self.down(functional.relu(self.gate(normed)) * self.up(normed))
        return updated


def _normed(rows: Tensor) -> Tensor:
    return functional.layer_norm(rows, rows.shape[-1:])


def _sizes(history: int) -> list[int]:
    """How many features a body, an effect, a meeting and a contact have."""
    nothing = np.zeros(0, np.int64)
    scene = read_scene(blank_samples(LAYOUT, 1, history), build_rules())
    inputs, _ = describe(scene, nothing, nothing, np.zeros((0, 2), np.int64))
    return [features.shape[1] for features in inputs[:4]]
