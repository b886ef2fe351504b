"""Lists hashes of what episodes and segments hold, whatever their ids and seeds; finds idle and partial segments."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from ..games.declared import DeclaredGame
from ..hashing import Hashes, hash_columns, hash_fields, signed, sum_by
from ..partials import Partial, place_of
from ..unit_rows import NO_ROW, Flags, Indices, UnitRows

_SHAPE_TICKS = 8
"""A segment's shape looks at positions once in so many ticks."""


def list_content(unit: UnitRows, game: DeclaredGame, partial: Partial) -> None:
    ticks, siblings = _tick_hashes(unit, game), _sibling_numbers(unit)
    contents = signed(hash_columns(_episode_hashes(unit, ticks), siblings))
    for episode in unit.listed_episodes:
        content = contents[unit.place_of[episode["episode_id"]]]
        partial.listings["episodes"].append(
            (*place_of(episode), episode["episode_id"], content, episode["entry"], episode["index"])
        )

    segment, clock = unit.segment_ticks
    rows = sum_by(segment, hash_columns(ticks[clock], clock - unit.of_segments("clock")[segment]), len(unit.segments))
    sibling = siblings[unit.of_segments("episode")]
    contents = signed(hash_columns(rows, unit.of_segments("player"), sibling))
    shapes = signed(hash_columns(_shapes(unit, game), sibling)) if game.position else contents
    for row, content, shape in zip(unit.segments, contents, shapes, strict=True):
        partial.listings["segments"].append((*place_of(row), row["segment_id"], content, shape))
    _list_moments(unit, game, ticks, sibling, partial)


def _list_moments(unit: UnitRows, game: DeclaredGame, ticks: Hashes, siblings: Indices, partial: Partial) -> None:
    """What is on screen during each moment, whenever it comes: the stage varies the warm-up even for a fixed scene."""
    moments = [unit.moments.get(segment["moment_id"]) for segment in unit.segments]
    starts, lengths = (
        np.array([each[name] if each else 0 for each in moments], np.int64) for name in ("start_tick", "ticks")
    )
    if game.scene:
        segment, row = unit.sightings
        clock, hashes = unit.entities.clock[row], hash_columns(*(unit.entities.rows[name][row] for name in game.scene))
    else:
        segment, clock = unit.segment_ticks
        hashes = ticks[clock]
    offsets = clock - (unit.starts[unit.of_segments("episode")] + starts)[segment]
    during = (offsets >= 0) & (offsets < lengths[segment])
    scenes = sum_by(segment[during], hash_columns(hashes[during], offsets[during]), len(moments))
    views = sorted(zip(signed(hash_columns(scenes, siblings)), range(len(moments)), strict=True))
    one_view_each = {unit.segments[place]["moment_id"]: (place, content) for content, place in views if moments[place]}
    for moment_id, (place, content) in one_view_each.items():
        partial.listings["moments"].append((*place_of(unit.segments[place]), moment_id, content))
        partial.tallies["moments"][unit.segments[place]["scenario"],] += 1


def count_idle_segments(unit: UnitRows, game: DeclaredGame, partial: Partial) -> None:
    segment, clock = unit.segment_ticks
    busy = np.zeros(len(unit.segments), np.bool_)
    has_input = np.append(game.has_input(unit.actions.rows), False)
    busy[segment[has_input[unit.actions.find(clock, unit.of_segments("player")[segment])]]] = True
    sighted, row = unit.sightings
    after_the_first = unit.entities.clock[row] > unit.of_segments("clock")[sighted]
    busy[sighted[changed(unit, row, game.motion) & after_the_first]] = True
    partial.tallies["idle"].update((unit.segments[place]["scenario"],) for place in np.flatnonzero(~busy))


def count_prefix_omissions(unit: UnitRows, game: DeclaredGame, partial: Partial) -> None:
    for segment, record in unit.segment_records if game.has_prefix else ():
        start = segment["start_tick"]
        omissions = game.prefix_omissions(record, segment["player"], start, start + segment["ticks"])
        partial.tallies["incomplete_prefixes"][segment["scenario"],] += bool(omissions)
        partial.tallies["prefix_omissions"].update({(cause,): count for cause, count in omissions.items()})


def changed(unit: UnitRows, rows: Indices, columns: list[str], least: Mapping[str, int] | None = None) -> Flags:
    """Whether each of these rows of `entities` differs, in these columns, from the entity's row a tick before.

    Where `least` names a column, a smaller difference does not count.
    """
    entities, before = unit.entities.rows, unit.entities.previous[rows]
    differences = [
        np.abs(entities[name][rows].astype(np.int64) - entities[name][before]) >= least[name]
        if least and name in least
        else entities[name][rows] != entities[name][before]
        for name in columns
    ]
    return np.asarray(np.any(differences, axis=0) & (before != NO_ROW))


def _tick_hashes(unit: UnitRows, game: DeclaredGame) -> Hashes:
    """For each time on the clock, a hash of its rows but for their tick."""
    hashes = np.zeros(unit.starts[-1], np.uint64)
    for name in game.content_tables:
        table = unit.tables[name]
        if columns := [field.name for field in unit.spec.table(name).fields if field.name != "tick"]:
            hashes += sum_by(table.clock, hash_fields(table.rows, columns), len(hashes))
    return hashes


def _episode_hashes(unit: UnitRows, ticks: Hashes) -> Hashes:
    episode = np.repeat(np.arange(len(unit.episodes)), np.diff(unit.starts))
    hashes = sum_by(episode, hash_columns(ticks, np.arange(len(ticks)) - unit.starts[episode]), len(unit.episodes))
    # Episodes that have lost their rows are damaged, but are no copies of each other.
    has_rows = np.bincount(unit.entities.episode, minlength=len(hashes)) > 0
    return np.where(has_rows, hashes, np.array([row["episode_id"] for row in unit.episodes], np.uint64))


def _sibling_numbers(unit: UnitRows) -> Indices:
    """0 for a parent, and 1, 2, ... for its branches. They share rows by design, so each is hashed apart."""
    branches: Counter[int] = Counter()
    numbers = np.zeros(len(unit.episodes), np.int64)
    for place, episode in enumerate(unit.episodes):
        if episode["parent_id"] is not None:
            branches[episode["parent_id"]] += 1
            numbers[place] = branches[episode["parent_id"]]
    return numbers


def _shapes(unit: UnitRows, game: DeclaredGame) -> Hashes:
    """The player's input, and roughly where each kind on screen is from where the player began."""
    segment, clock = unit.segment_ticks
    starts, count = unit.of_segments("clock"), len(unit.segments)
    acted = unit.actions.find(clock, unit.of_segments("player")[segment])
    inputs = np.append(hash_fields(unit.actions.rows, game.inputs), np.uint64(0))[acted]
    shapes = sum_by(segment, hash_columns(inputs, clock - starts[segment]), count)

    sighted, row = unit.sightings
    offsets = unit.entities.clock[row] - starts[sighted]
    sighted, row, offsets = (column[offsets % _SHAPE_TICKS == 0] for column in (sighted, row, offsets))
    rows, origins = unit.entities.rows, unit.entities.find(starts, unit.of_segments("player"))[sighted]
    places = [
        (rows[axis][row].astype(np.int64) - rows[axis][origins] + game.near // 2) // game.near for axis in game.position
    ]
    return shapes + sum_by(sighted, hash_columns(offsets, *places, *(rows[name][row] for name in game.identity)), count)
