"""Writes one shard: episodes go in one at a time, and a commit makes them all appear at once."""

from collections import Counter, defaultdict
from typing import Self

from ....engine_bridge.errors import IsoloomError
from ....engine_bridge.protocol import Camera
from ....engine_bridge.records import MapRecord
from ..columns import maps_to_arrow
from ..commits import Commit, ShardLabel, ShardSummary
from ..episode_data import EpisodeData
from ..files.parquet import MAPS_IN_A_GROUP
from ..files.store import Store
from ..fingerprint import add_digests, episode_digest, measurements_text
from ..manifest import Manifest
from ..schemas import EPISODES, MOMENTS, SEGMENTS, map_table
from .staging import Staging
from .table_writers import EngineTableWriter, ListTableWriter, TableWriter


class ShardWriter:
    """Use it as a context. With a `camera`, the segments' frames are stored too.

    Memory holds one row group of each table. The same episodes give the same bytes under the same names, and leaving
    the context without `commit` leaves nothing behind.
    """

    def __init__(self, store: Store, manifest: Manifest, label: ShardLabel, camera: Camera | None = None) -> None:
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

    def add(self, episode: EpisodeData) -> None:
        self._check(episode)
        info, record = episode.info, episode.record
        with self._staging.disk_errors():
            for name, writer in self._engine_tables.items():
                writer.add_episode(info.episode_id, record.tables[name])
            self._add_catalogue_rows(episode)
            for level in record.maps.values():
                self._add_map(level)
        self._staging.film(info.episode_id, record, episode.segments)
        self._ticks[int(info.episode_id)] = int(record.ticks)
        self._scenarios.add(info.scenario)
        self._splits[info.split] += len(episode.segments)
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

    def _check(self, episode: EpisodeData) -> None:
        episode_id, record = episode.info.episode_id, episode.record
        if episode_id in self._ticks:
            raise IsoloomError(f"Episode {episode_id} was given to shard {self._label.name} twice.")
        for table in self._manifest.spec.tables:
            if table.name not in record.tables or record.tables[table.name].dtype != table.dtype:
                raise IsoloomError(f"The engine's `{table.name}` rows do not have the fields that it declares.")
        for cut in episode.segments:
            if cut.player not in record.players or not 0 <= cut.start_tick < cut.start_tick + cut.ticks <= record.ticks:
                raise IsoloomError(
                    f"{cut} lies outside episode {episode_id} ({record.ticks} ticks, players {record.players})."
                )

    def _add_catalogue_rows(self, episode: EpisodeData) -> None:
        info, record, tables = vars(episode.info), episode.record, self._staging.tables
        tables["episodes"].add(
            [info | {"ticks": record.ticks, "players": record.players, "map_ids": sorted(record.maps)}]
        )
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
