"""`train codec`: the task that the shared loop runs."""

import itertools
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ....datasets.corpora.corpus import has_prefix
from ....datasets.loaders import ClipDataset, Loader, RendererDataset
from ....datasets.loaders.torch_datasets import SourceDataset
from ....datasets.reader import Dataset, open_dataset
from ....datasets.reading.game import game_of
from ....engine_bridge.errors import InputError
from ....engine_bridge.protocol import Size
from ...training.checkpoints import Card
from ...training.loop import train
from ...training.machine import Machine, choose_device
from ...training.request import TrainingRequest
from ...training.task import Batches, Stage, Task
from .network import PAIR, Codec
from .stored import NAME, PRESETS, CodecSettings, FrozenEncoder, open_encoder

VALIDATION_PAIRS = 16
_PAIRS_AT_ONCE = 8
_LOSS_SCALE = 100.0
_ANCHOR = 0.003
"""Holds the bottleneck near its linear start, or it would outgrow the latent noise for ever."""


def train_codec(request: TrainingRequest) -> dict[str, Any]:
    settings, dataset = request.settings(NAME, PRESETS), open_dataset(request.data)
    pairs = _pairs(dataset, settings.network.size, "train")
    encoder = open_encoder(settings.network, choose_device(request.device))
    details = {"features": encoder.features, "encoder_digest": encoder.digest, **learned_game(dataset)}
    card = Card(NAME, settings.model_dump(mode="json"), {}, dataset.fingerprint, details)
    return train(
        lambda machine: CodecTask(dataset, pairs, encoder, settings, machine), card, settings.training, request
    )


def learned_game(dataset: Dataset) -> dict[str, Any]:
    """For a card's details. A card that names no engine is of the one with a prefix."""
    return {"game": game_of(dataset.manifest)} | ({} if has_prefix(dataset) else {"engine": dataset.spec.name})


def seats_of(dataset: Dataset) -> int:
    firsts = {shard.summary.entry: shard for shard in reversed(dataset.shards)}.values()
    return 1 + max((max(episode.players) for shard in firsts for episode in shard.episodes()), default=0)


def _pairs(dataset: Dataset, size: Size, split: str) -> SourceDataset:
    if has_prefix(dataset):
        return RendererDataset(dataset, size=size, split=split)
    return ClipDataset(dataset, PAIR, stride=1, size=size, seats=seats_of(dataset), split=split)


def some_batches(samples: SourceDataset, count: int) -> list[dict[str, Tensor]]:
    """About so many samples, the same in every process."""
    loader, batches = some_loader(samples, count)
    return list(itertools.islice(loader, batches))


def some_loader(samples: SourceDataset, count: int) -> tuple[Loader, int]:
    """The loader of `some_batches`, and how many it takes."""
    return Loader(samples, min(count, _PAIRS_AT_ONCE), rank=0, world_size=1, buffer_mb=1024), -(
        -count // _PAIRS_AT_ONCE
    )


def decibels(mse: Tensor | float) -> Tensor:
    """The PSNR of a mean squared error on a scale from 0 to 1."""
    return -10 * torch.as_tensor(mse).detach().clamp(min=1e-10).log10()


class CodecTask(Task):
    model: Codec

    def __init__(
        self,
        dataset: Dataset,
        pairs: SourceDataset,
        encoder: FrozenEncoder,
        settings: CodecSettings,
        machine: Machine,
    ) -> None:
        self._dataset, self._pairs, self._encoder = dataset, pairs, encoder
        self._settings, self._machine = settings, machine
        self.model = Codec(settings.network, encoder.features).to(machine.device)
        frames = [self._frames(batch) for batch in some_batches(pairs, settings.data.solving_pairs)]
        self.model.solve(torch.cat([encoder.read(each) for each in frames]), torch.cat(frames))

    def batches(self, stage: Stage) -> Batches:
        training, workers = self._settings.training, self._settings.data.workers
        pinned = self._machine.device.type == "cuda"
        return Loader(self._pairs, training.batch_size, seed=training.seed, num_workers=workers, pin_memory=pinned)

    def loss(self, batch: Mapping[str, Tensor], stage: Stage) -> tuple[Tensor, Mapping[str, Tensor]]:
        frames = self._frames(batch)
        raw, learned = self.model.compress(self._encoder.read(frames))
        if self.model.bottleneck:
            self.model.track(raw)
        sigma = self._settings.data.latent_noise * torch.rand_like(raw[:, :1, :1])
        error = functional.mse_loss(
            self.model.decode(self.model.normalized(raw) + sigma * torch.randn_like(raw)), frames
        )
        return _LOSS_SCALE * (error + _ANCHOR * learned.square().mean()), {"psnr": decibels(error)}

    def validate(self) -> dict[str, float]:
        errors = [
            functional.mse_loss(self.model.decode(self.model.encode(features)), frames)
            for features, frames in self._held_out
        ]
        return {"psnr": float(decibels(torch.stack(errors).mean()))} if errors else {}

    def state(self) -> dict[str, Tensor]:
        """Each process tracks the latents' statistics on its own batches."""
        return {name: self.model.get_buffer(name) for name in ("latent_mean", "latent_square")}

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        for name, values in state.items():
            self.model.get_buffer(name).copy_(values)

    @cached_property
    def _held_out(self) -> list[tuple[Tensor, Tensor]]:
        try:
            pairs = _pairs(self._dataset, self._settings.network.size, "val")
        except InputError:
            return []  # The dataset has no val split.
        return [(self._encoder.read(each), each) for each in map(self._frames, some_batches(pairs, VALIDATION_PAIRS))]

    def _frames(self, batch: Mapping[str, Tensor]) -> Tensor:
        return batch["frames"][:, 0].to(self._machine.device) / 255
