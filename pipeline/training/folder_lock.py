"""Keeps a second command out of a folder that one is writing."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from ...datasets.storage.disk import make_folder, sync
from ...engine_bridge.errors import InputError, IsoloomError


@contextlib.contextmanager
def locked_folder(folder: Path, occupant: str) -> Iterator[None]:
    """Makes the folder if need be. `occupant` begins the refusal, as in "Another run is training"."""
    with contextlib.ExitStack() as held:
        try:
            sync(make_folder(folder))
            held.enter_context(FileLock(folder / ".lock", timeout=0))
        except Timeout:
            raise IsoloomError(f"{occupant} in {folder}. Wait, or choose another --out.") from None
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another --out.") from None
        yield
