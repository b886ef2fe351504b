"""The order of an epoch: which samples each rank sees, in which batch.

Samples lie in blocks, which are read whole. Blocks are shuffled, dealt to the ranks, and opened a window at a time;
samples are shuffled inside each window. The order follows from the settings and the epoch alone, so any worker can
make any batch, and resuming skips batches without reading them.
"""

import functools
import itertools
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.errors import InputError

Indices: TypeAlias = NDArray[np.int64]

_PIECE = np.dtype([("block", "i8"), ("first", "i8"), ("stop", "i8")])
"""A run of one block's samples, counted in that block's order for the epoch."""
RUN = np.dtype([("block", "i8"), ("first", "i8"), ("samples", "i8"), ("group", "i8")])
"""Samples that lie side by side in a block, and are of one group."""
_DEAL, _INSIDE_BLOCK, _INSIDE_WINDOW, _DRAW = range(4)


class Block(NamedTuple):
    scenario: str
    samples: int
    memory: int
    """Bytes that it takes while it is open."""
    dataset: int = 0


class Groups(NamedTuple):
    """Weights that may differ inside a block."""

    weights: NDArray[np.float64]
    """How many times an epoch each sample of a group appears."""
    runs: NDArray[np.void]
    """A `RUN` for every sample, in order of block."""
    identity: int


@dataclass(frozen=True)
class OrderSettings:
    batch_size: int
    shuffle: bool = True
    seed: int = 0
    drop_last: bool = False
    weights: Mapping[str, float] = field(default_factory=dict)
    """How many times an epoch each sample of a scenario appears; 1 unless given."""
    world_size: int = 1
    window_bytes: int = 256 << 20

    def __post_init__(self) -> None:
        for name, lowest in (("batch_size", 1), ("seed", 0), ("world_size", 1), ("window_bytes", 1)):
            value = getattr(self, name)
            if not isinstance(value, int) or value < lowest:
                raise InputError(f"{name} is {value!r}; give a whole number of at least {lowest}.")


class Picks(NamedTuple):
    """One batch: for each sample, its block and its place there."""

    blocks: Indices
    places: Indices


class EpochOrder:
    """One rank's batches for one epoch. Every rank has as many."""

    def __init__(
        self, blocks: Sequence[Block], settings: OrderSettings, epoch: int, rank: int = 0, groups: Groups | None = None
    ) -> None:
        if not 0 <= rank < settings.world_size:
            raise InputError(f"rank is {rank}; with a world_size of {settings.world_size}, count from 0 to below it.")
        self._settings, self._epoch, self._rank = settings, epoch, rank
        self._sizes = np.array([block.samples for block in blocks], np.int64)
        self._runs = None if groups is None else groups.runs
        self._draws = np.zeros(0, np.int64) if groups is None else self._draw(groups)
        pieces = self._deal(blocks)
        total = int(_lengths(pieces).sum())
        self._batches = _batch_count(total, settings)
        first, stop = (total * edge // settings.world_size for edge in (rank, rank + 1))
        self._pieces = _between(pieces, first, stop)
        self._samples = self._batches * settings.batch_size if settings.drop_last else stop - first

        memory = np.array([block.memory for block in blocks], np.int64)[self._pieces["block"]]
        window_of_piece = (np.cumsum(memory) - memory) // settings.window_bytes
        self._window_pieces = np.append(np.unique(window_of_piece, return_index=True)[1], len(memory))
        self._window_samples = np.append(0, np.cumsum(_lengths(self._pieces)))[self._window_pieces].tolist()
        self._window = functools.lru_cache(maxsize=3)(self._shuffled_window)

    def __len__(self) -> int:
        return self._batches

    def batch(self, number: int) -> Picks:
        first, stop = self._edge(number), self._edge(number + 1)
        parts = []
        for window in self.windows_of(number):
            start = self._window_samples[window]
            parts.append(self._window(window)[:, max(first - start, 0) : stop - start])
        return Picks(*np.concatenate(parts, axis=1))

    def windows_of(self, batch: int) -> range:
        """The windows that a batch draws on: nearly always one."""
        starts = self._window_samples
        return range(bisect_right(starts, self._edge(batch)) - 1, bisect_right(starts, self._edge(batch + 1) - 1))

    def blocks_of(self, windows: range) -> list[int]:
        """In order of first use, so that early batches wait for no others. Windows past the last have none."""
        used = (self._window(window)[0] for window in windows if window < len(self._window_pieces) - 1)
        firsts = (each[np.sort(np.unique(each, return_index=True)[1])].tolist() for each in used)
        return list(dict.fromkeys(itertools.chain.from_iterable(firsts)))

    def _edge(self, batch: int) -> int:
        """How many samples come before a batch. A rank that is one sample short leaves one for its last batch."""
        if batch == self._batches:
            return self._samples
        return min(batch * self._settings.batch_size, self._samples - (self._batches - batch))

    def _draw(self, groups: Groups) -> Indices:
        """How many samples each run gives in this epoch. A group's total is the same in every epoch."""
        runs = groups.runs
        random, shuffle = self._random(_DRAW), self._settings.shuffle
        order = random.permutation(len(runs)) if shuffle else np.arange(len(runs))
        order = order[np.argsort(runs["group"][order], kind="stable")]
        group, sizes = runs["group"][order], runs["samples"][order]
        before = np.cumsum(sizes) - sizes
        before -= before[group.searchsorted(group)]
        totals = np.bincount(group, sizes)[group]
        rates = np.round(totals * groups.weights[group]) / totals
        # Always rounding at one half would never draw some short runs.
        offset = random.uniform(0.001, 0.999) if shuffle else 0.5
        draws = np.empty(len(runs), np.int64)
        draws[order] = np.floor((before + sizes) * rates + offset) - np.floor(before * rates + offset)
        return draws

    def _deal(self, blocks: Sequence[Block]) -> NDArray[np.void]:
        """All ranks' pieces in order, with each scenario spread evenly so that any window has the whole mix."""
        members: dict[str, list[int]] = {}
        for number, block in enumerate(blocks):
            members.setdefault(block.scenario, []).append(number)
        random = self._random(_DEAL)
        drawn = None if self._runs is None else np.bincount(self._runs["block"], self._draws, len(blocks))
        dealt, times = [np.zeros(0, _PIECE)], [np.zeros(0)]
        for scenario, numbers in members.items():
            ordered = random.permutation(numbers) if self._settings.shuffle else np.array(numbers)
            if drawn is None:
                pieces = _weighted(ordered, self._sizes[ordered], self._settings.weights.get(scenario, 1))
            else:
                pieces = _divided(ordered, self._sizes[ordered], drawn[ordered].astype(np.int64))
            dealt.append(pieces)
            spread = (np.arange(len(pieces)) + random.random(len(pieces))) / max(len(pieces), 1)
            times.append(spread if self._settings.shuffle else pieces["block"])
        return np.concatenate(dealt)[np.argsort(np.concatenate(times), kind="stable")]

    def _shuffled_window(self, window: int) -> Indices:
        """[2, samples]: blocks and places."""
        pieces = self._pieces[self._window_pieces[window] : self._window_pieces[window + 1]]
        places = np.concatenate([self._places(*piece) for piece in pieces.tolist()])
        picks = np.stack([np.repeat(pieces["block"], _lengths(pieces)), places])
        if not self._settings.shuffle:
            return picks
        return picks[:, self._random(_INSIDE_WINDOW, self._rank, window).permutation(len(places))]

    def _places(self, block: int, first: int, stop: int) -> Indices:
        if self._runs is not None:
            return self._drawn_places(block, self._runs)[first:stop]
        size = int(self._sizes[block])
        if not self._settings.shuffle or stop - first == size:
            return np.arange(first, stop)
        return self._random(_INSIDE_BLOCK, block).permutation(size)[first:stop]

    def _drawn_places(self, block: int, runs: NDArray[np.void]) -> Indices:
        """All that a block gives in this epoch. A sample's repeats are spread evenly through them."""
        own, random = slice(*runs["block"].searchsorted([block, block + 1])), self._random(_INSIDE_BLOCK, block)
        sizes, draws = runs["samples"][own], self._draws[own]
        run = np.repeat(np.arange(len(sizes)), sizes)
        turns = np.lexsort((random.random(len(run)), run)) if self._settings.shuffle else np.arange(len(run))
        copies = (draws // sizes)[run] + (turns - runs["first"][own][run] < (draws % sizes)[run])
        places = np.repeat(np.arange(len(run)), copies)
        times = np.arange(len(places)) - places.searchsorted(places)
        if self._settings.shuffle:
            times = (times + random.random(len(places))) / copies[places]
        return places[np.argsort(times, kind="stable")]

    def _random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self._settings.seed, self._epoch, *purpose])


