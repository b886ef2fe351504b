"""Checks and mends what belongs to no shard, and lists the per-shard checks that remain."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ...engine_bridge.errors import InputError
from ...engine_bridge.registry import recorded_engine
from ..backfill import store_frames
from ..reader import open_unlisted
from ..storage.checksums import check_file, is_sealed, read_sealed
from ..storage.commits import FAILURES, file_key, shard_of
from ..storage.creation import remake_assets
from ..storage.faults import DamagedFileError
from ..storage.ledger import (
    EPISODE_INDEX,
    SHARD_INDEX,
    Indexed,
    Ledger,
    episode_ids,
    read_episode_index,
    read_ledger,
    read_shard_index,
    stray_files,
    write_index,
)
from ..storage.manifest import MANIFEST, MANIFEST_COPY, Manifest, read_manifest, write_manifest
from ..storage.outputs import OUTPUTS, WHOLE, read_part, stage_of
from ..storage.store import Store
from ..storage.strays import evict

Kind: TypeAlias = Literal["manifest", "asset", "bookkeeping", "rows", "frames", "output", "stray"]
"""What is damaged, which decides how it is mended."""


@dataclass(frozen=True, order=True)
class Problem:
    file: str
    problem: str
    kind: Kind
    shard: str = ""
    record: str = ""
    """For a derived output, the record that committed it."""


class Problems(list[Problem]):
    @contextlib.contextmanager
    def noting(self, kind: Kind, shard: str = "", record: str = "") -> Iterator[None]:
        """Turn the damage that a block runs into, if any, into a problem."""
        try:
            yield
        except DamagedFileError as error:
            self.append(Problem(error.key, error.problem, kind, shard, record))


AUDIT_FOLDERS = ("audit", "_meta/audit", "_meta/situations", "_meta/thumbnails")
_DERIVED_FOLDERS = ("corpora", "preview", *AUDIT_FOLDERS)


class ShardTask(NamedTuple):
    shard: Indexed
    output_records: list[str]


@dataclass(frozen=True)
class Survey:
    manifest: Manifest
    ledger: Ledger
    problems: Problems
    tasks: list[ShardTask]


def survey(store: Store) -> Survey:
    problems = Problems()
    manifest = _intact_manifest(store, problems)
    for file in manifest.assets:
        with problems.noting("asset"):
            check_file(store, file)
    _check_bookkeeping(store, manifest, problems)
    ledger = read_ledger(store)
    problems += [Problem(error.key, error.problem, "rows", name) for name, error in ledger.damaged.items()]
    records = defaultdict(list)
    for key in store.list(OUTPUTS):
        records[shard_of(key)].append(key)
    whole = check_outputs(store, records[WHOLE], problems)
    check_outputs(store, [record for name in ledger.damaged for record in records[name]], problems)
    # While a capture is unfinished, files with no record are work in progress, which readers do not see.
    if manifest.complete:
        problems += [
            Problem(key, "is covered by no commit record", "stray") for key in stray_files(store, manifest, ledger)
        ]
        problems += _unrecorded_outputs(store, records, whole, problems)
    problems += _doubled_episodes(store, ledger)
    return Survey(manifest, ledger, problems, [ShardTask(one, records[one.summary.name]) for one in ledger.current()])


def check_outputs(store: Store, records: list[str], problems: Problems) -> set[str]:
    """Check the files of these output records, and return their keys."""
    keys = set()
    for record in records:
        with problems.noting("output", record=record):
            for file in read_part(store, record).files.values():
                keys.add(file.key)
                with problems.noting("output", record=record):
                    check_file(store, file)
    return keys


def _intact_manifest(store: Store, problems: Problems) -> Manifest:
    intact = []
    for key in (MANIFEST, MANIFEST_COPY):
        with problems.noting("manifest"):
            try:
                intact.append(read_manifest(store, key))
            except InputError as error:
                if not (store.exists(MANIFEST_COPY) and store.exists(key)) or is_sealed(store.read(key)):
                    raise
                raise DamagedFileError(store.uri, key, f"does not match its checksum, and by it {error}") from None
    if not intact:
        raise InputError(
            f"Both {MANIFEST} and its copy {MANIFEST_COPY} are damaged in {store.uri}, so nothing says what the "
            "dataset is. Restore one from a backup, or record into a new folder."
        )
    return intact[0]


def _check_bookkeeping(store: Store, manifest: Manifest, problems: Problems) -> None:
    for key, read in ((SHARD_INDEX, read_shard_index), (EPISODE_INDEX, read_episode_index)):
        if manifest.complete or store.exists(key):
            with problems.noting("bookkeeping"):
                read(store)
    for key in store.list(FAILURES):
        with problems.noting("bookkeeping"):
            read_sealed(store, key)


def _unrecorded_outputs(store: Store, records: dict[str, list[str]], whole: set[str], known: Problems) -> list[Problem]:
    """Derived files whose record is gone."""
    unreadable = tuple(f"{stage_of(each.file)}/" for each in known if each.file == each.record)

    def is_covered(key: str) -> bool:
        stages = tuple(f"{stage_of(record)}/" for record in records.get(shard_of(key), ()))
        return key in whole or key.startswith(stages + unreadable)

    return [
        Problem(key, f"is covered by no record in {OUTPUTS}", "output")
        for folder in _DERIVED_FOLDERS
        for key in store.list(folder)
        if not is_covered(key)
    ]


def _doubled_episodes(store: Store, ledger: Ledger) -> list[Problem]:
    shards = ledger.current()
    try:
        by_digest = episode_ids(store, shards)
    except DamagedFileError:  # Its shard's own check names the record.
        return []
    ids = [by_digest[shard.summary.digest] for shard in shards]
    every = np.concatenate([np.empty(0, np.int64), *ids])
    order = np.argsort(every)
    pairs = np.flatnonzero(np.diff(every[order]) == 0)
    owners = np.repeat(np.arange(len(ids)), list(map(len, ids)))[order[np.append(pairs, pairs + 1)]]
    names = [shards[owner].summary.name for owner in np.unique(owners).tolist()]
    return [
        Problem(file_key("episodes", name), "has episodes that another shard has too", "rows", name) for name in names
    ]


def mend_foundation(store: Store, manifest: Manifest, problems: Sequence[Problem]) -> None:
    """Restore the manifest from its twin and the assets from the engine, and clear out what does not belong."""
    kinds = {problem.kind for problem in problems}
    if "manifest" in kinds:
        write_manifest(store, manifest)
    if "asset" in kinds:
        keys = {problem.file for problem in problems if problem.kind == "asset"}
        remake_assets(store, recorded_engine(manifest.spec, manifest.engine_options), manifest, keys)
    if "bookkeeping" in kinds:
        store.delete(*(problem.file for problem in problems if problem.kind == "bookkeeping"))
        write_index(store, read_ledger(store, trust_index=False))
    evict(store, [problem.file for problem in problems if problem.kind == "stray"])


def redraw_frames(store: Store, shard: str) -> None:
    store_frames(open_unlisted(store).shard(shard), again=True)
