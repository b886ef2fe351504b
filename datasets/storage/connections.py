"""Turns a URI into a pyarrow filesystem, once in each process."""

import contextlib
import functools
import os
from typing import Any
from urllib.parse import urlencode

import pyarrow as pa
from pyarrow import fs

from ...engine_bridge.errors import InputError
from .faults import redact

_connections: dict[tuple[int, str], tuple[Any, str]] = {}
"""By process id and URI. A forked child must neither use its parent's sockets nor close them."""


def connect(uri: str) -> tuple[Any, str]:
    """The filesystem, and the root's path within it."""
    key = (os.getpid(), uri)
    if key not in _connections:
        _connections[key] = parse_uri(uri)
    return _connections[key]


def read_s3_range(uri: str, path: str, size: int, offset: int, length: int) -> bytes:
    """Opening an object takes a request, for its size, but holds no socket: so it is kept open, for all threads."""
    kept = _kept_s3_file(os.getpid(), uri, path, size)
    if kept.size() == size:
        with contextlib.suppress(OSError):  # Only opening it again tells for sure that it is gone or forbidden.
            return bytes(kept.read_at(length, offset))
    with connect(uri)[0].open_input_file(path) as file:
        return bytes(file.read_at(length, offset))


@functools.lru_cache(maxsize=4096)
def _kept_s3_file(_pid: int, uri: str, path: str, _size: int) -> Any:
    return connect(uri)[0].open_input_file(path)


def added_options(uri: str) -> str:
    """What to append to an S3 URI.

    It names the server that the environment does, so that a node which lacks the variables does not turn to AWS, and
    has a small file written in one request rather than three.
    """
    if not uri.startswith("s3://"):
        return ""
    options = {"allow_delayed_open": "true"}
    if endpoint := os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"):
        options["endpoint_override"] = endpoint
        options["region"] = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or ""
    added = urlencode({name: value for name, value in options.items() if value and f"{name}=" not in uri})
    return added and ("&" if "?" in uri else "?") + added


def parse_uri(uri: str) -> tuple[Any, str]:
    try:
        filesystem, path = fs.FileSystem.from_uri(uri)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"Cannot open {redact(uri)}: {redact(str(error))}") from None
    return filesystem, path.rstrip("/")
