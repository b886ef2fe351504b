"""All that might explain a high score: situations, strata and scenarios, each with the scores that it touches."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ...datasets.audit.combinations import shown_combinations
from ...datasets.audit.units import list_units, profile_of
from ...datasets.reader import Dataset
from ...datasets.reading.episode import Shard
from ...datasets.situations.query import Query, Situation
from ...datasets.situations.search import search
from ...engine_bridge.errors import InputError
from ...scenarios.episodes import parse_stratum_label
from ..console import progress_bar
from .scores import SPAN, Numbers, Scores, look_up

_MOST_VALUES = 100
"""An axis of a query that has more is taken for a measurement, and not for strata."""


class Reading(NamedTuple):
    """One way in which a cause might add to the scores: to these, in proportion to these amounts."""

    rows: Numbers
    amounts: Numbers


@dataclass(frozen=True, eq=False)
class Candidate:
    kind: Literal["situation", "stratum", "scenario"]
    name: str
    conditions: int
    """Of two that fit as well, the one with fewer is named."""
    segments: Numbers
    """Sorted places in the scores' `segments`."""
    situation: Situation | None = None
    keys: Numbers | None = None
    """Where a situation is on screen; of whole segments, unless the scores are by tick."""
    amounts: Numbers | None = None
    """[2, keys]: for how many ticks, and how many ticks of each subject."""

    def readings(self, scores: Scores) -> list[Reading]:
        """It may add to whole segments, or only for as long as it lasts."""
        rows = scores.rows_of(self.segments)
        readings = [Reading(rows, np.ones(len(rows)))]
        if self.keys is None or self.amounts is None:
            return readings
        if not scores.by_tick:
            return [*readings, *(Reading(rows, each / scores.segments["ticks"][rows]) for each in self.amounts)]
        # A state shows what has already happened, so a model may have its loss on the step before.
        for keys in (self.keys, self.keys - 1):
            rows, is_scored = look_up(scores.keys, keys)
            readings += [Reading(rows, each[is_scored].astype(float)) for each in self.amounts]
        return readings


def scenarios_and_strata(scores: Scores) -> list[Candidate]:
    """A stratum is also tried by each of its axes alone."""
    cells = defaultdict[tuple[str, str], list[int]](list)
    for number, (_, scenario, stratum) in enumerate(scores.cells):
        pairs = [f"{axis}={value}" for axis, value in parse_stratum_label(stratum).items()]
        for part in dict.fromkeys(["", *pairs, ",".join(pairs)]):
            cells[scenario, part].append(number)
    order = np.argsort(scores.segments["cell"], kind="stable")
    by_cell = np.split(order, np.searchsorted(scores.segments["cell"][order], np.arange(1, len(scores.cells))))
    return [
        Candidate(
            "stratum" if part else "scenario",
            f"{part} in {scenario}" if part else scenario,
            1 + part.count("="),
            np.sort(np.concatenate([by_cell[number] for number in numbers])),
        )
        for (scenario, part), numbers in sorted(cells.items())
    ]


def situations(scores: Scores, named: Mapping[str, Query]) -> list[Candidate]:
    """The named ones and their strata, then the engine's combinations of doing, status and what happens."""
    shards = [scores.shards[number] for number in np.unique(scores.segments["shard"])]
    units = {(each, unit.name): unit for each in {dataset for dataset, _ in shards} for unit in list_units(each)}
    by_name, by_code = defaultdict[tuple[str, int, str], list[Numbers]](list), []
    with progress_bar("Finding situations", len(shards)) as advance:
        for dataset, shard in shards:
            for shown in shown_combinations(dataset, units[dataset, shard.name], fewest_traits=1):
                keys, is_scored = _keys(scores, shown["segment_id"].to_numpy(), shown["tick"].to_numpy())
                by_code.append(_tallied(scores, shown["code"].to_numpy()[is_scored], keys))
            advance(1)
    for name, query in named.items():
        for stratum, keys in _shown_ticks(scores, query, [shard for _, shard in shards]):
            for axis, value in [(-1, ""), *enumerate(stratum)]:
                by_name[name, axis, value].append(keys)

    found = []
    for (name, axis, value), parts in sorted(by_name.items()):
        query, keys = named[name], np.concatenate(parts)
        tallies = _tallied(scores, np.zeros_like(keys), keys)
        if axis < 0:
            found.append(_situation(name, 0, query.situation, tallies))
        elif sum(each[:2] == (name, axis) for each in by_name) <= _MOST_VALUES:
            narrowed = _narrowed(query, query.axes[axis], value, shards[0][0])
            found += [_situation(f"{name} with {query.axes[axis]}={value}", 1, narrowed, tallies)] if narrowed else []
    tallies, crossing = np.concatenate(by_code, axis=1), profile_of(shards[0][0]).crossing()
    tallies = tallies[:, np.lexsort(tallies[1::-1])]
    codes, firsts = np.unique(tallies[0], return_index=True)
    for code, own in zip(codes.tolist(), np.split(tallies, firsts[1:], axis=1), strict=False):
        combination = crossing.combination(code)
        found.append(_situation(combination.words, len(combination.traits), Situation(combination.sql), own))
    return found


def _situation(name: str, conditions: int, situation: Situation, tallies: Numbers) -> Candidate:
    return Candidate("situation", name, conditions, np.unique(tallies[1] // SPAN), situation, tallies[1], tallies[2:])


def _keys(scores: Scores, segment_ids: Numbers, ticks: Numbers) -> tuple[Numbers, Numbers]:
    """Of the ticks whose segment has a score; and which those are."""
    places, is_scored = look_up(scores.segments["segment_id"], segment_ids)
    return places * SPAN + ticks[is_scored] - scores.segments["start_tick"][places], is_scored


def _tallied(scores: Scores, codes: Numbers, keys: Numbers) -> Numbers:
    """[4, distinct pairs]: a code, a key, and a candidate's two `amounts`."""
    limit = len(scores.segments) * SPAN
    distinct, codes = np.unique(codes, return_inverse=True)
    pairs, subjects = np.unique(codes * limit + keys, return_counts=True)
    pairs, places = np.unique(pairs if scores.by_tick else pairs - pairs % SPAN, return_inverse=True)
    amounts = np.bincount(places), np.bincount(places, subjects).astype(np.int64)
    return np.stack([distinct[pairs // limit], pairs % limit, *amounts])


def _shown_ticks(scores: Scores, query: Query, shards: list[Shard]) -> Iterator[tuple[tuple[str, ...], Numbers]]:
    """For each view of each moment: its stratum, and its keys from when its subject is first on screen."""
    for found in search(query, *shards):
        for segment, shown in found.views():
            for moment, first in shown.items():
                ticks = np.arange(first, min(moment.start_tick + moment.ticks, segment.start_tick + segment.ticks))
                if len(keys := _keys(scores, np.full(len(ticks), segment.segment_id), ticks)[0]):
                    yield moment.stratum, keys


def _narrowed(query: Query, axis: str, value: str, dataset: Dataset) -> Situation | None:
    """None if the query's text cannot stand inside another."""
    column, text = axis.replace('"', '""'), value.replace("'", "''")
    sql = f"SELECT * FROM (\n{query.situation.sql.rstrip(';')}\n) WHERE CAST(\"{column}\" AS VARCHAR) = '{text}'"
    try:
        return Query(Situation(sql), dataset.spec).situation
    except InputError:
        return None
