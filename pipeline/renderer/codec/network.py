"""Both codecs. Each is a linear autoencoder, solved in closed form, with convolutional networks that refine it.

One reads the patches of a pair of frames that lie under the latent's tokens, and the other a frozen image encoder.
"""

from collections.abc import Callable
from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from ....engine_bridge.protocol import Size
from ...settings import Settings

PAIR, ROWS, COLUMNS, CHANNELS = 2, 15, 20, 32
"""A latent stands for so many frames, as a grid of tokens."""
IMAGE_TOKENS = ROWS * COLUMNS
COLOURS = 3
_RIDGE = 1e-3

FINE = 4
"""The decoder's last blocks work on a grid this many times finer than the latent's."""
_STATISTICS_RATE = 0.005
_OUTPUT_SCALE = 0.05
_WHITENING_FLOOR = 0.02

Features = Callable[[Tensor], Tensor]
"""Frames [batch, 2, height, width, 3], from 0 to 1, to what the bottleneck reads: [batch, 300, features]."""

_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_DEPTHS = 2
"""It reads the first layer as well as the last, which alone has lost most of the colour."""


def to_patches(frames: Tensor) -> Tensor:
    """[batch, 2, height, width, channels] to [batch, 300, values]."""
    batch, _, height, width, channels = frames.shape
    cut = frames.reshape(batch, PAIR, ROWS, height // ROWS, COLUMNS, width // COLUMNS * channels)
    return cut.permute(0, 2, 4, 1, 3, 5).reshape(batch, IMAGE_TOKENS, -1)


def from_patches(patches: Tensor, side: int) -> Tensor:
    """[batch, 300, values] to [batch, 2, height, width, 3], for patches of `side` pixels."""
    cut = patches.reshape(-1, ROWS, COLUMNS, PAIR, side, side * COLOURS)
    return cut.permute(0, 3, 1, 4, 2, 5).reshape(-1, PAIR, ROWS * side, COLUMNS * side, COLOURS)


def to_bytes(frames: Tensor) -> Tensor:
    return (frames.float().clamp(0, 1) * 255).round().to(torch.uint8)


def regression(inputs: Tensor, targets: Tensor) -> Tensor:
    """The ridge solution [inputs, targets], for centred samples in rows."""
    gram = (inputs.T @ inputs).double()
    gram.diagonal().add_(_RIDGE * gram.diagonal().mean() + 1e-9)
    solution: Tensor = torch.linalg.solve(gram, (inputs.T @ targets).double())
    return solution.float()


class CodecShape(Settings):
    kind: Literal["conv", "dinov2"]
    patch: int = Field(ge=FINE, le=64, multiple_of=FINE)
    """Pixels along a token's side: frames are 20 patches wide and 15 high."""
    width: int = Field(ge=8)
    encoder_blocks: int = Field(ge=0)
    """With none, the bottleneck stays as it was solved."""
    decoder_blocks: int = Field(ge=0)
    fine_width: int = Field(ge=4)
    fine_blocks: int = Field(ge=0)
    encoder: str = "facebook/dinov2-small"
    """For `dinov2`: a Hugging Face name, or a folder."""
    encoder_detail: int = Field(default=1, ge=1, le=4)
    """For `dinov2`: its patches along a token's side."""

    @property
    def size(self) -> Size:
        return COLUMNS * self.patch, ROWS * self.patch

    @property
    def patch_values(self) -> int:
        return PAIR * self.patch**2 * COLOURS


class Codec(nn.Module):
    """Latents are [batch, 300, 32], row by row, with each channel at mean 0 and variance 1."""

    feature_mean: Tensor
    analysis: Tensor
    whitening: Tensor
    synthesis: Tensor
    patch_mean: Tensor
    latent_mean: Tensor
    latent_square: Tensor

    def __init__(self, shape: CodecShape, features: int) -> None:
        super().__init__()
        self.shape = shape
        sizes = {
            "feature_mean": (features,),
            "analysis": (features, CHANNELS),
            "whitening": (CHANNELS, CHANNELS),
            "synthesis": (CHANNELS, shape.patch_values),
            "patch_mean": (shape.patch_values,),
            "latent_mean": (CHANNELS,),
        }
        for name, size in sizes.items():
            self.register_buffer(name, torch.zeros(size))
        self.register_buffer("latent_square", torch.ones(CHANNELS))
        self.bottleneck = _bottleneck(features, shape) if shape.encoder_blocks else None
        self.decoder = _decoder(shape)

    def encode(self, features: Tensor) -> Tensor:
        return self.normalized(self.compress(features)[0])

    def compress(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Latents before they are normalized, and the part of them that the bottleneck's network added."""
        centred = features - self.feature_mean
        solved = (centred @ self.analysis).float()
        if self.bottleneck is None:
            return solved, torch.zeros_like(solved)
        learned = self.bottleneck(_as_grid(centred)).flatten(2).mT.float()
        return solved + learned, learned

    def normalized(self, raw: Tensor) -> Tensor:
        return (raw - self.latent_mean) / self._spread()

    def decode(self, latents: Tensor) -> Tensor:
        """Frames [batch, 2, height, width, 3], from 0 to 1 but not clamped."""
        raw = latents * self._spread() + self.latent_mean
        side = self.shape.patch // FINE
        detail = self.decoder(_as_grid(raw @ self.whitening)).permute(0, 2, 3, 1)
        detail = detail.unflatten(3, (PAIR, side, side * COLOURS)).permute(0, 3, 1, 4, 2, 5)
        frames = from_patches((raw @ self.synthesis).float() + self.patch_mean, self.shape.patch)
        return torch.add(frames, detail.reshape(frames.shape), alpha=_OUTPUT_SCALE)

    @torch.no_grad()
    def track(self, raw: Tensor) -> None:
        """Keep the normalization up to date with a bottleneck that is learning."""
        self.latent_mean = self.latent_mean.lerp(raw.mean((0, 1)), _STATISTICS_RATE)
        self.latent_square = self.latent_square.lerp(raw.square().mean((0, 1)), _STATISTICS_RATE)

    @torch.no_grad()
    def solve(self, features: Tensor, frames: Tensor) -> None:
        """Set the linear path to the best one of rank 32 for these examples: PCA, where the features are pixels."""
        inputs, patches = features.flatten(0, 1), to_patches(frames).flatten(0, 1)
        self.feature_mean, self.patch_mean = inputs.mean(0), patches.mean(0)
        inputs, patches = inputs - self.feature_mean, patches - self.patch_mean
        to_pixels = None if self.shape.kind == "conv" else regression(inputs, patches)
        _, singular, axes = torch.svd_lowrank(patches if to_pixels is None else inputs @ to_pixels, 2 * CHANNELS, 4)
        variances, axes = singular[:CHANNELS].square() / len(inputs), axes[:, :CHANNELS]
        scale = (variances.mean() + 1e-8).sqrt()
        # This rotation gives every channel the same variance, so an error in a normalized latent is one in pixels.
        rotation = _hadamard(CHANNELS).to(axes)
        self.analysis = (axes if to_pixels is None else to_pixels @ axes) @ rotation / scale
        self.synthesis = (rotation @ axes.T * scale).contiguous()
        self.whitening = rotation * (variances / scale**2 + _WHITENING_FLOOR).rsqrt()

    def _spread(self) -> Tensor:
        return (self.latent_square - self.latent_mean.square()).clamp(min=1e-6).sqrt()


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.spread, self.mix = nn.Conv2d(width, width, 3, padding=1), _silent(nn.Conv2d(width, width, 1))

    def forward(self, grid: Tensor) -> Tensor:
        mixed: Tensor = self.mix(functional.silu(self.spread(grid)))
        return grid + mixed


def _bottleneck(features: int, shape: CodecShape) -> nn.Module:
    blocks = (_Residual(shape.width) for _ in range(shape.encoder_blocks))
    return nn.Sequential(nn.Conv2d(features, shape.width, 1), *blocks, _silent(nn.Conv2d(shape.width, CHANNELS, 1)))


def _decoder(shape: CodecShape) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(CHANNELS, shape.width, 3, padding=1),
        *(_Residual(shape.width) for _ in range(shape.decoder_blocks)),
        nn.Conv2d(shape.width, shape.fine_width * FINE**2, 1),
        nn.PixelShuffle(FINE),
        *(_Residual(shape.fine_width) for _ in range(shape.fine_blocks)),
        _silent(nn.Conv2d(shape.fine_width, shape.patch_values // FINE**2, 3, padding=1)),
    )


def _silent(layer: nn.Conv2d) -> nn.Conv2d:
    for weight in layer.parameters():
        nn.init.zeros_(weight)
    return layer


def _as_grid(tokens: Tensor) -> Tensor:
    return tokens.unflatten(1, (ROWS, COLUMNS)).permute(0, 3, 1, 2)  # type: ignore[no-any-return,no-untyped-call]


def _hadamard(size: int) -> Tensor:
    """Symmetric and orthonormal, for a power of two."""
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5, _hadamard(size // 2))


class Representation(nn.Module):
    """The frozen image encoder of the representation autoencoder, as a codec's features."""

    def __init__(self, dinov2: Any, detail: int) -> None:
        super().__init__()
        self.dinov2 = dinov2.eval().requires_grad_(False)
        self._grid = (ROWS * detail, COLUMNS * detail)
        self.features = PAIR * detail**2 * _DEPTHS * int(dinov2.config.hidden_size)

    @torch.no_grad()
    def forward(self, frames: Tensor) -> Tensor:
        """[batch, 2, height, width, 3], from 0 to 1, to [batch, 300, features]."""
        (rows, columns), side = self._grid, self.dinov2.config.patch_size
        pictures = (frames - frames.new_tensor(_IMAGENET_MEAN)) / frames.new_tensor(_IMAGENET_SPREAD)
        pictures = pictures.flatten(0, 1).permute(0, 3, 1, 2)
        pictures = functional.interpolate(pictures, (rows * side, columns * side), mode="bicubic", antialias=True)
        states = self.dinov2(pixel_values=pictures, output_hidden_states=True).hidden_states
        # The class token and any registers come before the patches.
        kept = [functional.layer_norm(states[depth][:, -rows * columns :], states[0].shape[2:]) for depth in (1, -1)]
        return to_patches(torch.cat(kept, 2).float().reshape(len(frames), PAIR, rows, columns, -1))
