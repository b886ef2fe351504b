"""What to export, and its clips as every format sees them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import pyarrow as pa

from ...engine_bridge.protocol import EngineSpec, Pixels, Size
from ...engine_bridge.records import Field
from ..reader import Segment
from ..reading.selection import clip_starts
from ..situations.query import Situation


@dataclass(frozen=True)
class ExportOptions:
    format: str
    size: Size | None = None
    length: int | None = None
    """Frames in a clip; by default, a whole segment."""
    skip: int = 1
    lossless: bool = False
    scenario: tuple[str, ...] = ()
    stratum: tuple[str, ...] = ()
    split: tuple[str, ...] = ()
    event: tuple[str, ...] = ()
    where: Situation | None = None


JPEG_QUALITY = 95
_FRAMES_AT_ONCE = 32
_WHEN_AND_WHO = ("tick", "entity_id")
_IDS = ("episode_id", "segment_id", "group_id")


@dataclass(frozen=True)
class Item:
    """One player's view of `length` frames, from `offset` ticks into a segment."""

    segment: Segment
    offset: int
    length: int
    options: ExportOptions

    @property
    def key(self) -> str:
        """Made of numbers only: a scenario's name is a user's text, and a WebDataset key ends at its first dot."""
        return f"{self.segment.segment_id}_{self.offset}"

    def frames(self) -> Iterator[Pixels]:
        skip, size = self.options.skip, self.options.size
        for first in range(0, self.length, _FRAMES_AT_ONCE):
            count = min(_FRAMES_AT_ONCE, self.length - first)
            frames = self.segment.clip(self.offset + first * skip, count, skip=skip, size=size, frames=True).frames
            assert frames is not None
            yield from frames[0]

    def images(self) -> Iterator[bytes]:
        suffix, settings = (
            image_suffix(self.options),
            [] if self.options.lossless else [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY],
        )
        for pixels in self.frames():
            yield cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), settings)[1].tobytes()

    def facts(self) -> dict[str, Any]:
        """Frame k shows tick `ticks[k]`. Action i is taken at tick `ticks[0] + i`, after that tick's frame."""
        segment = self.segment
        clip = segment.clip(self.offset, self.length, skip=self.options.skip, frames=False)
        rows = clip.actions.reshape(len(clip.actions), -1)[:, : segment.episode.ticks - clip.ticks[0]]
        names = [name for name in rows.dtype.names or () if name not in _WHEN_AND_WHO]
        actions = [{name: player_rows[name].tolist() for name in names} for player_rows in rows]
        labels = (*_IDS, "scenario", "stratum", "split", "player")
        return {name: getattr(segment, name) for name in labels} | {
            "players": list(segment.episode.players),
            "ticks": clip.ticks.tolist(),
            "actions": actions[segment.episode.players.index(segment.player)],
            "all_actions": actions,
        }

    def json_facts(self) -> dict[str, Any]:
        """With the ids as text, since JavaScript would round them."""
        return self.facts() | {name: str(getattr(self.segment, name)) for name in _IDS}


def items_of(segment: Segment, options: ExportOptions) -> list[Item]:
    """A segment that is too short gives none."""
    if options.length is None:
        return [Item(segment, 0, len(range(0, segment.ticks, options.skip)), options)]
    offsets = clip_starts(segment.ticks, options.length, options.skip).tolist()
    return [Item(segment, offset, options.length, options) for offset in offsets]


def facts_type(spec: EngineSpec, id_type: pa.DataType) -> pa.StructType:
    inputs = input_fields(spec)
    actions = pa.struct([(each.name, pa.list_(pa.from_numpy_dtype(np.dtype(each.dtype)))) for each in inputs])
    return pa.struct(
        [
            ("ticks", pa.list_(pa.int32())),
            ("actions", actions),
            ("all_actions", pa.list_(actions)),
            ("player", pa.int32()),
            ("players", pa.list_(pa.int32())),
            *((name, pa.string()) for name in ("scenario", "stratum", "split")),
            *((name, id_type) for name in _IDS),
        ]
    )


def input_fields(spec: EngineSpec) -> list[Field]:
    """The columns of `actions` that hold the controller's input."""
    return [column for column in spec.table("actions").fields if column.name not in _WHEN_AND_WHO]


def image_suffix(options: ExportOptions) -> str:
    return ".png" if options.lossless else ".jpg"
