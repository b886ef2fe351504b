"""Draws or copies the frames of a shard's segments into its frame file and its `views` table."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...engine_bridge.errors import IsoloomError
from ...engine_bridge.protocol import Camera, Size
from ...engine_bridge.records import EpisodeRecord
from ...scenarios.episodes import Cut
from ..frames.frame_file import FrameFile, FrameFileWriter, StoredFrame
from .schemas import VIEWS, arrow_schema


class StoredFrames(NamedTuple):
    """Stands in for a camera where the frames are stored already."""

    find: Callable[[int], tuple[FrameFile, pa.Table]]
    """For a segment's id, the frame shard that holds it, and its rows of `views`."""


class Filming:
    """One shard's frames, on their way to a local file that will be stored under `key`."""

    def __init__(self, path: Path, key: str, camera: Camera | StoredFrames, size: Size) -> None:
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
        if isinstance(self._camera, StoredFrames):
            stored = self._copy(*self._camera.find(cut.segment_id))
        else:
            frames = self._camera.film(record, cut.player, ticks)
            stored = list(self._writer.add(episode_id, cut.player, cut.start_tick, frames))
        if len(stored) != len(ticks):
            raise IsoloomError(f"The engine's camera gave {len(stored)} frames for {len(ticks)} ticks.")
        return [(tick, *frame) for tick, frame in zip(ticks, stored, strict=True)]

    def _copy(self, source: FrameFile, views: pa.Table) -> list[StoredFrame]:
        frames = [StoredFrame(**row) for row in views.select(StoredFrame._fields).to_pylist()]
        first = self._writer.copy(source, frames[0].frame, frames[-1].frame + 1)
        return [frame._replace(frame=number) for number, frame in enumerate(frames, first)]
