"""The per-machine folder for compiled code and generated art, and news of its being filled."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

_watchers: list[Callable[[str], object]] = []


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
    from filelock import FileLock  # It takes half as long to import as all of `isoloom --help`.

    with FileLock(cache_folder() / f"{name}.lock", is_singleton=True):
        yield


def report_compiling(what: str) -> None:
    for watcher in _watchers:
        watcher(what)


@contextlib.contextmanager
def watching_compilation(watcher: Callable[[str], object]) -> Iterator[None]:
    """Call `watcher` with a few words at each step of any compile in this block. A warm cache never calls it."""
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.remove(watcher)
