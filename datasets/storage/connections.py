"""Turns a URI into a pyarrow filesystem, once in each process."""

import contextlib
import functools
import os
from typing import Any
from urllib.parse import urlencode

import pyarrow as pa
from pyarrow import fs

from ...engine_bridge.errors import InputError
from .faults import lasting_fault, redact, with_retries

_connections: dict[tuple[int, str], tuple[Any, str]] = {}
"""By process id and URI. A forked child must neither use its parent's sockets nor close them."""
_regions: dict[str, str] = {}
"""By bucket, as Amazon told them. AWS_REGION is no substitute: it says where the machine is."""


def connect(uri: str) -> tuple[Any, str]:
    """The filesystem, and the root's path within it."""
    key = (os.getpid(), uri)
    if key not in _connections:
        _connections[key] = with_retries(lambda: parse_uri(with_region(uri)), redact(uri), "", remote=True)
        if bucket := _bucket_to_look_up(uri):
            _regions[bucket] = _connections[key][0].region
    return _connections[key]


def with_region(uri: str) -> str:
    """With the bucket's region, if this process has learned it. Arrow would ask the network in every new one."""
    region = _regions.get(_bucket_to_look_up(uri))
    return f"{uri}{'&' if '?' in uri else '?'}region={region}" if region else uri


def _bucket_to_look_up(uri: str) -> str:
    root, _, options = uri.partition("?")
    is_needed = root.startswith("s3://") and "region=" not in options and "endpoint_override=" not in options
    return root.split("/")[2] if is_needed else ""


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
        if isinstance(error, OSError) and "resolving region" in str(error) and not lasting_fault(error, "", "", True):
            raise
        raise InputError(f"Cannot open {redact(uri)}: {redact(str(error))}") from None
    return filesystem, path.rstrip("/")
