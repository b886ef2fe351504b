"""A renderer's shape, its transformer block, its solver, and the 2D rotary positions that all its tokens share."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from ..settings import Settings

MODULATIONS = 6
_SHORTEST_PERIOD, _LONGEST_PERIOD = 96, 2400
_LOCAL_LOGIT = 6.0
"""Queries and keys start with one shared bias, so that a token at first prefers its neighbours by about this much."""


class RendererShape(Settings):
    blocks: int = Field(ge=1)
    width: int = Field(ge=32)
    """At least a latent token's 32 values."""
    heads: int = Field(ge=1)
    expansion: int = Field(default=4, ge=1)
    temporal_blocks: int = Field(ge=0)
    """How many of the blocks, evenly spread, also attend to earlier latents."""
    history: int = Field(ge=1, le=64)
    """The earlier latents that they see."""
    conditioning: Literal["prefix", "cross", "pooled"] = "prefix"
    """How the prefix is read. `"cross"` adds cross-attention to each block. With `"pooled"`, its mean drives AdaLN."""
    sketch_channels: int = Field(default=3, ge=0)
    """The depth of the sketch's grid. 0 turns the sketch off."""
    normalized_attention: bool = False
    """Normalize queries and keys, which keeps a large model stable."""
    solver_steps: int = Field(default=5, ge=1, le=100)
    time_shift: float = Field(default=1.53, gt=0)
    """Above 1, training and sampling spend more of their time at high noise. `agora2` has √(latent values / 4096)."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.width % (4 * self.heads):
            raise ValueError("`width` must be a multiple of 4 × `heads`")
        if self.temporal_blocks > self.blocks:
            raise ValueError("`temporal_blocks` cannot exceed `blocks`")
        if self.sketch_channels in (1, 2):
            raise ValueError("`sketch_channels` must be 0, or 3 or more")
        return self

    def is_temporal(self, block: int) -> bool:
        return block in {(2 * n + 1) * self.blocks // (2 * self.temporal_blocks) for n in range(self.temporal_blocks)}


class KeyValues(NamedTuple):
    """Each [views, heads, tokens, head width]."""

    keys: Tensor
    values: Tensor


class Layout(NamedTuple):
    """The rotations of each group of tokens, and which of them may be attended to."""

    image: Tensor
    prefix: Tensor
    prefix_used: Tensor
    """[views, 1, 1, prefix tokens]"""
    joint_used: Tensor
    """The same, followed by the image's tokens."""
    history: Tensor
    history_used: Tensor
    """[views, 1, 1, 1 + history × 300]: the first key is always there, and stands for having no history."""


