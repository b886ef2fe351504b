"""The denoiser. Time runs from 1, pure noise, to 0; given a noisy latent, it predicts the clean one."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ....engine_bridge.iso.geometry import VIEW_WIDTH
from ....engine_bridge.iso.prefix.fields import PAIR
from ..blocks import MODULATIONS, Block, KeyValues, Layout, RendererShape, plain, rotations
from ..codec.network import CHANNELS, COLOURS, COLUMNS, IMAGE_TOKENS, regression, to_patches
from .prefix import WAVES, Prefix, PrefixEmbedding, Words, waves
from .sketch import SKETCH_WIDTH, Sketch

TOKEN_PIXELS = VIEW_WIDTH // COLUMNS
_SKETCH_POINTS = PAIR * (SKETCH_WIDTH // COLUMNS) ** 2
_SKETCH_MIDDLE, _SKETCH_SPREAD = 0.3, 0.2
_CORRECTION_SCALE = 0.25
"""A sketch leaves only a small correction to learn."""


class Trail(NamedTuple):
    """How the earlier latents, newest first, stand to the present view."""

    moves: Tensor
    """[views, history, 2]: screen pixels that the camera has moved since."""
    present: Tensor
    """[views, history]: False where there is none, as after a cut."""


class Scene(NamedTuple):
    """What follows from the prefix and the trail, before the blocks."""

    guess: Tensor
    """[views, 300, 32]: the latent that the sketch alone suggests."""
    image: Tensor
    prefix: Tensor
    summary: Tensor
    """[views, 1, width]: the pooled prefix, if that is the conditioning."""
    layout: Layout


class Cached(NamedTuple):
    """All that the solver's steps share. The lists have an entry for each block."""

    scene: Scene
    described: Sequence[KeyValues | None]
    recalled: Sequence[KeyValues | None]


