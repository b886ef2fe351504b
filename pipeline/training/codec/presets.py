"""The codec's settings, and its presets."""

from pydantic import Field

from ...models.codec.network import CodecShape
from ...settings import Settings
from ..schedule import TrainingSettings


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
