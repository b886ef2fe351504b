"""Embeds the 342 tokens of the prefix, and leaves out those that cannot touch the view."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor, nn

from ....engine_bridge.iso.geometry import VIEW_HEIGHT, VIEW_WIDTH
from ....engine_bridge.iso.prefix import fields
from ....engine_bridge.tokens.layout import TokenArray
from ...training.vocabulary import Coded

Prefix: TypeAlias = Mapping[str, Tensor]
"""The corpus's arrays for one pair of each view: [views, ...], without the history axis."""
Words: TypeAlias = Mapping[str, Sequence[str]]

INPUTS = tuple(array.name for array in fields.LAYOUT if array.role == "input")
_SCALES = {
    "floor": 2,
    "light": 128,
    "z": 24,
    "hp": 200,
    "max_hp": 200,
    "anim_phase": 12,
    "damage": 10,
    "stun": 15,
    "slow": 30,
    "age": 15,
    "fade": 4,
    "dx": 8,
    "dy": 8,
    "cut": 1,
}
"""The numbers that tokens carry, with their usual sizes. Where a token is comes from `positions`."""
_LARGEST_NUMBER = 4.0
_GPU_LENGTH_STEP = 32
"""cuDNN plans attention anew for each length, so a GPU is given few different ones."""
_PERIODS = (32, 64, 128, 320, 1280)
_BLOCK_SIDE, _BLOCK_ABOVE, _BLOCK_BELOW = 128, 160, 96
"""How far a map token's art can reach from its middle."""


class Tokens(NamedTuple):
    values: Tensor
    """[views, tokens, width]"""
    positions: Tensor
    """[views, tokens, 2], in screen pixels."""
    used: Tensor
    """[views, tokens]"""


def named(array: TokenArray, prefix: Prefix) -> dict[str, Tensor]:
    return dict(zip(array.names, prefix[array.name].long().unbind(-1), strict=True))


def token_range(array: TokenArray) -> slice:
    """Where its tokens are in `positions` and `mask`."""
    start = sum(int(before.axes[1]) for before in fields.PREFIX[: fields.PREFIX.index(array)])
    return slice(start, start + int(array.axes[1]))


def waves(positions: Tensor) -> Tensor:
    """[..., n] pixels to [..., n × 10] features."""
    angles = torch.cat([positions * (2 * math.pi / period) for period in _PERIODS], -1)
    return torch.cat([angles.sin(), angles.cos()], -1)


WAVES = 2 * len(_PERIODS)


class PrefixEmbedding(nn.Module):
    def __init__(self, vocabulary: Words, width: int) -> None:
        super().__init__()
        self.arrays = nn.ModuleDict({array.name: _FieldEmbedding(array, vocabulary, width) for array in fields.PREFIX})
        self.place = nn.Linear(fields.PAIR * 2 * WAVES, width)
        self.own_hero = nn.Parameter(torch.randn(width) / 2)

    def forward(self, prefix: Prefix, compact: bool = True) -> Tokens:
        """Unless `compact`, all 342 tokens keep their places, so that the shape never changes."""
        positions = prefix["positions"].float()
        used = (prefix["mask"][..., 0] > 0) & _may_show(positions[:, :, 0])
        values = positions.new_zeros(*used.shape, len(self.own_hero))
        for array in fields.PREFIX:
            span = token_range(array)
            view, token = used[:, span].nonzero(as_tuple=True)
            values[view, token + span.start] = self.arrays[array.name](prefix[array.name][view, token]).float()
        hero = token_range(fields.ENTITIES).start + named(fields.CAMERA, prefix)["player"][:, 0, 0]
        views = torch.arange(len(used), device=used.device)
        values[views, hero] += self.own_hero
        if compact:
            step = _GPU_LENGTH_STEP if used.is_cuda else 1
            length = -(-int(used.sum(1).max()) // step) * step
            kept = views[:, None], (~used).byte().argsort(dim=1, stable=True)[:, :length]
            values, positions, used = values[kept], positions[kept], used[kept]
        return Tokens(values + self.place(waves(positions.flatten(2))), positions.mean(2), used)


class _FieldEmbedding(nn.Module):
    """Each enumerated field has a table for each place in the token (cell or tick). Numbers are mapped linearly."""

    starts: Tensor
    scales: Tensor

    def __init__(self, array: TokenArray, vocabulary: Words, width: int) -> None:
        super().__init__()
        places = math.prod(map(int, array.axes[2:]))
        counts = {n: len(vocabulary[field.enum]) for n, field in enumerate(array.fields) if field.enum}
        self._coded = list(counts)
        self._numbers = [n for n, name in enumerate(array.names) if name in _SCALES]
        sizes = torch.tensor([*counts.values()] * places)
        self.register_buffer("starts", sizes.cumsum(0) - sizes, persistent=False)
        self.register_buffer("scales", torch.tensor([_SCALES[array.names[n]] for n in self._numbers]), persistent=False)
        self.codes = nn.EmbeddingBag(places * sum(counts.values()), width, mode="sum")
        self.coded = {"codes.weight": Coded(0, [(array.fields[n].enum, 1) for n in counts] * places)}
        nn.init.normal_(self.codes.weight, std=len(sizes) ** -0.5)
        self.numbers = nn.Linear(places * len(self._numbers), width)

    def forward(self, tokens: Tensor) -> Tensor:
        numbers = (tokens[..., self._numbers] / self.scales).clamp(-_LARGEST_NUMBER, _LARGEST_NUMBER).flatten(1)
        values: Tensor = self.codes(tokens[..., self._coded].flatten(1) + self.starts) + self.numbers(numbers)
        return values


def _may_show(positions: Tensor) -> Tensor:
    """The window is a diamond around the view, so half of its blocks are out of sight."""
    x, y = positions.unbind(-1)
    shows = (x > -_BLOCK_SIDE) & (x < VIEW_WIDTH + _BLOCK_SIDE) & (y > -_BLOCK_BELOW) & (y < VIEW_HEIGHT + _BLOCK_ABOVE)
    shows[:, fields.MAP_TOKENS :] = True
    return shows
