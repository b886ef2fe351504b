"""Opens a trained renderer, and draws pair after pair of frames for several views, each on its own history.

On CUDA, an update is replayed as one graph, which saves launching thousands of kernels.
"""

import gc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ....engine_bridge.errors import InputError
from ....engine_bridge.iso.picture.camera import IsoCamera
from ....engine_bridge.iso.prefix import fields
from ....engine_bridge.protocol import Size
from ...settings import parsed
from ...training.checkpoints import Card, load_weights, read_card
from ...training.machine import Machine, choose_device
from ...training.vocabulary import Words
from ..blocks import KeyValues, solve
from ..codec.network import CHANNELS, IMAGE_TOKENS, Codec, to_bytes
from ..codec.stored import StoredCodec, load_codec, require_codec
from ..presets import NAME, RendererSettings
from .network import RendererNetwork, Scene, Trail
from .prefix import INPUTS, named
from .sprites.drawing import SpriteRenderer, is_sprites, learned_art

Result = TypeVar("Result")
_WARM_UP_CALLS = 3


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


@dataclass(frozen=True)
class StoredRenderer:
    network: RendererNetwork
    codec: StoredCodec
    settings: RendererSettings
    card: Card
    numbers: torch.dtype

    @property
    def size(self) -> Size:
        return self.codec.settings.network.size

    def stream(self, views: int, seed: int = 0, graph: bool = True) -> Stream:
        """Streams share the weights, and each has its own history. A CUDA `graph` pays only over many updates."""
        return Stream(self.network, self.codec.network, views, seed, self.numbers, graph)


Renderer: TypeAlias = StoredRenderer | SpriteRenderer


def load_renderer(models: str | Path, device: str = "auto", vocabulary: Words | None = None) -> Renderer:
    """`vocabulary` is that of the game that it is for, which may add other rows than the one that it learned."""
    card, machine = read_card(models, NAME), Machine(choose_device(device))
    if "engine" in card.details:
        raise InputError(
            f"The renderer in {models} draws the engine {card.details['engine']} from actions, not a state."
        )
    card = card.within(vocabulary)
    if is_sprites(card):
        return SpriteRenderer(card, IsoCamera(learned_art(models, card)))
    codec = load_codec(models, machine.device)
    require_codec(card, codec, models)
    settings = parsed(RendererSettings, card.config, f"the renderer in {models}")
    network = RendererNetwork(settings.network, card.vocabulary)
    load_weights(network, models, NAME, card.vocabulary)
    numbers = machine.number_type("auto")
    return StoredRenderer(for_inference(network, machine.device, numbers), codec, settings, card, numbers)


def for_inference(network: RendererNetwork, device: torch.device, numbers: torch.dtype) -> RendererNetwork:
    """The blocks' matrices are narrowed once, where mixed precision would do it at every use."""
    for layer in network.blocks.modules():
        if isinstance(layer, nn.Linear):
            layer.to(numbers)
    return network.to(device).eval()


class Replayed(Generic[Result]):
    """Arguments and results are tensors or None, in tuples and lists. Their shapes must never change."""

    def __init__(self, function: Callable[..., Result]) -> None:
        self._function = function
        self._recording: tuple[torch.cuda.CUDAGraph, Any, Result] | None = None

    def __call__(self, *arguments: Any) -> Result:
        with torch.cuda.device(tensors_in(arguments)[0].device):
            self._recording = self._recording or self._record(cloned(arguments))
            graph, inputs, outputs = self._recording
            for fixed, given in zip(tensors_in(inputs), tensors_in(arguments), strict=True):
                fixed.copy_(given)
            graph.replay()  # type: ignore[no-untyped-call,unused-ignore]
            result: Result = cloned(outputs)
            return result

    def _record(self, inputs: Any) -> tuple[torch.cuda.CUDAGraph, Any, Result]:
        aside = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        aside.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(aside):
            for _ in range(_WARM_UP_CALLS):
                self._function(*inputs)
        torch.cuda.current_stream().wait_stream(aside)
        gc.collect()  # Frees abandoned graphs now: that must not happen during a capture.
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=aside, capture_error_mode="thread_local"):
            outputs = self._function(*inputs)
        return graph, inputs, outputs


def tensors_in(nested: Any) -> list[Tensor]:
    if isinstance(nested, Tensor):
        return [nested]
    return [tensor for member in nested or () for tensor in tensors_in(member)]


def cloned(nested: Any) -> Any:
    if nested is None or isinstance(nested, Tensor):
        return nested if nested is None else nested.clone()
    members = [cloned(member) for member in nested]
    return type(nested)(*members) if hasattr(nested, "_fields") else type(nested)(members)
