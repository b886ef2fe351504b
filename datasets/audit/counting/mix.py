"""Counts episodes, segments and moments, and lists the maps that they use."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

import numpy as np
import xxhash

from ....engine_bridge.seeds import stable_id
from ...storage.schemas import maps_from_arrow
from ..games.declared import DeclaredGame
from ..hashing import hash_columns, signed
from ..partials import SAMPLES_A_STRATUM, Partial, place_of
from ..unit_files import UnitFiles
from ..unit_rows import Row, UnitRows

MOMENT_BINS = 8


def count_mix(unit: UnitRows, partial: Partial) -> None:
    tallies = partial.tallies
    for episode in unit.listed_episodes:
        tallies["episodes"][place_of(episode)] += 1
        tallies["episode_lengths"][episode["ticks"],] += 1
        if episode["parent_id"] is None:
            tallies["attempts"][episode["scenario"], "kept"] += 1
            tallies["attempts"][episode["scenario"], "rejected"] += episode["attempt"]
    for segment in unit.segments:
        tallies["segments"][place_of(segment)] += 1
        tallies["segment_ticks"][()] += segment["ticks"]
        if moment := unit.moments.get(segment["moment_id"]):
            tallies["moment_places"][segment["scenario"], _moment_bin(segment, moment)] += 1
        elif segment["moment_id"] is not None:
            unit.broken["segments whose moment is not there"] += 1
    groups = Counter((segment["entry"], segment["group_id"]) for segment in unit.segments)
    tallies["group_sizes"].update((entry, size) for (entry, _), size in groups.items())
    tallies["contiguous_lengths"].update((length,) for length in _contiguous_lengths(unit.segments))


def count_rejections(files: UnitFiles, partial: Partial) -> None:
    """A rejected attempt leaves no rows: only the commit knows why it was rejected."""
    if commit := files.commit:
        for causes in commit.rejections.values():
            partial.tallies["rejections"].update({(commit.summary.scenario, cause): n for cause, n in causes.items()})


def list_samples(unit: UnitRows, partial: Partial) -> None:
    """Each stratum's segments that come first in a seeded order, which is the same however they are sharded."""
    seed = stable_id("audit sample", unit.files.dataset.manifest.engine_options.seed)
    shown = np.array([segment["moment_id"] or segment["group_id"] for segment in unit.segments], np.int64)
    ranked = sorted(
        (segment["scenario"], segment["stratum"], rank, segment["segment_id"])
        for segment, rank in zip(unit.segments, signed(hash_columns(shown ^ seed)), strict=True)
    )
    origin = unit.files.unit.name, unit.files.unit.digest
    for _, stratum in groupby(ranked, key=lambda row: row[:2]):
        one_view_each = [next(views) for _, views in groupby(stratum, key=lambda row: row[2])]
        partial.listings["samples"] += [(*row, *origin) for row in one_view_each[:SAMPLES_A_STRATUM]]


def list_map_uses(unit: UnitRows, game: DeclaredGame, partial: Partial) -> None:
    places = [{place_of(episode)} for episode in unit.episodes]
    for row in (*unit.listed_episodes, *unit.segments):
        places[unit.place_of[row["episode_id"]]].add(place_of(row))
    uses = {(*place, level) for episode, level in game.used_maps(unit) for place in places[episode]}
    partial.listings["map_uses"] += sorted(uses)
    partial.listings["visits"] += game.map_visits(unit)


def list_maps(files: UnitFiles, game: DeclaredGame, partial: Partial) -> None:
    for level in maps_from_arrow(files.table("maps"), game.spec):
        content = stable_id(level.cells.shape, xxhash.xxh3_128_hexdigest(level.cells.tobytes()))
        row = (level.map_id, level.environment, level.split, level.pooled, content, game.walkable_cells(level))
        partial.listings["maps"].append(row)


def _moment_bin(segment: Row, moment: Row) -> int:
    """Which eighth of the segment holds the moment's middle."""
    half_ticks = 2 * (moment["start_tick"] - segment["start_tick"]) + moment["ticks"]
    return int(min(max(half_ticks * MOMENT_BINS // (2 * segment["ticks"]), 0), MOMENT_BINS - 1))


def _contiguous_lengths(segments: list[Row]) -> Iterator[int]:
    """The lengths of the stretches that one player's adjoining segments cover."""
    start = stop = 0
    last_player = None
    for player, clock, ticks in sorted((row["player"], row["clock"], row["ticks"]) for row in segments):
        if player != last_player or clock > stop:
            yield from [stop - start] if stop else []
            start, stop, last_player = clock, clock, player
        stop = max(stop, clock + ticks)
    yield from [stop - start] if stop else []
