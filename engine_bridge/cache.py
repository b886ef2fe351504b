"""The per-machine folder for compiled code and generated art."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock


@functools.cache
def cache_folder() -> Path:
    """`$ISOLOOM_CACHE`, else the user's cache folder, else (with a read-only home) a temporary one."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    preferred = Path(os.environ.get("ISOLOOM_CACHE") or user_cache / "isoloom")
    for folder in (preferred, Path(tempfile.gettempdir()) / f"isoloom-cache-{os.getuid()}"):
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Compiled code is loaded from here, so a folder that someone else planted must not be trusted.
            if os.access(folder, os.W_OK) and (folder == preferred or folder.stat().st_uid == os.getuid()):
                return folder
    return Path(tempfile.mkdtemp(prefix="isoloom-cache-"))


@contextlib.contextmanager
def cache_lock(name: str) -> Iterator[None]:
    """Let one process on this machine fill a part of the cache while the others wait for it."""
    with FileLock(cache_folder() / f"{name}.lock", is_singleton=True):
        yield
