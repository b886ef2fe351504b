"""Opens a trained codec, and the frozen encoder that it reads."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ....engine_bridge.errors import InputError
from ....engine_bridge.extras import missing_text
from ...models.codec.network import Codec, CodecShape, Features
from ...models.codec.patches import to_patches
from ...models.codec.representation import Representation
from ...settings import parsed
from ..checkpoints import Card, load_weights, read_card
from ..machine import Machine
from .presets import CodecSettings

NAME = "codec"
_DINOV2_TYPES = ("dinov2", "dinov2_with_registers")


class FrozenEncoder(NamedTuple):
    read: Features
    features: int
    digest: str | None
    """Of a pretrained encoder's weights, which are not stored with the codec."""


@dataclass(frozen=True)
class StoredCodec:
    network: Codec
    settings: CodecSettings
    card: Card
    digest: str
    """Names this codec in latent caches, and in the renderers that were trained on them."""

    @torch.no_grad()
    def encode(self, frames: Tensor) -> Tensor:
        """uint8 [batch, 2, height, width, 3] to latents."""
        device = self.network.analysis.device
        with Machine(device).autocast():  # As in training, and a pretrained encoder is most of the work.
            features = self._encoder.read(frames.to(device) / 255)
        return self.network.encode(features)

    @cached_property
    def _encoder(self) -> FrozenEncoder:
        """Opened late, so that decoding needs neither the pretrained model nor its library."""
        encoder = open_encoder(self.settings.network, self.network.analysis.device)
        if encoder.digest != self.card.details["encoder_digest"]:
            raise InputError(
                f"{self.settings.network.encoder} has other weights than when the codec was trained. "
                "Restore them, or train the codec again with --restart."
            )
        return encoder


def load_codec(models: str | Path, device: torch.device) -> StoredCodec:
    card = read_card(models, NAME)
    settings = parsed(CodecSettings, card.config, f"the codec in {models}")
    network = Codec(settings.network, card.details["features"])
    load_weights(network, models, NAME)
    digest = _digest(network.state_dict().values())
    return StoredCodec(network.to(device).eval(), settings, card, digest)


def open_encoder(shape: CodecShape, device: torch.device) -> FrozenEncoder:
    if shape.kind == "conv":
        return FrozenEncoder(to_patches, shape.patch_values, None)
    encoder = Representation(_pretrained(shape.encoder), shape.encoder_detail)
    digest = _digest(encoder.parameters())
    return FrozenEncoder(encoder.to(device), encoder.features, digest)


def _pretrained(source: str) -> Any:
    try:
        import transformers
    except ModuleNotFoundError:
        raise InputError(missing_text("The dinov2 codec", "transformers")) from None
    advice = "Set `encoder` in [codec.network] to a DINOv2 model's name or folder, or use the codec of kind `conv`."
    try:
        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
        if config.model_type not in _DINOV2_TYPES:
            raise InputError(f"{source} is a {config.model_type} model. {advice}")
        return transformers.AutoModel.from_pretrained(source, use_safetensors=True, trust_remote_code=False).float()
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load the encoder {source}: {str(error).splitlines()[0]} {advice}") from None


def _digest(tensors: Iterable[Tensor]) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.detach().numpy().tobytes())
    return digest.hexdigest()[:16]
