"""`train renderer`: caches the latents, then gives the shared loop its task."""

import contextlib
import itertools
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from ....datasets.loaders import Loader, RendererDataset
from ....datasets.reader import Dataset, open_dataset
from ....datasets.reading.game import game_of
from ....engine_bridge.errors import InputError, unknown_name
from ....engine_bridge.iso.prefix import fields
from ...training.checkpoints import Card
from ...training.loop import train
from ...training.machine import Machine, open_machine
from ...training.request import TrainingRequest
from ...training.task import Batches, Stage, Task
from ..blocks import shifted
from ..codec.stored import codec_for
from ..codec.training import some_batches, some_loader
from ..presets import NAME, PRESETS, SPRITES, RendererSettings
from .latents import Chunks, LatentCache, LatentSamples, Workers, cache_latents
from .network import RendererNetwork, Trail
from .prefix import INPUTS, Prefix, named, token_range
from .sketch import SKETCH_HEIGHT, SKETCH_WIDTH

VALIDATION_PAIRS = 48
_READING_PAIRS = 128
_GUESS_WEIGHT = 0.2
_BODY_MIDDLE, _BODY_REACH = (0.0, -28.0), (32.0, 48.0)
"""In screen pixels from an entity's feet; the reach includes half a token."""
_PRESET_SCENARIOS = {name for preset in PRESETS.values() for _, mix in preset.stages for name in mix.weights}


def train_renderer(request: TrainingRequest, workers: Workers) -> dict[str, Any]:
    if request.preset not in PRESETS:
        raise unknown_name("preset", request.preset, [SPRITES, *PRESETS])
    settings, dataset = request.settings(NAME, PRESETS), open_dataset(request.data)
    prefixes = RendererDataset(dataset, frames=False)
    stages = _stages(settings, prefixes.scenarios)
    with open_machine(request.device) as machine:
        codec = codec_for(request, NAME, machine, torch.device("cpu"))
        vocabulary = {name: list(words) for name, words in prefixes.vocabulary.items()}
        details = {"codec": codec.digest, "game": game_of(dataset.manifest)}
        card = Card(NAME, settings.model_dump(mode="json"), vocabulary, dataset.fingerprint, details)

        def make_task(machine: Machine) -> Task:
            cache = LatentCache(request.out, codec.digest)
            data = RendererBatches(dataset, cache, settings, stages)
            cache_latents(dataset, request.out, cache, data.chunks(), machine, workers)
            machine.seed(settings.training.seed, "weights")  # Loading a codec to encode with draws random numbers.
            return RendererTask(data, settings, machine)

        return train(make_task, card, settings.training, request)


def _stages(settings: RendererSettings, scenarios: Sequence[str]) -> dict[Stage, dict[str, float]]:
    """Each stage with its weights. One that this dataset or this network leaves nothing to do is skipped."""
    stages = {}
    for name, mix in settings.stages:
        for unknown in sorted(mix.weights.keys() - {*scenarios, *_PRESET_SCENARIOS}):
            raise unknown_name("scenario", unknown, scenarios)
        weights = {scenario: mix.weights.get(scenario, 1.0) for scenario in scenarios}
        if mix.share and any(weights.values()) and (name != "sketch" or settings.network.sketch_channels):
            stages[Stage(name, mix.share, mix.rate)] = weights
    if not stages:
        raise InputError("No stage of [renderer.stages] has both a share and a scenario to train on. Give one both.")
    return stages


class RendererBatches:
    """All that a run reads, so that it can say which latents to cache."""

    def __init__(
        self,
        dataset: Dataset,
        cache: LatentCache,
        settings: RendererSettings,
        stages: Mapping[Stage, Mapping[str, float]],
    ) -> None:
        self._settings, self._weights, self.stages = settings, stages, list(stages)
        self.train = LatentSamples(dataset, cache, settings.network.history, "train")
        self._few: dict[str, tuple[LatentSamples, int]] = {}
        with contextlib.suppress(InputError):  # The dataset may have no val split.
            self._few["val"] = LatentSamples(dataset, cache, settings.network.history, "val"), VALIDATION_PAIRS
        if settings.network.sketch_channels:
            with_frames = LatentSamples(dataset, cache, 0, "train", (SKETCH_WIDTH, SKETCH_HEIGHT))
            self._few["reading"] = with_frames, _READING_PAIRS

    def loader(self, stage: Stage, **options: Any) -> Loader:
        training = self._settings.training
        seed = training.seed * len(self.stages) + self.stages.index(stage)
        options |= {"buffer_mb": self._settings.data.buffer_mb, "weights": self._weights[stage]}
        return Loader(self.train, training.batch_size, seed=seed, **options)

    def few(self, purpose: str) -> list[dict[str, Tensor]]:
        return some_batches(*self._few[purpose]) if purpose in self._few else []

    def chunks(self) -> Chunks:
        """A stage may take every step up to its end: the clock or an earlier budget can cut short those before."""
        ends = list(itertools.accumulate(stage.share for stage in self.stages))
        steps = self._settings.training.steps or math.inf
        found = self.train.chunks([0])  # A loader with workers tries the first sample before it starts them.
        for stage, end in zip(self.stages, ends, strict=True):
            found += self.train.chunks(self.loader(stage).blocks_read(steps * end / ends[-1] + 1))
        for samples, count in self._few.values():
            loader, batches = some_loader(samples, count)
            found += samples.chunks(loader.blocks_read(batches))
        chunks: dict[str, set[int]] = {}
        for shard, chunk in found:
            chunks.setdefault(shard, set()).add(chunk)
        return chunks


