"""Reads a dataset, with neither torch nor Ray.

dataset = open_dataset("data")
for segment in dataset.segments(scenario="wall_push", split="train"):
    clip = segment.clip()
"""

import os
from typing import TypeAlias

from ..engine_bridge.errors import InputError
from .reading.dataset import Dataset
from .reading.episode import Clip, Episode, Segment, whole_number
from .reading.source import CACHE_BYTES, Source
from .storage.faults import DamagedFileError
from .storage.manifest import read_manifest
from .storage.store import Store

__all__ = ["Clip", "DamagedFileError", "Dataset", "Episode", "Segment", "open_dataset"]

Location: TypeAlias = str | os.PathLike[str] | Store


def open_dataset(location: Location, *, cache_bytes: int = CACHE_BYTES) -> Dataset:
    """Open the dataset at a path or URI. Each process keeps up to `cache_bytes` of rows, and the maps."""
    return _listed(open_unlisted(location, cache_bytes=cache_bytes))


def open_unlisted(location: Location, *, cache_bytes: int = CACHE_BYTES) -> Dataset:
    """For a worker that is told which shards to read, and so need not list them."""
    return Dataset(_source(location, cache_bytes))


def open_despite_damage(location: Location) -> Dataset:
    """A shard whose commit record is damaged is left out rather than refused."""
    return _listed(Dataset(_source(location, CACHE_BYTES), skip_damaged=True))


def _source(location: Location, cache_bytes: int) -> Source:
    if not isinstance(location, str | os.PathLike | Store):
        raise InputError(f"Give a dataset's folder or URI, not {location!r}.")
    cache_bytes = whole_number("cache_bytes", cache_bytes, 0)
    store = location if isinstance(location, Store) else Store(location)
    return Source(store, read_manifest(store), cache_bytes)


def _listed(dataset: Dataset) -> Dataset:
    _ = dataset.shards
    return dataset
