"""The isometric engine's camera: frames, and on request masks, boxes and depth, from recorded rows."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ...annotations import Layers
from ...errors import InputError
from ...frame_hints import TrackedFrame
from ...protocol import Frame, Pixels, Size
from ...records import NOBODY, EpisodeRecord, Rows
from ..geometry import VIEW_HEIGHT, VIEW_WIDTH
from .atlas import load_atlas
from .blit import stamp_labels
from .compositor import Compositor, FrameRows, Screen, arrange, site_of
from .layers import LayerPainter, Planes, fully_lit
from .sprites import Indices
from .terrain import Site
from .window import camera_corners

_BATCH = 128
"""Frames whose sprites are chosen together."""


class Outlines(NamedTuple):
    """The entities that show in one frame, at the camera's size."""

    entity_ids: NDArray[np.int32]
    boxes: NDArray[np.int32]
    """[entities, 4]: left, top, right and bottom of what shows, the last two exclusive."""
    mask: NDArray[np.int32]
    """[height, width]: the id of the entity at each pixel, or -1."""


class _Scene(NamedTuple):
    tick: int
    corner: tuple[int, int]
    stamps: Rows
    map_id: int
    entities: Rows
    effects: Rows
    """What the stamps' labels index."""


class IsoCamera:
    """Draws players' views. Any size shows the 640×480 view, scaled. Threads may share one."""

    def __init__(self, art: bytes, size: Size = (VIEW_WIDTH, VIEW_HEIGHT)) -> None:
        if min(size) < 1:
            raise InputError(f"A frame cannot be {size[0]}×{size[1]} pixels; give a positive width and height.")
        self._size = (int(size[0]), int(size[1]))
        self._atlas = load_atlas(art)
        self._compositor = Compositor(self._atlas)

    def film(self, record: EpisodeRecord, player: int, ticks: Sequence[int]) -> Iterator[Frame]:
        """One frame for each of these ticks, each drawn over the last: copy one to keep or change it."""
        screen = Screen()
        sites: dict[int, Site] = {}
        for number, scene in enumerate(self._scenes(record, player, ticks)):
            map_id = scene.map_id
            if map_id not in sites:
                sites = {map_id: site_of(record.maps[map_id].cells)}
            frame = TrackedFrame(
                self._compositor.compose(screen, sites[map_id], scene.corner, scene.stamps), scene.corner
            )
            frame.mark_touched, frame.place = screen.mark_touched, (screen, number)
            yield self._scaled(frame)

    def draw(
        self, cells: Rows, origin: tuple[int, int], corner: tuple[int, int], player: int, entities: Rows, effects: Rows
    ) -> Frame:
        """One frame from one tick's rows and the `cells[y, x]` that start at the map's cell `origin`.

        `corner` is the view's top left on the plane, as `geometry.camera_corner` gives it.
        """
        left, top = int(corner[0]), int(corner[1])
        bodies, spells = (FrameRows(rows, np.zeros(len(rows), np.int64)) for rows in (entities, effects))
        stamps, _ = arrange(self._atlas, bodies, spells, player, np.array([left]), np.array([top]))
        pixels = self._compositor.compose(Screen(), site_of(cells, origin), (left, top), stamps)
        return self._scaled(Frame(pixels, (left, top)))

    def outlines(self, record: EpisodeRecord, player: int, ticks: Sequence[int]) -> Iterator[Outlines]:
        """Each frame's entity mask and boxes. Figures hide each other; scenery and effects hide none."""
        for scene in self._scenes(record, player, ticks):
            stamps = scene.stamps.copy()
            stamps["label"] = (
                scene.entities["entity_id"].take(stamps["label"], mode="clip") if len(scene.entities) else 0
            )
            mask = np.full((VIEW_HEIGHT, VIEW_WIDTH), NOBODY, np.int32)
            stamp_labels(mask, self._atlas.sprites, stamps)
            yield _outlined(self._sampled(mask))

    def layers(self, record: EpisodeRecord, player: int, ticks: Sequence[int]) -> Iterator[Layers]:
        """Each frame's depth, classes and instances."""
        sites: dict[int, Site] = {}
        patches: dict[object, Planes] = {}
        for _, corner, stamps, map_id, entities, effects in self._scenes(record, player, ticks):
            if map_id not in sites:
                sites = {map_id: fully_lit(site_of(record.maps[map_id].cells))}
            layers = self._layer_painter.paint(patches, sites[map_id], corner, stamps, entities, effects)
            yield Layers(self._sampled(layers.depth), self._sampled(layers.classes), self._sampled(layers.instances))

    @cached_property
    def _layer_painter(self) -> LayerPainter:
        return LayerPainter(self._atlas)

    def _sampled(self, image: NDArray[Any]) -> NDArray[Any]:
        """At the camera's size, each pixel takes the value under its centre, since labels cannot be mixed."""
        if self._size == (VIEW_WIDTH, VIEW_HEIGHT):
            return image
        width, height = self._size
        rows = (2 * np.arange(height) + 1) * VIEW_HEIGHT // (2 * height)
        columns = (2 * np.arange(width) + 1) * VIEW_WIDTH // (2 * width)
        return image.take(rows, 0).take(columns, 1)

    def _scenes(self, record: EpisodeRecord, player: int, ticks: Sequence[int]) -> Iterator[_Scene]:
        wanted = np.asarray(ticks, np.int64)
        recorded = record.tables["world"]["tick"]
        if wanted.size and not recorded[0] <= wanted.min() <= wanted.max() <= recorded[-1]:
            asked = f"{wanted.min()} to {wanted.max()}"
            raise InputError(f"Ticks {asked} cannot be drawn: the record has {recorded[0]} to {recorded[-1]}.")
        for start in range(0, len(wanted), _BATCH):
            batch = wanted[start : start + _BATCH]
            left, top = camera_corners(record, player, batch)
            entities, effects = _frame_rows(record, "entities", batch), _frame_rows(record, "effects", batch)
            stamps, bounds = arrange(self._atlas, entities, effects, player, left, top)
            map_ids = record.tables["world"]["map_id"][batch - recorded[0]].tolist()
            for frame, (tick, x, y) in enumerate(zip(batch.tolist(), left.tolist(), top.tolist(), strict=True)):
                own = stamps[bounds[frame] : bounds[frame + 1]]
                yield _Scene(tick, (x, y), own, map_ids[frame], entities.rows, effects.rows)

    def _scaled(self, frame: Frame) -> Frame:
        (width, height), (pixels, corner) = self._size, frame
        if self._size == (VIEW_WIDTH, VIEW_HEIGHT):
            return frame
        return Frame(resized(pixels, self._size), (corner[0] * width // VIEW_WIDTH, corner[1] * height // VIEW_HEIGHT))


def resized(pixels: Pixels, size: Size) -> Pixels:
    shrinks = size[0] <= pixels.shape[1] and size[1] <= pixels.shape[0]
    return np.asarray(
        cv2.resize(pixels, size, None, 0, 0, cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR_EXACT), np.uint8
    )


def _frame_rows(record: EpisodeRecord, table: str, ticks: Indices) -> FrameRows:
    rows = record.between(table, int(ticks.min()), int(ticks.max()) + 1)
    column = rows["tick"].astype(np.int64)
    starts = np.searchsorted(column, ticks)
    counts = np.searchsorted(column, ticks + 1) - starts
    frame = np.repeat(np.arange(len(ticks)), counts)
    return FrameRows(rows.take(np.arange(len(frame)) + (starts - (np.cumsum(counts) - counts))[frame]), frame)


def _outlined(mask: NDArray[np.int32]) -> Outlines:
    shown = np.flatnonzero(mask != NOBODY)
    owners = mask.ravel()[shown]
    order = np.argsort(owners, kind="stable")
    ids, starts = np.unique(owners[order], return_index=True)
    y, x = np.divmod(shown[order], mask.shape[1])
    sides = [np.minimum.reduceat(axis, starts) for axis in (x, y)]
    sides += [np.maximum.reduceat(axis, starts) + 1 for axis in (x, y)]
    return Outlines(ids, np.stack(sides, 1).astype(np.int32), mask)
