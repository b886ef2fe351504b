"""The `tiny` transformer, which reads features that were made for the game, and decides which effects land."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ....engine_bridge.iso.codes import ANIM_PHASES, Anim, Branch, ClockStep, Impact
from ....engine_bridge.iso.declaration import MOVES
from ....engine_bridge.iso.geometry import DIRECTIONS
from ..network import Block, FeedForward, Network, SimulatorShape, normed
from .features import FEATURES, FEATURES_OF_A_PAST_STEP, Inputs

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


class Logits(NamedTuple):
    bodies: Tensor
    """[bodies, the classes of all `HEADS`]"""
    impacts: Tensor
    """[effects, impacts]"""
    strikes: Tensor
    """[contacts]: whether the effect lands on the body. Damage and healing are sums over these."""


class FeatureNetwork(Network):
    def __init__(self, shape: SimulatorShape) -> None:
        super().__init__(shape)
        width = shape.width
        self.body, self.effect, self.meeting, self.contact = (nn.Linear(size, width) for size in _sizes(shape.history))
        self.owner = nn.Linear(width, width, bias=False)
        self.pair = FeedForward(width, 1)
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.layers))
        self.body_heads = nn.Linear(width, sum(HEADS.values()))
        self.impact_head = nn.Linear(width, len(Impact))
        self.strike = FeedForward(width, 1)
        self.strike_head = nn.Linear(width, 1)

    def forward(self, inputs: Inputs) -> Logits:
        subjects = torch.cat([self.body(inputs.bodies), self.effect(inputs.effects)]).float()
        pairs = torch.cat([self.meeting(inputs.meetings), self.contact(inputs.contacts)]).float()
        pairs = normed(self.pair(pairs + self.owner(subjects).index_select(0, inputs.owners)))
        for block in self.blocks:
            subjects = block(subjects, pairs, inputs.owners)
        bodies, effects = torch.split(normed(subjects), [len(inputs.bodies), len(inputs.effects)])
        strikes = self.strike_head(normed(self.strike(pairs[len(inputs.meetings) :])))
        return Logits(self.body_heads(bodies).float(), self.impact_head(effects).float(), strikes[:, 0].float())


def _sizes(history: int) -> list[int]:
    """How many features a body, an effect, a meeting and a contact have."""
    bodies, effects, meetings, contacts = FEATURES
    return [bodies + FEATURES_OF_A_PAST_STEP * (history - 1), effects, meetings, contacts]
