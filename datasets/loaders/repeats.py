"""Finds the samples that several datasets share, as do two with one seed, or a dataset and its grown copy.

An episode's id follows from its seed, so equal ids only say where to look. The rows decide.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.records import Rows
from ..reader import Dataset, Episode
from ..reading.episode import Shard
from ..reading.game import art_of
from .order import Block, Indices

ANY_PLAYER = -1
"""For a sample that is no one player's view."""


def first_copies(
    datasets: Sequence[Dataset],
    blocks: Sequence[Block],
    shards: Sequence[Shard],
    spans: Callable[[int], Indices],
    shows_art: bool,
) -> dict[int, Indices]:
    """For each block that repeats samples of an earlier dataset, the places of its other samples.

    `shards` has each block's shard. `spans(block)` is [samples, 4]: the episode's id, the player, and the first and
    last state that a sample depends on. It is asked only of shards that have some episodes in common but are not equal.
    """
    if len(datasets) == 1:
        return {}
    arts = [str(art_of(dataset.manifest)) if shows_art else "" for dataset in datasets]
    members: defaultdict[tuple[int, Shard], list[int]] = defaultdict(list)
    for number, (block, shard) in enumerate(zip(blocks, shards, strict=True)):
        members[block.dataset, shard].append(number)

    kept: dict[int, Indices] = {}
    distinct: dict[object, tuple[int, Shard]] = {}
    for (dataset, shard), numbers in members.items():
        content = arts[dataset], shard.summary.digest, *(blocks[number].samples for number in numbers)
        if distinct.setdefault(content, (dataset, shard))[0] != dataset:
            kept |= dict.fromkeys(numbers, np.zeros(0, np.int64))

    ids = {shard: found for dataset in datasets for shard, found in dataset.episode_ids().items()}
    values, counts = np.unique(np.concatenate([ids[shard] for _, shard in distinct.values()]), return_counts=True)
    shared = set(values[counts > 1].tolist())
    seen: defaultdict[tuple[str, int], list[tuple[Shard, Indices]]] = defaultdict(list)
    for dataset, shard in distinct.values():
        for number in [] if shared.isdisjoint(ids[shard].tolist()) else members[dataset, shard]:
            episode_ids, players, firsts, lasts = spans(number).astype(np.int64).T
            starts, is_new = players << 32 | firsts, np.ones(len(firsts), np.bool_)
            for episode_id in shared.intersection(episode_ids.tolist()):
                rows, copies = episode_ids == episode_id, seen[arts[dataset], episode_id]
                for other, its_starts in copies:
                    agreed = _states_alike(shard.episode(episode_id), other.episode(episode_id))
                    is_new[rows] &= ~(np.isin(starts[rows], its_starts) & (lasts[rows] < agreed))
                copies.append((shard, starts[rows]))
            if not is_new.all():
                kept[number] = np.flatnonzero(is_new)
    return kept


def _states_alike(one: Episode, other: Episode) -> float:
    """For how many states two episodes agree, with all that leads to them. One may be the other, played for longer."""
    for map_id in set(one.map_ids) & set(other.map_ids):
        if not np.array_equal(one.shard.map(map_id).cells, other.shard.map(map_id).cells):
            return 0
    return min(
        _first_differing_tick(one.rows(table.name), other.rows(table.name)) + (not table.is_state)
        for table in one.shard.source.manifest.spec.tables
    )


def _first_differing_tick(one: Rows, other: Rows) -> float:
    common = min(len(one), len(other))
    differs: NDArray[np.bool_] = one[:common].view(np.uint8) != other[:common].view(np.uint8)
    row = int(differs.argmax()) // one.itemsize if differs.any() else common
    return min((int(rows["tick"][row]) for rows in (one, other) if row < len(rows)), default=math.inf)
