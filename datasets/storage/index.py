"""The index: every shard's summary in one file, so that opening a dataset does not read each commit record.

It only repeats what the commit records say. It also remembers them, so that a lost one is noticed.
"""

import json
from collections.abc import Mapping
from dataclasses import astuple
from typing import NamedTuple

import numpy as np
import xxhash
import zstandard
from numpy.typing import NDArray

from .commits import ShardSummary
from .files.faults import DamagedFileError
from .files.store import Store

SHARD_INDEX = "_meta/shards.index"
EPISODE_INDEX = "_meta/episodes.index"

EpisodeIds = Mapping[str, NDArray[np.int64]]
"""Each shard's episode ids, by the shard's digest."""


class Indexed(NamedTuple):
    summary: ShardSummary
    commit_bytes: int
    """A record of another size has been written anew since."""


def read_shard_index(store: Store) -> dict[str, Indexed]:
    rows = json.loads(_unpack(store, SHARD_INDEX))
    return {summary[0]: Indexed(ShardSummary(*summary), size) for summary, size in rows}


def write_shard_index(store: Store, shards: Mapping[str, Indexed]) -> None:
    rows = [(astuple(summary), size) for _, (summary, size) in sorted(shards.items())]
    _pack(store, SHARD_INDEX, json.dumps(rows, separators=(",", ":")).encode())


def read_episode_index(store: Store) -> EpisodeIds:
    data = _unpack(store, EPISODE_INDEX)
    header = data.index(b"\n")
    counts: dict[str, int] = json.loads(data[:header])
    ids = np.frombuffer(data, "<i8", offset=header + 1)
    return dict(zip(counts, np.split(ids, np.cumsum(list(counts.values()), dtype=np.int64)), strict=False))


def write_episode_index(store: Store, episodes: EpisodeIds) -> None:
    header = json.dumps({digest: len(ids) for digest, ids in episodes.items()}).encode()
    _pack(store, EPISODE_INDEX, b"".join([header, b"\n", *(ids.astype("<i8").tobytes() for ids in episodes.values())]))


def _pack(store: Store, key: str, data: bytes) -> None:
    packed = zstandard.compress(data, 1)
    store.write(key, packed + xxhash.xxh3_64_digest(packed))


def _unpack(store: Store, key: str) -> bytes:
    data = store.read(key)
    if xxhash.xxh3_64_digest(data[:-8]) != data[-8:]:
        raise DamagedFileError(store.uri, key, "does not match its checksum")
    return zstandard.decompress(data[:-8])
