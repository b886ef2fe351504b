"""How long a run lasts, and how its learning rate follows that budget."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ..settings import Settings


class TrainingSettings(Settings):
    """The `training` group of every preset."""

    steps: int | None = Field(default=None, ge=1)
    minutes: float | None = Field(default=None, gt=0)
    """With both budgets, the run ends when either is spent."""
    batch_size: int = Field(ge=1)
    """For each process."""
    seed: int = Field(default=0, ge=0)
    optimizer: Literal["adamw", "muon"] = "adamw"
    learning_rate: float = Field(default=1e-3, gt=0)
    betas: tuple[float, float] = (0.9, 0.98)
    weight_decay: float = Field(default=0.01, ge=0)
    warmup: float = Field(default=0.02, ge=0, le=1)
    """The share of each stage over which the rate rises from zero."""
    cooldown: float = Field(default=0.6, ge=0, le=1)
    """The share at its end over which the rate falls to zero."""
    clip: float = Field(default=1.0, gt=0)
    """The largest gradient norm."""
    ema: float = Field(default=0.0, ge=0, lt=1)
    """Above 0, the finished model is this moving average of the weights."""
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    sharded: bool = False
    """With several processes, split the task's blocks and their optimizer state among them."""
    checkpoint_seconds: float = Field(default=60.0, ge=0)

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.steps is None and self.minutes is None:
            raise ValueError("give `steps` or `minutes`")
        if not all(0 <= beta < 1 for beta in self.betas):
            raise ValueError("each of `betas` must be at least 0 and below 1")
        if self.sharded and self.optimizer == "muon":
            raise ValueError("muon needs whole matrices, so it cannot be `sharded`")
        return self

    def spent(self, step: float, seconds: float) -> float:
        """The share of the budget that is gone."""
        by_steps = step / self.steps if self.steps else 0.0
        return max(by_steps, seconds / (60 * self.minutes) if self.minutes else 0.0)

    def rate_at(self, progress: float) -> float:
        """The learning rate this far through a stage, from 0 to 1."""
        rising = progress / self.warmup if self.warmup else 1.0
        falling = (1 - progress) / self.cooldown if self.cooldown else 1.0
        return self.learning_rate * max(min(rising, falling, 1.0), 0.0)
