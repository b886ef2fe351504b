"""Trains one arm. Every row is as likely to be drawn as any other, whatever its label."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from isoloom.engine_bridge.tokens.declaration import Indices
from isoloom.pipeline.simulator.examples import Example
from isoloom.pipeline.simulator.heads import raw_loss, raw_surprises
from isoloom.pipeline.simulator.network import RawNetwork
from isoloom.pipeline.simulator.schema import Schema
from isoloom.pipeline.training.learner import Learner
from isoloom.pipeline.training.machine import Machine

from .design import Design
from .recording import Recorded
from .rows import count, join, take, with_codes
from .scoring import UNSCORED

CHECKS = 10


def train_arm(
    design: Design,
    arm: str,
    seed: int,
    schema: Schema,
    sources: Mapping[str, Recorded],
    check: Callable[[RawNetwork], Any],
) -> tuple[RawNetwork, int]:
    """The network, and how many rows it learned from. `check` is called after each tenth of the steps."""
    mix, settings, random = design.arms[arm], design.settings.training, np.random.default_rng(seed)
    parts = {name: sources[name].first(rows) for name, rows in design.rows(arm).items()}
    fresh = parts.pop("fresh_play", [])
    chosen = [part for each in parts.values() for part in each]
    if mix.scattered:
        chosen += _highest(fresh, [random.random(count(part)) for part in fresh], round(mix.scattered * design.budget))
    assert settings.steps
    rounds = [round(share * settings.steps) for share in design.mining_at] if mix.mined else []
    mined = np.diff(np.linspace(0, mix.mined * design.budget, len(rounds) + 1).round().astype(int))

    torch.manual_seed(seed)
    network, rows = RawNetwork(design.settings.network, schema), join(chosen)
    learner = Learner(network, (), settings, Machine(torch.device("cpu")))
    batches = _batches(count(rows), settings.batch_size, random)
    for step in range(settings.steps):
        if step in rounds:
            searched = fresh[rounds.index(step) :: len(rounds)]
            doubts = [_doubt(network, part) for part in searched]
            rows = join([rows, *_highest(searched, doubts, mined[rounds.index(step)])])
            batches = _batches(count(rows), settings.batch_size, random)
        loss, _ = raw_loss(network, with_codes(take(rows, next(batches)), torch.int64))
        learner.update(loss, settings.rate_at((step + 0.5) / settings.steps), step)
        if (step + 1) * CHECKS // settings.steps > step * CHECKS // settings.steps:
            check(network)
    return network, count(rows)


def _batches(rows: int, size: int, random: np.random.Generator) -> Iterator[Indices]:
    while True:
        yield from random.permutation(rows)[: rows - rows % size].reshape(-1, size)


@torch.inference_mode()
def _doubt(network: RawNetwork, example: Example) -> NDArray[Any]:
    """For each row, minus the log of the chance that all its decisions would be right."""
    sums = {table: torch.zeros(labels.shape[1]) for table, labels in example.labels.items()}
    for table, target, surprise in raw_surprises(network, with_codes(example, torch.int64)):
        sums[table] += surprise * (target.name != UNSCORED)
    return torch.cat([*sums.values()]).numpy()


def _highest(parts: Sequence[Example], scores: Sequence[NDArray[Any]], rows: int) -> list[Example]:
    is_kept = np.zeros(sum(map(len, scores)), bool)
    is_kept[np.argsort(-np.concatenate(scores), kind="stable")[:rows]] = True
    kept = np.split(is_kept, np.cumsum([*map(len, scores)])[:-1])
    return [take(part, np.flatnonzero(flags)) for part, flags in zip(parts, kept, strict=True)]
