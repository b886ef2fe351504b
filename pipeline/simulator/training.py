"""`train simulator`: the task that the shared loop runs."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

from torch import Tensor

from ...datasets.loaders import Loader
from ...datasets.reader import open_dataset
from ...datasets.reading.game import game_of
from ...engine_bridge.errors import InputError
from ..training.checkpoints import Card
from ..training.loop import train
from ..training.machine import Machine
from ..training.request import TrainingRequest
from ..training.task import Batches, Stage, Task
from .data import Prepare, Samples, training_samples
from .examples import make_example, select_changing
from .heads import raw_loss
from .network import RawNetwork
from .presets import PRESETS, RAW_PRESETS, RawSettings, SimulatorSettings
from .schema import schema_of, schema_to_json
from .stored import NAME, SCHEMA, build_network, made_for

VALIDATION_BATCHES = 8
GPU_WORKERS = 4


def train_simulator(request: TrainingRequest) -> dict[str, Any]:
    request.settings(NAME, PRESETS)  # Bad settings are named before the dataset is opened.
    dataset = open_dataset(request.data)
    settings = request.settings(NAME, PRESETS if made_for(dataset.spec.name, "network") else RAW_PRESETS)
    samples = training_samples(dataset, settings)
    card = card_of(samples, settings)
    return train(lambda machine: SimulatorTask(samples, settings, card, machine), card, settings.training, request)


def card_of(samples: Samples, settings: SimulatorSettings) -> Card:
    dataset = samples.corpus.dataset
    vocabulary = {name: list(words) for name, words in samples.vocabulary.items()}
    options = dataset.manifest.engine_options
    details: dict[str, Any] = {"holdout_environment": options.holdout_environment, "rules": dict(options.rules)}
    details["game"] = game_of(dataset.manifest)
    if isinstance(settings, RawSettings):
        details |= {"engine": dataset.spec.name, SCHEMA: schema_to_json(schema_of(samples.corpus))}
    return Card(NAME, settings.model_dump(mode="json"), vocabulary, dataset.fingerprint, details)


class SimulatorTask(Task):
    def __init__(self, samples: Samples, settings: SimulatorSettings, card: Card, machine: Machine) -> None:
        self.model = network = build_network(settings.network, card)
        self._samples, self._settings, self._machine = samples, settings, machine
        dataset, ordinary = samples.corpus.dataset, settings.data.ordinary
        own, rules = made_for(dataset.spec.name, "examples"), getattr(dataset.engine(), "rules", None)
        if isinstance(network, RawNetwork):
            select = partial(own.select_eventful, rules) if own else partial(select_changing, network.schema)
            self._prepare: Prepare = partial(make_example, network.schema, partial(select, ordinary))
            self._loss = partial(raw_loss, network)
        else:
            assert own
            self._prepare, self._loss = partial(own.make_example, rules, ordinary), partial(own.feature_loss, network)
        samples.prepare_with(self._prepare)

    def batches(self, stage: Stage) -> Batches:
        data, training = self._settings.data, self._settings.training
        usual = GPU_WORKERS if self._machine.device.type == "cuda" else 0
        workers = usual if data.workers is None else data.workers
        options: dict[str, Any] = {"weights": data.weights, "buffer_mb": data.buffer_mb, "num_workers": workers}
        return Loader(self._samples, training.batch_size, seed=training.seed, **options)

    def loss(self, batch: Any, stage: Stage) -> tuple[Tensor, Mapping[str, Tensor]]:
        return self._loss(batch)

    def validate(self) -> dict[str, float]:
        figures: dict[str, float] = {}
        for example in self._held_out:
            loss, parts = self.loss(self._machine.moved(example), self.stages[0])
            for name, value in {"loss": loss, **parts}.items():
                figures[name] = figures.get(name, 0) + float(value) / len(self._held_out)
        return figures

    @cached_property
    def _held_out(self) -> list[Any]:
        try:
            samples = Samples(self._samples.corpus.dataset, self._settings, "val")
        except InputError:
            return []  # The dataset has no val split.
        samples.prepare_with(self._prepare)
        loader = Loader(samples, 512, rank=0, world_size=1)
        return [example for _, example in zip(range(VALIDATION_BATCHES), loader, strict=False)]
