"""Pictures of a seeded sample of each stratum's moments, within a fixed number of bytes."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np

from ...engine_bridge.errors import IsoloomError
from ...engine_bridge.protocol import Pixels
from ..reader import Dataset, Segment
from .games import game_of
from .games.declared import DeclaredGame
from .summary import SAMPLES_A_STRATUM
from .totals import Totals

RunTasks: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""Like `map`, in any order."""

THUMBNAIL_BYTES = 10_000_000
"""All of a page's pictures together. As text they take a third more."""
MOST_STRATA = 2_000
_USUAL_SAMPLES = 450
"""Strata get more than one sample each while the total stays under this."""
_TILE_WIDTH = 168
_QUALITIES = (72, 50, 30, 15, 5)

# The views of one moment share a rank, and are always in one unit.
_FIRST_IN_EACH_STRATUM = """
    SELECT scenario, stratum, segment_id, unit FROM (
        SELECT *, row_number() OVER (PARTITION BY scenario, stratum ORDER BY rank) AS turn
        FROM (SELECT scenario, stratum, rank, segment_id, min(unit) AS unit FROM samples GROUP BY 1, 2, 3)
    ) WHERE turn <= ? ORDER BY turn, rank LIMIT ?
"""


class Sample(NamedTuple):
    scenario: str
    stratum: str
    segment_id: int
    unit: str


class Thumbnail(NamedTuple):
    jpeg: bytes
    """The moment's first, middle and last frame, side by side."""
    ticks: tuple[int, ...]
    label: str
    """The moment's; empty for ordinary play."""


def choose_samples(totals: Totals) -> list[Sample]:
    strata = len({key[:2] for key in totals.tallies["segments"]})
    each = min(max(_USUAL_SAMPLES // max(strata, 1), 1), SAMPLES_A_STRATUM)
    return [Sample(*row) for row in totals.query(_FIRST_IN_EACH_STRATUM, each, MOST_STRATA)]


def make_thumbnails(dataset: Dataset, samples: Sequence[Sample], run_tasks: RunTasks = map) -> dict[int, Thumbnail]:
    """By segment id. A segment whose files are damaged has none."""
    by_unit: defaultdict[str, list[int]] = defaultdict(list)
    for sample in samples:
        by_unit[sample.unit].append(sample.segment_id)
    draw = partial(_draw_unit, dataset, THUMBNAIL_BYTES // max(len(samples), 1))
    return {segment_id: thumbnail for drawn in run_tasks(draw, by_unit.items()) for segment_id, thumbnail in drawn}


def _draw_unit(dataset: Dataset, most_bytes: int, task: tuple[str, list[int]]) -> list[tuple[int, Thumbnail]]:
    (name, wanted), game, drawn = task, game_of(dataset.manifest), []
    with contextlib.suppress(IsoloomError):
        for segment in dataset.shard(name).segments():
            if segment.segment_id in wanted:
                drawn.append((segment.segment_id, _thumbnail(dataset, game, segment, most_bytes)))
    return drawn


def _thumbnail(dataset: Dataset, game: DeclaredGame, segment: Segment, most_bytes: int) -> Thumbnail:
    moment = next((each for each in segment.episode.moments() if each.moment_id == segment.moment_id), None)
    span, end = moment or segment, segment.start_tick + segment.ticks - 1
    # An event's outcome shows in the states after it, and a brief one needs a few ticks around it to be read.
    margin = max(0, 9 - span.ticks // 2) if moment else 0
    first, last = max(span.start_tick - margin, segment.start_tick), min(span.start_tick + span.ticks + margin, end)
    ticks = (first, min(span.start_tick + (span.ticks + 1) // 2, last), last)
    strip = np.hstack(list(_tiles(dataset, game, segment, ticks, list(moment.subjects) if moment else [])))
    return Thumbnail(_jpeg(strip, most_bytes), ticks, (moment.label or "moment") if moment else "")


def _tiles(
    dataset: Dataset, game: DeclaredGame, segment: Segment, ticks: Sequence[int], subjects: list[int]
) -> Iterator[Pixels]:
    if not dataset.spec.abilities.draw_from_state:
        for tick in ticks:
            frames = segment.episode.clip(tick, 1, segment.player, frames=True).frames
            assert frames is not None
            yield _tile(frames[0, 0], 0.5, 0.5, 1.0)
        return
    record, camera = segment.episode.record(), dataset.camera(game.thumbnail_source_size)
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
