"""An episode and its segments, as a reader hands them out."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...engine_bridge.errors import InputError
from ...engine_bridge.protocol import Size
from ...engine_bridge.records import EpisodeRecord, MapRecord, Rows
from ..storage.columns import maps_to_arrow
from ..storage.episode_data import Cut, EpisodeInfo, RecordedMoment
from .clips import Clip, Window, true_or_false, whole_number

if TYPE_CHECKING:
    from .shard import Shard


@dataclass(frozen=True, kw_only=True)
class Episode(EpisodeInfo):
    """A row of `episodes`, and the way to everything else about it."""

    ticks: int
    players: tuple[int, ...]
    map_ids: tuple[int, ...]
    shard: "Shard" = field(repr=False, compare=False)
    position: int = field(repr=False, compare=False)
    """Its place in the shard."""

    @classmethod
    def from_row(cls, row: dict[str, Any], shard: "Shard", position: int) -> "Episode":
        row.update(players=tuple(row["players"]), map_ids=tuple(row["map_ids"]))
        return cls(**row, shard=shard, position=position)

    def table(self, name: str) -> pa.Table:
        """Its rows of any table, with names for enumerations."""
        if name == "maps":
            return maps_to_arrow(list(self.maps().values()), self.shard.source.manifest.spec)
        return self.shard.episode_table(name, self.position)

    def rows(self, name: str) -> Rows:
        """Its rows of one of the engine's tables, as a structured array with codes for enumerations."""
        rows = self.shard.episode_rows(name, self.position)
        return rows.view(np.uint8).copy().view(rows.dtype)

    def maps(self) -> dict[int, MapRecord]:
        return {map_id: self.shard.map(map_id) for map_id in self.map_ids}

    def record(self) -> EpisodeRecord:
        """The episode as the engine recorded it."""
        return self.record_of({table.name: self.rows(table.name) for table in self.shard.source.manifest.spec.tables})

    def record_of(self, tables: Mapping[str, Rows]) -> EpisodeRecord:
        return EpisodeRecord(self.ticks, tables, self.players, self.maps())

    def moments(self) -> list[RecordedMoment]:
        def moment(row: dict[str, Any]) -> RecordedMoment:
            row.update(subjects=tuple(row["subjects"]), witnesses=tuple(row["witnesses"]))
            row.update(measurements=json.loads(row["measurements"]))
            return RecordedMoment(**row)

        return [moment(row) for row in self.table("moments").drop_columns("episode_id").to_pylist()]

    def segments(self) -> list["Segment"]:
        return self.shard.segments(self.position)

    def family(self) -> list["Episode"]:
        """The parent, then its branches. An episode that was never forked is alone."""
        root = self.episode_id if self.parent_id is None else self.parent_id
        related = [episode for episode in self.shard.episodes() if root in (episode.episode_id, episode.parent_id)]
        return sorted(related, key=lambda episode: episode.parent_id is not None)

    def clip(
        self,
        start: int = 0,
        length: int | None = None,
        players: int | Sequence[int] | None = None,
        *,
        skip: int = 1,
        size: Size | None = None,
        frames: bool | None = None,
        state: bool = False,
        boxes: bool = False,
        masks: bool = False,
        out: NDArray[np.uint8] | None = None,
    ) -> Clip:
        """`length` frames from tick `start`, `skip` ticks apart; by default, all that there are, for every player.

        Frames are decoded where they are stored at this `size`, and drawn from state otherwise. In the frame mode
        `none` they are left out unless `frames` is True. `out` is an array to put them in.
        """
        for name, value in (("state", state), ("boxes", boxes), ("masks", masks)):
            true_or_false(name, value)
        window = Window(self, start, length, skip, players, size)
        wants_frames = self.shard.frame_mode != "none" if frames is None else true_or_false("frames", frames)
        pixels, cameras = window.frames(out) if wants_frames else (None, None)
        found_boxes, found_masks = window.outlines(masks) if boxes or masks else (None, None)
        return Clip(
            self.episode_id,
            window.players,
            np.array(window.ticks, np.int64),
            pixels,
            cameras,
            *window.actions(),
            state=window.state() if state else None,
            boxes=found_boxes if boxes else None,
            masks=found_masks,
        )


@dataclass(frozen=True, slots=True)
class Segment:
    """A row of `segments`."""

    episode_id: int
    segment_id: int
    entry: str
    scenario: str
    stratum: str
    split: str
    player: int
    start_tick: int
    ticks: int
    moment_id: int | None
    group_id: int
    episode: Episode = field(repr=False, compare=False)

    @property
    def cut(self) -> Cut:
        return Cut(self.segment_id, self.player, self.start_tick, self.ticks, self.group_id, self.moment_id)

    def clip(self, offset: int = 0, length: int | None = None, *, skip: int = 1, **options: Any) -> Clip:
        """Its player's view from `offset` ticks into it; by default, to its end. `options` are `Episode.clip`'s."""
        offset, skip = whole_number("offset", offset, 0), whole_number("skip", skip, 1)
        room = len(range(offset, self.ticks, skip))
        if not room or (length is not None and whole_number("length", length, 1) > room):
            raise InputError(
                f"From offset {offset} with skip {skip}, this segment of {self.ticks} ticks has {room} frames. "
                "`segment.episode.clip` reads beyond a segment."
            )
        options.setdefault("players", self.player)
        return self.episode.clip(self.start_tick + offset, length or room, skip=skip, **options)
