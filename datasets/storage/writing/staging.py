"""Holds a shard's files aside until all are whole, then publishes them and the commit record."""

import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from ....engine_bridge.errors import IsoloomError
from ....engine_bridge.protocol import Camera, Size
from ....engine_bridge.records import EpisodeRecord
from ..commits import FRAMES, Commit, ShardSummary, commit_key, file_key, read_commit
from ..episode_data import Cut
from ..files import disk
from ..files.checksums import FileRecord, record_file
from ..files.faults import DamagedFileError, UnreachableError, lasting_fault
from ..files.store import Store
from ..schemas import VIEWS
from .table_writers import TableWriter

if TYPE_CHECKING:
    from ...frames.filming import Filming

Writer = TypeVar("Writer", bound=TableWriter)

_SYNC_BYTES = 4 << 20


class Staging:
    """A context in which one shard's files are built. Whatever was not published is gone when it ends."""

    def __init__(self, store: Store, shard: str) -> None:
        self._store, self._shard = store, shard
        self._cleanup = contextlib.ExitStack()
        self._filming: Filming | None = None
        self._built: dict[str, FileRecord] = {}
        self._syncs: list[Future[None]] = []
        self._synced_bytes = 0
        self.tables: dict[str, TableWriter] = {}

    def __enter__(self) -> Self:
        self._folder = self._cleanup.enter_context(self._store.scratch_folder())
        self._syncer = self._cleanup.enter_context(ThreadPoolExecutor(1))
        return self

    def __exit__(self, *_: object) -> None:
        # Closing a file on a full disk fails again, and must not hide the first error.
        with contextlib.suppress(OSError):
            self._cleanup.close()

    @contextlib.contextmanager
    def disk_errors(self) -> Iterator[None]:
        """Word a fault of the local disk the way that the store words its own."""
        try:
            yield
        except OSError as error:
            root = self._store.uri if self._store.is_local else str(self._folder.parent)
            raise lasting_fault(error, root, f"shard {self._shard}", remote=False) or error from None

    def path(self, folder: str) -> Path:
        return self._folder / folder

    def add_table(self, name: str, writer: Writer) -> Writer:
        self._cleanup.callback(writer.close)
        self.tables[name] = writer
        return writer

    def start_filming(self, camera: Camera, size: Size) -> None:
        from ...frames.filming import Filming  # Only frames need numba.

        with self.disk_errors():
            self._filming = Filming(self.path(FRAMES), file_key(FRAMES, self._shard), camera, size)
            self._cleanup.callback(self._filming.close)
            self.add_table(VIEWS.name, TableWriter(self.path(VIEWS.name), VIEWS))

    def film(self, episode_id: int, record: EpisodeRecord, cuts: Sequence[Cut]) -> int:
        """Store these segments' frames if filming was started, and say how many."""
        if self._filming is None:
            return 0
        with self.disk_errors():
            views = self._filming.film(episode_id, record, cuts)
            self.tables[VIEWS.name].add(views)
            # The disk takes the frames while the next are drawn, so that the commit has little to wait for.
            size = self.path(FRAMES).stat().st_size
            if self._store.is_local and size - self._synced_bytes > _SYNC_BYTES:
                self._syncs.append(self._syncer.submit(disk.sync, [self.path(FRAMES)]))
                self._synced_bytes = size
        return len(views)

    def finish(self) -> dict[str, FileRecord]:
        """Complete the files, and describe them by folder."""
        with self.disk_errors():
            for writer in self.tables.values():
                writer.finish()
            if self._filming:
                self._filming.finish()
            folders = [*self.tables, FRAMES] if self._filming else [*self.tables]
            self._built = {name: record_file(file_key(name, self._shard), self.path(name)) for name in folders}
            for sync in self._syncs:
                sync.result()  # The system reports a failed write only once.
        return self._built

    def publish(self, commit: Commit, overwrite: bool = False) -> ShardSummary:
        """Store the files, then the record. A late writer finds its work already committed, and touches nothing."""
        earlier = None if overwrite else self._committed()
        if earlier and earlier.summary.digest != commit.summary.digest:
            raise IsoloomError(
                f"Shard {self._shard} was recorded twice, with different rows. Its scenario or engine is not "
                "deterministic: `isoloom scenario check` finds the usual causes."
            )
        if earlier and earlier.files.keys() >= commit.files.keys():
            return earlier.summary
        # Files that are committed stay as they are, even where another pyarrow would now write other bytes.
        kept = dict(earlier.files) if earlier else {}
        fresh = {folder: file for folder, file in self._built.items() if folder not in kept}
        commit = commit.with_files({**commit.files, **kept})
        try:
            files: dict[str, Path | bytes] = {file.key: self.path(folder) for folder, file in fresh.items()}
            self._store.write_all(files | {commit_key(self._shard): commit.to_bytes()})
        except BaseException as error:
            self._withdraw(fresh, error)
            raise
        return commit.summary

    def _committed(self) -> Commit | None:
        try:
            return read_commit(self._store, self._shard)
        except DamagedFileError:
            return None

    def _withdraw(self, files: dict[str, FileRecord], cause: BaseException) -> None:
        """Take back what a failed publication left in the tables, unless a twin has committed it meanwhile."""
        # Where the server is gone, or the user wants to stop now, the next run's sweep does it.
        if isinstance(cause, UnreachableError) or not (self._store.is_local or isinstance(cause, Exception)):
            return
        with contextlib.suppress(IsoloomError):
            committed = self._committed()
            self._store.delete(
                *(file.key for name, file in files.items() if not committed or name not in committed.files)
            )
