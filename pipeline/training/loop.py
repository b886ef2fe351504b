"""The one training loop, with its progress bar and TensorBoard log."""

import contextlib
import itertools
import math
import secrets
import shutil
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...engine_bridge.errors import InputError, IsoloomError
from ..console import progress_bar
from . import checkpoints
from .checkpoints import CHECKPOINT, SHARDS, Card, earlier_run, sole_writer
from .learner import Learner, on_host
from .machine import Machine, open_machine
from .request import TrainingRequest
from .task import Batches, Task, TrainingSettings
from .vocabulary import coded_enumerations

LOG_STEPS = 20

MOST_BAD_STEPS = 30
"""In a row. Under fp16, a few are normal while the loss scale settles."""


class MetricLog:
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
        self.write(step, {name: float(sum(values)) / len(values) for name, values in self._waiting.items()})
        self._waiting.clear()

    def write(self, step: int, figures: Mapping[str, float]) -> None:
        self.latest |= figures


class _WrittenLog(MetricLog):
    """The first process's: a progress bar and a TensorBoard log."""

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

    def write(self, step: int, figures: Mapping[str, float]) -> None:
        super().write(step, figures)
        for name, value in figures.items():
            self._writer.add_scalar(name, value, step)

    def _done(self, step: int, seconds: float) -> int:
        return min(round(seconds) if self._is_timed else step, self._total)


@contextlib.contextmanager
def _open_log(
    title: str, logs: Path | None, settings: TrainingSettings, step: int, seconds: float
) -> Iterator[MetricLog]:
    with contextlib.ExitStack() as held:
        yield _WrittenLog(held, title, logs, settings, step, seconds) if logs else MetricLog()


@dataclass
class Progress:
    processes: int
    step: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    stage: int = 0
    batches: dict[str, Any] | None = None
    figures: dict[str, float] | None = None

    @classmethod
    def of(cls, card: Card) -> "Progress":
        return cls(**{name: value for name, value in card.progress.items() if name != SHARDS})


def train(
    make_task: Callable[[Machine], Task], card: Card, settings: TrainingSettings, request: TrainingRequest
) -> dict[str, Any]:
    """Train into `request.out / card.name`, going on from the checkpoint there, and say what was done.

    `make_task` is called with torch seeded alike in every process, and not at all if the budget is already spent.
    """
    with open_machine(request.device) as machine, sole_writer(request.out / card.name, machine):
        earlier = earlier_run(card, request, machine)
        progress = Progress.of(earlier) if earlier else Progress(machine.processes)
        first_step = progress.step
        if settings.spent(progress.step, progress.seconds) < 1 or _weights_step(request, card) != progress.step:
            machine.seed(settings.seed, "weights")
            _Run(make_task(machine), card, settings, request, machine, progress).finish()
    facts = {"steps": progress.step, "resumed_at": first_step, "seconds": progress.seconds}
    costs = {"cpu_seconds": progress.cpu_seconds, "device": str(machine.device), "processes": machine.processes}
    return {"model": card.name, "folder": str(request.out / card.name), **facts, **costs, "figures": progress.figures}


def _weights_step(request: TrainingRequest, card: Card) -> int | None:
    """A run that was killed between its two files left weights of another step than the checkpoint's, or none."""
    with contextlib.suppress(InputError):
        return int(checkpoints.read_card(request.out, card.name).progress["step"])
    return None


