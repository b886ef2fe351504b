"""Pictures of a seeded sample of each stratum's moments, within a fixed number of bytes."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

from ...engine_bridge.errors import IsoloomError
from ...engine_bridge.seeds import stable_id
from ..reader import Dataset
from ..storage.faults import AccessError, DamagedFileError
from ..storage.outputs import Outputs
from .games import game_of
from .page.strips import Strip, draw_strip
from .partials import SAMPLES_A_STRATUM
from .totals import Totals

RunTasks: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""Like `map`, in any order."""

THUMBNAIL_BYTES = 10_000_000
"""All of a page's pictures together. As text they take a third more."""
MOST_STRATA = 2_000
_FEWEST_SAMPLES, _USUAL_SAMPLES, _SEGMENTS_A_SAMPLE = 60, 650, 8
"""Strata get more than one sample each while the total stays within these: drawing must cost little beside capture."""
_KEPT, _DRAWING_VERSION = "_meta/thumbnails", "1"

# The views of one moment share a rank, and are always in one unit.
_FIRST_IN_EACH_STRATUM = """
    SELECT scenario, stratum, segment_id, unit, digest FROM (
        SELECT *, row_number() OVER (PARTITION BY scenario, stratum ORDER BY rank) AS turn
        FROM (SELECT scenario, stratum, rank, segment_id, min(unit) AS unit, digest FROM samples GROUP BY 1, 2, 3)
    ) WHERE turn <= ? ORDER BY turn, rank LIMIT ?
"""


class Sample(NamedTuple):
    scenario: str
    stratum: str
    segment_id: int
    unit: str
    unit_digest: str


class _Sheet(NamedTuple):
    """The pictures that are wanted of one unit. They are kept for as long as the same ones are."""

    name: str
    unit_digest: str
    segment_ids: list[int]
    most_bytes: int

    @property
    def digest(self) -> str:
        return str(stable_id(*self))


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
    game, strips = game_of(dataset.manifest), {}
    with contextlib.suppress(IsoloomError):
        shard = dataset.shard(sheet.name)
        moments = {row["moment_id"]: row for row in shard.table("moments").to_pylist()}
        for segment in (each for each in shard.segments() if each.segment_id in sheet.segment_ids):
            moment = moments.get(segment.moment_id)
            strips[str(segment.segment_id)] = draw_strip(dataset, game, segment, moment, sheet.most_bytes)
        kept.write(sheet, {key: json.dumps(strips).encode()})
    return strips
