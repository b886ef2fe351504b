"""Where the phases of a tick report what happened."""

from typing import NamedTuple, TypeAlias

import numpy as np

from ..compilation import Record, subkernel
from ..records import NOBODY, Rows
from .state import EFFECT_SLOTS, EMPTY, ENTITY_SLOTS, EVENTS

MOST_EVENTS_IN_A_TICK = (EFFECT_SLOTS + ENTITY_SLOTS + 16) * ENTITY_SLOTS
"""Every effect striking everyone, everyone stepping on every corpse, and room for the rest."""


class RowBuffer(NamedTuple):
    """Room for a table's rows, and how many of them are in use."""

    rows: Rows
    used: Rows


EventLog: TypeAlias = RowBuffer
"""Rows of `events`. The step that reports them fills in their `tick` at its end."""


def blank_log() -> EventLog:
    """Room for one tick's events."""
    return EventLog(np.empty(MOST_EVENTS_IN_A_TICK, EVENTS.dtype), np.zeros(1, np.int64))


@subkernel
def emit(log: EventLog, kind: int, source_id: int, target_id: int, x: int, y: int) -> Record:
    """Add an event, and return it for any further details."""
    event = log.rows[log.used[0]]
    log.used[0] += 1
    event.kind = kind
    event.source_id = source_id
    event.target_id = target_id
    event.skill = EMPTY
    event.effect_id = NOBODY
    event.amount = 0
    event.x = x
    event.y = y
    return event


@subkernel
def emit_for_effect(log: EventLog, kind: int, effect: Record, target_id: int, amount: int) -> None:
    event = emit(log, kind, effect.owner_id, target_id, effect.x, effect.y)
    event.skill = effect.kind
    event.effect_id = effect.effect_id
    event.amount = amount
