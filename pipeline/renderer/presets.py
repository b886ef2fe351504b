"""The renderer's settings, and its presets."""

from pydantic import Field

from ..settings import Settings
from ..training.task import TrainingSettings
from .blocks import RendererShape

NAME = "renderer"
SPRITES = "sprites"
"""The preset that is no flow model, and has settings of its own."""


class Mix(Settings):
    """One stage of training."""

    share: float = Field(ge=0)
    """The stage's part of the budget, relative to the other stages'. 0 leaves it out."""
    rate: float = Field(default=1.0, gt=0)
    """A factor on the learning rate."""
    weights: dict[str, float] = Field(default_factory=dict)
    """How many times an epoch each sample of a scenario appears; 1 unless given."""


class Stages(Settings):
    sketch: Mix = Mix(share=0)
    """Trains the sketch alone, whose steps cost far less."""
    first: Mix = Mix(share=1, weights={"boss_portal": 0})
    second: Mix = Mix(share=1)


class Objective(Settings):
    history_dropout: float = Field(default=0.5, ge=0, le=1)
    """The share of samples that get no history."""
    history_noise: float = Field(default=0.5, ge=0)
    """History gets Gaussian noise whose sigma is uniform up to this, so that streaming forgives its own errors."""
    entity_weight: float = Field(default=1.0, ge=0)
    """How much more the tokens around an entity count."""
    recompute: bool = False
    """Activation checkpointing: less memory, for a third more arithmetic."""


class RendererData(Settings):
    workers: int = Field(default=0, ge=0)
    """Loader processes."""
    buffer_mb: float = Field(default=1024, gt=0)
    """The size of the `Loader`'s shuffling window."""


class RendererSettings(Settings):
    network: RendererShape
    training: TrainingSettings
    stages: Stages = Stages()
    objective: Objective = Objective()
    data: RendererData = RendererData()


PRESETS = {
    "tiny": RendererSettings(
        network=RendererShape(blocks=3, width=64, heads=2, expansion=3, temporal_blocks=1, history=1, time_shift=6),
        training=TrainingSettings(steps=1_000, batch_size=8, optimizer="muon", learning_rate=1.5e-2, ema=0.95),
        stages=Stages(
            sketch=Mix(share=3),
            first=Mix(share=1, rate=0.4, weights={"boss_portal": 0}),
            second=Mix(share=1, rate=0.25),
        ),
    ),
    "small": RendererSettings(
        network=RendererShape(
            blocks=8,
            width=512,
            heads=8,
            temporal_blocks=3,
            history=2,
            sketch_channels=7,
            normalized_attention=True,
            time_shift=3,
        ),
        training=TrainingSettings(minutes=15, batch_size=32, optimizer="muon", learning_rate=5e-3, ema=0.998),
        stages=Stages(
            sketch=Mix(share=1), first=Mix(share=5, rate=0.4, weights={"boss_portal": 0}), second=Mix(share=4, rate=0.2)
        ),
        data=RendererData(workers=4),
    ),
    "agora2": RendererSettings(
        network=RendererShape(
            blocks=16, width=2048, heads=16, temporal_blocks=5, history=4, sketch_channels=0, normalized_attention=True
        ),
        # On 32 processes, this is the report's batch of 128.
        training=TrainingSettings(
            steps=120_000,
            batch_size=4,
            learning_rate=1e-4,
            cooldown=0.1,
            ema=0.9999,
            sharded=True,
            checkpoint_seconds=1800,
        ),
        objective=Objective(recompute=True),
        data=RendererData(workers=4),
    ),
}
