"""Action adherence: give one hero other input, and see whether the learned future changes as the engine's does."""

import itertools
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any, NamedTuple

import numpy as np

from .....datasets.reader import Dataset
from .....engine_bridge.iso.codes import Button
from .....engine_bridge.iso.declaration import MOVES
from .....engine_bridge.iso.engine import IsoEngine
from .....engine_bridge.iso.geometry import CELL, TICK_RATE
from .....engine_bridge.records import EpisodeRecord
from .....scenarios.staging.counterfactuals import Change, replay_with
from ....console import progress_bar
from .matches import follow

BRANCH_TICKS = TICK_RATE
_OWN_STATE = ["x", "y", "facing", "skill", "windup", "cooldown_1", "cooldown_2", "cooldown_3"]
_DRAWS_PER_BRANCH = 10


class Fork(NamedTuple):
    parent: EpisodeRecord
    branch: EpisodeRecord
    tick: int
    stop: int
    hero: int

    def ending(self, record: EpisodeRecord) -> tuple[int, ...]:
        rows = record.at("entities", self.stop)
        own: tuple[int, ...] = rows[rows["entity_id"] == self.hero][_OWN_STATE][0].item()
        return own

    @property
    def matters(self) -> bool:
        return self.ending(self.parent) != self.ending(self.branch)


def measure_adherence(
    dataset: Dataset, engine: IsoEngine, learned: IsoEngine, matches: Sequence[EpisodeRecord], count: int
) -> dict[str, Any]:
    """On the test split's recorded branches, and on new forks of these matches up to `count`."""
    forks = list(itertools.islice((fork for fork in _recorded_forks(dataset) if fork.matters), count))
    recorded = len(forks)
    fresh = itertools.islice(_fresh_forks(engine, matches), count * _DRAWS_PER_BRANCH)
    forks += itertools.islice((fork for fork in fresh if fork.matters), count - recorded)
    endings = np.zeros((len(forks), 3, len(_OWN_STATE)))
    with progress_bar("Branches", len(forks), "branches") as advance:
        for number, fork in enumerate(forks):
            records = fork.branch, follow(learned, fork.branch, fork.tick, fork.stop), fork.parent
            endings[number] = [fork.ending(record) for record in records]
            advance(1)
    true, *guesses = endings.transpose(1, 0, 2)
    model, ignoring = (
        {"exact": (guess == true).all(1).mean(), "position_cells": np.hypot(*(guess - true).T[:2]).mean() / CELL}
        if forks
        else {"exact": None, "position_cells": None}
        for guess in guesses
    )
    return {"branches": len(forks), "recorded_branches": recorded, **model, "ignoring_the_input": ignoring}


def _recorded_forks(dataset: Dataset) -> Iterator[Fork]:
    for episode in dataset.episodes(split="test"):
        if episode.parent_id is not None and episode.fork_tick is not None:
            parent, branch = episode.shard.episode(episode.parent_id).record(), episode.record()
            stop = min(episode.fork_tick + BRANCH_TICKS, parent.ticks, branch.ticks)
            subjects = [subject for moment in episode.moments() for subject in moment.subjects]
            if subjects and subjects[0] in branch.players:
                yield Fork(parent, branch, episode.fork_tick, stop, subjects[0])


def _fresh_forks(engine: IsoEngine, matches: Sequence[EpisodeRecord]) -> Iterator[Fork]:
    random = Random(0)
    for parent in itertools.cycle(matches):
        tick, hero = random.randint(0, parent.ticks - BRANCH_TICKS), random.choice(parent.players)
        keys = {
            "move": random.choice(MOVES),
            "button": random.choice(Button.names()) if random.random() < 0.4 else None,
        }
        change = Change(tick, hero, lambda _, keys=keys: keys)  # type: ignore[misc]
        yield Fork(parent, replay_with(engine, parent, change, tick + BRANCH_TICKS), tick, tick + BRANCH_TICKS, hero)
