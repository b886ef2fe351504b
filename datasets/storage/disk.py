"""Writes to a local disk so that a power cut leaves each file either whole or as it was."""

import errno
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_SYNCS_AT_ONCE = 16


def move_in(files: Mapping[Path, Path]) -> None:
    """Give finished files their names, which are the keys. The last gets its name when the others' are on the disk."""
    sync(files.values())
    *others, last = files
    for names in (others, [last]):
        changed = {folder for name in names for folder in make_folder(name.parent)}
        for name in names:
            files[name].replace(name)
        sync(changed | {name.parent for name in names})


def make_folder(folder: Path) -> list[Path]:
    """Returns the folders that gained an entry by it, which are yet to be synced."""
    if folder.is_dir():
        return []
    changed = [folder.parent, *make_folder(folder.parent)]
    folder.mkdir(exist_ok=True)
    return changed


def sync(paths: Iterable[Path]) -> None:
    """Wait until these files or folders are on the disk.

    Files go side by side, so that they share one commit of its journal. For folders, the first one's covers the rest.
    """
    waiting = list(paths)
    if len(waiting) < 2 or waiting[0].is_dir():
        list(map(_sync, waiting))
        return
    with ThreadPoolExecutor(_SYNCS_AT_ONCE) as threads:
        list(threads.map(_sync, waiting))


def _sync(path: Path) -> None:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except PermissionError:  # A folder above the dataset may be open to writing alone.
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some network mounts sync no folders.
            raise
    finally:
        os.close(descriptor)
