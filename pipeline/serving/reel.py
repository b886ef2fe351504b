"""Keeps a match's rows in temporary files while it is played, and makes one episode of them afterwards."""

import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from typing import IO

import numpy as np

from ...datasets.storage.episode_data import Cut, EpisodeData, EpisodeInfo, RecordedMoment
from ...engine_bridge.errors import IsoloomError
from ...engine_bridge.iso.declaration import SPEC
from ...engine_bridge.iso.prefix.live import live_rows
from ...engine_bridge.records import EpisodeRecord, MapRecord
from ...engine_bridge.seeds import stable_id
from ...engine_bridge.tokens.excerpts import join_rows
from .match import Tick
from .seats import DRIVERS, Seat


class Reel:
    """The files are touched only on the `writer`, a single thread, so that a slow disk delays no tick."""

    def __init__(self, info: EpisodeInfo, seats: Sequence[Seat], writer: Executor) -> None:
        self.info, self._seats, self._writer = info, seats, writer
        self._files: dict[str, IO[bytes]] = {}
        self._maps: dict[int, MapRecord] = {}
        self._last: Tick | None = None
        self._fault: OSError | None = None

    def add(self, tick: Tick) -> None:
        self._writer.submit(self._write, tick)

    def episode(self, segment_ticks: int) -> EpisodeData | None:
        """None if no tick was played."""
        if self._fault:
            raise IsoloomError(f"Cannot write to {tempfile.gettempdir()}: {self._fault.strerror}. Set TMPDIR.")
        if self._last is None or not self._last.number:
            return None
        tables = {}
        for table in SPEC.tables:
            self._files[table.name].seek(0)
            tables[table.name] = np.frombuffer(self._files[table.name].read(), table.dtype)
        for name, rows in live_rows(self._last.state).items():
            tables[name] = join_rows([tables[name], rows])
        record = EpisodeRecord(self._last.number, tables, tuple(range(len(self._seats))), self._maps)
        return EpisodeData(self.info, record, list(self._credits(record)), list(self._cuts(record, segment_ticks)))

    def close(self) -> None:
        for file in self._files.values():
            file.close()

    def _write(self, tick: Tick) -> None:
        if self._fault:
            return
        try:
            for name, rows in tick.rows.items():
                if name not in self._files:
                    self._files[name] = tempfile.TemporaryFile()  # noqa: SIM115
                self._files[name].write(rows.tobytes())
        except OSError as fault:
            self._fault = fault
        self._last, self._maps[tick.level.map_id] = tick, tick.level

    def _credits(self, record: EpisodeRecord) -> Iterator[RecordedMoment]:
        """Who had each seat, as a moment that lasts the whole match."""
        for player, seat in enumerate(self._seats):
            moment_id = stable_id("seat", self.info.episode_id, player)
            yield RecordedMoment(moment_id, 0, record.ticks, (player,), (player,), "seat", seat.score())

    def _cuts(self, record: EpisodeRecord, length: int) -> Iterator[Cut]:
        """Tiles each player's view, leaving out the stretches that they were away for."""
        actions, episode_id = record.tables["actions"], self.info.episode_id
        steered = actions[np.isin(actions["driver"], list(DRIVERS.values()))]
        steered = steered[steered["tick"] < record.ticks // length * length]
        for tile, player in np.unique(np.stack([steered["tick"] // length, steered["entity_id"]], 1), axis=0).tolist():
            group_id = stable_id("group", episode_id, tile * length)
            yield Cut(stable_id("segment", group_id, player), player, tile * length, length, group_id)