class RendererTask(Task):
    model: RendererNetwork

    def __init__(self, data: RendererBatches, settings: RendererSettings, machine: Machine) -> None:
        self._data, self._settings, self._machine, self.stages = data, settings, machine, data.stages
        self.model = RendererNetwork(settings.network, data.train.vocabulary)
        if batches := data.few("reading"):
            frames, latents = (torch.cat([batch[name][:, 0] for batch in batches]) for name in ("frames", "latents"))
            self.model.solve_reading(frames / 255, latents.float())

    def batches(self, stage: Stage) -> Batches:
        pinned = self._machine.device.type == "cuda"
        return self._data.loader(stage, num_workers=self._settings.data.workers, pin_memory=pinned)

    def loss(self, batch: Mapping[str, Tensor], stage: Stage) -> tuple[Tensor, Mapping[str, Tensor]]:
        objective, prefix = self._settings.objective, _prefix(batch)
        clean, history = batch["latents"][:, 0].float(), batch["latents"][:, 1:].float()
        weights = 1 + objective.entity_weight * self._near_entities(prefix)
        if stage.name == "sketch":
            return _error(self.model.sketched(prefix)[1], clean, weights), {}
        time = shifted(torch.rand_like(clean[:, 0, 0]), self._settings.network.time_shift)
        noisy = clean.lerp(torch.randn_like(clean), time[:, None, None])
        history = history + objective.history_noise * torch.rand_like(history[..., :1, :1]) * torch.randn_like(history)
        kept = torch.rand_like(time)[:, None] >= objective.history_dropout
        scene = self.model.scene(prefix, Trail(batch["moves"], batch["present"] & kept))
        error = _error(self.model(noisy, time, scene, history, objective.recompute), clean, weights)
        if not self.model.sketch:
            return error, {"error": error}
        guess_error = _error(scene.guess, clean, weights)
        return error + _GUESS_WEIGHT * guess_error, {"error": error, "sketch_error": guess_error}

    def validate(self) -> dict[str, float]:
        """The latent's mean squared error, from pure noise and with no history."""
        errors = []
        for batch in map(self._machine.moved, self._held_out):
            clean, history = batch["latents"][:, 0].float(), batch["latents"][:, 1:].float()
            scene = self.model.scene(_prefix(batch), Trail(batch["moves"], torch.zeros_like(batch["present"])))
            drawn = self.model(torch.randn_like(clean), torch.ones_like(clean[:, 0, 0]), scene, history)
            errors.append(torch.stack([_error(drawn, clean), _error(scene.guess, clean)]))
        names = ("error", "sketch_error") if self.model.sketch else ("error",)
        return dict(zip(names, torch.stack(errors).mean(0).tolist(), strict=False)) if errors else {}

    def blocks(self) -> Sequence[nn.Module]:
        return list(self.model.blocks)

    @cached_property
    def _held_out(self) -> list[dict[str, Tensor]]:
        return self._data.few("val")

    def _near_entities(self, prefix: Prefix) -> Tensor:
        """[batch, 300]: 1 for the tokens that a body may cover."""
        feet = prefix["positions"][:, token_range(fields.ENTITIES), 0].float()
        away = (self.model.centres[:, :, None] - feet[:, None] - feet.new_tensor(_BODY_MIDDLE)).abs()
        exists = named(fields.ENTITIES, prefix)["kind"][:, None, :, 0] > 0
        return ((away < feet.new_tensor(_BODY_REACH)).all(3) & exists).any(2).float()


def _prefix(batch: Mapping[str, Tensor]) -> Prefix:
    return {name: batch[name][:, 0] for name in INPUTS}


def _error(drawn: Tensor, clean: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    return ((drawn - clean).square().mean(2) * weights).mean()
