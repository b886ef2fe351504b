"""Strips of three small frames for a seeded sample of each stratum's moments, within a fixed number of bytes."""

import base64
import contextlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np

from ...engine_bridge.audit_batch import Row
from ...engine_bridge.audit_profile import AuditProfile
from ...engine_bridge.errors import IsoloomError
from ...engine_bridge.protocol import Pixels
from ...engine_bridge.seeds import stable_id
from ..reader import Dataset, Segment
from ..storage.faults import AccessError, DamagedFileError
from ..storage.outputs import Outputs
from .totals import SAMPLES_A_STRATUM, Totals
from .units import profile_of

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


def draw_strip(dataset: Dataset, game: AuditProfile, segment: Segment, moment: Row | None, most_bytes: int) -> Strip:
    start, length = (moment["start_tick"], moment["ticks"]) if moment else (segment.start_tick, segment.ticks)
    margin = max(0, _SHORTEST_SPAN - length) // 2
    wanted = (start - margin, start + (length + 1) // 2, start + length + margin)
    ticks = [min(max(tick, segment.start_tick), segment.start_tick + segment.ticks - 1) for tick in wanted]
    pixels = np.hstack(list(_tiles(dataset, game, segment, ticks, moment["subjects"] if moment else [])))
    label = (moment["label"] or "moment") if moment else ""
    return Strip(base64.b64encode(_jpeg(pixels, most_bytes)).decode(), ticks, label)


def _tiles(
    dataset: Dataset, game: AuditProfile, segment: Segment, ticks: Sequence[int], subjects: list[int]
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


RunTasks: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""Like `map`, in any order."""

THUMBNAIL_BYTES = 10_000_000
"""All of a page's pictures together. As text they take a third more."""
MOST_STRATA = 2_000
_FEWEST_SAMPLES, _USUAL_SAMPLES, _SEGMENTS_A_SAMPLE = 60, 650, 8
"""Strata get more than one sample each while the total stays within these: drawing must cost little beside capture."""
_KEPT, _DRAWING_VERSION = "_meta/thumbnails", "1"

# The views of one moment share a rank, and are always in one unit. A stratum's splits take turns, and each gets one.
_FIRST_IN_EACH_STRATUM = """
    SELECT scenario, stratum, segment_id, unit, digest, split, episode_id FROM (
        SELECT *, row_number() OVER (PARTITION BY scenario, stratum ORDER BY turn_in_split, rank, split) AS turn FROM (
            SELECT *, row_number() OVER (PARTITION BY scenario, stratum, split ORDER BY rank) AS turn_in_split FROM (
                SELECT scenario, stratum, split, rank, segment_id, episode_id, min(unit) AS unit, digest
                FROM samples GROUP BY 1, 2, 3, 4
            )
        )
    ) WHERE turn <= ? OR turn_in_split = 1 ORDER BY turn_in_split, turn, rank LIMIT ?
"""


class Sample(NamedTuple):
    scenario: str
    stratum: str
    segment_id: int
    unit: str
    unit_digest: str
    split: str = ""
    episode_id: int = 0


class _Sheet(NamedTuple):
    """The pictures that are wanted of one unit. They are kept for as long as the same ones are."""

    name: str
    unit_digest: str
    segment_ids: list[int]
    most_bytes: int

    @property
    def digest(self) -> str:
        return str(stable_id(*self))


def viewer_port(location: str) -> int:
    """Each dataset has its own, so that a page on disk can link to its viewer. Ray's ports lie elsewhere."""
    return 20_000 + stable_id("viewer port", location) % 10_000


def choose_samples(totals: Totals) -> list[Sample]:
    strata = len({key[:2] for key in totals.tallies["segments"]})
    room = min(max(totals.total("segments") // _SEGMENTS_A_SAMPLE, _FEWEST_SAMPLES), _USUAL_SAMPLES)
    each = min(max(room // max(strata, 1), 1), SAMPLES_A_STRATUM)
    return [Sample(*row) for row in totals.query(_FIRST_IN_EACH_STRATUM, each, MOST_STRATA)]


def make_thumbnails(dataset: Dataset, samples: Sequence[Sample], run_tasks: RunTasks = map) -> dict[str, Strip]:
    """By segment id. A segment whose files are damaged has none."""
    by_unit: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for sample in samples:
        by_unit[sample.unit, sample.unit_digest].append(sample.segment_id)
    most_bytes = THUMBNAIL_BYTES // max(len(samples), _USUAL_SAMPLES)
    sheets = [_Sheet(*unit, sorted(segment_ids), most_bytes) for unit, segment_ids in by_unit.items()]
    kept, make = Outputs(dataset.store, _KEPT, _DRAWING_VERSION), partial(_make_sheet, dataset)
    stale = kept.missing(sheets)
    made = chain(dataset.store.each(make, (sheet for sheet in sheets if sheet not in stale)), run_tasks(make, stale))
    strips = {segment_id: Strip(*strip) for sheet in made for segment_id, strip in sheet.items()}
    with contextlib.suppress(AccessError):
        kept.prune(sheets)
    return strips


def _make_sheet(dataset: Dataset, sheet: _Sheet) -> dict[str, Any]:
    kept, key = Outputs(dataset.store, _KEPT, _DRAWING_VERSION), f"{sheet.name}.json"
    with contextlib.suppress(DamagedFileError):
        return dict(json.loads(kept.open(sheet).read(key)))
    game, strips = profile_of(dataset), {}
    with contextlib.suppress(IsoloomError):
        shard = dataset.shard(sheet.name)
        moments = {row["moment_id"]: row for row in shard.table("moments").to_pylist()}
        for segment in (each for each in shard.segments() if each.segment_id in sheet.segment_ids):
            moment = moments.get(segment.moment_id)
            strips[str(segment.segment_id)] = draw_strip(dataset, game, segment, moment, sheet.most_bytes)
        kept.write(sheet, {key: json.dumps(strips).encode()})
    return strips
