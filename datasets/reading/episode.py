"""A shard's episodes and segments, as a reader hands them out, and the clips that are read from them."""

import bisect
import contextlib
import json
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...engine_bridge.annotations import LayerCamera, Layers, annotations_of
from ...engine_bridge.errors import InputError
from ...engine_bridge.progress import report_progress
from ...engine_bridge.protocol import Frame, Size
from ...engine_bridge.records import NOBODY, EpisodeRecord, MapRecord, Rows
from ...scenarios.episodes import Cut, EpisodeInfo, RecordedMoment
from ..storage.commits import FRAMES
from ..storage.parquet import CheckedParquet
from ..storage.schemas import maps_to_arrow, to_dicts
from .framing import Framing
from .shard_files import ShardFiles

BOX = np.dtype([(name, "i4") for name in ("player", "tick", "entity_id", "x0", "y0", "x1", "y1")])
MAX_CLIP_BYTES = 16 << 30


@dataclass(frozen=True, eq=False)
class Clip:
    """V views of T ticks. Frame t shows the state before action t."""

    episode_id: int
    players: tuple[int, ...]
    """`[V]`: whose views these are."""
    ticks: NDArray[np.int64]
    """`[T]`: the states that the frames show."""
    frames: NDArray[np.uint8] | None
    """`uint8[V, T, height, width, 3]`: RGB, or `None` if they were left out."""
    cameras: NDArray[np.int32] | None
    """`int32[V, T, 2]`: each frame's top-left corner, on a plane fixed to the world."""
    actions: Rows
    """`[players, T, skip]`: every player's rows of `actions`, from each frame's tick up to the next frame."""
    acted: NDArray[np.bool_]
    """Shaped like `actions`. It is `False` where there is no such row, as after the episode's last state."""
    state: Mapping[str, Rows] | None = None
    """By table name: a state table's rows at the frames' ticks, and any other table's for all the ticks spanned."""
    boxes: Rows | None = None
    """A row for each entity that shows in each frame: `player`, `tick`, `entity_id`, and the pixels `x0`, `y0`, `x1`,
    `y1`. The last two are exclusive."""
    masks: NDArray[np.int32] | None = None
    """`int32[V, T, height, width]`: the id of the entity at each pixel, or -1."""


@runtime_checkable
class Outliner(Protocol):
    """A camera that can also say where entities are: `entity_ids`, `boxes` and a `mask` for each tick."""

    def outlines(self, record: EpisodeRecord, player: int, ticks: Sequence[int]) -> Iterator[Any]: ...


def whole_number(name: str, value: Any, least: int) -> int:
    with contextlib.suppress(TypeError):
        if not isinstance(value, bool) and operator.index(value) >= least:
            return operator.index(value)
    raise InputError(f"`{name}` must be a whole number, at least {least}, not {value!r}.")


def true_or_false(name: str, value: object) -> bool:
    """Refuses text, since "false" would count as true."""
    if not isinstance(value, int | np.bool_) or value not in (0, 1):
        raise InputError(f"`{name}` must be True or False, not {value!r}.")
    return bool(value)


def copy_frames(film: Iterable[Frame], into: NDArray[np.uint8]) -> list[tuple[int, int]]:
    """Returns their cameras. A film may have a quicker way than frame by frame."""
    if hasattr(film, "draw_into") and into.flags.c_contiguous:
        return list(film.draw_into(into))
    cameras = []
    for target, (pixels, camera) in zip(into, film, strict=True):
        target[:] = pixels
        cameras.append(camera)
    return cameras


def _ticks(episode: "Episode", start: int, length: int | None, skip: int) -> range:
    ticks = range(whole_number("start", start, 0), episode.ticks + 1, whole_number("skip", skip, 1))
    if not ticks or (length is not None and whole_number("length", length, 1) > len(ticks)):
        raise InputError(
            f"Episode {episode.episode_id} has states 0 to {episode.ticks}, so from tick {start} with skip {skip} "
            f"it has {len(ticks)} frames. Ask for an earlier start or a shorter length."
        )
    return ticks[:length]


