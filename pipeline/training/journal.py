"""A run's progress bar and TensorBoard log."""

import contextlib
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from torch import Tensor

from ..console import progress_bar
from .schedule import TrainingSettings

LOG_STEPS = 20


class Journal:
    """Averages the figures of every few steps. This one keeps them to itself, as all processes but the first do."""

    def __init__(self) -> None:
        self.latest: dict[str, float] = {}
        self._waiting: dict[str, list[Tensor | float]] = defaultdict(list)

    def add(self, step: int, seconds: float, figures: Mapping[str, Tensor | float]) -> None:
        for name, value in figures.items():
            self._waiting[name].append(value.detach() if isinstance(value, Tensor) else value)
        if step % LOG_STEPS == 0:
            self.flush(step)

    def flush(self, step: int) -> None:
        self.log(step, {name: float(sum(values)) / len(values) for name, values in self._waiting.items()})
        self._waiting.clear()

    def log(self, step: int, figures: Mapping[str, float]) -> None:
        self.latest |= figures


class _WrittenJournal(Journal):
    def __init__(
        self, held: contextlib.ExitStack, title: str, logs: Path, settings: TrainingSettings, step: int, seconds: float
    ) -> None:
        from torch.utils.tensorboard import SummaryWriter

        super().__init__()
        if step == 0:
            shutil.rmtree(logs, ignore_errors=True)
        self._writer = held.enter_context(SummaryWriter(str(logs), purge_step=step + 1 if step else None))
        self._is_timed = settings.minutes is not None
        self._total = max(round(60 * settings.minutes), 1) if settings.minutes else settings.steps or 0
        self._shown = self._done(step, seconds)
        unit = "seconds" if self._is_timed else "steps"
        self._advance = held.enter_context(progress_bar(title, self._total, unit, self._shown))

    def add(self, step: int, seconds: float, figures: Mapping[str, Tensor | float]) -> None:
        super().add(step, seconds, figures)
        before, self._shown = self._shown, self._done(step, seconds)
        self._advance(self._shown - before)

    def log(self, step: int, figures: Mapping[str, float]) -> None:
        super().log(step, figures)
        for name, value in figures.items():
            self._writer.add_scalar(name, value, step)

    def _done(self, step: int, seconds: float) -> int:
        return min(round(seconds) if self._is_timed else step, self._total)


@contextlib.contextmanager
def open_journal(
    title: str, logs: Path | None, settings: TrainingSettings, step: int, seconds: float
) -> Iterator[Journal]:
    with contextlib.ExitStack() as held:
        yield _WrittenJournal(held, title, logs, settings, step, seconds) if logs else Journal()
