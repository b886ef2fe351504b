"""The per-machine folder for compiled code and generated art, its locks, and news of its being filled."""

import contextlib
import functools
import itertools
import logging
import os
import platform
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from .progress import report_progress

SILENT_SECONDS = 10.0
"""A lock's holder that shows no sign of life for this long is taken to be suspended."""
LONGEST_WAIT_SECONDS = 900.0
"""For a holder that is alive, but stuck."""

COMPILING = "compiling"
"""The news that one more function is being compiled."""
FINISHED = "finished"
"""The news that a kernel is ready, or that a long wait is over."""

_LOOKS = 20
_QUIET_LOOKS = 6
"""Loading from a warm cache takes less, and is not worth a line."""

_log = logging.getLogger(__name__)
_watchers: list[Callable[[str], object]] = []


@functools.cache
def cache_folder() -> Path:
    """`$ISOLOOM_CACHE`, else the user's cache folder, else (with a read-only home) a temporary one."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    preferred = Path(os.environ.get("ISOLOOM_CACHE") or user_cache / "isoloom")
    user = os.getuid() if hasattr(os, "getuid") else 0  # Windows gives each user a temporary folder, and no id.
    for folder in (preferred, Path(tempfile.gettempdir()) / f"isoloom-cache-{user}"):
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Compiled code is loaded from here, so a folder that someone else planted must not be trusted.
            if os.access(folder, os.W_OK) and (folder == preferred or folder.stat().st_uid == user):
                return folder
    return Path(tempfile.mkdtemp(prefix="isoloom-cache-"))


@contextlib.contextmanager
def cache_lock(name: str) -> Iterator[None]:
    """Let one process fill a part of the cache while the others wait for it.

    This only saves work, so the block must write whole files. Those who pass over a suspended holder queue for a spare
    lock, so that still only one of them does the work.
    """
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError, NotImplementedError):  # a full disk, or one without locks
            for spare in itertools.count():
                if _take(cache_folder() / f"{name}{f'.{spare}' if spare else ''}.lock", held):
                    break
        yield


def _take(path: Path, held: contextlib.ExitStack) -> bool:
    """Wait for the lock and add it to `held`. False if its holder is not worth waiting for."""
    from filelock import FileLock, Timeout  # It takes half as long to import as all of `isoloom --help`.

    path.parent.mkdir(parents=True, exist_ok=True)
    lock, sign, look = FileLock(path, is_singleton=True), path.with_suffix(".holder"), SILENT_SECONDS / _LOOKS
    holder, looks, silent_looks, line = "", 0, 0, ""
    try:
        while True:
            with contextlib.suppress(Timeout):
                held.enter_context(lock.acquire(timeout=look))
                held.enter_context(_showing_life(sign))
                return True
            report_progress()
            earlier, (holder, silence) = holder, _read_sign(sign)
            looks = looks + 1 if holder == earlier else 1
            # Twice, since a holder that was suspended along with this process needs a moment after both are resumed.
            silent_looks = silent_looks + 1 if (looks * look if silence is None else silence) > SILENT_SECONDS else 0
            if silent_looks > 1 or looks * look > LONGEST_WAIT_SECONDS:
                _log.warning("Going on without %s, which holds %s but is suspended or stuck.", holder, path)
                return False
            if looks % _QUIET_LOOKS == 0:
                line = f"Waiting for {holder}, which holds the cache's lock {path.name}"
                report_compiling(line)
                if looks == _QUIET_LOOKS and not _watchers:
                    _log.warning(line)
    finally:
        if line:
            report_compiling(FINISHED)


@contextlib.contextmanager
def _showing_life(sign: Path) -> Iterator[None]:
    """Name this process in a file, and keep touching it."""
    released = threading.Event()

    def touch() -> None:
        while not released.wait(SILENT_SECONDS / _LOOKS):
            with contextlib.suppress(OSError):
                os.utime(sign, (time.time(), time.time()))

    sign.write_text(f"process {os.getpid()} on {platform.node()}", encoding="utf-8")
    toucher = threading.Thread(target=touch, name="isoloom-cache-lock", daemon=True)
    toucher.start()
    try:
        yield
    finally:
        released.set()
        toucher.join()
        with contextlib.suppress(OSError):
            sign.unlink()


def _read_sign(sign: Path) -> tuple[str, float | None]:
    """Who holds the lock, and the seconds since it last showed life, if it ever did."""
    with contextlib.suppress(OSError, ValueError):
        if holder := sign.read_text(encoding="utf-8"):
            return holder, abs(time.time() - sign.stat().st_mtime)
    return "another process", None


def report_compiling(news: str) -> None:
    for watcher in _watchers:
        watcher(news)


@contextlib.contextmanager
def watching_compilation(watcher: Callable[[str], object]) -> Iterator[None]:
    """Call `watcher` with `COMPILING`, `FINISHED`, or a line that names a long wait for another process."""
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.remove(watcher)