def _weighted(blocks: Indices, sizes: Indices, weight: float) -> NDArray[np.void]:
    """Each block as many whole times as the weight says, then a share of each for the fraction that is left."""
    copies, fraction = divmod(weight, 1)
    shares = np.diff(np.round(np.cumsum(sizes) * fraction).astype(np.int64), prepend=0)
    pieces = np.zeros((int(copies) + 1) * len(blocks), _PIECE)
    pieces["block"] = np.tile(blocks, int(copies) + 1)
    pieces["stop"] = np.concatenate([*itertools.repeat(sizes, int(copies)), shares])
    return pieces[pieces["stop"] > 0]


def _divided(blocks: Indices, sizes: Indices, draws: Indices) -> NDArray[np.void]:
    """Each block's draws in pieces no larger than the block, so that a weight opens it no more often than it must."""
    counts = -(-draws // np.maximum(sizes, 1))
    at = np.repeat(np.arange(len(blocks)), counts)
    number = np.arange(len(at)) - at.searchsorted(at)
    pieces = np.zeros(len(at), _PIECE)
    pieces["block"] = blocks[at]
    pieces["first"], pieces["stop"] = (draws[at] * edge // counts[at] for edge in (number, number + 1))
    return pieces[np.argsort((number + (at + 0.5) / len(blocks)) / counts[at], kind="stable")]


def _lengths(pieces: NDArray[np.void]) -> Indices:
    lengths: Indices = pieces["stop"] - pieces["first"]
    return lengths


def _between(pieces: NDArray[np.void], first: int, stop: int) -> NDArray[np.void]:
    """The pieces cut down to the samples from `first` to `stop`."""
    ends = np.cumsum(_lengths(pieces))
    cut = pieces.copy()
    cut["first"] += np.maximum(first - (ends - _lengths(pieces)), 0)
    cut["stop"] -= np.maximum(ends - stop, 0)
    return cut[_lengths(cut) > 0]


def _batch_count(total: int, settings: OrderSettings) -> int:
    ranks, size = settings.world_size, settings.batch_size
    fewest = total // ranks
    count = fewest // size if settings.drop_last else min(-(-total // (ranks * size)), fewest)
    if count == 0:
        need = f"a full batch of {size}" if settings.drop_last else "a sample"
        raise InputError(
            f"An epoch of {total} samples cannot give each of {ranks} ranks {need}. Select more data, or use fewer "
            "ranks or smaller batches."
        )
    return count
