"""A window of an episode: frames, whichever way they are kept, with the actions between them."""

import bisect
import contextlib
import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.errors import InputError
from ...engine_bridge.protocol import Frame, Size
from ...engine_bridge.records import EpisodeRecord, Rows

if TYPE_CHECKING:
    from .episode import Episode

BOX = np.dtype([(name, "i4") for name in ("player", "tick", "entity_id", "x0", "y0", "x1", "y1")])
MAX_CLIP_BYTES = 16 << 30


@dataclass(frozen=True, eq=False)
class Clip:
    """V views of T ticks. Frame t shows the state before action t."""

    episode_id: int
    players: tuple[int, ...]
    """Whose views these are."""
    ticks: NDArray[np.int64]
    frames: NDArray[np.uint8] | None
    """RGB, [V, T, height, width, 3]."""
    cameras: NDArray[np.int32] | None
    """[V, T, 2]: each frame's top-left corner, on a plane fixed to the world."""
    actions: Rows
    """[each of the episode's players, T, skip]: the rows of `actions` from each frame's tick up to the next frame."""
    acted: NDArray[np.bool_]
    """Shaped like `actions`; False where there is no such row, as after the episode's last state."""
    state: Mapping[str, Rows] | None = None
    """Each state table's rows at the frames' ticks, and the other tables' rows for all the ticks spanned."""
    boxes: Rows | None = None
    """A `BOX` for each entity that shows in each frame, in pixels; `x1` and `y1` are exclusive."""
    masks: NDArray[np.int32] | None = None
    """[V, T, height, width]: the id of the entity at each pixel, or -1."""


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
        self, episode: "Episode", start: int, length: int | None, skip: int, players: Any, size: Size | None
    ) -> None:
        self.episode, self.ticks, self.players = (
            episode,
            _ticks(episode, start, length, skip),
            _players(episode, players),
        )
        self._shard, self._source = episode.shard, episode.shard.source
        self._size = self._source.frame_size(size)

    def frames(self, out: NDArray[np.uint8] | None) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
        pixels = self._images(np.uint8, 3, out=out)
        cameras = np.empty((*pixels.shape[:2], 2), np.int32)
        for view, player in enumerate(self.players):
            for step, frame in enumerate(self.film(player)):
                pixels[view, step], cameras[view, step] = frame
        return pixels, cameras

    def actions(self) -> tuple[Rows, NDArray[np.bool_]]:
        rows = self._spanned("actions")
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
            rows = self._spanned(name)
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
                    masks[view, step] = outline.mask
        return np.array(boxes, BOX), masks

    @cached_property
    def _record(self) -> EpisodeRecord:
        """Only the ticks spanned, which is all that drawing from state needs, however long the episode is."""
        tables = self._source.manifest.spec.tables
        return self.episode.record_of(
            {table.name: self._spanned(table.name) if table.is_state else table.empty() for table in tables}
        )

    def _spanned(self, name: str) -> Rows:
        rows = self._shard.episode_rows(name, self.episode.position)
        bounds = (self.ticks.start, self.ticks[-1] + self.ticks.step)
        first, last = (bisect.bisect_left(rows["tick"], tick) for tick in bounds)
        return rows[first:last]

    def _images(self, dtype: type, *channels: int, out: NDArray[Any] | None = None) -> NDArray[Any]:
        shape = (len(self.players), len(self.ticks), self._size[1], self._size[0], *channels)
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
        manifest = self._source.manifest
        can_draw = manifest.spec.abilities.draw_from_state
        if self._shard.summary.frames and (self._size == manifest.resolution or not can_draw):
            numbers = self._shard.frame_file().find(self.episode.episode_id, player, np.array(self.ticks, np.int64))
            if numbers.min() >= 0:
                stored = self._shard.stored_frames(numbers)
                return stored if self._size == manifest.resolution else map(self._resized, stored)
        return self._source.camera(self._size).film(self._record, player, self.ticks)

    def _resized(self, frame: Frame) -> Frame:
        import cv2

        (width, height), (x, y) = self._source.manifest.resolution, frame.camera
        pixels = np.asarray(cv2.resize(frame.pixels, self._size, interpolation=cv2.INTER_AREA), np.uint8)
        return Frame(pixels, (x * self._size[0] // width, y * self._size[1] // height))
