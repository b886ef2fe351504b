"""What datasets must agree on to be merged: one world, one frame mode for each entry, and one split for each map."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import xxhash

from ...engine_bridge.added_rows import ADDED_SHEET
from ...engine_bridge.errors import InputError
from ...engine_bridge.records import MapRecord
from ...scenarios.episodes import SHARED
from ..reading.dataset import Dataset
from ..reading.episode import Shard
from ..reading.game import differences, other_codes, widest, world_of
from ..storage.fingerprint import map_digest


def in_one_world(datasets: Sequence[Dataset]) -> list[Dataset]:
    """The datasets, led by the one whose world the merge has: the first of those that add the most rows."""
    others = list(datasets)
    first = others.pop(widest([each.manifest for each in datasets]))
    for other in others:
        both = f"{first.store.uri} and {other.store.uri}"
        if found := next(filter(None, map(differences, _world(first, other), _world(other, first))), ""):
            raise InputError(
                f"{both} are of different worlds ({found}). A dataset is of one world, so record them with the same "
                "settings."
            )
        if enum := other_codes(other.manifest, first.manifest):
            raise InputError(
                f"{both} are of different worlds (vocabulary.{enum}: one code would mean two things). Record the "
                "entries of one in a recipe that `extends` the other."
            )
    return [first, *others]


def _world(dataset: Dataset, beside: Dataset) -> Iterator[Mapping[str, Any]]:
    """Without what only one of the two adds. Causes first: another engine or other maps differ in much else too."""
    manifest, spec, options = dataset.manifest, dataset.spec, dataset.manifest.engine_options
    yield {"engine": spec.name}
    parts = options.imported.parts if options.imported else {}
    credits, theirs = manifest.credits, beside.manifest.credits
    # The art of more rows may come with more credits.
    more_rows = len(manifest.added_art) - len(beside.manifest.added_art)
    yield {key: parts[key] for key in parts if not (key.startswith(ADDED_SHEET) or (more_rows and "credits" in key))}
    yield world_of(manifest, beside.manifest) | {
        "resolution": "x".join(map(str, manifest.resolution)),
        "generated_maps": list(options.generated_maps),
        "credits": [credit.work for credit in credits if more_rows <= 0 or credit in theirs],
        "tick_rate": spec.tick_rate,
        "tables": {table.name: _short(table.dtype) for table in (*spec.tables, spec.map_cells) if table},
    }


def _short(value: object) -> str:
    return xxhash.xxh32_hexdigest(str(value).encode())


def frame_modes(datasets: Sequence[Dataset]) -> dict[str, str]:
    """By entry. One with no segments has none."""
    modes: dict[str, tuple[str, str]] = {}
    for dataset in datasets:
        for shard in (shard for shard in dataset.shards if shard.summary.segments):
            mode, where = modes.setdefault(shard.summary.entry, (shard.frame_mode, dataset.store.uri))
            if mode != shard.frame_mode:
                raise InputError(
                    f'The entry {shard.summary.entry!r} has frames = "{mode}" in {where} and "{shard.frame_mode}" in '
                    f"{dataset.store.uri}. Add frames where there are fewer: isoloom run DATA --out DATA --frames MODE"
                )
    return {entry: mode for entry, (mode, _) in modes.items()}


def pooled_maps(datasets: Sequence[Dataset]) -> list[list[MapRecord]]:
    """Each dataset's pool. Those that are equal are one list."""
    pools: dict[str, list[MapRecord]] = {}
    seen: dict[int, tuple[str, Dataset]] = {}
    for dataset in datasets:
        if dataset.manifest.maps_digest in pools:
            continue
        pools[dataset.manifest.maps_digest] = pool = list(dataset.pooled_maps())
        for level in pool:
            digest, first = seen.setdefault(level.map_id, (own := map_digest(level), dataset))
            if digest != own:
                sizes = ({"map_pool": each.manifest.engine_options.map_pool} for each in (first, dataset))
                raise InputError(
                    f"{first.store.uri} and {dataset.store.uri} have different maps under one id "
                    f"({differences(*sizes) or f'map {level.map_id}'}). Record one of them with another --seed."
                )
    return [pools[dataset.manifest.maps_digest] for dataset in datasets]


class MapUse(NamedTuple):
    dataset: int
    split: str
    map_id: int
    cells: str | None
    """A hash of them; None for a pooled map, until the pool is asked."""
    scenario: str = ""
    shape: tuple[int, ...] = ()
    declared: frozenset[str] = frozenset()
    """The `fixed_map_split` of the entry that drew it."""


def map_uses(shard: Shard, dataset: int) -> set[MapUse]:
    entry, own = shard.source.manifest.entry(shard.summary.entry), {level.map_id: level for level in shard.maps()}
    declared = frozenset(plan["fixed_map_split"] for plan in (entry.plans if entry else ()))
    return {
        MapUse(dataset, episode.split, map_id, _cells(level), episode.scenario, level.cells.shape, declared)
        if (level := own.get(map_id))
        else MapUse(dataset, episode.split, map_id, None)
        for episode in shard.episodes()
        for map_id in episode.map_ids
    }


def require_no_leak(datasets: Sequence[Dataset], pools: Sequence[list[MapRecord]], uses: Iterable[MapUse]) -> None:
    """Refuse a map that the merge would put in several splits, unless it is so in one input, or declared in all."""
    hashes = {level.map_id: _cells(level) for pool in pools for level in pool}
    listed = [MapUse(number, level.split, level.map_id, None) for number, pool in enumerate(pools) for level in pool]
    by_cells: defaultdict[object, list[MapUse]] = defaultdict(list)
    # A scenario may dress its drawing differently each time, so its cells alone do not give it away.
    by_drawing: defaultdict[object, list[MapUse]] = defaultdict(list)
    for use in (*listed, *uses):
        by_cells[use.cells or hashes.get(use.map_id) or use.map_id].append(use)
        if use.declared:
            by_drawing[use.scenario, use.shape].append(use)
    for alike in by_drawing.values():
        if len({use.declared for use in alike}) > 1:
            _refuse_new_splits(datasets, alike)
    for alike in by_cells.values():
        if {use.declared for use in alike} != {frozenset([SHARED])}:
            _refuse_new_splits(datasets, alike)


def _refuse_new_splits(datasets: Sequence[Dataset], alike: Sequence[MapUse]) -> None:
    splits: defaultdict[int, set[str]] = defaultdict(set)
    for use in alike:
        splits[use.dataset].add(use.split)
    if set[str]().union(*splits.values()) in splits.values():
        return
    drawn = sorted({use.scenario for use in alike if use.declared})
    what = f"The map that {drawn[0]} draws" if drawn else f"Map {min(use.map_id for use in alike)}"
    fix = "Record them with the same `fixed_map_split`, or leave" if drawn else "Leave"
    raise InputError(
        f"{what} is in {_places(datasets, splits)}, so a model would be tested on ground that it has seen. {fix} "
        "those episodes out of one with `isoloom subset`."
    )


def _places(datasets: Sequence[Dataset], splits: Mapping[int, set[str]]) -> str:
    each = (f"{' and '.join(sorted(splits[number]))} of {datasets[number].store.uri}" for number in sorted(splits))
    return ", and in ".join(each)


def _cells(level: MapRecord) -> str:
    return f"{level.cells.shape} {xxhash.xxh3_128_hexdigest(level.cells.tobytes())}"
