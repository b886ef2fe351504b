"""Rows that a recipe or a scenario adds to an engine's rule tables, each `like` another.

They take the next codes, in the order in which the rules list them. Unless one `spawns`, it changes nothing where no
scenario puts it, so games that differ only in such rows are one game.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

from .errors import InputError

RuleTables: TypeAlias = Mapping[str, Any]

TABLES = {"kinds": "kind", "skills": "skill"}
"""The tables that take new rows, each with the enumeration that names them."""
GROWING = (*TABLES.values(), "team", "event", "mark")
"""The enumerations that added rows lengthen."""
ADDED_SHEET = "the added sheet "
"""Among the `parts` of imported content, this begins the name of an added row's art."""
MAP_DOORS = "the maps' doors"
"""This is among those `parts` if any map has a door."""


def with_doors(rules: RuleTables) -> RuleTables:
    """With the kind that a map's doors are of. It comes first, so that its code stays as other rows are added."""
    kinds = rules.get("kinds", {})
    return {**rules, "kinds": {"door": {"like": "door"}, **kinds}} if isinstance(kinds, Mapping) else rules


def added_rows(rules: RuleTables) -> dict[tuple[str, str], Mapping[str, Any]]:
    """By table and name. What is malformed is left for the engine to refuse."""
    tables = ((table, rules[table]) for table in TABLES if isinstance(rules.get(table), Mapping))
    rows = (((table, name), row) for table, rows in tables for name, row in rows.items())
    return {key: row for key, row in rows if isinstance(row, Mapping) and "like" in row}


def with_added(rules: RuleTables, declared: Mapping[str, RuleTables]) -> dict[str, Any]:
    """These rules, and after them the rows that scenarios declare. `declared` is by the scenario's name."""
    rows = [(key, who, row) for who, own in declared.items() for key, row in added_rows(own).items()]
    joined, declarers = dict(rules), dict[tuple[str, str], str]()
    for (table, name), who, row in sorted(rows, key=lambda each: each[:2]):
        if not isinstance(known := joined.get(table, {}), Mapping):
            continue
        if name not in known:
            joined[table], declarers[table, name] = {**known, name: row}, f"the scenario {who}"
        elif (first := known[name]) != row:
            first = first if isinstance(first, Mapping) else {}
            column = min(key for key in {*first, *row} if first.get(key) != row.get(key))
            raise InputError(
                f"The {TABLES[table]} {name} is declared in two ways: its {column} is {first.get(column, 'unset')} in "
                f"{declarers.get((table, name), 'the rules of the recipe or dataset')}, and {row.get(column, 'unset')} "
                f"in the scenario {who}. Make them the same, or give one another name."
            )
    return joined


def continued_rules(old: RuleTables, new: RuleTables) -> dict[str, Any]:
    """`new`, in which the rows that `old` added keep their codes, and stay if it no longer declares them."""
    rules = dict(new)
    for (table, name), row in reversed(added_rows(old).items()):
        rows = dict(rules.get(table, {}))
        if name in rows or not row.get("spawns"):
            given = rows.pop(name, row)
            rules[table] = {name: row if given == row else given, **rows}
    return rules


def common_rules(one: RuleTables, other: RuleTables) -> tuple[RuleTables, RuleTables]:
    """Each without the added rows that the other lacks, and that only a scenario could bring into play."""
    return without(one, only_in(one, other)), without(other, only_in(other, one))


def only_in(rules: RuleTables, other: RuleTables) -> list[tuple[str, str]]:
    shared = added_rows(other)
    return [key for key, row in added_rows(rules).items() if key not in shared and not row.get("spawns")]


def redeclared(old: RuleTables, new: RuleTables) -> set[tuple[str, str]]:
    """The added rows that `new` declares otherwise, and every row that names one of those, directly or not."""
    now = added_rows(new)
    changed = {key for key, row in added_rows(old).items() if now.get(key, row) != row}
    rows = {(table, name): row for table in TABLES for name, row in new.get(table, {}).items()} if changed else {}
    while True:
        names = {name for _, name in changed}
        more = {key for key, row in rows.items() if key not in changed and names.intersection(_values(row))}
        if not more:
            return changed
        changed |= more


def _values(row: Mapping[str, Any]) -> list[Any]:
    return [each for value in row.values() for each in (value if isinstance(value, list | tuple) else [value])]


def begins_with(words: Sequence[str], first: Sequence[str]) -> bool:
    """Whether every code of `first` means the same in `words`."""
    return tuple(words[: len(first)]) == tuple(first)


def without(rules: RuleTables, keys: Collection[tuple[str, str]]) -> RuleTables:
    kept = dict(rules)
    for table in {table for table, _ in keys}:
        kept[table] = {name: row for name, row in rules[table].items() if (table, name) not in keys}
    return {table: rows for table, rows in kept.items() if rows or table not in TABLES}
