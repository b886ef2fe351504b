"""The codec's settings and presets, and how a trained one is opened with the frozen encoder that it reads."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from ....engine_bridge.errors import InputError
from ....engine_bridge.extras import missing_text
from ...settings import Settings, parsed
from ...training.checkpoints import Card, has_model, load_weights, read_card, read_tensors, write_model
from ...training.machine import Machine
from ...training.request import TrainingRequest
from ...training.task import TrainingSettings
from .network import Codec, CodecShape, Features, Representation, to_patches

NAME = "codec"
_DINOV2_TYPES = ("dinov2", "dinov2_with_registers")


class CodecData(Settings):
    solving_pairs: int = Field(default=256, ge=1)
    """The pairs of frames from which the linear path is solved."""
    latent_noise: float = Field(ge=0)
    """The decoder sees latents with Gaussian noise, whose sigma is uniform up to this."""
    workers: int = Field(default=0, ge=0)
    """Loader processes."""


class CodecSettings(Settings):
    network: CodecShape
    training: TrainingSettings
    data: CodecData


PRESETS = {
    "tiny": CodecSettings(
        network=CodecShape(
            kind="conv", patch=8, width=64, encoder_blocks=0, decoder_blocks=2, fine_width=16, fine_blocks=1
        ),
        training=TrainingSettings(steps=1_000, batch_size=4, optimizer="muon", learning_rate=6e-3),
        data=CodecData(latent_noise=0.2),
    ),
    "small": CodecSettings(
        network=CodecShape(
            kind="conv", patch=32, width=384, encoder_blocks=3, decoder_blocks=6, fine_width=128, fine_blocks=4
        ),
        training=TrainingSettings(minutes=5, batch_size=16, optimizer="muon", learning_rate=2e-3, ema=0.995),
        data=CodecData(latent_noise=0.2, workers=8),
    ),
    "agora2": CodecSettings(
        network=CodecShape(
            kind="dinov2",
            patch=32,
            width=768,
            encoder_blocks=4,
            decoder_blocks=8,
            fine_width=192,
            fine_blocks=4,
            encoder_detail=2,
        ),
        training=TrainingSettings(steps=100_000, batch_size=16, learning_rate=2e-4, ema=0.999, checkpoint_seconds=600),
        data=CodecData(latent_noise=0.8, workers=8),
    ),
}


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


def require_codec(card: Card, codec: StoredCodec, models: str | Path) -> None:
    if card.details["codec"] != codec.digest:
        raise InputError(
            f"The renderer in {models} draws the latents of codec {card.details['codec']}, but the codec at hand is "
            f"{codec.digest}. Put its own codec back, or train the renderer anew with --restart."
        )


def codec_for(request: TrainingRequest, renderer: str, machine: Machine, device: torch.device) -> StoredCodec:
    """The one in `out`. A renderer that starts from another's weights needs that one's codec, and brings it along."""
    if request.init:
        if machine.leads and has_model(request.init, NAME) and not has_model(request.out, NAME):
            write_model(request.out, read_card(request.init, NAME), read_tensors(request.init, NAME))
        machine.wait_for_all()
    codec = load_codec(request.out, device)
    if request.init:
        require_codec(read_card(request.init, renderer), codec, request.init)
    return codec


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