def rotations(positions: Tensor, head_width: int) -> Tensor:
    """Screen pixels [views, tokens, 2] to complex factors [views, 1, tokens, head width / 2]."""
    steps = torch.linspace(0, 1, head_width // 4, device=positions.device)
    rates = 2 * math.pi / (_SHORTEST_PERIOD * (_LONGEST_PERIOD / _SHORTEST_PERIOD) ** steps)
    angles = (positions[:, None, :, :, None] * rates).flatten(3)
    return torch.complex(angles.cos(), angles.sin())


class Attention(nn.Module):
    def __init__(self, shape: RendererShape) -> None:
        super().__init__()
        width, self._heads, self._is_normalized = shape.width, shape.heads, shape.normalized_attention
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        for layer in (self.query, self.key):
            nn.init.constant_(layer.bias, (_LOCAL_LOGIT / (width / shape.heads) ** 0.5) ** 0.5)
        for weight in self.out.parameters():
            nn.init.zeros_(weight)

    def offer(self, tokens: Tensor, rotation: Tensor | None) -> KeyValues:
        keys = self._normalized(self.by_head(self.key(tokens)))
        return KeyValues(keys if rotation is None else _rotated(keys, rotation), self.by_head(self.value(tokens)))

    def forward(self, tokens: Tensor, rotation: Tensor, offered: KeyValues, used: Tensor | None) -> Tensor:
        queries = _rotated(self._normalized(self.by_head(self.query(tokens))), rotation)
        keys, values = (each.to(queries.dtype) for each in offered)
        mixed: Tensor = self.out(
            functional.scaled_dot_product_attention(queries, keys, values, used).transpose(1, 2).flatten(2)
        )
        return mixed

    def by_head(self, tokens: Tensor) -> Tensor:
        return tokens.view(*tokens.shape[:2], self._heads, -1).transpose(1, 2)

    def _normalized(self, heads: Tensor) -> Tensor:
        return functional.rms_norm(heads, heads.shape[3:]).to(heads.dtype) if self._is_normalized else heads


class Block(nn.Module):
    """The prefix never looks at the image or the noise level, so `read` serves every solver step of an update."""

    def __init__(self, shape: RendererShape, number: int) -> None:
        super().__init__()
        width, hidden = shape.width, shape.width * shape.expansion
        self._has_prefix, self._is_last = shape.conditioning == "prefix", number == shape.blocks - 1
        self.attention = Attention(shape)
        self.cross = Attention(shape) if shape.conditioning == "cross" else None
        self.temporal = Attention(shape) if shape.is_temporal(number) else None
        self.ages = nn.Embedding(shape.history + 1, width) if self.temporal else None
        self.feed = nn.Sequential(nn.Linear(width, hidden), nn.SiLU(), nn.Linear(hidden, width))
        self.modulation = nn.Parameter(torch.zeros(MODULATIONS * width))
        for weight in (*self.feed[2].parameters(), *(self.ages.parameters() if self.ages else ())):
            nn.init.zeros_(weight)

    def forward(
        self, image: Tensor, prefix: Tensor, history: Tensor, modulation: Tensor, layout: Layout
    ) -> tuple[Tensor, Tensor]:
        """The image's and the prefix's tokens after this block, with nothing cached."""
        prefix, described = self.read(prefix, layout)
        recalled = self.recall(self.remember(history), layout)
        return self.draw(image, described, recalled, modulation, layout), prefix

    def read(self, prefix: Tensor, layout: Layout) -> tuple[Tensor, KeyValues | None]:
        """The prefix for the next block, and what the image attends to in this one."""
        if not self._has_prefix:
            return prefix, self.cross.offer(plain(prefix), layout.prefix) if self.cross else None
        tokens = plain(prefix)
        offered = self.attention.offer(tokens, layout.prefix)
        if not self._is_last:
            prefix = prefix + self.attention(tokens, layout.prefix, offered, layout.prefix_used)
            prefix = prefix + self.feed(plain(prefix))
        return prefix, offered

    def remember(self, history: Tensor) -> KeyValues | None:
        """What can be kept of earlier latents' tokens: it depends on neither their age nor the camera."""
        return self.temporal.offer(history, None) if self.temporal else None

    def recall(self, remembered: KeyValues | None, layout: Layout) -> KeyValues | None:
        """Earlier latents, newest first, marked with their ages and moved to where the camera now sees them."""
        if remembered is None or self.temporal is None or self.ages is None:
            return None
        ages = self.temporal.by_head(self.ages.weight[None]).to(remembered.keys.dtype)
        nothing = ages[:, :, :1].expand(len(remembered.keys), -1, -1, -1)
        marks = ages[:, :, 1:].repeat_interleave(remembered.keys.shape[2] // (ages.shape[2] - 1), 2)
        return _joined(
            KeyValues(nothing, nothing), KeyValues(_rotated(remembered.keys + marks, layout.history), remembered.values)
        )

    def draw(
        self, image: Tensor, described: KeyValues | None, recalled: KeyValues | None, modulation: Tensor, layout: Layout
    ) -> Tensor:
        shift, scale, gate, feed_shift, feed_scale, feed_gate = (modulation + self.modulation).chunk(MODULATIONS, -1)
        tokens = torch.addcmul(shift, plain(image), 1 + scale)
        offered, used = self.attention.offer(tokens, layout.image), None
        if self._has_prefix and described:
            offered, used = _joined(described, offered), layout.joint_used
        image = torch.addcmul(image, self.attention(tokens, layout.image, offered, used), 1 + gate)
        if self.cross:
            image = image + self.cross(plain(image), layout.image, described, layout.prefix_used)
        if self.temporal:
            image = image + self.temporal(plain(image), layout.image, recalled, layout.history_used)
        return torch.addcmul(image, self.feed(torch.addcmul(feed_shift, plain(image), 1 + feed_scale)), 1 + feed_gate)


def plain(tokens: Tensor) -> Tensor:
    """Layer normalization with no weights of its own."""
    return functional.layer_norm(tokens, tokens.shape[-1:])


def _joined(first: KeyValues, second: KeyValues) -> KeyValues:
    return KeyValues(*(torch.cat(pair, 2) for pair in zip(first, second, strict=True)))


def _rotated(heads: Tensor, rotation: Tensor) -> Tensor:
    pairs = torch.view_as_complex(heads.float().view(*heads.shape[:3], -1, 2))
    return torch.view_as_real(pairs * rotation).flatten(3).to(heads.dtype)


def shifted(time: Tensor, shift: float) -> Tensor:
    return shift * time / (1 + (shift - 1) * time)


def solve(denoise: Callable[[Tensor, Tensor], Tensor], noise: Tensor, shape: RendererShape) -> Tensor:
    """Follow the flow from noise to a latent, in Euler steps."""
    times = shifted(torch.linspace(1, 0, shape.solver_steps + 1, device=noise.device), shape.time_shift)
    latents = noise
    for step in range(shape.solver_steps):
        clean = denoise(latents, times[step].expand(len(noise)))
        latents = clean + (latents - clean) * (times[step + 1] / times[step])
    return latents
