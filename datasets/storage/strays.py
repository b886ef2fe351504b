"""Clears away files that no record covers, without losing any that may be somebody's own."""

import itertools
import re
from collections.abc import Iterable

from .store import Store

STRAYS = "_meta/strays"
PLANNED_SHARD = re.compile(r"[a-z0-9_]+-[0-9a-f]{10}-\d{8,}-\d+(x[0-9a-f]{8})?")
"""The name that a plan gives a shard."""

_OURS = re.compile(rf"_meta/.*|\w+/{PLANNED_SHARD.pattern}\.(parquet|frames)")


def evict(store: Store, keys: Iterable[str]) -> None:
    """Delete the files that only a writer of shards can have left. Any other is moved aside."""
    for key in keys:
        if not _OURS.fullmatch(key) and store.exists(key):
            _copy(store, key, _free_place(store, key))
        store.delete(key)


def _free_place(store: Store, key: str) -> str:
    places = (f"{STRAYS}/{key}" + f".{number}" * (number > 1) for number in itertools.count(1))
    return next(place for place in places if not store.exists(place))


def _copy(store: Store, key: str, place: str) -> None:
    if store.local_path:
        store.upload(place, store.local_path / key)
    else:
        store.write(place, store.read(key))
