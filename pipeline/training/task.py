"""What a model gives the training loop."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from torch import Tensor, nn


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
        """The loss and any figures to log. It runs under the run's mixed precision."""

    def validate(self) -> Mapping[str, float]:
        """Figures on the `val` split, logged at each checkpoint. Every process calls it, without gradients."""
        return {}

    def blocks(self) -> Sequence[nn.Module]:
        """The modules that `sharded` training splits among the processes."""
        return ()

    def state(self) -> dict[str, Tensor]:
        """Whatever else this process needs in order to resume exactly, such as a buffer of rollouts."""
        return {}

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        """Take back what `state` gave. It is called before `batches`."""
        return
