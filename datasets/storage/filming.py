"""Draws the frames of a shard's segments into its frame file and its `views` table."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...engine_bridge.errors import IsoloomError
from ...engine_bridge.protocol import Camera, Size
from ...engine_bridge.records import EpisodeRecord
from ...scenarios.episodes import Cut
from ..frames.frame_file import FrameFileWriter, StoredFrame
from .schemas import VIEWS, arrow_schema


class Filming:
    """One shard's frames, on their way to a local file that will be stored under `key`."""

    def __init__(self, path: Path, key: str, camera: Camera, size: Size) -> None:
        self._key, self._camera = key, camera
        self._file = path.open("wb")
        self._writer = FrameFileWriter(self._file, size)

    def film(self, episode_id: int, record: EpisodeRecord, cuts: Iterable[Cut]) -> pa.Table:
        """Store these segments' frames, and return their rows of `views`."""
        rows = [
            (episode_id, cut.segment_id, cut.player, *row)
            for cut in cuts
            for row in self._film(episode_id, record, cut)
        ]
        names = ("episode_id", "segment_id", "player", "tick", *StoredFrame._fields)
        columns = dict(zip(names, np.array(rows, np.int64).reshape(-1, len(names)).T, strict=True))
        return pa.table(columns | {"file": [self._key] * len(rows)}, arrow_schema(VIEWS))

    @property
    def bytes(self) -> int:
        return self._file.tell()

    def finish(self) -> None:
        self._writer.finish()
        self._file.flush()

    def close(self) -> None:
        self._file.close()

    def _film(self, episode_id: int, record: EpisodeRecord, cut: Cut) -> list[tuple[int, ...]]:
        ticks = range(cut.start_tick, cut.start_tick + cut.ticks)
        stored = list(
            self._writer.add(episode_id, cut.player, cut.start_tick, self._camera.film(record, cut.player, ticks))
        )
        if len(stored) != len(ticks):
            raise IsoloomError(f"The engine's camera gave {len(stored)} frames for {len(ticks)} ticks.")
        return [(tick, *frame) for tick, frame in zip(ticks, stored, strict=True)]
