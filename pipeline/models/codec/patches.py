"""The latent's grid, and the patches of a pair of frames that lie under its tokens."""

import torch
from torch import Tensor

from ....engine_bridge.iso.prefix.fields import PAIR

ROWS, COLUMNS, CHANNELS = 15, 20, 32
IMAGE_TOKENS = ROWS * COLUMNS
COLOURS = 3
_RIDGE = 1e-3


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
