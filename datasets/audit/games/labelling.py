"""Labels: things that a model may be asked to predict, and how to read each from a unit's rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....engine_bridge.protocol import EngineSpec
from ..unit_rows import NO_ROW, Flags, Indices, UnitRows


class Readings(NamedTuple):
    """A label's value in each row that has one."""

    codes: NDArray[Any]
    previous: Indices
    """The reading that a guess of "the same as before" would repeat, or `NO_ROW`."""
    episode: Indices
    seen: Flags

    def only(self, kept: Flags) -> "Readings":
        """Some of the readings. One that followed a dropped reading has no previous one."""
        places = np.append(np.where(kept, np.cumsum(kept) - 1, NO_ROW), NO_ROW)
        return Readings(self.codes[kept], places[self.previous[kept]], self.episode[kept], self.seen[kept])


class Label(NamedTuple):
    key: str
    title: str
    rows: str
    """What is counted, in the plural."""
    names: tuple[str, ...] | None
    """Its values in code order; None where the codes are plain numbers."""
    read: Callable[[UnitRows], Readings]
    unusual: tuple[str, ...] = ()
    """Values that a sound dataset need not have."""


def column_names(spec: EngineSpec, table: str, column: str) -> tuple[str, ...] | None:
    enum = next(field.enum for field in spec.table(table).fields if field.name == column)
    return tuple(spec.vocabulary[enum]) if enum else None


def entity_label(spec: EngineSpec, column: str, title: str, unusual: tuple[str, ...] = ()) -> Label:
    names = column_names(spec, "entities", column)
    return Label(column, title, "entity ticks", names, partial(read_entities, column=column), unusual)


def action_label(spec: EngineSpec, column: str, players: bool = True) -> Label:
    key, title, rows = (
        (f"action_{column}", f"Players' actions: {column}", "player ticks")
        if players
        else (f"other_action_{column}", f"Other entities' actions: {column}", "entity ticks")
    )
    return Label(key, title, rows, column_names(spec, "actions", column), partial(_read_actions, column, players))


def event_label(spec: EngineSpec, unusual: tuple[str, ...] = ()) -> Label:
    return Label("event", "Events", "events", column_names(spec, "events", "kind"), _read_event_kinds, unusual)


def read_entities(unit: UnitRows, column: str) -> Readings:
    entities = unit.entities
    return Readings(entities.rows[column], entities.previous, entities.episode, unit.seen[:-1])


def read_events(unit: UnitRows, chosen: Indices, codes: NDArray[Any], by_source: bool) -> Readings:
    """Each follows the last chosen event of its episode or its source. It is seen if its source or target is."""
    rows, clock, episode = unit.events.rows[chosen], unit.events.clock[chosen], unit.events.episode[chosen]
    source, target = (unit.entities.find(clock, rows[name]) for name in ("source_id", "target_id"))
    groups = (episode << 32) + rows["source_id"] if by_source else episode
    order = np.argsort(groups, kind="stable")
    previous = np.full(len(order), NO_ROW)
    previous[order[1:]] = np.where(np.diff(groups[order]) == 0, order[:-1], NO_ROW)
    return Readings(codes, previous, episode, unit.seen[source] | unit.seen[target])


def read_ticks(unit: UnitRows, by_clock: NDArray[Any]) -> Readings:
    """One reading for each state, from an array as long as the clock. It is seen if a segment covers it."""
    episode = np.repeat(np.arange(len(unit.episodes)), np.diff(unit.starts))
    clock = np.arange(len(episode))
    covered = np.zeros(len(clock), np.bool_)
    covered[unit.segment_ticks[1]] = True
    return Readings(by_clock, clock - 1, episode, covered).only(clock - unit.starts[episode] <= unit.ticks[episode])


def _read_entity_counts(unit: UnitRows) -> Readings:
    return read_ticks(unit, np.bincount(unit.entities.clock, minlength=unit.starts[-1]))


def _read_counts_on_screen(unit: UnitRows) -> Readings:
    segment, clock = unit.segment_ticks
    sighted, row = unit.sightings
    shifts = np.searchsorted(segment, np.arange(len(unit.segments))) - unit.of_segments("clock")
    counts = np.bincount(unit.entities.clock[row] + shifts[sighted], minlength=len(clock))
    previous = np.where(np.diff(segment, prepend=-1) == 0, np.arange(len(clock)) - 1, NO_ROW)
    return Readings(counts, previous, unit.of_segments("episode")[segment], np.ones(len(clock), np.bool_))


ENTITY_COUNT = Label("entity_count", "Entities in the world", "ticks", None, _read_entity_counts)
ON_SCREEN_COUNT = Label("on_screen_count", "Entities on screen", "segment frames", None, _read_counts_on_screen)


def _read_actions(column: str, players: bool, unit: UnitRows) -> Readings:
    actions = unit.actions
    readings = Readings(actions.rows[column], actions.previous, actions.episode, unit.seen[unit.actors])
    return readings.only(unit.players_actions == players)


def _read_event_kinds(unit: UnitRows) -> Readings:
    return read_events(unit, np.arange(len(unit.events.rows)), unit.events.rows["kind"], by_source=False)