def _players(episode: "Episode", players: Any) -> tuple[int, ...]:
    chosen = episode.players if players is None else tuple(np.atleast_1d(players).tolist())
    if not all(isinstance(player, int) and player in episode.players for player in chosen):
        raise InputError(f"Episode {episode.episode_id} has players {list(episode.players)}, not {players!r}.")
    return chosen


class Window:
    """Reads the parts of a `Clip`."""

    def __init__(
        self,
        episode: "Episode",
        start: int,
        length: int | None,
        skip: int,
        players: Any,
        size: Size | None,
        fit: str = "stretch",
    ) -> None:
        self.episode, self.ticks, self.players = (
            episode,
            _ticks(episode, start, length, skip),
            _players(episode, players),
        )
        self._shard, self._source = episode.shard, episode.shard.source
        self.framing = Framing.of(self._source.manifest.resolution, self._source.frame_size(size), fit)
        self._size = self.framing.drawn

    def frames(self, out: NDArray[np.uint8] | None) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
        pixels = self._images(np.uint8, 3, out=out)
        cameras = np.empty((*pixels.shape[:2], 2), np.int32)
        for view, player in enumerate(self.players):
            cameras[view] = copy_frames(self.film(player), pixels[view])
        return pixels, cameras

    def actions(self) -> tuple[Rows, NDArray[np.bool_]]:
        rows = self.spanned("actions")
        players = np.array(self.episode.players, np.int64)
        actions = np.zeros((len(players), len(self.ticks) * self.ticks.step), rows.dtype)
        actions["entity_id"] = players[:, None]
        actions["tick"] = self.ticks.start + np.arange(actions.shape[1])
        acted = np.zeros(actions.shape, np.bool_)
        seats, found = np.nonzero(players[:, None] == rows["entity_id"])
        places = seats, rows["tick"][found] - self.ticks.start
        actions[places], acted[places] = rows[found], True
        shape = (len(players), len(self.ticks), self.ticks.step)
        return actions.reshape(shape), acted.reshape(shape)

    def state(self) -> dict[str, Rows]:
        def rows_of(name: str, is_state: bool) -> Rows:
            rows = self.spanned(name)
            return rows[(rows["tick"] - self.ticks.start) % self.ticks.step == 0] if is_state else rows.copy()

        return {table.name: rows_of(table.name, table.is_state) for table in self._source.manifest.spec.tables}

    def outlines(self, with_masks: bool) -> tuple[Rows, NDArray[np.int32] | None]:
        camera = self._source.camera(self._size)
        if not isinstance(camera, Outliner):
            raise InputError(f"The {self._source.manifest.spec.name} engine gives no boxes or masks.")
        boxes, masks = [], self._images(np.int32) if with_masks else None
        for view, player in enumerate(self.players):
            for step, outline in enumerate(camera.outlines(self._record, player, self.ticks)):
                shown = zip(outline.entity_ids.tolist(), outline.boxes.tolist(), strict=True)
                boxes += [(player, self.ticks[step], entity_id, *box) for entity_id, box in shown]
                if masks is not None:
                    masks[view, step] = self.framing.fitted(outline.mask, NOBODY)
        return np.array(boxes, BOX), masks

    def layers(self, player: int) -> Iterator[Layers]:
        """Of the whole view, whatever the framing."""
        camera = self._source.camera(self._size)
        if not isinstance(camera, LayerCamera):
            raise InputError(f"The {self._source.manifest.spec.name} engine's camera has no method `layers`.")
        return camera.layers(self._record, player, self.ticks)

    @cached_property
    def _record(self) -> EpisodeRecord:
        """Only the ticks spanned, which is all that drawing from state needs, however long the episode is."""
        tables = self._source.manifest.spec.tables
        return self.episode.record_of(
            {table.name: self.spanned(table.name) if table.is_state else table.empty() for table in tables}
        )

    def spanned(self, name: str) -> Rows:
        """A table's rows from the first frame's tick up to where another frame would follow. Not to be changed."""
        rows = self._shard.episode_rows(name, self.episode.position)
        bounds = (self.ticks.start, self.ticks[-1] + self.ticks.step)
        first, last = (bisect.bisect_left(rows["tick"], tick) for tick in bounds)
        return rows[first:last]

    def _images(self, dtype: type, *channels: int, out: NDArray[Any] | None = None) -> NDArray[Any]:
        shape = (len(self.players), len(self.ticks), *self.framing.size[::-1], *channels)
        if out is not None:
            if not isinstance(out, np.ndarray) or not out.flags.writeable:
                raise InputError(f"`out` must be a numpy array that can be written to, not this {type(out).__name__}.")
            if out.shape != shape or out.dtype != dtype:
                raise InputError(f"`out` must be {np.dtype(dtype)}{list(shape)}, not {out.dtype}{list(out.shape)}.")
            return out
        if (size := math.prod(shape) * np.dtype(dtype).itemsize) > MAX_CLIP_BYTES:
            raise InputError(f"This clip would take {size / 2**30:.0f} GiB. Ask for fewer frames or a smaller size.")
        return np.empty(shape, dtype)

    def film(self, player: int) -> Iterator[Frame]:
        """Reads when it is called, and decodes or draws each frame when that is asked for."""
        film = self._whole_views(player)
        return film if self._size == self.framing.size else map(self.framing.fitted_frame, film)

    def _whole_views(self, player: int) -> Iterator[Frame]:
        manifest = self._source.manifest
        can_draw = manifest.spec.abilities.draw_from_state
        if self._shard.summary.frames and (self._size == manifest.resolution or not can_draw):
            find, ticks = (
                partial(self._shard.frame_file().find, self.episode.episode_id),
                np.array(self.ticks, np.int64),
            )
            numbers = find(player, ticks)
            if numbers.min() < 0 and not can_draw and annotations_of(self._source.engine()).shared_view:
                numbers = np.max([find(each, ticks) for each in self.episode.players], 0)
            if numbers.min() >= 0:
                stored = self._shard.stored_frames(numbers)
                return stored if self._size == manifest.resolution else map(self._resized, stored)
        return self._source.camera(self._size).film(self._record, player, self.ticks)

    def _resized(self, frame: Frame) -> Frame:
        import cv2

        (width, height), (x, y) = self._source.manifest.resolution, frame.camera
        pixels = np.asarray(cv2.resize(frame.pixels, self._size, interpolation=cv2.INTER_AREA), np.uint8)
        return Frame(pixels, (x * self._size[0] // width, y * self._size[1] // height))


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
        """Its rows of any table, as an Arrow table with names for enumerations."""
        if name == "maps":
            return maps_to_arrow(list(self.maps().values()), self.shard.source.manifest.spec)
        return self.shard.episode_table(name, self.position)

    def rows(self, name: str) -> Rows:
        """Its rows of one of the engine's tables, as a structured array with codes for enumerations."""
        rows = self.shard.episode_rows(name, self.position)
        return rows.view(np.uint8).copy().view(rows.dtype)

    def maps(self) -> dict[int, MapRecord]:
        """The maps that it takes place on, by id."""
        return {map_id: self.shard.map(map_id) for map_id in self.map_ids}

    def record(self) -> EpisodeRecord:
        """The episode as the engine recorded it."""
        return self.record_of({table.name: self.rows(table.name) for table in self.shard.source.manifest.spec.tables})

    def record_of(self, tables: Mapping[str, Rows]) -> EpisodeRecord:
        return EpisodeRecord(self.ticks, tables, self.players, self.maps())

    def moments(self) -> list[RecordedMoment]:
        """Its rows of `moments`, as objects."""

        def moment(row: dict[str, Any]) -> RecordedMoment:
            row.update(subjects=tuple(row["subjects"]), witnesses=tuple(row["witnesses"]))
            row.update(measurements=json.loads(row["measurements"]))
            return RecordedMoment(**row)

        return [moment(row) for row in self.table("moments").drop_columns("episode_id").to_pylist()]

    def segments(self) -> list["Segment"]:
        """The segments that were cut from it."""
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
        """`length` frames from tick `start`, `skip` ticks apart.

        Frames are decoded where they are stored at this `size`, and drawn from state otherwise.

        Args:
            start: The first frame's tick.
            length: The number of frames; by default, all up to the last state. A clip cannot leave its episode.
            players: Whose views to give: one player, or a list. By default, everyone's.
            skip: The ticks from one frame to the next.
            size: `(width, height)`, up to 4,096 a side; by default, the dataset's. Every size shows the same view.
            frames: `False` leaves the frames out. So does the frame mode `none`, unless this is `True`.
            state, boxes, masks: Each fills in the clip's field of that name.
            out: An array to put the frames in. Without one, they may take up to 16 GiB.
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


_OBJECT_BYTES = 600
"""About what an `Episode` or a `Segment` takes in memory."""


class _Catalogue(NamedTuple):
    episodes: dict[int, Episode]
    segments: list[Segment]


class Shard(ShardFiles):
    """One committed shard: the unit in which a dataset is tokenized, audited, verified and streamed."""

    def episodes(self) -> list[Episode]:
        return list(self._catalogue.episodes.values())

    def episode(self, episode_id: int) -> Episode:
        if episode_id not in self._catalogue.episodes:
            raise InputError(f"Shard {self.name} has no episode {episode_id}.")
        return self._catalogue.episodes[episode_id]

    def segments(self, position: int | None = None) -> list[Segment]:
        """All of them, or those of the episode at this position."""
        return self._catalogue.segments[slice(None) if position is None else self._span("segments", position)]

    def moment_spans(self) -> dict[int, tuple[int, int]]:
        """The first state of each recorded moment and the one after its last, by its id."""

        def load() -> dict[int, tuple[int, int]]:
            columns = self.table("moments", ["moment_id", "start_tick", "ticks"]).to_pydict().values()
            return {key: (start, start + ticks) for key, start, ticks in zip(*columns, strict=True)}

        return self._cached("moment spans", load, lambda spans: _OBJECT_BYTES // 3 * len(spans))

    def moment_subjects(self) -> NDArray[np.int64]:
        """[subjects of its recorded moments, 4]: the episode's id, the entity's, and the first tick and length."""

        def load() -> NDArray[np.int64]:
            columns = self.table("moments", ["episode_id", "subjects", "start_tick", "ticks"]).to_pydict().values()
            rows = [(key, one, *span) for key, subjects, *span in zip(*columns, strict=True) for one in subjects]
            return np.array(rows, np.int64).reshape(-1, 4)

        return self._cached("moment subjects", load, lambda rows: rows.nbytes)

    def records(self) -> Iterator[tuple[Episode, EpisodeRecord]]:
        """Each episode in turn, holding only a few row groups at a time."""
        streams = {table.name: self._stream(table.name) for table in self.source.manifest.spec.tables}
        for episode in self.episodes():
            report_progress()
            yield episode, episode.record_of({name: next(stream) for name, stream in streams.items()})

    def prefetch(self, tables: Iterable[str], frames: bool) -> None:
        """Cache its catalogue, these tables' footers and its frame index side by side, in one round trip."""
        files = self.commit.files
        loads: list[Callable[[], object]] = [self.segments]
        loads += [partial(self._parquet, name) for name in tables if name in files]
        loads += [self.frame_file] if frames and FRAMES in files else []
        list(self.source.store.each(lambda load: load(), loads))

    @property
    def _catalogue(self) -> _Catalogue:
        def load() -> _Catalogue:
            files = [self.commit.files[name] for name in ("episodes", "segments")]
            store = self.source.store
            episode_rows, segment_rows = store.each(lambda file: to_dicts(CheckedParquet(store, file).read()), files)
            episodes = {row["episode_id"]: Episode.from_row(row, self, at) for at, row in enumerate(episode_rows)}
            return _Catalogue(episodes, [Segment(**row, episode=episodes[row["episode_id"]]) for row in segment_rows])

        return self._cached("catalogue", load, lambda each: _OBJECT_BYTES * (len(each.episodes) + len(each.segments)))
