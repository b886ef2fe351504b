"""What later stages derive from shards (corpora, the audit), committed and checked the way that shards are."""

import builtins
import contextlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Protocol, TypeVar

import xxhash

from .checksums import FileRecord, read_checked, read_sealed, record_bytes, seal
from .commits import shard_of
from .faults import DamagedFileError
from .parquet import CheckedParquet
from .store import Store
from .strays import PLANNED_SHARD, evict

OUTPUTS = "_meta/outputs"
WHOLE = "_whole"
"""Stands for a shard's name in the record of files that are about the whole dataset."""


class Origin(Protocol):
    """A shard, as far as its outputs care."""

    @property
    def name(self) -> str: ...

    @property
    def digest(self) -> str: ...


AnyShard = TypeVar("AnyShard", bound=Origin)


@dataclass(frozen=True)
class Part:
    """The files that one stage made from one shard, by their keys within the stage's folder."""

    store: Store
    files: Mapping[str, FileRecord]
    details: Mapping[str, Any]

    @property
    def bytes(self) -> int:
        return sum(file.size for file in self.files.values())

    def read(self, key: str) -> builtins.bytes:
        return read_checked(self.store, self.files[key]).tobytes()

    def parquet(self, key: str) -> CheckedParquet:
        return CheckedParquet(self.store, self.files[key])


@dataclass(frozen=True)
class Outputs:
    """One stage's outputs, which lie in the folder named `stage`.

    A record's name says which shard, which of its contents and which `version` of the stage it is for, so one listing
    tells what is up to date.
    """

    store: Store
    stage: str
    version: str = ""

    def write(self, shard: Origin | None, files: Mapping[str, bytes], details: Mapping[str, Any] | None = None) -> Part:
        """Store the files, then their record. With no shard, they are about the whole dataset."""
        records = {key: record_bytes(f"{self.stage}/{key}", data) for key, data in files.items()}
        document = {"files": {key: asdict(record) for key, record in records.items()}, "details": dict(details or {})}
        contents = {records[key].key: data for key, data in files.items()}
        self.store.write_all(contents | {self.record_key(shard): seal(document)})
        return Part(self.store, records, document["details"])

    def open(self, shard: Origin | None) -> Part:
        """Raises `MissingFileError` if the shard has no up-to-date part."""
        return read_part(self.store, self.record_key(shard))

    def missing(self, shards: Iterable[AnyShard]) -> list[AnyShard]:
        """The shards that have no up-to-date part."""
        present = set(self.record_keys())
        return [shard for shard in shards if self.record_key(shard) not in present]

    def prune(self, shards: Iterable[Origin]) -> None:
        """Delete every part but the up-to-date ones of these shards, and what killed writers left of others."""
        wanted = {self.record_key(shard) for shard in (None, *shards)}
        present = set(self.record_keys())
        kept = {shard_of(key) for key in present & wanted}
        self._delete(present - wanted, spare=kept)
        strays = self.stray_files()
        leftovers = {key for key in strays if PLANNED_SHARD.fullmatch(shard_of(key))}
        self.store.delete(*leftovers)
        evict(self.store, (key for key in strays if key not in leftovers))

    def discard(self, shards: Collection[str]) -> None:
        """Delete the parts of the shards with these names."""
        self._delete([key for key in self.record_keys() if shard_of(key) in shards])

    def any_details(self) -> Mapping[str, Any]:
        """The details of the first intact record, the whole dataset's if it can be read; otherwise nothing."""
        for key in sorted(self.record_keys(), key=lambda key: shard_of(key) != WHOLE):
            with contextlib.suppress(DamagedFileError):
                return read_part(self.store, key).details
        return {}

    def stray_files(self) -> list[str]:
        """Files in the stage's folder that are neither the whole dataset's nor named for a shard that has a record."""
        recorded = {shard_of(key) for key in self.record_keys()}
        whole: set[str] = set()
        with contextlib.suppress(DamagedFileError):
            whole = {file.key for file in self.open(None).files.values()}
        return [key for key in self.store.list(self.stage) if key not in whole and shard_of(key) not in recorded]

    def record_key(self, shard: Origin | None) -> str:
        if shard is None:
            return f"{self._records}/{WHOLE}.json"
        return (
            f"{self._records}/{shard.name}.{xxhash.xxh3_64_hexdigest(f'{shard.digest} {self.version}'.encode())}.json"
        )

    def record_keys(self) -> list[str]:
        return list(self.store.list(self._records))

    @property
    def _records(self) -> str:
        return f"{OUTPUTS}/{self.stage.replace('/', '.')}"

    def _delete(self, record_keys: Collection[str], spare: Collection[str] = ()) -> None:
        """Records go first, so that no reader finds one without its files."""
        names = {shard_of(key) for key in record_keys}.difference(spare)
        self.store.delete(*record_keys)
        if names:
            self.store.delete(*(key for key in self.store.list(self.stage) if shard_of(key) in names))


def read_part(store: Store, record_key: str) -> Part:
    document = read_sealed(store, record_key)
    return Part(store, {key: FileRecord(**file) for key, file in document["files"].items()}, document["details"])


def stages(store: Store) -> list[str]:
    """The stages that have committed anything."""
    folders = store.list(OUTPUTS, recursive=False)
    return [stage_of(folder) for folder in folders if store.list(folder, recursive=False)]


def stage_of(record_key: str) -> str:
    return record_key.split("/")[2].replace(".", "/", 1)
