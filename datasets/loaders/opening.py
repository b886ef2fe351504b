"""Opens the datasets that a loader draws on, checks that they go together, and finds the samples that they share.

Two with one seed share episodes, and so do a dataset and its grown copy. An episode's id follows from its seed, so
equal ids only say where to look. The rows decide.
"""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.protocol import Size
from ...engine_bridge.records import Rows
from ..reader import Dataset, Episode, open_dataset
from ..reading.episode import Shard, true_or_false
from ..reading.game import art_of, differences, other_codes, widest, world_of
from ..reading.selection import Names, name_list
from .order import Block, Indices

Location: TypeAlias = str | os.PathLike[str] | Dataset
Data: TypeAlias = Location | Iterable[Location]


def open_all(data: Data, allow_mismatch: bool) -> list[Dataset]:
    true_or_false("allow_mismatch", allow_mismatch)
    locations = list(data) if isinstance(data, Iterable) and not isinstance(data, str | bytes) else [data]
    if not locations:
        raise InputError("Give at least one dataset.")
    datasets = [each if isinstance(each, Dataset) else open_dataset(each) for each in locations]
    first = datasets[widest([each.manifest for each in datasets])]
    for other in datasets:
        if _tables(other) != _tables(first) or other_codes(other.manifest, first.manifest):
            raise InputError(
                f"{first.store.uri} and {other.store.uri} have different tables or vocabularies, so one code would "
                "mean two things. Load them apart."
            )
        worlds = world_of(first.manifest, other.manifest), world_of(other.manifest, first.manifest)
        if not allow_mismatch and (found := differences(*worlds)):
            raise InputError(
                f"{first.store.uri} and {other.store.uri} have different rules, art or maps ({found}). Load them "
                "apart, or pass allow_mismatch=True and tell their samples apart by `dataset`."
            )
    return datasets


def with_scenarios(datasets: Sequence[Dataset], scenario: Names) -> list[tuple[int, list[str] | None]]:
    """The number of each dataset that has any of these scenarios or entries, and which. Only one need have each."""
    wanted = name_list("scenario", scenario)
    if wanted is None:
        return [(number, None) for number in range(len(datasets))]
    known = [
        {name for shard in each.shards for name in (shard.summary.entry, shard.summary.scenario)} for each in datasets
    ]
    # A shard of several scenarios names none of them, so its dataset may have any.
    found = [[name for name in wanted if name in names or "" in names] for names in known]
    for name in sorted(set(wanted).difference(*found)):
        raise unknown_name("scenario", name, set[str]().union(*known))
    return [(number, names) for number, names in enumerate(found) if names]


def common_size(datasets: Sequence[Dataset], size: Size | None) -> Size:
    sizes = {dataset.frame_size(size) for dataset in datasets}
    if len(sizes) > 1:
        raise InputError(f"These datasets have the resolutions {sorted(sizes)}. Give one `size` for them all.")
    return sizes.pop()


def _tables(dataset: Dataset) -> object:
    return [table.dtype for table in dataset.spec.tables]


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
