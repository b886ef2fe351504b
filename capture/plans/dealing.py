"""Deals strata and splits to an entry's episodes, by index alone, so that any first so many are balanced."""

import bisect
import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.records import SPLITS
from ...engine_bridge.seeds import stable_id


class Cycle:
    """An endless order of choices in which each comes as often as its whole-number weight says, evenly spaced."""

    def __init__(self, weights: Sequence[int]) -> None:
        self.weights: NDArray[np.int64] = np.array(weights, np.int64) // math.gcd(*weights)
        choices = np.repeat(np.arange(len(weights)), self.weights)
        turns = np.concatenate([np.arange(weight) for weight in self.weights])
        order = np.argsort((turns + 0.5) / self.weights[choices], kind="stable")
        self._choices, self._turns = choices[order], turns[order]

    def __len__(self) -> int:
        return len(self._choices)

    def at(self, index: int) -> tuple[int, int]:
        """The choice at this place, and how often it came before."""
        laps, place = divmod(index, len(self))
        choice = int(self._choices[place])
        return choice, laps * int(self.weights[choice]) + int(self._turns[place])

    def length_to_see_all(self) -> int:
        return int(np.flatnonzero(self._turns == 0)[-1]) + 1

    def counts(self, length: int) -> list[int]:
        """How often each choice comes in the first `length` places."""
        laps, rest = divmod(length, len(self))
        return [int(n) for n in laps * self.weights + np.bincount(self._choices[:rest], minlength=len(self.weights))]


class Quotas:
    """Quotas that episodes fill one after another. The last episode of each keeps only the segments that it lacks."""

    def __init__(self, quotas: Sequence[int], per_episode: int) -> None:
        self._per_episode = per_episode
        self._episodes = [0, *itertools.accumulate(math.ceil(quota / per_episode) for quota in quotas)]
        self._segments = [0, *itertools.accumulate(quotas)]
        self.episodes = self._episodes[-1]

    def filled_by(self, episode: int) -> int:
        """The number of the quota that this episode counts toward."""
        return bisect.bisect_right(self._episodes, episode) - 1

    def segments_between(self, first: int, stop: int) -> int:
        return self._segments_before(stop) - self._segments_before(first)

    def _segments_before(self, episode: int) -> int:
        quota = self.filled_by(episode)
        return self._segments[quota] + (episode - self._episodes[quota]) * self._per_episode


def diagonal_order(sizes: Sequence[int]) -> list[tuple[int, ...]]:
    """Every cell of a grid once, with all axes advancing together, so that a small quota still sees each value."""
    cells: list[tuple[int, ...]] = [()]
    for size in sizes:
        count, lap = len(cells), math.lcm(len(cells), size)
        cells = [(*cells[place % count], (place + place // lap) % size) for place in range(count * size)]
    return cells


def deal_split(splits: Cycle, stratum: int, strata: int, turn: int) -> str:
    """The split of a stratum's `turn`th episode.

    Each stratum goes through the cycle of splits in order. They start at evenly spaced places, so that the whole entry
    is balanced too, and each block of them is turned at random, so that no axis lines up with a split.
    """
    block, place = divmod(stratum, len(splits))
    block_size = min(len(splits), strata - block * len(splits))
    start = place * len(splits) // block_size + (stable_id("split", block) if block else 0)
    return SPLITS[splits.at(start + turn)[0]]
