"""The denoiser, conditioned as in GameNGen: past latents join the noisy one channel by channel, with the actions.

It predicts the difference from the latent of a pair in which the last frame stays.
"""

from collections.abc import Mapping
from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from ....engine_bridge.protocol import EngineSpec
from ...settings import Settings
from ..blocks import MODULATIONS, Block, Layout, RendererShape, plain, rotations
from ..codec.network import CHANNELS, COLUMNS, PAIR, ROWS

_CELL_PIXELS = 32
"""On the screen for which the rotary periods were chosen."""
_SMALL_NUMBERS = 32
_TIME_WAVES = 16


class ActionShape(Settings):
    blocks: int = Field(ge=1)
    width: int = Field(ge=32)
    heads: int = Field(ge=1)
    expansion: int = Field(default=4, ge=1)
    history: int = Field(ge=1, le=64)
    """The earlier latents that it sees, each of two frames."""
    token_rows: int = Field(default=1, ge=1)
    """A token's height, in the latent's 15 rows."""
    token_columns: int = Field(default=1, ge=1)
    """Its width, in the latent's 20 columns. Few wide tokens learn more for a CPU's time."""
    normalized_attention: bool = False
    solver_steps: int = Field(default=5, ge=1, le=100)
    time_shift: float = Field(default=6, gt=0)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if ROWS % self.token_rows or COLUMNS % self.token_columns:
            raise ValueError(f"`token_rows` must divide {ROWS}, and `token_columns` {COLUMNS}")
        if self.width % (4 * self.heads):
            raise ValueError("`width` must be a multiple of 4 × `heads`")
        return self

    @property
    def past_frames(self) -> int:
        return PAIR * self.history

    @property
    def of_blocks(self) -> RendererShape:
        shared = self.model_dump(exclude={"token_rows", "token_columns"})
        return RendererShape(**shared, temporal_blocks=0, conditioning="pooled")


def input_classes(spec: EngineSpec) -> dict[str, int]:
    """For each input, how many values get a flag of their own. Every one is also read as a number."""
    return {
        column.name: len(spec.vocabulary[column.enum]) if column.enum else _SMALL_NUMBERS * (column.dtype[0] != "f")
        for column in spec.table("actions").fields
        if column.name not in ("tick", "entity_id")
    }


class ActionNetwork(nn.Module):
    """`actions` are [batch, seats, steps, inputs], and `acted` [batch, seats, steps]. The steps run from the first
    past frame up to the last frame that is drawn.
    """

    input_mean: Tensor
    input_spread: Tensor
    flagged_input: Tensor
    flagged_value: Tensor
    centres: Tensor

    def __init__(self, shape: ActionShape, classes: Mapping[str, int], seats: int) -> None:
        super().__init__()
        self.shape, self.seats, width = shape, seats, shape.width
        values = CHANNELS * shape.token_rows * shape.token_columns
        flags = [(place, value) for place, count in enumerate(classes.values()) for value in range(count)]
        for name, column in zip(("input", "value"), torch.tensor(flags).long().view(-1, 2).T, strict=True):
            self.register_buffer(f"flagged_{name}", column, persistent=False)
        self.register_buffer("input_mean", torch.zeros(len(classes)))
        self.register_buffer("input_spread", torch.ones(len(classes)))
        features = seats * (1 + (shape.past_frames + PAIR - 1) * (len(flags) + len(classes) + 1))
        self.actions_in = nn.Sequential(nn.Linear(features, width), nn.SiLU(), nn.Linear(width, width))
        nn.init.normal_(self.actions_in[0].weight, std=0.5 / seats**0.5)  # type: ignore[arg-type]
        self.latents_in, self.time = nn.Linear((shape.history + 2) * values, width), nn.Linear(_TIME_WAVES, width)
        rows, columns = torch.arange(0, ROWS, shape.token_rows), torch.arange(0, COLUMNS, shape.token_columns)
        self.register_buffer("centres", torch.cartesian_prod(rows, columns)[None] * float(_CELL_PIXELS), False)
        self.places = nn.Parameter(0.3 * torch.randn(1, len(rows) * len(columns), width))
        self.modulate = nn.Sequential(nn.SiLU(), nn.Linear(width, MODULATIONS * width))
        self._blocks = [Block(shape.of_blocks, number) for number in range(shape.blocks)]
        self.blocks = nn.ModuleList(self._blocks)
        self.out = nn.Linear(width, values)
        for weight in (*self.modulate.parameters(), *self.out.parameters()):
            nn.init.zeros_(weight)

    def read_actions(self, actions: Tensor, acted: Tensor, player: Tensor) -> Tensor:
        """[batch, 1, width]"""
        numbers = (actions.float() - self.input_mean) / self.input_spread
        flags = actions[..., self.flagged_input] == self.flagged_value
        steps = torch.cat([numbers, flags, torch.ones_like(numbers[..., :1])], 3) * acted[..., None]
        read: Tensor = self.actions_in(torch.cat([steps.flatten(1), functional.one_hot(player, self.seats)], 1))
        return read[:, None]

    def forward(
        self, noisy: Tensor, time: Tensor, still: Tensor, history: Tensor, actions: Tensor, recompute: bool = False
    ) -> Tensor:
        """The clean latent. `history` is [batch, history, 300, 32], and `actions` what `read_actions` gave."""
        time = time[:, None, None]
        # Scaled by what it tells, so that pure noise distracts from nothing.
        told = (noisy - (1 - time) * still) * (1 - time) / ((1 - time) ** 2 + time**2)
        grids = torch.cat([told, still, *(history - still[:, None]).unbind(1)], 2)
        image = self.latents_in(self._as_tokens(grids)) + self.places + actions
        waves = torch.cos(time * torch.arange(_TIME_WAVES, device=time.device) * torch.pi / 2)
        modulation = self.modulate(self.time(waves) + actions)
        layout = Layout(*[rotations(self.centres, self.shape.width // self.shape.heads)] * len(Layout._fields))
        for block in self._blocks:
            inputs = (image, image, image, modulation, layout)  # Its blocks read no prefix and no history.
            image, _ = checkpoint(block, *inputs, use_reentrant=False) if recompute else block(*inputs)
        return still + self._as_cells(self.out(plain(image)).float())

    def _as_tokens(self, cells: Tensor) -> Tensor:
        rows, columns = self.shape.token_rows, self.shape.token_columns
        cut = cells.reshape(len(cells), ROWS // rows, rows, COLUMNS // columns, -1)
        return cut.transpose(2, 3).flatten(3).flatten(1, 2)

    def _as_cells(self, tokens: Tensor) -> Tensor:
        rows, columns = self.shape.token_rows, self.shape.token_columns
        cut = tokens.view(len(tokens), ROWS // rows, COLUMNS // columns, rows, -1)
        return cut.transpose(2, 3).reshape(len(tokens), ROWS * COLUMNS, CHANNELS)
