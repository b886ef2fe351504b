"""How a shard ends: with a commit record, written last, that makes it part of the dataset; or set aside as failed."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from .checksums import FileRecord, open_record, read_sealed, seal
from .faults import DamagedFileError, redact
from .store import Store

COMMITS = "_meta/commits"
FRAMES = "frames"
SHARD_NAME = re.compile(r"[a-z0-9][a-z0-9_+-]{0,150}")


@dataclass(frozen=True)
class ShardLabel:
    """Which shard is being written: episodes `first` to `stop` of one entry."""

    name: str
    entry: str
    first: int
    stop: int
    details: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not SHARD_NAME.fullmatch(self.name):
            raise ValueError(f"A shard's name is made of a-z, 0-9, _, + and -, unlike {self.name!r}.")


@dataclass(frozen=True, slots=True)
class ShardSummary:
    """What is known of a shard without reading any of its files."""

    name: str
    entry: str
    scenario: str
    """Empty if its episodes are of several."""
    first: int
    stop: int
    episodes: int
    ticks: int
    segments: int
    frames: int
    """How many are stored."""
    bytes: int
    splits: Mapping[str, int]
    """Segments in each split that has episodes here."""
    digest: str
    """The sum of its episodes' digests."""


@dataclass(frozen=True)
class Commit:
    summary: ShardSummary
    files: Mapping[str, FileRecord]
    """By folder."""
    episode_ids: Sequence[int]
    rows: Mapping[str, Sequence[int]]
    """For each table but `maps`, how many rows each episode has."""
    rejections: Mapping[str, Mapping[str, int]]
    """Rejected attempts, by stratum and cause."""
    details: Mapping[str, Any]

    def with_files(self, files: Mapping[str, FileRecord]) -> "Commit":
        return replace(
            self, files=files, summary=replace(self.summary, bytes=sum(file.size for file in files.values()))
        )

    def to_bytes(self) -> bytes:
        files = {folder: asdict(self.files[folder]) for folder in sorted(self.files)}
        rows = dict(sorted(self.rows.items()))
        return seal(vars(self) | {"summary": asdict(self.summary), "files": files, "rows": rows})


def commit_key(shard: str) -> str:
    return f"{COMMITS}/{shard}.json"


def file_key(folder: str, shard: str) -> str:
    return f"{folder}/{shard}.{'frames' if folder == FRAMES else 'parquet'}"


def shard_of(key: str) -> str:
    """The shard that a commit record or a table's file is named for."""
    return key.rpartition("/")[2].partition(".")[0]


def read_commit(store: Store, shard: str, size: int | None = None) -> Commit:
    """Knowing the record's `size` saves a round trip."""
    key = commit_key(shard)
    try:
        document = open_record(store.read_range(key, 0, size or 0), store, key)
    except DamagedFileError:  # It may have grown since it was listed, as it does when frames are added.
        document = read_sealed(store, key)
    document.update(
        summary=ShardSummary(**document["summary"]),
        files={folder: FileRecord(**file) for folder, file in document["files"].items()},
    )
    commit = Commit(**document)
    if commit.summary.name != shard:
        raise DamagedFileError(store.uri, key, f"is the record of another shard, {commit.summary.name}")
    return commit


FAILURES = "_meta/failures"


@dataclass(frozen=True)
class Failure:
    shard: str
    entry: str
    error: str
    command: str
    attempts: int = 1


def set_aside(store: Store, failure: Failure) -> None:
    safe = replace(failure, error=redact(failure.error), command=redact(failure.command))
    store.write(_key(failure.shard), seal(asdict(safe), indent=1))


def failures(store: Store) -> list[Failure]:
    keys = (key for key in store.list(FAILURES) if key.endswith(".json"))
    stored = store.each(lambda key: Failure(**read_sealed(store, key)), keys)
    # People paste the command, so it is never taken from a dataset, which may be somebody else's or have moved.
    return [replace(failure, command=reproducing_command(store, failure.shard)) for failure in stored]


def reproducing_command(store: Store, shard: str) -> str:
    return shlex.join(["isoloom", "capture", store.uri, "--out", store.uri, "--shard", shard, "--workers", "0"])


def clear_failure(store: Store, *shards: str) -> None:
    store.delete(*map(_key, shards))


def _key(shard: str) -> str:
    return f"{FAILURES}/{shard}.json"