class RendererNetwork(nn.Module):
    centres: Tensor
    reading: Tensor
    reading_offset: Tensor

    def __init__(self, shape: RendererShape, vocabulary: Words) -> None:
        super().__init__()
        self.shape, width = shape, shape.width
        self.tokens = PrefixEmbedding(vocabulary, width)
        self.sketch = Sketch(vocabulary, shape.sketch_channels) if shape.sketch_channels else None
        self.sketch_in = nn.Linear(_SKETCH_POINTS * shape.sketch_channels, width) if self.sketch else None
        self.latent_in, self.history_in = nn.Linear(CHANNELS, width), nn.Linear(CHANNELS, width)
        self.place, self.time = nn.Linear(2 * WAVES, width), nn.Linear(WAVES, width)
        self.pool = nn.Sequential(nn.Linear(width, width), nn.SiLU()) if shape.conditioning == "pooled" else None
        self.modulate = nn.Sequential(nn.SiLU(), nn.Linear(width, MODULATIONS * width))
        self._blocks = [Block(shape, number) for number in range(shape.blocks)]
        self.blocks = nn.ModuleList(self._blocks)
        self.out = nn.Linear(width, CHANNELS)
        for weight in (*self.modulate.parameters(), *self.out.parameters()):
            nn.init.zeros_(weight)
        token = torch.arange(IMAGE_TOKENS)
        centres = (torch.stack([token % COLUMNS, token // COLUMNS], 1) + 0.5) * TOKEN_PIXELS
        self.register_buffer("centres", centres[None], persistent=False)
        self.register_buffer("reading", torch.zeros(_SKETCH_POINTS * COLOURS, CHANNELS))
        self.register_buffer("reading_offset", torch.zeros(CHANNELS))

    def forward(self, noisy: Tensor, time: Tensor, scene: Scene, history: Tensor, recompute: bool = False) -> Tensor:
        """The clean latent, with nothing cached. `history` is [views, history, 300, 32], and `time` [views].

        With `recompute`, each block's activations are computed again for the gradient instead of being kept.
        """
        (image, modulation), prefix = self._begin(noisy, time, scene), scene.prefix
        earlier = self.history_in(history.flatten(1, 2))
        for block in self._blocks:
            inputs = (image, prefix, earlier, modulation, scene.layout)
            image, prefix = checkpoint(block, *inputs, use_reentrant=False) if recompute else block(*inputs)
        return self._finish(image, scene)

    def scene(self, prefix: Prefix, trail: Trail, compact: bool = True) -> Scene:
        tokens, views = self.tokens(prefix, compact), len(trail.moves)
        image, guess = self.place(waves(self.centres)).float(), self.centres.new_zeros(views, IMAGE_TOKENS, CHANNELS)
        if self.sketch_in:
            patches, guess = self.sketched(prefix)
            image = image + self.sketch_in((patches - _SKETCH_MIDDLE) / _SKETCH_SPREAD)
        summary = image.new_zeros(views, 1, self.shape.width)
        if self.pool:
            shares = tokens.used / tokens.used.sum(1, keepdim=True)
            summary = shares[:, None] @ self.pool(tokens.values).float()
        head_width, always = self.shape.width // self.shape.heads, tokens.used.new_ones(views, IMAGE_TOKENS)
        layout = Layout(
            rotations(self.centres, head_width),
            rotations(tokens.positions, head_width),
            tokens.used[:, None, None],
            torch.cat([tokens.used, always], 1)[:, None, None],
            rotations((self.centres - trail.moves[:, :, None]).flatten(1, 2), head_width),
            torch.cat([always[:, :1], trail.present.repeat_interleave(IMAGE_TOKENS, 1)], 1)[:, None, None],
        )
        return Scene(guess, image, tokens.values, summary, layout)

    def sketched(self, prefix: Prefix) -> tuple[Tensor, Tensor]:
        """The sketch's points under each image token, and the latent that its first three channels suggest."""
        assert self.sketch is not None
        # Its weights span more than a 16-bit number holds.
        with torch.autocast(self.centres.device.type, enabled=False):
            patches = to_patches(self.sketch(prefix))
            colours = patches.view(len(patches), IMAGE_TOKENS, _SKETCH_POINTS, -1)[..., :COLOURS].flatten(2)
            return patches, colours @ self.reading + self.reading_offset

    @torch.no_grad()
    def solve_reading(self, frames: Tensor, latents: Tensor) -> None:
        """Fit how a sketch is read as a latent, from pairs of frames at the sketch's size and their latents."""
        inputs, targets = to_patches(frames).flatten(0, 1), latents.flatten(0, 1)
        self.reading = regression(inputs - inputs.mean(0), targets - targets.mean(0)).contiguous()
        self.reading_offset = targets.mean(0) - inputs.mean(0) @ self.reading

    def remember(self, latents: Tensor) -> list[KeyValues | None]:
        """What each block keeps of latents [views, tokens, 32]."""
        tokens = self.history_in(latents)
        return [block.remember(tokens) for block in self._blocks]

    def cached(self, scene: Scene, remembered: Sequence[KeyValues | None]) -> Cached:
        prefix, described = scene.prefix, []
        for block in self._blocks:
            prefix, offered = block.read(prefix, scene.layout)
            described.append(offered)
        recalled = [block.recall(kept, scene.layout) for block, kept in zip(self._blocks, remembered, strict=True)]
        return Cached(scene, described, recalled)

    def denoise(self, noisy: Tensor, time: Tensor, cached: Cached) -> Tensor:
        """The same as `forward`."""
        image, modulation = self._begin(noisy, time, cached.scene)
        for block, described, recalled in zip(self._blocks, cached.described, cached.recalled, strict=True):
            image = block.draw(image, described, recalled, modulation, cached.scene.layout)
        return self._finish(image, cached.scene)

    def _begin(self, noisy: Tensor, time: Tensor, scene: Scene) -> tuple[Tensor, Tensor]:
        time = time[:, None, None]
        image = scene.image + self.latent_in(noisy - (1 - time) * scene.guess)
        return image, self.modulate(self.time(waves(time * 100)) + scene.summary)

    def _finish(self, image: Tensor, scene: Scene) -> Tensor:
        return torch.add(scene.guess, self.out(plain(image)).float(), alpha=_CORRECTION_SCALE if self.sketch else 1)
