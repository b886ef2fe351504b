"""Scores, each beside the segment of train or val that it is for. The test split is dropped here, before any use."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...datasets.reader import Dataset
from ...datasets.reading.episode import Shard
from ...engine_bridge.errors import InputError
from ...engine_bridge.records import Rows
from ...scenarios.definition import MAX_SEGMENT_TICKS
from .score_table import ScoreTable

Numbers: TypeAlias = NDArray[Any]

MINED_SPLITS = ("train", "val")
SPAN = 2 * MAX_SEGMENT_TICKS
"""A score's key is its segment's place times this, plus its tick's offset in that segment."""

_STORED = ("segment_id", "episode_id", "player", "start_tick", "ticks")
_SEGMENT = np.dtype([(name, "i8") for name in (*_STORED, "family", "cell", "shard", "split")])
"""`family` is the id of the episode, or of its parent. The last three are places in lists."""


class Cell(NamedTuple):
    entry: str
    scenario: str
    stratum: str


@dataclass(frozen=True, eq=False)
class Scores:
    shards: Sequence[tuple[Dataset, Shard]]
    cells: Sequence[Cell]
    segments: Rows
    """A `_SEGMENT` for each that has a score, by id."""
    keys: Numbers
    """Sorted."""
    values: Numbers
    by_tick: bool
    left_out: int
    """How many segments of the test split were given."""

    @cached_property
    def segment(self) -> Numbers:
        """Each score's, as a place in `segments`."""
        return self.keys // SPAN

    @cached_property
    def bounds(self) -> Numbers:
        """Where each segment's scores begin, and where the last one's end."""
        return np.searchsorted(self.segment, np.arange(len(self.segments) + 1))

    @cached_property
    def ticks(self) -> Numbers:
        ticks: Numbers = self.segments["start_tick"][self.segment] + self.keys % SPAN
        return ticks

    def rows_of(self, segments: Numbers) -> Numbers:
        """The places of all these segments' scores."""
        counts = self.bounds[segments + 1] - self.bounds[segments]
        rows: Numbers = np.arange(counts.sum()) + np.repeat(self.bounds[segments + 1] - counts.cumsum(), counts)
        return rows


def look_up(known: Numbers, wanted: Numbers) -> tuple[Numbers, NDArray[np.bool_]]:
    """Among sorted values: the places of those that are there, and which those are."""
    places = np.searchsorted(known, wanted).clip(max=len(known) - 1)
    is_there = known[places] == wanted
    return places[is_there], is_there


def match_scores(table: ScoreTable, datasets: Sequence[Dataset]) -> Scores:
    ids, shards = np.unique(table.segment_ids), [(each, shard) for each in datasets for shard in each.shards]
    segments, cells = np.full(len(ids), -1, _SEGMENT), dict[Cell, int]()
    for number, (_, shard) in enumerate(shards):
        stored = shard.table("segments")
        places, is_scored = look_up(ids, stored["segment_id"].to_numpy())
        parents = dict(zip(*shard.table("episodes", ["episode_id", "parent_id"]).to_pydict().values(), strict=True))
        for place, row in zip(places, stored.filter(is_scored).to_pylist(), strict=True):
            cell = cells.setdefault(Cell(row["entry"], row["scenario"], row["stratum"]), len(cells))
            family, split = parents[row["episode_id"]] or row["episode_id"], (*MINED_SPLITS, "test").index(row["split"])
            segments[place] = (*(row[name] for name in _STORED), family, cell, number, split)

    if len(unknown := ids[segments["shard"] < 0]):
        advice = "Score this dataset's own segments, and take each id from a sample's `segment_id`."
        if np.mean((unknown % 100 == 0) | (unknown % 64 == 0)) > 0.5:
            advice = "They look rounded, as by a spreadsheet or a float. Write them again as integers."
        raise InputError(
            f"{len(unknown):,} of the {len(ids):,} segment ids in {table.name} are not in {datasets[0].store.uri}, "
            f"such as {unknown[0]}. {advice}"
        )
    is_mined = segments["split"] < len(MINED_SPLITS)
    if not is_mined.any():
        raise InputError(
            f"All {len(ids):,} segments in {table.name} are of the test split, which mining never draws on, so that "
            "it stays a fair test. Score the val split, or train and val."
        )
    segments = segments[is_mined]
    segment, is_used = look_up(segments["segment_id"], table.segment_ids)
    values, keys = table.scores[is_used], segment * SPAN
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        raise InputError(
            f"{table.name} has {len(bad):,} scores that are empty, NaN or infinite, such as that of segment "
            f"{segments['segment_id'][segment[bad[0]]]}. Leave those rows out, or give them a high finite score."
        )
    if table.ticks is not None:
        keys += _offsets(table.name, segments[segment], table.ticks[is_used])
    order = np.argsort(keys, kind="stable")
    left_out = len(ids) - len(segments)
    scores = Scores(shards, list(cells), segments, keys[order], values[order], table.ticks is not None, left_out)
    _require_no_repeats(table.name, scores)
    return scores


def _offsets(name: str, segments: Rows, ticks: Numbers) -> Numbers:
    offsets: Numbers = ticks - segments["start_tick"]
    for row in np.flatnonzero((offsets < 0) | (offsets >= segments["ticks"]))[:1]:
        segment_id, start, length = segments[["segment_id", "start_tick", "ticks"]][row]
        raise InputError(
            f"{name} scores tick {ticks[row]} of segment {segment_id}, which covers the ticks {start} to "
            f"{start + length - 1}. Count ticks from the episode's start, as a sample's `ticks` does."
        )
    return offsets


def _require_no_repeats(name: str, scores: Scores) -> None:
    for row in np.flatnonzero(np.diff(scores.keys) == 0)[:1]:
        what = f"tick {scores.ticks[row]} of " * scores.by_tick
        raise InputError(
            f"{name} has more than one score for {what}segment {scores.segments['segment_id'][scores.segment[row]]}. "
            f"Keep one row with their mean{'' if scores.by_tick else ', or tell them apart with a column tick'}."
        )
