"""Trains the policies in three stages: cloning, then recovery with retention, then PPO. Their presets are here too."""

import copy
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from ....datasets.reader import Dataset, open_dataset
from ....datasets.reading.game import game_of
from ....engine_bridge.seeds import stable_id
from ...settings import Settings
from ...training.checkpoints import Card
from ...training.loop import train
from ...training.machine import Machine
from ...training.request import TrainingRequest
from ...training.task import Batches, NumberedBatches, Stage, Task, TrainingSettings
from ..network import ROLES, PolicyShape
from .experience import Examples, Experience, engine_of, joined, practise, recorded_examples
from .observation import new_policy

STAGES = (Stage("cloning", 2), Stage("recovery", 5), Stage("ppo", 3, rate=0.06))
VOCABULARY_USED = ("kind", "branch", "move", "button")
CLIP, ENTROPY_BONUS = 0.2, 0.003
ANCHOR = 0.15
"""The weight of cloning during PPO. It keeps what earns no reward, such as strolling when nobody is near."""


class Practice(Settings):
    recorded_examples: int = Field(default=40_000, ge=0)
    """About how many examples to take from the dataset."""
    teacher_cases: int = Field(default=160, ge=1)
    """Cases that the scripted drivers play, to clone as well. Each has up to 12 learners."""
    cases_per_round: int = Field(default=24, ge=1)
    """Cases that the learner plays afresh in each round."""
    steps_per_round: int = Field(default=60, ge=1)
    """The steps that are trained on them."""


class PolicySettings(Settings):
    network: PolicyShape = PolicyShape()
    practice: Practice = Practice()
    training: TrainingSettings


_TRAINING = TrainingSettings(steps=1500, batch_size=256, optimizer="muon", learning_rate=5e-3)
PRESETS = {
    "tiny": PolicySettings(training=_TRAINING),
    "small": PolicySettings(training=_TRAINING.model_copy(update={"steps": 6000})),
    "agora2": PolicySettings(
        network=PolicyShape(width=256, layers=3),
        practice=Practice(recorded_examples=400_000, teacher_cases=1000, cases_per_round=64),
        training=_TRAINING.model_copy(update={"steps": 20_000, "batch_size": 512}),
    ),
}


def train_policies(request: TrainingRequest) -> list[dict[str, Any]]:
    """Trains each role's network in turn. They share a budget of minutes."""
    settings, dataset = request.settings("policies", PRESETS), open_dataset(request.data)
    engine_of(dataset)
    minutes = settings.training.minutes
    budget = settings.training.model_copy(update={"minutes": minutes and minutes / len(ROLES)})
    vocabulary = {name: list(dataset.spec.vocabulary[name]) for name in VOCABULARY_USED}
    config, details = settings.model_dump(mode="json"), {"rules": dict(dataset.manifest.engine_options.rules)}
    details["game"] = game_of(dataset.manifest)
    return [
        train(
            partial(PolicyTask, dataset, role, settings),
            Card(f"policies/{role}", config, vocabulary, dataset.fingerprint, details),
            budget,
            request,
        )
        for role in reversed(ROLES)
    ]


class PolicyTask(Task):
    """After cloning, each round of steps learns from cases that the policy played as the round began."""

    stages = STAGES

    def __init__(self, dataset: Dataset, role: str, settings: PolicySettings, machine: Machine) -> None:
        self.model = new_policy(settings.network, len(dataset.spec.vocabulary["kind"]))
        # A round's rollouts follow from this copy, so a resumed run can play them again instead of storing them.
        self._player = copy.deepcopy(self.model)
        self._engine, self._role, self._settings = engine_of(dataset), role, settings
        self._seed = stable_id(settings.training.seed, machine.rank, role)
        self._round: tuple[tuple[str, int], Experience] | None = None
        practice = settings.practice
        recorded = recorded_examples(dataset, self._engine.rules, role, practice.recorded_examples, self._seed)
        shown = practise(self._engine, role, None, practice.teacher_cases, self._seed)
        self._retention = joined([recorded, Examples(shown.features, shown.taught)])

    def batches(self, stage: Stage) -> Batches:
        return NumberedBatches(partial(self._batch, stage.name))

    def loss(self, batch: dict[str, Tensor], stage: Stage) -> tuple[Tensor, Mapping[str, Tensor | float]]:
        logits, _ = self.model(batch["cloning_features"])
        cloning = functional.cross_entropy(logits, batch["taught"])
        figures = {"cloning": cloning, "agreement": (logits.argmax(-1) == batch["taught"]).float().mean()}
        if stage.name != "ppo":
            return cloning, figures
        logits, values = self.model(batch["features"])
        log_chances = logits.float().log_softmax(-1)
        ratio = (log_chances.gather(1, batch["actions"][:, None])[:, 0] - batch["log_chances"]).exp()
        advantages = (batch["advantages"] - batch["advantages"].mean()) / (batch["advantages"].std() + 1e-6)
        gain = torch.minimum(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages).mean()
        value_error = functional.mse_loss(values.float(), batch["returns"])
        entropy = -(log_chances.exp() * log_chances).sum(-1).mean()
        figures |= {"value_error": value_error, "entropy": entropy, "return": batch["returns"].mean()}
        return value_error - gain - ENTROPY_BONUS * entropy + ANCHOR * cloning, figures

    def state(self) -> dict[str, Tensor]:
        return dict(self._player.state_dict())

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        self._player.load_state_dict(state)

    def _batch(self, stage: str, number: int) -> dict[str, Tensor]:
        random, size = np.random.default_rng(stable_id(self._seed, stage, number)), self._settings.training.batch_size
        kept = random.integers(len(self._retention.taught), size=size if stage == "cloning" else max(size // 4, 1))
        examples = [Examples(self._retention.features[kept], self._retention.taught[kept])]
        arrays = {}
        if stage != "cloning":
            played = self._played(stage, number)
            rows = random.integers(len(played.taught), size=max(size, 2))
            if stage == "recovery":
                stuck = np.flatnonzero(played.is_stuck)
                rows = np.append(rows[: size // 2], random.choice(stuck, size // 4 if len(stuck) else 0))
                examples.append(Examples(played.features[rows], played.taught[rows]))
            else:
                arrays = {name: column[rows] for name, column in played._asdict().items()}
        arrays["cloning_features"], arrays["taught"] = joined(examples)
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def _played(self, stage: str, number: int) -> Experience:
        practice = self._settings.practice
        round_number, step = divmod(number, practice.steps_per_round)
        if step == 0:
            self._player.load_state_dict(self.model.state_dict())
        if self._round is None or self._round[0] != (stage, round_number):
            seed = stable_id(self._seed, stage, "round", round_number)
            played = practise(self._engine, self._role, self._player, practice.cases_per_round, seed)
            self._round = (stage, round_number), played
        return self._round[1]
