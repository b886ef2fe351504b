"""`train renderer` where there is no prefix. Frames are encoded as they are read, so nothing is cached."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ....datasets.loaders import ClipDataset, Loader
from ....datasets.reader import Dataset, open_dataset
from ....engine_bridge.errors import InputError
from ...training.checkpoints import Card
from ...training.loop import train
from ...training.machine import Machine, open_machine
from ...training.request import TrainingRequest
from ...training.task import Batches, Stage, Task
from ..blocks import shifted
from ..codec.network import PAIR
from ..codec.stored import StoredCodec, codec_for
from ..codec.training import learned_game, seats_of, some_batches
from ..presets import NAME
from .network import ActionNetwork, input_classes
from .stored import PRESETS, ActionSettings, Batch, encode, read_actions

VALIDATION_CLIPS = 64
_MEASURED_CLIPS = 512


def train_from_actions(request: TrainingRequest) -> dict[str, Any]:
    settings, dataset = request.settings(NAME, PRESETS), open_dataset(request.data)
    with open_machine(request.device) as machine:
        codec = codec_for(request, NAME, machine, machine.device)
        inputs = [list(each) for each in input_classes(dataset.spec).items()]
        details = {"codec": codec.digest, "inputs": inputs, "seats": seats_of(dataset), **learned_game(dataset)}
        enums = (column.enum for column in dataset.spec.table("actions").fields)
        vocabulary = {name: list(dataset.spec.vocabulary[name]) for name in enums if name}
        card = Card(NAME, settings.model_dump(mode="json"), vocabulary, dataset.fingerprint, details)
        return train(lambda machine: ActionTask(dataset, codec, settings, machine), card, settings.training, request)


class ActionTask(Task):
    model: ActionNetwork

    def __init__(self, dataset: Dataset, codec: StoredCodec, settings: ActionSettings, machine: Machine) -> None:
        self._dataset, self._codec, self._settings, self._machine = dataset, codec, settings, machine
        self.model = ActionNetwork(settings.network, input_classes(dataset.spec), seats_of(dataset))
        some = some_batches(self._clips("train", frames=False), _MEASURED_CLIPS)
        inputs = torch.cat([batch["actions"][batch["acted"]] for batch in some]).float()
        spread = inputs.std(0, correction=0)
        self.model.input_mean, self.model.input_spread = inputs.mean(0), spread.where(spread > 0, 1)

    def batches(self, stage: Stage) -> Batches:
        training, data = self._settings.training, self._settings.data
        options: dict[str, Any] = {"num_workers": data.workers, "pin_memory": self._machine.device.type == "cuda"}
        return Loader(
            self._clips("train"), training.batch_size, seed=training.seed, buffer_mb=data.buffer_mb, **options
        )

    def loss(self, batch: Batch, stage: Stage) -> tuple[Tensor, Mapping[str, Tensor]]:
        objective = self._settings.objective
        still, history, clean = self._latents(batch)
        time = shifted(torch.rand_like(clean[:, 0, 0]), self._settings.network.time_shift)
        time = time.masked_fill(torch.rand_like(time) < objective.pure_noise, 1)
        noisy = clean.lerp(torch.randn_like(clean), time[:, None, None])
        history = history + objective.history_noise * torch.rand_like(history[..., :1, :1]) * torch.randn_like(history)
        drawn = self.model(noisy, time, still, history, read_actions(self.model, batch), objective.recompute)
        error = functional.mse_loss(drawn, clean)
        return error, {"error": error}

    def validate(self) -> dict[str, float]:
        """The latent's mean squared error from pure noise, and that of holding the last frame."""
        errors = []
        for batch in map(self._machine.moved, self._held_out):
            still, history, clean = self._latents(batch)
            drawn = self.model(still, torch.ones_like(still[:, 0, 0]), still, history, read_actions(self.model, batch))
            errors.append(torch.stack([functional.mse_loss(drawn, clean), functional.mse_loss(still, clean)]))
        return dict(zip(("error", "still_error"), torch.stack(errors).mean(0).tolist(), strict=True)) if errors else {}

    def blocks(self) -> Sequence[nn.Module]:
        return list(self.model.blocks)

    def _latents(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        still, pairs = encode(self._codec, batch["frames"][:, 0], self._settings.network.past_frames)
        return still, pairs[:, :-1], pairs[:, -1]

    def _clips(self, split: str, frames: bool = True) -> ClipDataset:
        length, size = self._settings.network.past_frames + PAIR, self._codec.settings.network.size
        return ClipDataset(
            self._dataset, length, stride=1, size=size, seats=self.model.seats, frames=frames, split=split
        )

    @cached_property
    def _held_out(self) -> list[dict[str, Tensor]]:
        try:
            return some_batches(self._clips("val"), VALIDATION_CLIPS)
        except InputError:
            return []  # The dataset has no val split.
