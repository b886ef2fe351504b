"""The frozen image encoder of the representation autoencoder, as a codec's features."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ....engine_bridge.iso.prefix.fields import PAIR
from .patches import COLUMNS, ROWS, to_patches

_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_DEPTHS = 2
"""It reads the first layer as well as the last, which alone has lost most of the colour."""


class Representation(nn.Module):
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
