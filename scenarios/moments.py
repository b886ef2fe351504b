"""What a scenario returns: the spans of its record in which the edge case really happened."""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, SupportsIndex, TypeAlias

import numpy as np

from ..engine_bridge.errors import InputError
from .arguments import MAX_TICK_LIMIT, MAX_VIEWS, number, whole_number

Entity: TypeAlias = SupportsIndex
"""An actor, or an entity's id."""


def entity_id(entity: Any) -> int:
    try:
        return operator.index(entity)
    except TypeError:
        raise InputError(f"Expected an actor or an entity's id, not {entity!r}.") from None


def entity_ids(entities: Entity | Iterable[Entity]) -> tuple[int, ...]:
    several = isinstance(entities, Iterable) and not isinstance(entities, str)
    ids = [entity_id(entity) for entity in (entities if several else [entities])]  # type: ignore[union-attr]
    return tuple(sorted(ids) if isinstance(entities, set | frozenset) else dict.fromkeys(ids))


def _all_ids(given: Iterable[Entity | Iterable[Entity]]) -> tuple[int, ...]:
    return entity_ids([one for some in given for one in entity_ids(some)])


def tick_number(what: str, tick: Any) -> int:
    return whole_number(what, tick, 0, MAX_TICK_LIMIT)


@dataclass(frozen=True)
class Moment:
    """States `start` (the cause) to `end` (the first to show the outcome). Its methods return a changed copy."""

    start: int
    end: int
    subjects: tuple[int, ...]
    kind: str = "moment"
    measurements: Mapping[str, float] = field(default_factory=dict)
    witnesses: int = 1
    """How many players must have every subject on screen."""
    viewers: tuple[int, ...] | None = None
    """The players whose views are kept whatever they see; by default they are chosen among the witnesses."""
    hidden: tuple[int, ...] = ()
    """Those that scenery is meant to hide. All other subjects are meant to be seen."""

    def since(self, tick: int) -> Self:
        """Begin at this tick, where the cause is."""
        return replace(self, start=tick_number("The moment's start", tick))

    def until(self, tick: int) -> Self:
        """End at this tick, where the outcome shows."""
        return replace(self, end=tick_number("The moment's end", tick))

    def about(self, *subjects: Entity | Iterable[Entity]) -> Self:
        """Have these subjects instead."""
        return replace(self, subjects=_all_ids(subjects))

    def measure(self, **values: float) -> Self:
        """Store these numbers with the moment, in the `moments` table."""
        numbers = {
            name: number(f"Measurement {name!r}", bool(value) if isinstance(value, np.bool_) else value)
            for name, value in values.items()
        }
        return replace(self, measurements={**self.measurements, **numbers})

    def seen_by(self, count: int) -> Self:
        """Count only if at least this many players have every subject on screen."""
        return replace(self, witnesses=whole_number("The number of witnesses", count, 1, MAX_VIEWS))

    def viewed_from(self, *players: Entity | Iterable[Entity]) -> Self:
        """Keep these players' views, even if the subjects are off their screens."""
        return replace(self, viewers=_all_ids(players), witnesses=0)

    def hiding(self, *subjects: Entity | Iterable[Entity]) -> Self:
        """Count only if scenery hides each of these at some tick. They become subjects."""
        if not (hidden := _all_ids(subjects)):
            raise InputError("Say who is hidden, as in hiding(player).")
        return replace(self, subjects=entity_ids((*self.subjects, *hidden)), hidden=(*self.hidden, *hidden))


@dataclass(frozen=True)
class Event(Moment):
    """A row of the `events` table, which is also a moment. Its columns are attributes: `event.tick`, `event.amount`."""

    columns: Mapping[str, Any] = field(default_factory=dict)

    def __getattr__(self, name: str) -> Any:
        columns = vars(self).get("columns", {})
        if name not in columns:
            raise AttributeError(f"An event has no {name!r}; it has start, end, {', '.join(columns)}")
        return columns[name]


@dataclass(frozen=True)
class OrdinaryPlay:
    """Stands in for moments: the segments tile the end of the episode, without regard to events."""

    start: int | None = None
    """Where they begin instead."""


Moments: TypeAlias = Moment | Iterable[Moment] | OrdinaryPlay
"""What a scenario returns. The first moments that fit their segments and have their witnesses are kept."""
