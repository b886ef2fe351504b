"""Plays a record again from a past tick, with one entity's input changed and everything else as it was."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.protocol import Engine, EngineSpec
from ...engine_bridge.records import EpisodeRecord, Rows
from ..arguments import code_of, number, whole_number

Input: TypeAlias = Mapping[str, Any]
"""Values for the `actions` table's columns, such as `{"move": "ne"}`. The rest are zero, which is `none`."""

ADDRESS_COLUMNS = ("tick", "entity_id")


class Change(NamedTuple):
    """From `tick` on, `entity` gives other input."""

    tick: int
    entity: int
    input_at: Callable[[int], Input | None]
    """The input for a tick; None keeps the recorded one."""
    delay: int = 0
    """Recorded input comes this many ticks late; until then, the input before the change is held."""


def action_row(spec: EngineSpec, entity: int, values: Input) -> Rows:
    """One checked row of the `actions` table."""
    if not isinstance(values, Mapping):
        raise InputError(f"An input is a dict, such as {{'move': 'ne'}}, not {values!r}.")
    table = spec.table("actions")
    columns = {column.name: column for column in table.fields if column.name not in ADDRESS_COLUMNS}
    row = table.empty(1)
    row["entity_id"] = entity
    for name, value in values.items():
        if name not in columns:
            raise unknown_name("input", name, columns)
        if value is None:
            continue
        if (enum := columns[name].enum) is not None:
            row[name] = code_of(name, value, spec.vocabulary[enum])
        elif row[name].dtype.kind in "iu":
            limits = np.iinfo(row[name].dtype)
            row[name] = whole_number(name, value, limits.min, limits.max)
        else:
            row[name] = number(name, value)
    return row


def replay_with(engine: Engine, record: EpisodeRecord, change: Change, stop: int) -> EpisodeRecord:
    """The record up to state `stop`, had this change been made. The others repeat their recorded input."""
    if not engine.spec.abilities.restore:
        raise InputError(f"The {engine.spec.name} engine cannot restore a past tick, so it has no what-ifs or forks.")
    session = engine.restore(record, change.tick)
    for tick in range(change.tick, stop):
        recorded = record.at("actions", tick)
        others = recorded[recorded["entity_id"] != change.entity]
        session.step(np.concatenate([_own_action(engine.spec, record, change, tick), others]))
        if "interventions" in record.tables and len(edits := record.at("interventions", tick)):
            session.intervene(edits)
    return session.record()


def played_further(engine: Engine, branch: EpisodeRecord, parent: EpisodeRecord, stop: int) -> EpisodeRecord:
    """The branch up to state `stop`, on its parent's input. The parent's edits may not fit it, and are left out."""
    session = engine.restore(branch, branch.ticks)
    for tick in range(branch.ticks, stop):
        session.step(parent.at("actions", tick))
    return session.record()


def _own_action(spec: EngineSpec, record: EpisodeRecord, change: Change, tick: int) -> Rows:
    if (values := change.input_at(tick)) is not None:
        return action_row(spec, change.entity, values)
    rows = record.at("actions", max(tick - change.delay, change.tick - 1))
    own: Rows = rows[rows["entity_id"] == change.entity]
    return own


def first_difference(spec: EngineSpec, one: EpisodeRecord, other: EpisodeRecord, ticks: range) -> int | None:
    """The first of these ticks at which two records' states differ."""
    states = [table.name for table in spec.tables if table.is_state]
    differing = (
        tick for tick in ticks if any(one.at(name, tick).tobytes() != other.at(name, tick).tobytes() for name in states)
    )
    return next(differing, None)
