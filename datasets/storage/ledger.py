"""Which shards a dataset has, and the driver's bookkeeping: indexing, removing, sweeping and finishing.

The index has every shard's summary in one file, so that opening a dataset does not read each commit record. It only
repeats what the records say. It also remembers them, so that a lost one is noticed.
"""

import contextlib
import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import astuple, replace
from typing import NamedTuple

import numpy as np
import xxhash
import zstandard
from numpy.typing import NDArray

from .commits import COMMITS, FAILURES, FRAMES, ShardSummary, commit_key, file_key, read_commit, shard_of
from .faults import DamagedFileError, MissingFileError
from .manifest import Manifest, read_manifest, write_manifest
from .outputs import Outputs, stages
from .schemas import stored_tables
from .store import Store
from .strays import evict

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


REPLACEMENT = "_meta/replacement"
"""A dataset of its own, in which entries are recorded before they take the place of others."""


class Ledger(NamedTuple):
    """The commit records at one moment."""

    shards: dict[str, Indexed]
    damaged: dict[str, DamagedFileError]
    """Records that are there but cannot be read, or that the index knows and are gone."""
    remembered: dict[str, Indexed]
    """What the index held."""

    def current(self) -> list[Indexed]:
        """In order, without those that a longer shard has superseded.

        `NAME+START-STOP` is a part of the shard `NAME`, stored while that was being played. `NAME` supersedes it.
        """
        wanted = [shard for name, shard in self.shards.items() if name.rpartition("+")[0] not in self.shards]
        ranked = sorted(wanted, key=lambda shard: _rank(shard.summary))
        return list({_place(shard.summary): shard for shard in ranked}.values())


def read_ledger(store: Store, trust_index: bool = True) -> Ledger:
    # The index is read first: it gains a shard after the commit, so a record that it knows is in any later listing.
    remembered = _remembered(store)
    listed = {shard_of(key): size for key, size in store.list(COMMITS).items() if key == commit_key(shard_of(key))}
    known = remembered if trust_index else {}
    shards = {name: shard for name, shard in known.items() if listed.get(name) == shard.commit_bytes}
    damaged: dict[str, DamagedFileError] = {}

    def read(name: str) -> None:
        try:
            shards[name] = Indexed(read_commit(store, name, listed[name]).summary, listed[name])
        except MissingFileError:
            del listed[name]
        except DamagedFileError as error:
            damaged[name] = error

    list(store.each(read, sorted(listed.keys() - shards.keys())))
    if lost := remembered.keys() - listed.keys():
        # A shard leaves the index before its record goes, so one that was removed meanwhile is forgotten by now.
        damaged |= {name: MissingFileError(store.uri, commit_key(name)) for name in lost & _remembered(store).keys()}
    return Ledger(dict(sorted(shards.items())), damaged, remembered)


def committed_shards(store: Store) -> dict[str, ShardSummary]:
    """Every shard with an intact commit record, superseded or not."""
    return {name: shard.summary for name, shard in read_ledger(store).shards.items()}


def episode_ids(store: Store, shards: Iterable[Indexed]) -> EpisodeIds:
    """From the index, and from the commit records of the shards that are newer than it."""
    known: EpisodeIds = {}
    with contextlib.suppress(DamagedFileError):
        known = read_episode_index(store)

    def read(shard: Indexed) -> tuple[str, NDArray[np.int64]]:
        commit = read_commit(store, shard.summary.name, shard.commit_bytes)
        return shard.summary.digest, np.array(commit.episode_ids, np.int64)

    wanted = {shard.summary.digest: shard for shard in shards}
    known = {**known, **dict(store.each(read, (wanted[digest] for digest in wanted.keys() - known.keys())))}
    return {digest: known[digest] for digest in wanted}


def write_index(store: Store, ledger: Ledger | None = None) -> None:
    ledger = ledger or read_ledger(store)
    lost = {name: shard for name, shard in ledger.remembered.items() if name in ledger.damaged}
    write_episode_index(store, episode_ids(store, ledger.shards.values()))
    write_shard_index(store, {**lost, **ledger.shards})


