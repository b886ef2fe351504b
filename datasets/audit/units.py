"""Splits a dataset into units of work by the files that are there, whatever its commits say."""

import re
from collections import defaultdict
from dataclasses import dataclass

from ...engine_bridge.seeds import stable_id
from ..reader import Dataset
from ..storage.commits import COMMITS, FRAMES, SHARD_NAME, file_key, shard_of
from ..storage.schemas import stored_tables

ASSETS = "(assets)"
"""The unit of the map pool, and of the files that belong with no file of `episodes/`."""

_SHARD_FILE = re.compile(rf"\w+/{SHARD_NAME.pattern}\.(parquet|frames)")


@dataclass(frozen=True)
class Unit:
    """One shard's files, or files of one name that someone put beside them."""

    name: str
    committed: bool
    sizes: dict[str, int]
    """Its own files, by key."""
    loose: tuple[str, ...]
    """Files of no unit, which may hold more rows of its episodes."""
    digest: str
    """Changes whenever one of these files does."""


def list_units(dataset: Dataset) -> list[Unit]:
    commits = {shard_of(key): stamp for key, stamp in dataset.store.stamps(COMMITS).items()}
    if not dataset.complete:  # A capture may be at work: keep to the shards that were current at the opening.
        commits = {shard.name: commits[shard.name] for shard in dataset.shards if shard.name in commits}
    files = _files_by_unit(dataset, set(commits))
    assets = {file.key for file in dataset.manifest.assets}
    loose = {key: stamp for key, stamp in files[ASSETS].items() if key not in assets and not key.startswith("maps/")}
    return [
        Unit(
            name,
            committed=name in commits,
            sizes={key: size for key, (size, _) in files[name].items()},
            loose=() if name == ASSETS else tuple(loose),
            digest=str(stable_id(files[name], loose, commits.get(name))),
        )
        for name in sorted({*files, *commits})
    ]


def _files_by_unit(dataset: Dataset, committed: set[str]) -> dict[str, dict[str, tuple[int, str]]]:
    found: dict[str, tuple[int, str]] = {}
    for folder in (*stored_tables(dataset.spec), FRAMES):
        found |= dataset.store.stamps(folder)
    assets = {file.key for file in dataset.manifest.assets}
    units: dict[str, dict[str, tuple[int, str]]] = defaultdict(dict)
    for key, stamp in found.items():
        name = shard_of(key)
        if key in assets:
            units[ASSETS][key] = stamp
        elif name in committed:
            units[name][key] = stamp
        elif key.endswith((".parquet", ".frames")) and not _being_written(dataset, key):
            units[name if file_key("episodes", name) in found else ASSETS][key] = stamp
    return units


def _being_written(dataset: Dataset, key: str) -> bool:
    """Until a dataset is complete, a shard's files may be there before its commit."""
    return not dataset.manifest.complete and _SHARD_FILE.fullmatch(key) is not None
