"""What the audit crosses to propose situations: what an entity is doing, its status, and what happens to it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from .errors import one_line
from .protocol import EngineSpec

_MOST_COLUMNS = 8
"""Of each table, where an engine declares no traits: a row may have a trait for each, and they multiply."""
_CELL = re.compile(r"(_\d+){2}$")
"""A column for one cell of a grid or an image says nothing alone."""


class Trait(NamedTuple):
    """Something that is true of an entity at a tick: a row of `table` in which `column test value` holds."""

    words: str
    table: str
    column: str
    test: Literal["=", "<", ">"] = ">"
    value: int | str = 0
    """A name, if the column is an enumeration."""
    subject: str | int = "entity_id"
    """The column that says which entity the row is about; or that entity's id, if the table has no such column."""


class Combination(NamedTuple):
    """Traits that hold of one entity at one tick."""

    traits: tuple[Trait, ...]

    @property
    def words(self) -> str:
        return one_line(", ".join(trait.words for trait in self.traits))

    @property
    def name(self) -> str:
        """For a file or a recipe's entry."""
        return re.sub(r"\W+", "_", self.words.lower()).strip("_")[:80]

    @property
    def sql(self) -> str:
        """The situation that finds just those entities and ticks."""
        own = [each for each in self.traits if (each.table, each.subject) == ("entities", "entity_id")]
        selects = [_select("entities", "entity_id", own)]
        selects += [_select(each.table, each.subject, [each]) for each in self.traits if each not in own]
        return f"-- {self.words}\n" + "\nINTERSECT ".join(selects)


@dataclass(frozen=True)
class Crossing:
    """A combination takes at most one trait from each of the three."""

    doing: tuple[Trait, ...]
    status: tuple[Trait, ...]
    happens: tuple[Trait, ...]

    @cached_property
    def axes(self) -> tuple[tuple[Trait, ...], ...]:
        return self.doing, self.status, self.happens

    def combination(self, code: int) -> Combination:
        """A code has a digit for each axis, the first one highest: 0 for no trait, or the trait's place from 1."""
        traits: list[Trait] = []
        for axis in reversed(self.axes):
            code, digit = divmod(code, len(axis) + 1)
            traits[:0] = axis[digit - 1 : digit] if digit else ()
        return Combination(tuple(traits))


def named_traits(spec: EngineSpec, table: str, column: str, words: str = "", but: Iterable[str] = ()) -> list[Trait]:
    """One for each name of an enumerated column but `none`. In `words`, `{}` stands for the name."""
    enum = next(field.enum for field in spec.table(table).fields if field.name == column)
    names = (name for name in spec.vocabulary[enum or ""] if name not in ("none", *but))
    return [
        Trait((words or f"{column} {{}}").replace("{}", name.replace("_", " ")), table, column, "=", name)
        for name in names
    ]


def event_trait(words: str, kind: str, subject: str = "target_id") -> Trait:
    """The event comes of the step that starts from the tick's state."""
    return Trait(words, "events", "kind", "=", kind, subject)


def declared_crossing(spec: EngineSpec) -> Crossing:
    """Actions, by the columns of `entities` that are enumerations or one byte, by events."""

    def traits(table: str, *left_out: str) -> Iterable[Trait]:
        fields = (field for field in spec.table(table).fields if field.name not in ("tick", *left_out))
        fields = (field for field in fields if not _CELL.search(field.name))
        wanted = (field for field in fields if table == "actions" or field.enum or np.dtype(field.dtype).itemsize == 1)
        for field in sorted(wanted, key=lambda field: not field.enum)[:_MOST_COLUMNS]:
            if field.enum:
                yield from named_traits(spec, table, field.name)
                continue
            yield Trait(f"{field.name} above 0", table, field.name)
            if np.dtype(field.dtype).kind in "if":
                yield Trait(f"{field.name} below 0", table, field.name, "<")

    events = (
        event_trait(f"{role} of {kind.words}", str(kind.value), f"{role}_id")
        for kind in named_traits(spec, "events", "kind", "{}")
        for role in ("source", "target")
    )
    state = traits("entities", "entity_id", "slot", "x", "y", "z")
    return Crossing(tuple(traits("actions", "entity_id", "driver")), tuple(state), tuple(events))


def _select(table: str, subject: str | int, traits: list[Trait]) -> str:
    # With its table before it, a column may be named like a keyword.
    conditions = (f"{_plain(table)}.{_plain(each.column)} {each.test} {_literal(each.value)}" for each in traits)
    who = _plain(subject) if isinstance(subject, str) else subject
    return f"SELECT episode_id, tick, {who} FROM {_plain(table)}" + f" WHERE {' AND '.join(conditions)}" * bool(traits)


def _plain(name: str) -> str:
    return name if re.fullmatch(r"[a-z_][a-z0-9_]*", name) else '"' + name.replace('"', '""') + '"'


def _literal(value: int | str) -> str:
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)