@contextlib.contextmanager
def rewriting(store: Store, names: Collection[str]) -> Iterator[None]:
    """While these shards' records are written anew, maybe at the same size, the index does not vouch for them."""
    known = _remembered(store)
    write_shard_index(store, known | {name: known[name]._replace(commit_bytes=-1) for name in names if name in known})
    yield
    write_index(store)


def remove_shards(store: Store, names: Iterable[str]) -> None:
    """Delete shards, with all that was derived from them. The dataset is incomplete until the next `finish`."""
    doomed = set(names)
    if not doomed:
        return
    manifest = _set_complete(store, read_manifest(store), False)
    write_shard_index(store, {name: shard for name, shard in _remembered(store).items() if name not in doomed})
    store.delete(*map(commit_key, doomed))
    store.delete(*(file_key(folder, name) for name in doomed for folder in shard_folders(manifest)))
    for stage in stages(store):
        Outputs(store, stage).discard(doomed)


def finish(store: Store, complete: bool) -> Manifest:
    """End a run: drop superseded shards and leftovers, write the index, and say whether anything is missing."""
    ledger = read_ledger(store)
    current = {shard.summary.name for shard in ledger.current()}
    # Where the caller has all that it planned, a damaged record is of a shard that is no longer wanted.
    if doomed := (ledger.shards.keys() - current) | (ledger.damaged.keys() if complete else set()):
        remove_shards(store, doomed)
        ledger = read_ledger(store)
    manifest = read_manifest(store)
    _sweep(store, manifest, ledger)
    store.delete(*(key for key in store.list(FAILURES) if complete or shard_of(key) in current))
    write_index(store, ledger)
    return _set_complete(store, manifest, complete)


def shard_folders(manifest: Manifest) -> list[str]:
    return [*stored_tables(manifest.spec), FRAMES]


def stray_files(store: Store, manifest: Manifest, ledger: Ledger) -> list[str]:
    """Files in the table folders that no commit record covers."""
    assets = {file.key for file in manifest.assets}

    def is_covered(folder: str, key: str) -> bool:
        name = shard_of(key)
        if not _is_in_place(folder, key) or name not in ledger.shards:
            return key in assets or name in ledger.damaged
        return folder not in (FRAMES, "views") or ledger.shards[name].summary.frames > 0 or _lists(store, name, folder)

    return [key for folder in shard_folders(manifest) for key in store.list(folder) if not is_covered(folder, key)]


def _lists(store: Store, shard: str, folder: str) -> bool:
    try:
        return folder in read_commit(store, shard).files
    except DamagedFileError:
        return True


def shards_cut_short(store: Store, manifest: Manifest, shards: Mapping[str, ShardSummary]) -> set[str]:
    """Those with a file that is gone or has another size. Only listings are read, unless one disagrees."""
    listed: Counter[str] = Counter()
    for folder in shard_folders(manifest):
        listed.update({shard_of(key): size for key, size in store.list(folder).items() if _is_in_place(folder, key)})
    return {
        name
        for name, summary in shards.items()
        if listed[name] != summary.bytes
        and any(store.size(file.key) != file.size for file in read_commit(store, name).files.values())
    }


def _is_in_place(folder: str, key: str) -> bool:
    return key == file_key(folder, shard_of(key))


def _sweep(store: Store, manifest: Manifest, ledger: Ledger) -> None:
    """Delete what killed writers left, so that a plain glob sees committed rows only. No writer may be running."""
    evict(store, stray_files(store, manifest, ledger))
    store.clear_scratch()


def _set_complete(store: Store, manifest: Manifest, complete: bool) -> Manifest:
    if manifest.complete != complete:
        write_manifest(store, manifest := replace(manifest, complete=complete))
    return manifest


def _remembered(store: Store) -> dict[str, Indexed]:
    try:
        return read_shard_index(store)
    except DamagedFileError:  # The commit records say the same, more slowly. `verify` names it.
        return {}


def _place(shard: ShardSummary) -> tuple[str, int, str]:
    return shard.entry, shard.first, shard.name.partition("+")[2].partition("-")[0]


def _rank(shard: ShardSummary) -> tuple[str, int, str, int, int, int]:
    return *_place(shard), shard.segments, shard.stop, shard.ticks
