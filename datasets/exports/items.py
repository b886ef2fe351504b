"""What to export, and its clips as every format sees them."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from typing import Any

import cv2
import numpy as np
import pyarrow as pa

from ...engine_bridge.errors import InputError
from ...engine_bridge.protocol import EngineSpec, Pixels, Size
from ...engine_bridge.records import Field
from ...engine_bridge.tokens.layout import Arrays
from ..reader import Dataset, Segment
from ..reading.cutting import Cutting, Draw, moment_mask, viewers_of
from ..reading.episode import Window
from ..reading.extras import IMAGES, Annotator, Extras, phrases_of
from ..reading.framing import Framing
from ..reading.selection import Selection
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
    anchor: str | None = None
    fit: str = "stretch"
    extras: Extras = field(default_factory=Extras)

    def settings(self) -> dict[str, Any]:
        """As `export.json` keeps them. A later option is None at its default, as in an export made without it."""
        return {each.name: getattr(self, each.name) for each in fields(self)} | {
            "where": self.where and self.where.sql,
            "fit": None if self.fit == "stretch" else self.fit,
            "extras": self.extras.names or None,
        }


JPEG_QUALITY = 95
ARRAYS, ACTED = "npz", "acted"
_WHEN_AND_WHO = ("tick", "entity_id")
_IDS = ("episode_id", "segment_id", "group_id")
_PHRASE = pa.struct(
    [(name, pa.int32()) for name in ("start", "end")]
    + [(name, pa.string()) for name in ("text", "kind")]
    + [(name, pa.int32()) for name in ("source_id", "target_id")]
)


class Clips:
    """An export's clips, and the facts that each will have. Making it checks the options."""

    def __init__(self, dataset: Dataset, options: ExportOptions) -> None:
        if options.anchor and options.length is None:
            raise InputError("--anchor places clips of one length, so give --length too.")
        self.options, self.spec, self.size = options, dataset.spec, dataset.frame_size(options.size)
        Framing.of(self.size, self.size, options.fit)
        self.cutting = Cutting(1 if options.length is None else options.length, options.skip, anchor=options.anchor)
        self.rate = Fraction(self.spec.tick_rate) / options.skip
        self.annotator = Annotator(dataset, options.extras)
        names = (each or None for each in (options.scenario, options.stratum, options.split, options.event))
        self.selection = Selection(dataset.manifest, dataset.shards, *names, where=options.where)
        # A plain export keeps the columns that it has always had, so that an old one can grow.
        self.marks_moments = bool(options.where or options.anchor or options.extras.names)
        # In a game that can end, a player may be out or wait for its turn, and 0 is an action like any other.
        self.marks_acted = self.spec.can_end
        self.has_arrays = bool(options.extras.state or options.extras.images)

    def items_of(self, segment: Segment) -> list["Item"]:
        """A segment whose episode is too short gives none."""
        if self.options.length is None:
            return [Item(self, segment, segment.start_tick, len(range(0, segment.ticks, self.options.skip)))]
        starts = self.cutting.starts(segment, self.selection, Draw())
        return [Item(self, segment, start, self.cutting.length) for start in starts]

    def count(self, segment: Segment) -> int:
        return 1 if self.options.length is None else self.cutting.count(self.cutting.sort_of(segment))

    def facts_type(self, id_type: pa.DataType) -> pa.StructType:
        inputs = [(each.name, _list_of(each.dtype, 1)) for each in input_fields(self.spec)]
        actions = pa.struct(inputs + [(ACTED, pa.list_(pa.bool_()))] * self.marks_acted)
        return pa.struct(
            [
                ("ticks", pa.list_(pa.int32())),
                ("actions", actions),
                ("all_actions", pa.list_(actions)),
                ("player", pa.int32()),
                ("players", pa.list_(pa.int32())),
                *((name, pa.string()) for name in ("scenario", "stratum", "split")),
                *((name, id_type) for name in _IDS),
                *[("moment", pa.list_(pa.bool_()))] * self.marks_moments,
                *(
                    (name, _list_of(dtype, 1 + len(shape)))
                    for name, (dtype, shape) in self.annotator.series_layout().items()
                ),
                *[("caption", pa.string()), ("phrases", pa.list_(_PHRASE))] * self.options.extras.captions,
            ]
        )


