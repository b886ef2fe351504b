"""`train renderer --preset sprites`: the task that the shared loop runs. It needs no gradients, and no GPU."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from .....datasets.loaders import Loader, RendererDataset
from .....datasets.reader import Dataset, open_dataset
from .....datasets.reading.game import game_of
from .....engine_bridge.errors import InputError
from .....engine_bridge.iso.geometry import VIEW_HEIGHT, VIEW_WIDTH
from .....engine_bridge.iso.picture.camera import IsoCamera
from .....engine_bridge.iso.picture.compositor import site_of
from .....engine_bridge.iso.prefix import fields
from .....engine_bridge.iso.prefix.drawing import Shown, shown_at
from .....engine_bridge.protocol import Pixels
from ....benchmark.pictures import mse, psnr
from ....settings import Settings
from ....training.checkpoints import Card
from ....training.loop import train
from ....training.machine import Machine
from ....training.request import TrainingRequest
from ....training.task import Batches, Stage, Task, TrainingSettings
from ...codec.training import some_batches
from ...presets import NAME, SPRITES, RendererData
from .drawing import ART
from .model import SpriteModel

VALIDATION_PAIRS = 32
_LEARNED_SHARE = 1 / 3
_SIZE = VIEW_WIDTH, VIEW_HEIGHT


class SpriteStages(Settings):
    """Each stage's part of the budget, relative to the others'."""

    ground: float = Field(default=3, ge=0)
    """The terrain alone."""
    props: float = Field(default=4, ge=0)
    layers: float = Field(default=1.5, ge=0)
    """Which ground spills over which."""
    fringe: float = Field(default=1.5, ge=0)
    """The shape of the edges where it does."""
    scenery: float = Field(default=4, ge=0)
    bodies: float = Field(default=2, ge=0)
    """The middle of each figure, so that a neighbour is not taken for a part of it."""
    figures: float = Field(default=84, gt=0)


class SpriteSettings(Settings):
    training: TrainingSettings
    stages: SpriteStages = SpriteStages()
    data: RendererData = RendererData(workers=1)


PRESET = SpriteSettings(training=TrainingSettings(steps=12_000, batch_size=12, checkpoint_seconds=240))


def train_sprites(request: TrainingRequest) -> dict[str, Any]:
    if request.init:
        raise InputError("The sprite renderer cannot start from another's weights. Leave out --init.")
    settings, dataset = request.settings(NAME, {SPRITES: PRESET}), open_dataset(request.data)
    pairs = RendererDataset(dataset, size=_SIZE)
    vocabulary = {name: list(words) for name, words in pairs.vocabulary.items()}
    details = {"kind": SPRITES, "game": game_of(dataset.manifest)}
    card = Card(NAME, settings.model_dump(mode="json"), vocabulary, dataset.fingerprint, details)

    def make_task(machine: Machine) -> Task:
        if machine.processes > 1:
            raise InputError("The sprite renderer trains in one process. Run the command without torchrun.")
        return SpriteTask(dataset, pairs, settings)

    return train(make_task, card, settings.training, replace(request, device="cpu"))


class SpriteTask(Task):
    def __init__(self, dataset: Dataset, pairs: RendererDataset, settings: SpriteSettings) -> None:
        self._dataset, self._pairs, self._settings = dataset, pairs, settings
        self.model, self.stages = nn.Module(), [Stage(name, share) for name, share in settings.stages if share]
        game = dataset.manifest.engine_options.rules, pairs.vocabulary["look"]
        # Compiling is done now, or it would use up the minutes of the first stages.
        spare, frame = SpriteModel(*game), next(_frames({name: each[None] for name, each in pairs[0].items()}))
        spare.learn_scenery(*frame, with_props=True)
        spare.learn_figures(*frame, grows=True)
        self.sprites = SpriteModel(*game)
        self._art: bytes | None = None

    def batches(self, stage: Stage) -> Batches:
        training, data = self._settings.training, self._settings.data
        seed = training.seed * len(self.stages) + self.stages.index(stage)
        return Loader(self._pairs, training.batch_size, seed=seed, num_workers=data.workers, buffer_mb=data.buffer_mb)

    def loss(self, batch: Mapping[str, Tensor], stage: Stage) -> tuple[Tensor, Mapping[str, float]]:
        """It learns as it goes. Figures are learned from the batch's frames with the rarest poses."""
        sprites, frames, errors, self._art = self.sprites, list(_frames(batch)), [], None
        if stage.name == "figures":
            frames.sort(key=lambda frame: -sprites.rarity(frame[0]))
        for shown, truth in frames[: math.ceil(len(frames) * _LEARNED_SHARE)]:
            if stage.name in ("bodies", "figures"):
                errors.append(sprites.learn_figures(shown, truth, grows=stage.name == "figures"))
                continue
            errors.append(sprites.learn_scenery(shown, truth, with_props=stage.name != "ground"))
            view = site_of(shown.cells), shown.corner, truth
            if stage.name == "layers":
                sprites.terrain.try_layers(*view, sprites.bare_ground(), int(torch.randint(1 << 30, ())))
            elif stage.name == "fringe":
                sprites.terrain.try_fringes(*view, sprites.bare_ground())
        error = float(np.mean(errors)) / 255**2
        return torch.tensor(error), {"psnr": psnr(error)}

    def validate(self) -> dict[str, float]:
        camera = IsoCamera(self._baked())
        errors = [mse(shown.drawn(camera), truth) for shown, truth in self._held_out]
        return {"psnr": psnr(float(np.mean(errors)))} if errors else {}

    def finished(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        return {ART: torch.frombuffer(bytearray(self._baked()), dtype=torch.uint8)}

    def state(self) -> dict[str, Tensor]:
        return {name: torch.from_numpy(array) for name, array in self.sprites.state().items()}

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        self.sprites.load_state({name: tensor.numpy().copy() for name, tensor in state.items()})

    def _baked(self) -> bytes:
        self._art = self._art or self.sprites.art()
        return self._art

    @cached_property
    def _held_out(self) -> list[tuple[Shown, Pixels]]:
        with contextlib.suppress(InputError):  # The dataset may have no val split.
            pairs = RendererDataset(self._dataset, size=_SIZE, split="val")
            return [frame for batch in some_batches(pairs, VALIDATION_PAIRS) for frame in _frames(batch)]
        return []


def _frames(batch: Mapping[str, Tensor]) -> Iterator[tuple[Shown, Pixels]]:
    """One of each pair: the other would show the same things in the same place."""
    arrays = {name: batch[name].numpy() for name in ("frames", *(array.name for array in fields.PREFIX))}
    for sample in range(len(arrays["frames"])):
        prefix, tick = {name: array[sample, 0] for name, array in arrays.items()}, sample % fields.PAIR
        yield shown_at(prefix, tick), prefix["frames"][tick]
