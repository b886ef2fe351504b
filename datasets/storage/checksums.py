"""Checksums: one for each block of a file, so that any range can be trusted alone, and one to end each JSON record."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from ...engine_bridge.errors import require_known_format
from .faults import DamagedFileError, StorageError
from .store import Store

BLOCK_BYTES = 1 << 16
_DIGITS = 8
_STREAM_BYTES = 256 * BLOCK_BYTES


@dataclass(frozen=True, slots=True)
class FileRecord:
    """What a committed file must be."""

    key: str
    size: int
    blocks: str
    """For each block in turn, the first eight hex digits of its XXH3-64."""


def record_bytes(key: str, data: bytes | memoryview) -> FileRecord:
    return FileRecord(key, len(data), _block_sums(data))


def record_file(key: str, file: Path) -> FileRecord:
    with file.open("rb") as stream:
        chunks: Iterable[bytes] = iter(lambda: stream.read(16 * BLOCK_BYTES), b"")
        return FileRecord(key, file.stat().st_size, "".join(map(_block_sums, chunks)))


def read_checked(store: Store, file: FileRecord, start: int = 0, stop: int | None = None) -> memoryview:
    """Bytes `start` to `stop` of a file, in one request, or a `DamagedFileError`."""
    stop = file.size if stop is None else stop
    first_block, end_block = start // BLOCK_BYTES, -(-stop // BLOCK_BYTES)
    offset = first_block * BLOCK_BYTES
    length = min(end_block * BLOCK_BYTES, file.size) - offset
    try:
        data = store.read_range(file.key, offset, length, file.size)
    except StorageError as error:
        if type(error) is StorageError:  # A server refuses a range that begins beyond the end.
            check_size(store, file)
        raise
    if _block_sums(data) != file.blocks[first_block * _DIGITS : end_block * _DIGITS]:
        check_size(store, file)
        raise DamagedFileError(store.uri, file.key, "does not match its checksum")
    return memoryview(data)[start - offset : stop - offset]


def check_size(store: Store, file: FileRecord) -> None:
    size = store.size(file.key)
    if size != file.size:
        problem = "is missing" if size is None else f"has {size:,} bytes instead of {file.size:,}"
        raise DamagedFileError(store.uri, file.key, problem)


def check_file(store: Store, file: FileRecord) -> None:
    for _ in checked_pieces(store, file):
        pass


def checked_pieces(store: Store, file: FileRecord) -> Iterator[memoryview]:
    """Read a whole file, a piece at a time, and raise `DamagedFileError` unless it is what was committed."""
    check_size(store, file)
    for start in range(0, file.size, _STREAM_BYTES):
        yield read_checked(store, file, start, min(start + _STREAM_BYTES, file.size))


def _block_sums(data: bytes | memoryview) -> str:
    return "".join(xxhash.xxh3_64_hexdigest(block)[:_DIGITS] for block in _blocks(memoryview(data)))


def _blocks(data: memoryview) -> Iterator[memoryview]:
    return (data[start : start + BLOCK_BYTES] for start in range(0, len(data), BLOCK_BYTES))


RECORD_VERSION = 1
"""The format of commits and of the other records in `_meta/`."""

_TRAILER = b',\n"checksum": "%s"}\n'
_TRAILER_BYTES = len(_TRAILER % bytes(16))


def seal(document: Mapping[str, Any], indent: int | None = None) -> bytes:
    """A document that has no `format_version` of its own gets that of records."""
    text = json.dumps(
        {"format_version": RECORD_VERSION, **document}, indent=indent, separators=None if indent else (",", ":")
    )
    body = text.removesuffix("}").rstrip().encode()
    return body + _trailer(body)


def is_sealed(data: bytes) -> bool:
    return data[-_TRAILER_BYTES:] == _trailer(data[:-_TRAILER_BYTES])


def unseal(data: bytes, store: Store, key: str) -> dict[str, Any]:
    if not is_sealed(data):
        raise DamagedFileError(store.uri, key, "does not match its checksum")
    document: dict[str, Any] = json.loads(data)
    del document["checksum"]
    return document


def open_record(data: bytes, store: Store, key: str) -> dict[str, Any]:
    """A newer record is refused, and not taken for damage, which a repair would overwrite."""
    document = unseal(data, store, key)
    require_known_format(f"{key} in {store.uri}", document.pop("format_version", RECORD_VERSION), RECORD_VERSION)
    return document


def read_sealed(store: Store, key: str) -> dict[str, Any]:
    return open_record(store.read(key), store, key)


def _trailer(body: bytes) -> bytes:
    return _TRAILER % xxhash.xxh3_64_hexdigest(body).encode()