class _Run:
    def __init__(
        self,
        task: Task,
        card: Card,
        settings: TrainingSettings,
        request: TrainingRequest,
        machine: Machine,
        progress: Progress,
    ) -> None:
        self.task, self.card, self.settings, self.machine, self.progress = task, card, settings, machine, progress
        self.models = request.out
        if request.init and not progress.step:
            checkpoints.read_card(request.init, card.name).within(
                card.vocabulary, by_name=coded_enumerations(task.model)
            )
            checkpoints.load_weights(task.model, request.init, card.name, card.vocabulary)
        self.learner = Learner(task.model, task.blocks(), settings, machine)
        if progress.step:
            tensors = checkpoints.read_tensors(self.models, card.name, CHECKPOINT)
            stored = checkpoints.read_card(self.models, card.name, CHECKPOINT)
            self.learner.load_state(tensors, checkpoints.read_shards(self.models, stored, machine.rank))
            mine = f"task/{machine.rank}/"
            task.load_state({name.removeprefix(mine): tensors[name] for name in tensors if name.startswith(mine)})
        total = sum(stage.share for stage in task.stages)
        self._edges = [0.0, *(share / total for share in itertools.accumulate(stage.share for stage in task.stages))]
        self._edges[-1] = 1.0
        self._bad_steps = 0

    def finish(self) -> None:
        progress = self.progress
        logs = self.models / self.card.name / "logs" if self.machine.leads else None
        with _open_log(self.card.name, logs, self.settings, progress.step, progress.seconds) as log:
            for number in range(len(self.task.stages)):
                if self.settings.spent(progress.step, progress.seconds) >= self._edges[number + 1]:
                    continue
                if number != progress.stage:
                    progress.stage, progress.batches = number, None
                self._run_stage(log)
            self._save(log)

    def _run_stage(self, log: MetricLog) -> None:
        progress, settings = self.progress, self.settings
        self.machine.seed(settings.seed, self.machine.rank, "stage", progress.stage)
        batches = self.task.batches(self.task.stages[progress.stage])
        if progress.batches is not None:
            batches.load_state_dict(progress.batches)
        stream, saved_at = _endless(batches), progress.seconds
        began, cpu_began = time.monotonic() - progress.seconds, time.process_time() - progress.cpu_seconds
        with _signals_held() as held:
            while settings.spent(progress.step, progress.seconds) < self._edges[progress.stage + 1]:
                figures = self._step(stream)
                progress.step += 1
                progress.batches, progress.cpu_seconds = batches.state_dict(), time.process_time() - cpu_began
                progress.seconds, is_stopping = self.machine.largest([time.monotonic() - began, len(held)])
                log.add(progress.step, progress.seconds, figures)
                if is_stopping or progress.seconds - saved_at >= settings.checkpoint_seconds:
                    self._save(log, validate=not is_stopping)
                    saved_at = progress.seconds
                if is_stopping:
                    held.append(signal.SIGTERM)
                    break
        if held:
            raise IsoloomError("Training was stopped. Run the command again to go on.")

    def _step(self, stream: Iterator[Any]) -> dict[str, torch.Tensor | float]:
        progress, settings = self.progress, self.settings
        stage = self.task.stages[progress.stage]
        start, end = self._edges[progress.stage : progress.stage + 2]
        spent = settings.spent(progress.step + 0.5, progress.seconds)
        rate = stage.rate * settings.rate_at((spent - start) / (end - start))
        self.machine.seed(settings.seed, self.machine.rank, progress.step)
        batch = self.machine.moved(next(stream))
        if not self.task.model.training:
            self.task.model.train()
        with self.machine.autocast(settings.precision):
            loss, figures = self.task.loss(batch, stage)
        norm = self.learner.update(loss, rate, progress.step)
        self._bad_steps = 0 if math.isfinite(norm) else self._bad_steps + 1
        if self._bad_steps >= MOST_BAD_STEPS:
            raise IsoloomError(f"Training diverged at step {progress.step}. Lower training.learning_rate.")
        logged = {"loss": loss, "gradient_norm": norm, **figures} if math.isfinite(norm) else {}
        return {f"{stage.name}/{name}": value for name, value in (logged | {"learning_rate": rate}).items()}

    def _save(self, log: MetricLog, validate: bool = True) -> None:
        log.flush(self.progress.step)
        if validate:
            self.task.model.eval()
            with torch.no_grad(), self.machine.autocast(self.settings.precision):
                figures = self.task.validate()
            log.write(self.progress.step, {f"val/{name}": value for name, value in figures.items()})
        self.progress.figures = dict(log.latest)
        card = replace(self.card, progress=asdict(self.progress))
        # A process that was told to stop is soon killed, so the checkpoint goes first. But once a checkpoint says that
        # the run is over, the weights beside it must be the final ones.
        writes = [self._write_checkpoint, self._write_weights]
        for write in (
            reversed(writes) if self.settings.spent(self.progress.step, self.progress.seconds) >= 1 else writes
        ):
            write(card)
        self.machine.wait_for_all()  # No process goes on to read the files before they are there.

    def _write_checkpoint(self, card: Card) -> None:
        """Each process writes its own shards, under new names. Replacing the main file then makes them count."""
        machine, (tensors, shards) = self.machine, self.learner.state()
        if shards:
            card = replace(card, progress=card.progress | {SHARDS: machine.gathered(secrets.randbits(32))[0]})
            checkpoints.write_tensors(self.models, card, shards, checkpoints.shards_file(card, machine.rank))
        # Gathering also waits until every process has written.
        for rank, state in enumerate(
            machine.gathered({name: on_host(each) for name, each in self.task.state().items()})
        ):
            tensors |= {f"task/{rank}/{name}": value for name, value in state.items()}
        if machine.leads:
            checkpoints.write_tensors(self.models, card, tensors, CHECKPOINT)
            checkpoints.delete_other_shards(self.models, card)

    def _write_weights(self, card: Card) -> None:
        weights = self.learner.finished_weights()
        if self.machine.leads:
            checkpoints.write_model(self.models, card, self.task.finished(weights))


def _endless(batches: Batches) -> Iterator[Any]:
    while True:
        count = 0
        for count, batch in enumerate(batches, 1):  # noqa: B007
            yield batch
        if not count:
            raise InputError("There is nothing to train on: the train split gives no batch. Capture more data.")


@contextlib.contextmanager
def _signals_held() -> Iterator[list[int]]:
    """Keeps SIGINT and SIGTERM until the step is finished and saved, then lets the first take its course."""
    held: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, lambda caught, _: held.append(caught)) for number in numbers}
    try:
        yield held
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if held:
        signal.raise_signal(held[0])
