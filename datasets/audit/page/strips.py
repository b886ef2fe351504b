"""Draws a segment's moment as three small frames side by side."""

import base64
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ....engine_bridge.protocol import Pixels
from ...reader import Dataset, Segment
from ..games.declared import DeclaredGame
from ..unit_rows import Row

_TILE_WIDTH = 168
_SHORTEST_SPAN = 18
"""A briefer moment is shown with ticks before and after it, so that cause and outcome can be seen."""
_QUALITIES = (72, 50, 30, 15, 5)


class Strip(NamedTuple):
    jpeg: str
    """In base64."""
    ticks: Sequence[int]
    label: str
    """The moment's; empty for ordinary play."""


def draw_strip(dataset: Dataset, game: DeclaredGame, segment: Segment, moment: Row | None, most_bytes: int) -> Strip:
    start, length = (moment["start_tick"], moment["ticks"]) if moment else (segment.start_tick, segment.ticks)
    margin = max(0, _SHORTEST_SPAN - length) // 2
    wanted = (start - margin, start + (length + 1) // 2, start + length + margin)
    ticks = [min(max(tick, segment.start_tick), segment.start_tick + segment.ticks - 1) for tick in wanted]
    pixels = np.hstack(list(_tiles(dataset, game, segment, ticks, moment["subjects"] if moment else [])))
    label = (moment["label"] or "moment") if moment else ""
    return Strip(base64.b64encode(_jpeg(pixels, most_bytes)).decode(), ticks, label)


def _tiles(
    dataset: Dataset, game: DeclaredGame, segment: Segment, ticks: Sequence[int], subjects: list[int]
) -> Iterator[Pixels]:
    """Drawing three frames is quicker than decoding all those up to them."""
    episode = segment.episode
    if not dataset.spec.abilities.draw_from_state:
        for tick in ticks:
            frames = episode.clip(tick, 1, segment.player, frames=True).frames
            assert frames is not None
            yield _tile(frames[0, 0], 0.5, 0.5, 1.0)
        return
    states = {
        table.name: episode.shard.episode_rows(table.name, episode.position) if table.is_state else table.empty()
        for table in dataset.spec.tables
    }
    record, camera = episode.record_of(states), dataset.camera(game.thumbnail_source_size)
    for tick, frame in zip(ticks, camera.film(record, segment.player, ticks), strict=True):
        yield _tile(frame.pixels, *game.focus(record.at("entities", tick), segment.player, subjects))


def _tile(pixels: Pixels, across: float, down: float, span: float) -> Pixels:
    """The part of a frame that is centred as near to that point as its edges allow."""
    height, width = pixels.shape[:2]
    left, top = (int(size * np.clip(at - span / 2, 0, 1 - span)) for at, size in ((across, width), (down, height)))
    part = pixels[top : top + int(span * height), left : left + int(span * width)]
    size = _TILE_WIDTH, max(1, min(_TILE_WIDTH * height // width, _TILE_WIDTH))
    # Plain interpolation is several times quicker than averaging, and as good down to half the size.
    if part.shape[1] > 2 * _TILE_WIDTH:
        part = np.asarray(cv2.resize(part, (2 * size[0], 2 * size[1])), np.uint8)
    tile = np.asarray(cv2.resize(part, size), np.uint8)
    tile[:, -1] = 255
    return tile


def _jpeg(pixels: Pixels, most_bytes: int) -> bytes:
    colours = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    while True:
        for quality in _QUALITIES:
            data = cv2.imencode(".jpg", colours, (cv2.IMWRITE_JPEG_QUALITY, quality))[1]
            if len(data) <= most_bytes:
                return data.tobytes()
        colours = cv2.pyrDown(colours)
