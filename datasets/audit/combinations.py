"""Finds every combination of an engine's crossing at once, with the counts that a query for each would give."""

import operator
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...engine_bridge.audit_batch import NO_ROW, Batch, Indices
from ...engine_bridge.audit_profile import column_names
from ...engine_bridge.crossing import Crossing, Trait
from ..reader import Dataset
from ..storage.schemas import wrap_array
from .totals import Partial
from .units import Unit, UnitFiles, UnitRows, profile_of

_TESTS = {"=": operator.eq, "<": operator.lt, ">": operator.gt}


class Occurrences(NamedTuple):
    """One item for each row of `entities` and each combination that holds of it, sorted by row."""

    row: Indices
    code: Indices


def occurrences(batch: Batch, crossing: Crossing, fewest_traits: int = 2) -> Occurrences:
    axes = [[_rows_with(batch, trait) for trait in axis] for axis in crossing.axes]
    held = np.zeros((len(axes), len(batch.entities.rows)), np.bool_)
    for flags, axis in zip(held, axes, strict=True):
        for rows in axis:
            flags[rows] = True
    # Most rows have too few traits, and are dropped before anything is multiplied.
    is_wanted = held.sum(axis=0, dtype=np.uint8) >= fewest_traits
    row = wanted = np.flatnonzero(is_wanted)
    code, traits = np.zeros(len(row), np.int64), np.zeros(len(row), np.int64)
    for axis in axes:
        choices = [wanted, *(rows[is_wanted[rows]] for rows in axis)]
        digits = np.repeat(np.arange(len(choices)), [len(rows) for rows in choices])
        ours, theirs = _matches(row, np.concatenate(choices))
        row, digit = row[ours], digits[theirs]
        code, traits = code[ours] * len(choices) + digit, traits[ours] + (digit > 0)
    return Occurrences(row[traits >= fewest_traits], code[traits >= fewest_traits])


def shown_combinations(dataset: Dataset, unit: Unit, fewest_traits: int = 2) -> Iterator[pa.Table]:
    """What a unit's segments have on screen, a few episodes at a time: `segment_id`, `tick`, `entity_id` and `code`.

    `profile_of(dataset).crossing().combination(code)` gives a code's words and its query.
    """
    files, crossing = UnitFiles(dataset, unit), profile_of(dataset).crossing()
    for part in files.batches():
        if (batch := UnitRows(files, part)).segments:
            found = occurrences(batch, crossing, fewest_traits)
            at, segment = _on_screen(batch, found)
            rows = batch.entities.rows
            columns = {name: rows[name][found.row[at]] for name in ("tick", "entity_id")}
            columns = {"segment_id": batch.of_segments("segment_id")[segment], **columns, "code": found.code[at]}
            yield pa.table({name: wrap_array(column) for name, column in columns.items()})


def count_combinations(batch: Batch, crossing: Crossing, partial: Partial) -> None:
    found = occurrences(batch, crossing)
    episode, entities = batch.entities.episode[found.row], batch.entities
    subject, clock = entities.rows["entity_id"][found.row], entities.clock[found.row]
    # Episodes do not touch on the clock, so a moment ends with its episode.
    order = np.lexsort((clock, subject, found.code))
    begins = np.ones(len(order), np.bool_)
    begins[1:] = (np.diff(found.code[order]) != 0) | (np.diff(subject[order]) != 0) | (np.diff(clock[order]) > 1)
    moment = np.empty(len(order), np.int64)
    moment[order] = np.cumsum(begins) - 1
    firsts = order[begins]
    at, segment = _on_screen(batch, found)
    codes = {
        "moments": found.code[firsts],
        "shown_moments": found.code[firsts[np.unique(moment[at])]],
        "episodes": np.unique((found.code[firsts] << 32) + episode[firsts]) >> 32,
        "segments": np.unique((found.code[at] << 32) + segment) >> 32,
    }
    for name, each in codes.items():
        partial.tallies[f"combination_{name}"].update({(code,): count for code, count in _counted(each)})
    # A search plays no branches, so only the other episodes say where to look.
    keys = (found.code << 32) + episode
    shown = set(np.unique(keys[at]).tolist())
    for key in np.unique(keys[firsts]).tolist():
        if (row := batch.episodes[key & 0xFFFFFFFF])["parent_id"] is None:
            partial.tallies["combination_seen"][key >> 32, row["entry"], row["stratum"], key in shown] += 1


def _counted(codes: Indices) -> Iterator[tuple[int, int]]:
    return zip(*(part.tolist() for part in np.unique(codes, return_counts=True)), strict=True)


def _rows_with(batch: Batch, trait: Trait) -> Indices:
    """Of `entities`, each once."""
    table, names = batch.tables[trait.table], column_names(batch.spec, trait.table, trait.column)
    value = names.index(str(trait.value)) if names else trait.value
    rows = np.flatnonzero(_TESTS[trait.test](table.column(trait.column), value))
    if not len(rows) or (trait.table, trait.subject) == ("entities", "entity_id"):
        return rows
    subjects = table.rows[trait.subject][rows] if isinstance(trait.subject, str) else np.full(len(rows), trait.subject)
    found = batch.entities.find(table.clock[rows], subjects)
    return np.unique(found[found != NO_ROW])


def _on_screen(batch: Batch, found: Occurrences) -> tuple[Indices, Indices]:
    """Each occurrence's place, with each segment that shows it."""
    segment, row = batch.sightings
    holds = np.zeros(len(batch.entities.rows), np.bool_)
    holds[found.row] = True
    at, sighting = _matches(found.row, row[holds[row]])
    return at, segment[holds[row]][sighting]


def _matches(left: Indices, right: Indices) -> tuple[Indices, Indices]:
    """The places of every pair of equal values, in the order of the left ones."""
    order = np.argsort(right, kind="stable")
    first, stop = (np.searchsorted(right[order], left, side) for side in ("left", "right"))
    counts = stop - first
    places = np.repeat(np.arange(len(left)), counts)
    return places, order[np.arange(len(places)) + (first - np.cumsum(counts) + counts)[places]]
