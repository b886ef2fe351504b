"""Reads a dataset, with neither torch nor Ray.

dataset = open_dataset("data")
for segment in dataset.segments(scenario="wall_push", split="train"):
    clip = segment.clip()
"""

import os

from .reading.clips import Clip
from .reading.dataset import Dataset
from .reading.episode import Episode, Segment
from .reading.source import CACHE_BYTES, Source
from .storage.files.faults import DamagedFileError
from .storage.files.store import Store
from .storage.manifest import read_manifest

__all__ = ["Clip", "DamagedFileError", "Dataset", "Episode", "Segment", "open_dataset"]


def open_dataset(
    location: str | os.PathLike[str] | Store,
    *,
    cache_bytes: int = CACHE_BYTES,
    list_shards: bool = True,
    skip_damaged: bool = False,
) -> Dataset:
    """Open the dataset at a path or URI. Each process keeps up to `cache_bytes` of what it has read.

    A worker that is told which shards to read can skip listing them. With `skip_damaged`, a shard whose commit
    record is damaged is left out rather than refused.
    """
    store = location if isinstance(location, Store) else Store(location)
    dataset = Dataset(Source(store, read_manifest(store), cache_bytes), skip_damaged)
    if list_shards:
        _ = dataset.shards
    return dataset
