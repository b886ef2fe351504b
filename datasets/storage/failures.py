"""Shards that were set aside, each with its error and a command that reproduces it."""

import shlex
from dataclasses import asdict, dataclass, replace

from .files.faults import redact
from .files.sealing import read_sealed, seal
from .files.store import Store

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
