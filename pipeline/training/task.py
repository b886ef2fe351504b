"""What a model gives the training loop: its budget and learning-rate schedule, its batches and its loss."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, Self

from pydantic import Field, model_validator
from torch import Tensor, nn

from ..settings import Settings


class TrainingSettings(Settings):
    """The `training` group of every preset."""

    steps: int | None = Field(default=None, ge=1)
    """The budget in steps."""
    minutes: float | None = Field(default=None, gt=0)
    """The budget in minutes. With both budgets, the run ends when either is spent."""
    batch_size: int = Field(ge=1)
    """The samples in a step, for each process."""
    seed: int = Field(default=0, ge=0)
    """Decides the first weights, the order of the data and every random draw."""
    optimizer: Literal["adamw", "muon"] = "adamw"
    """`"adamw"`, or `"muon"` for the weight matrices with AdamW for the rest."""
    learning_rate: float = Field(default=1e-3, gt=0)
    """The peak rate."""
    betas: tuple[float, float] = (0.9, 0.98)
    """AdamW's betas."""
    weight_decay: float = Field(default=0.01, ge=0)
    """Only matrices decay."""
    warmup: float = Field(default=0.02, ge=0, le=1)
    """The share of each stage over which the rate rises from zero."""
    cooldown: float = Field(default=0.6, ge=0, le=1)
    """The share at its end over which the rate falls to zero."""
    clip: float = Field(default=1.0, gt=0)
    """The largest gradient norm. A step whose gradient is not finite is skipped, and 30 in a row end the run."""
    ema: float = Field(default=0.0, ge=0, lt=1)
    """Above 0, the finished model is this moving average of the weights."""
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    """`"fp32"`, `"bf16"` or `"fp16"`. `"auto"` is fp32 on a CPU. On a GPU it is bf16 if possible, or else fp16."""
    sharded: bool = False
    """Splits the model's blocks and their optimizer state among the processes (FSDP). Muon cannot be sharded."""
    checkpoint_seconds: float = Field(default=60.0, ge=0)
    """The time between checkpoints."""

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


class Stage(NamedTuple):
    """A part of a run, with batches and a learning-rate schedule of its own."""

    name: str
    share: float = 1.0
    """Its part of the budget, relative to the other stages'."""
    rate: float = 1.0
    """A factor on the learning rate."""


class Batches(Protocol):
    """A `Loader` is one. When a pass ends, the loop starts another."""

    def __iter__(self) -> Iterator[Any]: ...

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch handed out: plain JSON, and the same in every process."""

    def load_state_dict(self, state: Mapping[str, Any]) -> None: ...


class NumberedBatches:
    """Batches that follow from their number, and from the task's state when they are asked for."""

    def __init__(self, make: Callable[[int], Any]) -> None:
        self._make, self._done = make, 0

    def __iter__(self) -> Iterator[Any]:
        for number in itertools.count(self._done):
            self._done = number + 1
            yield self._make(number)

    def state_dict(self) -> dict[str, Any]:
        return {"done": self._done}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._done = state["done"]


class Task(ABC):
    """A model, its batches and its loss.

    The loop seeds torch afresh for each step and process, so a resumed run draws the same random numbers.
    """

    model: nn.Module
    """What is saved. Parameters that need no gradient are left alone."""
    stages: Sequence[Stage] = (Stage("train"),)

    @abstractmethod
    def batches(self, stage: Stage) -> Batches:
        """This process's batches. Tensors in them, also inside dictionaries and tuples, are moved to the device."""

    @abstractmethod
    def loss(self, batch: Any, stage: Stage) -> tuple[Tensor, Mapping[str, Tensor | float]]:
        """The loss and any figures to log. It runs under the run's mixed precision.

        A task that learns without gradients does so here.
        """

    def validate(self) -> Mapping[str, float]:
        """Figures on the `val` split, logged at each checkpoint. Every process calls it, without gradients."""
        return {}

    def finished(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """What is stored as the model, given its weights."""
        return weights

    def blocks(self) -> Sequence[nn.Module]:
        """The modules that `sharded` training splits among the processes."""
        return ()

    def state(self) -> dict[str, Tensor]:
        """Whatever else this process needs in order to resume exactly, such as a buffer of rollouts."""
        return {}

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        """Take back what `state` gave. It is called before `batches`."""
        return
