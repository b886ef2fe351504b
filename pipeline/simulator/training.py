"""`train simulator`: the task that the shared loop runs."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...datasets.loaders import Loader, SimulatorDataset
from ...datasets.reader import Dataset, open_dataset
from ...datasets.reading.game import game_of
from ...engine_bridge.errors import InputError
from ...engine_bridge.iso.rulebook import build_rules
from ..training.checkpoints import Card
from ..training.loop import train
from ..training.machine import Machine
from ..training.order import TrainingOrder
from ..training.task import Batches, Stage, Task
from .iso.examples import Lesson, make_lesson, simulator_loss
from .iso.network import SimulatorNetwork
from .presets import PRESETS, SimulatorSettings
from .stored import NAME, open_samples

VALIDATION_BATCHES = 8


def train_simulator(order: TrainingOrder) -> dict[str, Any]:
    settings, dataset = order.settings(NAME, PRESETS), open_dataset(order.data)
    samples = open_samples(dataset, settings, "train", settings.data.scenarios)
    vocabulary = {name: list(words) for name, words in samples.vocabulary.items()}
    options = dataset.manifest.engine_options
    details = {"holdout_environment": options.holdout_environment, "rules": dict(options.rules)}
    details["game"] = game_of(dataset.manifest)
    card = Card(NAME, settings.model_dump(mode="json"), vocabulary, dataset.fingerprint, details)
    return train(lambda machine: SimulatorTask(dataset, samples, settings, machine), card, settings.training, order)


class SimulatorTask(Task):
    def __init__(
        self, dataset: Dataset, samples: SimulatorDataset, settings: SimulatorSettings, machine: Machine
    ) -> None:
        self.model = SimulatorNetwork(settings.network)
        self._dataset, self._samples, self._settings, self._machine = dataset, samples, settings, machine
        self._rules = build_rules(dataset.manifest.engine_options.rules)
        self._held_out: list[Lesson] | None = None

    def batches(self, stage: Stage) -> Batches:
        data, training = self._settings.data, self._settings.training
        options: dict[str, Any] = {"weights": data.weights, "buffer_mb": data.buffer_mb, "num_workers": data.workers}
        return _Lessons(Loader(self._samples, training.batch_size, seed=training.seed, **options), self)

    def lesson(self, batch: Mapping[str, Tensor], seed: int) -> Lesson:
        samples = {name: values.numpy() for name, values in batch.items()}
        return make_lesson(samples, self._rules, self._settings.data.ordinary, np.random.default_rng(seed))

    def loss(self, batch: Lesson, stage: Stage) -> tuple[Tensor, Mapping[str, Tensor]]:
        return simulator_loss(self.model(batch.inputs), batch)

    def validate(self) -> dict[str, float]:
        if self._held_out is None:
            self._held_out = self._validation_lessons()
        figures: dict[str, float] = {}
        for lesson in self._held_out:
            loss, parts = self.loss(self._machine.moved(lesson), self.stages[0])
            for name, value in {"loss": loss, **parts}.items():
                figures[name] = figures.get(name, 0) + float(value) / len(self._held_out)
        return figures

    def _validation_lessons(self) -> list[Lesson]:
        try:
            samples = open_samples(self._dataset, self._settings, "val")
        except InputError:
            return []  # The dataset has no val split.
        loader = Loader(samples, 512, rank=0, world_size=1)
        return [self.lesson(batch, seed) for seed, batch in zip(range(VALIDATION_BATCHES), loader, strict=False)]


class _Lessons:
    def __init__(self, loader: Loader, task: SimulatorTask) -> None:
        self._loader, self._task = loader, task

    def __iter__(self) -> Iterator[Lesson]:
        for batch in self._loader:
            yield self._task.lesson(batch, torch.initial_seed())

    def state_dict(self) -> dict[str, Any]:
        return self._loader.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._loader.load_state_dict(state)
