"""JSON documents that end with a checksum of their own bytes."""

import json
from collections.abc import Mapping
from typing import Any

import xxhash

from ....engine_bridge.formats import require_known_format
from .faults import DamagedFileError
from .store import Store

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
