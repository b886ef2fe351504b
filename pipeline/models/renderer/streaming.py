"""Draws pair after pair of frames for several views, each on the history that it drew itself."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ....engine_bridge.errors import InputError
from ....engine_bridge.iso.prefix import fields
from ..codec.network import Codec
from ..codec.patches import CHANNELS, IMAGE_TOKENS, to_bytes
from .blocks import KeyValues
from .graphs import Replayed
from .network import RendererNetwork, Scene, Trail, solve
from .prefix import INPUTS, named


class _Update(NamedTuple):
    latents: Tensor
    frames: Tensor
    remembered: list[KeyValues | None]


class Stream:
    """Its memory is fixed: keys and values of the last `history` latents of each view. One thread may use it."""

    def __init__(
        self,
        network: RendererNetwork,
        codec: Codec,
        views: int,
        seed: int = 0,
        numbers: torch.dtype = torch.float32,
        graph: bool = True,
    ) -> None:
        """`numbers` is the precision of matrix products. On CUDA, an update is replayed as a `graph`."""
        self._network, self._codec, self._views, self._numbers = network, codec, views, numbers
        self._device, history = network.centres.device, network.shape.history
        self._noise = torch.Generator().manual_seed(seed)
        self._is_replayed = graph and self._device.type == "cuda"
        self._update = Replayed(self._compute) if self._is_replayed else self._compute
        self._moves = torch.zeros(views, history, 2, device=self._device)
        self._present = torch.zeros(views, history, dtype=torch.bool, device=self._device)
        self.latents = torch.zeros(views, IMAGE_TOKENS, CHANNELS, device=self._device)
        """Those of the last pair drawn."""
        with torch.no_grad(), self._precision():
            self._remembered = network.remember(self.latents.repeat(1, history, 1))

    def reset(self, views: Sequence[int] | None = None) -> None:
        """Start these views cold, or all. A cut in a prefix, as at a portal or a respawn, does this by itself."""
        self._present[slice(None) if views is None else list(views)] = False

    @torch.no_grad()
    def draw(self, prefixes: Mapping[str, NDArray[Any]], pair: int = 0) -> NDArray[np.uint8]:
        """RGB frames [views, 2, height, width, 3], for one pair of a batch such as `LivePrefixes.prefixes` gives."""
        if len(prefixes["mask"]) != self._views:
            raise InputError(f"This stream draws {self._views} views, and was given {len(prefixes['mask'])} prefixes.")
        prefix = {name: torch.as_tensor(prefixes[name][:, pair], device=self._device) for name in INPUTS}
        camera = named(fields.CAMERA, prefix)
        steps, cuts = torch.stack([camera["dx"], camera["dy"]], -1)[:, 0].float(), camera["cut"][:, 0] > 0
        trail = Trail(self._moves + steps[:, :1], self._present & ~cuts.any(1, keepdim=True))
        noise = torch.randn(self.latents.shape, generator=self._noise).to(self._device)
        with self._precision():
            scene = self._network.scene(prefix, trail, compact=not self._is_replayed)
            update = self._update(noise, scene, self._remembered)
        self.latents, self._remembered = update.latents, update.remembered
        self._moves = torch.cat([torch.zeros_like(steps[:, :1]), trail.moves[:, :-1]], 1) + steps[:, 1:]
        self._present = torch.cat([~cuts[:, 1:], trail.present[:, :-1]], 1)
        return update.frames.cpu().numpy()

    def _compute(self, noise: Tensor, scene: Scene, remembered: list[KeyValues | None]) -> _Update:
        network = self._network
        cached = network.cached(scene, remembered)
        latents = solve(lambda noisy, time: network.denoise(noisy, time, cached), noise, network.shape)
        kept = [_pushed(new, old) for new, old in zip(network.remember(latents), remembered, strict=True)]
        return _Update(latents, to_bytes(self._codec.decode(latents)), kept)

    def _precision(self) -> torch.autocast:
        is_mixed = self._numbers != torch.float32
        return torch.autocast(self._device.type, self._numbers if is_mixed else None, is_mixed, cache_enabled=False)


def _pushed(new: KeyValues | None, old: KeyValues | None) -> KeyValues | None:
    if new is None or old is None:
        return None
    return KeyValues(*(torch.cat([a, b[:, :, :-IMAGE_TOKENS]], 2) for a, b in zip(new, old, strict=True)))
