"""Writes one shard: episodes go in one at a time, its files are built aside, and a commit makes them all appear."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from ...engine_bridge.errors import IsoloomError
from ...engine_bridge.progress import report_progress
from ...engine_bridge.protocol import Camera, Size
from ...engine_bridge.records import EpisodeRecord, MapRecord
from ...scenarios.episodes import Cut, PlayedEpisode
from .checksums import FileRecord, checked_pieces, record_file
from .commits import FRAMES, Commit, ShardLabel, ShardSummary, commit_key, file_key, read_commit
from .disk import sync
from .faults import DamagedFileError, UnreachableError, lasting_fault
from .fingerprint import add_digests, episode_digest, measurements_text
from .manifest import Manifest
from .parquet import MAPS_IN_A_GROUP
from .schemas import EPISODES, MOMENTS, SEGMENTS, VIEWS, map_table, maps_to_arrow
from .store import Store
from .table_writers import EngineTableWriter, ListTableWriter, TableWriter

if TYPE_CHECKING:
    from .filming import Filming, StoredFrames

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

    def add_copy(self, folder: str, source: Store, file: FileRecord) -> None:
        """Take another shard's file as it is, through its checksums."""
        with self.disk_errors(), self.path(folder).open("wb") as local:
            for piece in checked_pieces(source, file):
                local.write(piece)
                report_progress()
        self._built[folder] = replace(file, key=file_key(folder, self._shard))

    def start_filming(self, camera: "Camera | StoredFrames", size: Size) -> None:
        from .filming import Filming  # Only frames need numba.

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
            size = self._filming.bytes
            if self._store.is_local and size - self._synced_bytes > _SYNC_BYTES:
                self._syncs.append(self._syncer.submit(sync, [self.path(FRAMES)]))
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
            self._built |= {name: record_file(file_key(name, self._shard), self.path(name)) for name in folders}
            for done in self._syncs:
                done.result()  # The system reports a failed write only once.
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


class ShardWriter:
    """Use it as a context. With a `camera`, the segments' frames are stored too.

    Memory holds one row group of each table. The same episodes give the same bytes under the same names, and leaving
    the context without `commit` leaves nothing behind.
    """

    def __init__(
        self, store: Store, manifest: Manifest, label: ShardLabel, camera: "Camera | StoredFrames | None" = None
    ) -> None:
        self._manifest, self._label, self._camera = manifest, label, camera
        self._staging = Staging(store, label.name)
        self._ticks: dict[int, int] = {}
        self._own_maps: set[int] = set()
        self._scenarios: set[str] = set()
        self._splits: Counter[str] = Counter()
        self._rejections: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._digest = add_digests([])

    def __enter__(self) -> Self:
        self._staging.__enter__()
        try:
            self._open_files()
        except BaseException:
            self._staging.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._staging.__exit__()

    def add(self, episode: PlayedEpisode) -> None:
        self._check(episode)
        record = episode.record
        with self._staging.disk_errors():
            for name, writer in self._engine_tables.items():
                writer.add_episode(episode.episode_id, record.tables[name])
            self._add_catalogue_rows(episode)
            for level in record.maps.values():
                self._add_map(level)
        self._staging.film(episode.episode_id, record, episode.segments)
        self._ticks[int(episode.episode_id)] = int(record.ticks)
        self._scenarios.add(episode.scenario)
        self._splits[episode.split] += len(episode.segments)
        self._digest = add_digests([self._digest, episode_digest(episode, self._manifest.spec)])

    def reject(self, stratum: str, cause: str, count: int = 1) -> None:
        """Count attempts that gave no episode."""
        self._rejections[stratum][cause] += count

    def commit(self) -> ShardSummary:
        files, label = self._staging.finish(), self._label
        rows = {name: writer.counts for name, writer in self._staging.tables.items() if name != "maps"}
        summary = ShardSummary(
            name=label.name,
            entry=label.entry,
            scenario=min(self._scenarios) if len(self._scenarios) == 1 else "",
            first=label.first,
            stop=label.stop,
            episodes=len(self._ticks),
            ticks=sum(self._ticks.values()),
            segments=self._splits.total(),
            frames=sum(rows.get("views", ())),
            bytes=sum(file.size for file in files.values()),
            splits=dict(self._splits),
            digest=self._digest,
        )
        rejections = {stratum: dict(causes) for stratum, causes in self._rejections.items()}
        return self._staging.publish(Commit(summary, files, list(self._ticks), rows, rejections, label.details))

    def _open_files(self) -> None:
        staging, spec = self._staging, self._manifest.spec
        with staging.disk_errors():
            self._engine_tables = {
                table.name: staging.add_table(
                    table.name, EngineTableWriter(staging.path(table.name), table, spec.vocabulary)
                )
                for table in spec.tables
            }
            for table in (EPISODES, MOMENTS, SEGMENTS):
                staging.add_table(table.name, ListTableWriter(staging.path(table.name), table))
        if self._camera is not None:
            staging.start_filming(self._camera, self._manifest.resolution)

    def _check(self, episode: PlayedEpisode) -> None:
        episode_id, record = episode.episode_id, episode.record
        if episode_id in self._ticks:
            raise IsoloomError(f"Episode {episode_id} was given to shard {self._label.name} twice.")
        for table in self._manifest.spec.tables:
            if table.name not in record.tables or record.tables[table.name].dtype != table.dtype:
                raise IsoloomError(f"The engine's `{table.name}` rows do not have the fields that it declares.")
        stop = record.ticks + self._manifest.spec.can_end  # A game's last state has no action.
        for cut in episode.segments:
            if cut.player not in record.players or not 0 <= cut.start_tick < cut.start_tick + cut.ticks <= stop:
                raise IsoloomError(
                    f"{cut} lies outside episode {episode_id} ({record.ticks} ticks, players {record.players})."
                )

    def _add_catalogue_rows(self, episode: PlayedEpisode) -> None:
        info, tables = episode.identity(), self._staging.tables
        tables["episodes"].add([episode.row()])
        tables["moments"].add(
            [
                info | vars(moment) | {"measurements": measurements_text(moment.measurements)}
                for moment in episode.moments
            ]
        )
        tables["segments"].add([info | vars(cut) for cut in episode.segments])

    def _add_map(self, level: MapRecord) -> None:
        if level.pooled or level.map_id in self._own_maps:
            return
        staging, spec = self._staging, self._manifest.spec
        if not self._own_maps:
            staging.add_table("maps", TableWriter(staging.path("maps"), map_table(spec), MAPS_IN_A_GROUP))
        self._own_maps.add(level.map_id)
        staging.tables["maps"].add(maps_to_arrow([level], spec))
