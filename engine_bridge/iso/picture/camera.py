"""The isometric engine's camera: frames, and on request masks, boxes and depth, from recorded rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import groupby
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
from .arranging import arrange, arrange_view, shows_figure
from .atlas import load_atlas
from .blit import Corner, stamp_labels
from .compositor import Compositor, Screen, site_of, site_of_map
from .layers import LayerPainter, Planes, fully_lit
from .sprites import Indices
from .terrain import Site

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


class _Film(Iterator[Frame]):
    """Frames to take one at a time. Or `draw_into` puts them all in an array, faster, and gives their corners."""

    def __init__(self, frames: Iterator[Frame], draw_into: Callable[[Pixels], list[Corner]]) -> None:
        self._frames, self.draw_into = frames, draw_into

    def __next__(self) -> Frame:
        return next(self._frames)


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
        frames = self._frames(record, player, ticks)
        if self._size == (VIEW_WIDTH, VIEW_HEIGHT):
            return _Film(frames, partial(self._draw_into, record, player, ticks))
        return map(self._scaled, frames)

    def draw(
        self, cells: Rows, origin: tuple[int, int], corner: tuple[int, int], player: int, entities: Rows, effects: Rows
    ) -> Frame:
        """One frame from one tick's rows and the `cells[y, x]` that start at the map's cell `origin`.

        `corner` is the view's top left on the plane, as `geometry.camera_corner` gives it.
        """
        corner = int(corner[0]), int(corner[1])
        stamps = arrange_view(self._atlas, entities, effects, player, corner)
        return self._scaled(Frame(self._compositor.compose(Screen(), site_of(cells, origin), corner, stamps), corner))

    def outlines(self, record: EpisodeRecord, player: int, ticks: Sequence[int]) -> Iterator[Outlines]:
        """Each frame's entity mask and boxes. Figures hide each other; scenery and effects hide none."""
        for scene in self._scenes(record, player, ticks):
            stamps = scene.stamps[shows_figure(scene.stamps)]
            stamps["label"] = record.tables["entities"]["entity_id"][stamps["label"]]
            mask = np.full((VIEW_HEIGHT, VIEW_WIDTH), NOBODY, np.int32)
            stamp_labels(mask, self._atlas.sprites, stamps)
            yield _outlined(self._sampled(mask))

    def layers(self, record: EpisodeRecord, player: int, ticks: Sequence[int]) -> Iterator[Layers]:
        """Each frame's depth, classes and instances."""
        sites: dict[int, Site] = {}
        patches: dict[object, Planes] = {}
        entities, effects = record.tables["entities"], record.tables["effects"]
        for _, corner, stamps, map_id in self._scenes(record, player, ticks):
            if map_id not in sites:
                sites = {map_id: fully_lit(site_of_map(record.maps[map_id]))}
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

    def _frames(self, record: EpisodeRecord, player: int, ticks: Sequence[int]) -> Iterator[Frame]:
        screen, sites = Screen(), cache(lambda map_id: site_of_map(record.maps[map_id]))
        for number, (_, corner, stamps, map_id) in enumerate(self._scenes(record, player, ticks)):
            pixels = self._compositor.compose(screen, sites(map_id), corner, stamps)
            frame = TrackedFrame(pixels, corner)
            frame.mark_touched, frame.place = screen.mark_touched, (screen, number)
            yield frame

    def _draw_into(self, record: EpisodeRecord, player: int, ticks: Sequence[int], frames: Pixels) -> list[Corner]:
        corners: list[Corner] = []
        for _, map_id, views, stamps in self._batches(record, player, ticks):
            own = frames[len(corners) : len(corners) + len(views)]
            self._compositor.compose_into(own, site_of_map(record.maps[map_id]), views, stamps)
            corners += [view[:2] for view in views.tolist()]
        return corners

    def _scenes(self, record: EpisodeRecord, player: int, ticks: Sequence[int]) -> Iterator[_Scene]:
        for batch, map_id, views, stamps in self._batches(record, player, ticks):
            for tick, (left, top, first, end) in zip(batch.tolist(), views.tolist(), strict=True):
                yield _Scene(tick, (left, top), stamps[first:end], map_id)

    def _batches(
        self, record: EpisodeRecord, player: int, ticks: Sequence[int]
    ) -> Iterator[tuple[Indices, int, Rows, Rows]]:
        """Some of the ticks, the one map that they are on, their views and their stamps."""
        wanted, world = np.array(ticks, np.int64), record.tables["world"]
        if not len(wanted):
            return
        first, last, start = world["tick"].item(0), world["tick"].item(-1), 0
        if not first <= min(ticks) <= max(ticks) <= last:
            raise InputError(f"Ticks {min(ticks)} to {max(ticks)} cannot be drawn: the record has {first} to {last}.")
        for map_id, run in groupby(world["map_id"][wanted - first].tolist()):
            stop = start + len(list(run))
            for at in range(start, stop, _BATCH):
                batch = wanted[at : min(at + _BATCH, stop)]
                yield batch, map_id, *arrange(self._atlas, record, player, batch)
            start = stop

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


def _outlined(mask: NDArray[np.int32]) -> Outlines:
    shown = np.flatnonzero(mask != NOBODY)
    owners = mask.ravel()[shown]
    order = np.argsort(owners, kind="stable")
    ids, starts = np.unique(owners[order], return_index=True)
    y, x = np.divmod(shown[order], mask.shape[1])
    sides = [np.minimum.reduceat(axis, starts) for axis in (x, y)]
    sides += [np.maximum.reduceat(axis, starts) + 1 for axis in (x, y)]
    return Outlines(ids, np.stack(sides, 1).astype(np.int32), mask)