@dataclass(frozen=True)
class Item:
    """One player's view of `length` frames, from the tick `start`."""

    clips: Clips
    segment: Segment
    start: int
    length: int

    @property
    def key(self) -> str:
        """Made of numbers only: a scenario's name is a user's text, and a WebDataset key ends at its first dot."""
        return f"{self.segment.segment_id}_{self.start - self.segment.start_tick}"

    def views(self) -> list["Item"]:
        """The same ticks, for each player whose frames can be had."""
        players = viewers_of(self.segment, self._window().ticks)
        return [replace(self, segment=replace(self.segment, player=player)) for player in players]

    def frames(self) -> Iterator[Pixels]:
        return (np.ascontiguousarray(frame.pixels) for frame in self._window().film(self.segment.player))

    def images(self) -> Iterator[bytes]:
        options = self.clips.options
        settings = [] if options.lossless else [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
        for pixels in self.frames():
            yield cv2.imencode(image_suffix(options), cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), settings)[1].tobytes()

    def facts(self) -> dict[str, Any]:
        """Frame k shows tick `ticks[k]`. Action i is taken at tick `ticks[0] + i`, after that tick's frame."""
        segment, window = self.segment, self._window()
        seats, ticks_left = len(segment.episode.players), segment.episode.ticks - self.start
        rows, acted = (each.reshape(seats, -1)[:, :ticks_left] for each in window.actions())
        names = [name for name in rows.dtype.names or () if name not in _WHEN_AND_WHO]
        actions = [{name: player_rows[name].tolist() for name in names} for player_rows in rows]
        if self.clips.marks_acted:
            actions = [own | {ACTED: flags.tolist()} for own, flags in zip(actions, acted, strict=True)]
        labels = (*_IDS, "scenario", "stratum", "split", "player")
        return {name: getattr(segment, name) for name in labels} | {
            "players": list(segment.episode.players),
            "ticks": list(window.ticks),
            "actions": actions[segment.episode.players.index(segment.player)],
            "all_actions": actions,
            **(self._extra_facts(window) if self.clips.marks_moments else {}),
        }

    def json_facts(self) -> dict[str, Any]:
        """With the ids as text, since JavaScript would round them."""
        return self.facts() | {name: str(getattr(self.segment, name)) for name in _IDS}

    def state(self) -> Arrays:
        return self.clips.annotator.state(self._window())

    def arrays(self) -> bytes:
        """State, depth and masks as an `.npz` file. Images are compressed a frame at a time, however long the clip."""
        annotator, window, file = self.clips.annotator, self._window(), io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:

            def member(name: str) -> Any:
                info = zipfile.ZipInfo(f"{name}.npy")  # With no time, the same clip gives the same bytes.
                info.compress_type = zipfile.ZIP_DEFLATED
                return archive.open(info, "w", force_zip64=True)

            for name, table in self.state().items():
                with member(name) as stream:
                    np.save(stream, table)
            for name in annotator.extras.images:
                header = {"descr": np.dtype(IMAGES[name][0]).str, "fortran_order": False}
                with member(name) as stream:
                    np.lib.format.write_array_header_1_0(
                        stream, header | {"shape": (self.length, *self.clips.size[::-1])}
                    )
                    for images in annotator.images(window, self.segment.player):
                        stream.write(images[name].tobytes())
        return file.getvalue()

    def _extra_facts(self, window: Window) -> dict[str, Any]:
        annotator, player = self.clips.annotator, self.segment.player
        moment = moment_mask(self.clips.selection.moments_during(self.segment, window.ticks), window.ticks)
        series = {"moment": moment, **annotator.series(window, player)}
        facts = {name: values.tolist() for name, values in series.items()}
        if annotator.extras.cameras:
            facts["cameras"] = [list(map(int, frame.camera)) for frame in window.film(player)]
        if annotator.extras.captions:
            caption = annotator.caption(window, player, moment, Draw())
            facts |= {"caption": caption.text, "phrases": phrases_of(caption)}
        return facts

    def _window(self) -> Window:
        options, segment = self.clips.options, self.segment
        return Window(segment.episode, self.start, self.length, options.skip, segment.player, options.size, options.fit)


def input_fields(spec: EngineSpec) -> list[Field]:
    """The columns of `actions` that hold the controller's input."""
    return [column for column in spec.table("actions").fields if column.name not in _WHEN_AND_WHO]


def image_suffix(options: ExportOptions) -> str:
    return ".png" if options.lossless else ".jpg"


def _list_of(dtype: Any, depth: int) -> pa.DataType:
    return pa.list_(_list_of(dtype, depth - 1)) if depth else pa.from_numpy_dtype(np.dtype(dtype))
