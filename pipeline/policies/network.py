"""The policy network. Monsters and bosses share one; companions and summons another."""

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from ..settings import Settings
from ..training.vocabulary import Coded

ROLES = ("companion", "monster")
"""Indexed by team."""
WINDOW, CELLS_BEHIND = 13, 4
"""The side of the square of cells in view, and how many of them lie behind the entity along each axis."""
FAR = 64.0
_AROUND = slice(CELLS_BEHIND - 1, CELLS_BEHIND + 2)


class PolicyShape(Settings):
    width: int = Field(default=128, ge=16, le=4096)
    layers: int = Field(default=2, ge=0, le=16)
    planning_steps: int = Field(default=16, ge=1, le=64)


class Planner(nn.Module):
    """Value iteration over the cells in view, with a learned cost for each step between two cells."""

    def __init__(self, steps: int) -> None:
        super().__init__()
        self.steps = steps
        self.aversion = nn.Parameter(torch.full((2,), 0.3))

    def forward(self, blocked: Tensor, heights: Tensor, goal: Tensor) -> Tensor:
        """Cells [n, WINDOW, WINDOW] and the goal's cell [n, 2] to [n, 19]: the cost to go from the 3×3 cells around
        the entity, relative to its own; the cost of entering them; and its own."""
        # With the batch last, each step of the iteration is a few passes over long runs of memory.
        blocked, heights = blocked.permute(1, 2, 0).contiguous(), heights.permute(1, 2, 0).contiguous()
        walls, climbs = _neighbours(blocked, 1.0), (_neighbours(heights, 0.0) - heights).square()
        costs = (4 * (self.aversion[0] * walls + self.aversion[1] * climbs)).clamp(max=4).exp()
        cells = torch.arange(WINDOW, device=goal.device)[:, None] - CELLS_BEHIND
        to_go = torch.where((cells == goal[:, 1])[:, None] & (cells == goal[:, 0])[None], 0.0, FAR)
        for _ in range(self.steps):
            ways = _neighbours(to_go, FAR) + costs
            # `amin` is several times as quick, but would share a gradient among ties.
            to_go = torch.minimum(to_go, ways.min(0).values if ways.requires_grad else ways.amin(0))
        own = to_go[CELLS_BEHIND, CELLS_BEHIND]
        gains = ((own - to_go[_AROUND, _AROUND]) / 2).tanh().flatten(0, 1)
        is_barred = blocked[_AROUND, _AROUND] + (heights[_AROUND, _AROUND] - heights[CELLS_BEHIND, CELLS_BEHIND]).abs()
        return torch.cat([2 * gains, is_barred.flatten(0, 1), own[None] / 16]).T


def _neighbours(grid: Tensor, beyond: float) -> Tensor:
    """[rows, columns, n] to [4, rows, columns, n]: what lies one step along each axis."""
    padded = functional.pad(grid, (0, 0, 1, 1, 1, 1), value=beyond)
    return torch.stack([padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]])


class Policy(nn.Module):
    """A planner, then a residual perceptron with an action head and a value head."""

    def __init__(self, shape: PolicyShape, facts: int, actions: int, kinds: int = 0) -> None:
        """The first of the facts are a flag for each of the `kinds`."""
        super().__init__()
        self.facts, width = facts, shape.width
        self.planner = Planner(shape.planning_steps)
        self.read = nn.Linear(facts + 19, width)
        self.coded = {"read.weight": Coded(1, [("kind", 1), (None, self.read.in_features - kinds)])}
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width))
            for _ in range(shape.layers)
        )
        self.norm = nn.LayerNorm(width)
        self.act = nn.Linear(width, actions)
        self.judge = nn.Sequential(nn.Linear(width, width // 4), nn.GELU(), nn.Linear(width // 4, 1))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Rows of facts, the goal's cell and two grids of cells, to action logits [n, actions] and values [n]."""
        facts, goal, cells = torch.split(features, [self.facts, 2, 2 * WINDOW * WINDOW], 1)
        blocked, heights = cells.reshape(-1, 2, WINDOW, WINDOW).unbind(1)
        hidden = self.read(torch.cat([facts, self.planner(blocked, heights, goal)], 1))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        hidden = self.norm(hidden)
        # The value head only reads: an untrained critic's gradients would undo what cloning taught.
        return self.act(hidden), self.judge(hidden.detach()).squeeze(-1)
