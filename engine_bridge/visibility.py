"""How much of each figure a player sees. It is derived from the record, and never stored."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .protocol import Engine
from .records import TICK, EpisodeRecord, Field, Rows, TableSpec

Shares: TypeAlias = NDArray[np.float32]

HIDDEN_BELOW = 0.25
"""A figure is hidden where scenery leaves less than this share of it."""

VISIBILITY = TableSpec(
    "visibility",
    "tick, entity and player",
    (
        TICK,
        Field("entity_id", "i4", "Whose figure it is"),
        Field("player", "i4", "Whose view it is"),
        Field("on_screen", "?", "Whether it stands within the view"),
        Field("visible", "f4", "The share of its pixels that the player sees"),
        Field("behind_scenery", "f4", "The share that scenery covers, on screen or not"),
    ),
)


class Seen(NamedTuple):
    behind_scenery: Shares
    """For each row."""
    visible: Shares
    """[players, rows]."""


class Sight(Protocol):
    """The `sight` of an engine in which things hide figures. Without one, whoever is on screen is wholly seen."""

    def measure(self, record: EpisodeRecord, players: Sequence[int], rows: Rows) -> Seen:
        """For these rows of `entities`, in order of tick."""


def sight_of(engine: Engine) -> Sight | None:
    return getattr(engine, "sight", None)


def measure(engine: Engine, record: EpisodeRecord, players: Sequence[int], rows: Rows) -> Seen:
    if sight := sight_of(engine):
        return sight.measure(record, players, rows)
    on_screen = np.array([engine.visible(record, player, rows) for player in players], np.float32)
    return Seen(np.zeros(len(rows), np.float32), on_screen.reshape(len(players), len(rows)))


def visibility_rows(engine: Engine, record: EpisodeRecord) -> Rows:
    entities, players = record.tables["entities"], record.players
    seen, rows = measure(engine, record, players, entities), np.zeros((len(entities), len(players)), VISIBILITY.dtype)
    for place, player in enumerate(players):
        own = rows[:, place]
        own["tick"], own["entity_id"], own["player"] = entities["tick"], entities["entity_id"], player
        own["on_screen"] = engine.visible(record, player, entities)
        own["visible"], own["behind_scenery"] = seen.visible[place], seen.behind_scenery
    return rows.ravel()


def rows_about(record: EpisodeRecord, entities: Sequence[int], ticks: range) -> Rows:
    rows = record.between("entities", ticks.start, ticks.stop)
    ids, among = rows["entity_id"], np.zeros(len(rows), np.bool_)
    for entity in entities:
        among |= ids == entity
    return rows.compress(among)


def hidden_ticks(
    engine: Engine, record: EpisodeRecord, entities: Sequence[int], ticks: range, viewers: Sequence[int], least: float
) -> list[list[int]]:
    """For each that ever is: when it is on a viewer's screen, and scenery leaves less than the `least` share of it."""
    if not (least and entities) or (sight := sight_of(engine)) is None:
        return []
    rows = rows_about(record, entities, ticks)
    if not (is_hidden := sight.measure(record, (), rows).behind_scenery > 1 - least).any():
        return []
    rows = rows.compress(is_hidden)
    rows = rows[np.any([engine.visible(record, player, rows) for player in viewers], 0)]
    return [rows["tick"][rows["entity_id"] == entity].tolist() for entity in np.unique(rows["entity_id"])]


def is_spoilt(
    engine: Engine, record: EpisodeRecord, subjects: Sequence[int], moment: range, viewers: Sequence[int], least: float
) -> bool:
    """Whether a subject is hidden at a moment's cause, at its outcome, or for most of it."""
    hidden = hidden_ticks(engine, record, subjects, moment, viewers, least)
    return any(moment[0] in ticks or moment[-1] in ticks or 2 * len(ticks) > len(moment) for ticks in hidden)
