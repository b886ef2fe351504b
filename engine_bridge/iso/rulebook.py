"""Reads the rule tables, applies a recipe's overrides, and lays them out for the kernels."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, unknown_name
from ..records import Rows
from .codes import Role
from .looks import ENVIRONMENTS


class Column(NamedTuple):
    """A number in a rule table. Its lowest value is also its default."""

    lowest: int
    highest: int
    doc: str


# No step is as long as the narrowest body is wide, so nothing can jump a wall or a cliff.
KIND_COLUMNS = {
    "hp": Column(1, 10_000, "Full health"),
    "speed": Column(0, 24, "Units walked in a tick"),
    "radius": Column(14, 30, "Half the side of its square body"),
    "steadfast": Column(0, 1, "Cannot be stunned or thrown"),
    "lifespan": Column(0, 18_000, "Ticks that a summon stays; 0 for no limit"),
}
SKILL_COLUMNS = {
    "windup": Column(1, 120, "Ticks from the press to the release"),
    "active": Column(1, 120, "Ticks that the release lasts"),
    "recovery": Column(1, 120, "Ticks after that until the next action"),
    "cooldown": Column(0, 18_000, "Ticks from one press to the next, for a special skill"),
    "dash": Column(0, 26, "Units that the user moves in each active tick"),
    "offset": Column(0, 256, "How far ahead of the user the effect appears"),
    "speed": Column(0, 32, "Units that the effect flies in a tick; above 0 it is a shot"),
    "lifetime": Column(1, 900, "Ticks that the effect lasts"),
    "radius": Column(0, 256, "The effect's reach"),
    "pulse": Column(0, 120, "It strikes every so many ticks; at 0, only when it appears"),
    "cone": Column(0, 1, "Strikes only within 60 degrees of its facing"),
    "pierces": Column(0, 1, "A shot that bodies do not stop"),
    "fan": Column(0, 1, "Three shots, 45 degrees apart"),
    "follows": Column(0, 1, "Moves with its user"),
    "damage": Column(0, 10_000, "Damage to each enemy struck"),
    "heal": Column(0, 10_000, "Health for each ally struck"),
    "stun": Column(0, 250, "Ticks of stun"),
    "slow": Column(0, 250, "Ticks at half speed"),
    "knocks": Column(0, 1, "Throws those it strikes"),
}
BUTTON_COUNT = 4
WIDEST_BODY = KIND_COLUMNS["radius"].highest

_TABLES: dict[str, dict[str, dict[str, Any]]] = tomllib.loads(
    Path(__file__).with_name("rules.toml").read_text(encoding="utf-8")
)
KINDS = ("none", *_TABLES["kinds"])
SKILLS = ("none", "portal", *_TABLES["skills"])
PORTAL_EFFECT = 1


def kinds_with_role(role: str) -> tuple[str, ...]:
    return tuple(name for name, row in _TABLES["kinds"].items() if row["role"] == role)


HERO_CLASSES = kinds_with_role("hero")
MONSTERS = kinds_with_role("monster")
COMPANIONS = kinds_with_role("companion")
BOSSES = {_TABLES["kinds"][name]["environment"]: name for name in kinds_with_role("boss")}

_KIND_DTYPE = np.dtype(
    [(name, "i4") for name in (*KIND_COLUMNS, "role", "environment")] + [("skills", "i4", BUTTON_COUNT + 1)]
)
_SKILL_DTYPE = np.dtype([(name, "i4") for name in (*SKILL_COLUMNS, "summons")])


class Rules(NamedTuple):
    """The tables, indexed by the codes of `KINDS` and `SKILLS`. A kind's `skills` are indexed by button."""

    kinds: Rows
    skills: Rows


def harms(skill: Any) -> Any:
    """Whether it does anything to an enemy. This takes one row of `Rules.skills`, also in a kernel, or an array."""
    return skill["damage"] + skill["stun"] + skill["slow"] + skill["knocks"] > 0


def concerns(is_ally: Any, heals: Any, harms: Any) -> Any:
    """Whether an effect does anything to a body that it reaches. This takes booleans, also in a kernel, or arrays."""
    return (is_ally & heals) | (~is_ally & harms)


def build_rules(overrides: Mapping[str, Any] | None = None) -> Rules:
    """The rules with overrides such as `{"kinds": {"archer": {"speed": 12}}}`."""
    tables = _overridden(overrides or {})
    rules = Rules(np.zeros(len(KINDS), _KIND_DTYPE), np.zeros(len(SKILLS), _SKILL_DTYPE))
    for name, values in tables["kinds"].items():
        row = rules.kinds[KINDS.index(name)]
        _fill_numbers(row, values, KIND_COLUMNS, f"rules.kinds.{name}")
        row["role"] = Role[values["role"].upper()]
        row["environment"] = ENVIRONMENTS.index(values["environment"]) if "environment" in values else -1
        skills = values["skills"]
        if not isinstance(skills, list | tuple) or not 1 <= len(skills) <= BUTTON_COUNT:
            raise InputError(f"rules.kinds.{name}.skills must list 1 to {BUTTON_COUNT} skills, the basic attack first.")
        row["skills"][1 : len(skills) + 1] = [
            _code("skill", skill, SKILLS, tuple(tables["skills"])) for skill in skills
        ]
    for name, values in tables["skills"].items():
        row = rules.skills[SKILLS.index(name)]
        _fill_numbers(row, values, SKILL_COLUMNS, f"rules.skills.{name}")
        if "summons" in values:
            row["summons"] = _code("summon", values["summons"], KINDS, kinds_with_role("summon"))
    return rules


def _overridden(overrides: Mapping[str, Any]) -> dict[str, dict[str, dict[str, Any]]]:
    allowed = {"kinds": (*KIND_COLUMNS, "skills"), "skills": (*SKILL_COLUMNS, "summons")}
    tables = {table: {name: dict(row) for name, row in rows.items()} for table, rows in _TABLES.items()}
    for table, rows in overrides.items():
        if table not in tables:
            raise unknown_name("rule table", table, tables)
        for name, values in _as_table(rows, f"rules.{table}").items():
            if name not in tables[table]:
                raise unknown_name(f"row of rules.{table}", name, tables[table])
            for column, value in _as_table(values, f"rules.{table}.{name}").items():
                if column not in allowed[table]:
                    raise unknown_name(f"column of rules.{table}.{name}", column, allowed[table])
                tables[table][name][column] = value
    return tables


def _as_table(value: object, where: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{where} must be a table, as in `[rules.kinds.archer]` followed by `speed = 12`.")
    return value


def _fill_numbers(row: Any, values: Mapping[str, Any], columns: Mapping[str, Column], where: str) -> None:
    for name, column in columns.items():
        value = values.get(name, column.lowest)
        if not isinstance(value, int | float) or not column.lowest <= value <= column.highest or value != int(value):
            raise InputError(
                f"{where}.{name} is {value!r}; give a whole number from {column.lowest} to {column.highest}."
            )
        row[name] = value


def _code(what: str, name: object, names: tuple[str, ...], allowed: tuple[str, ...]) -> int:
    if name not in allowed:
        raise unknown_name(what, name, allowed)
    return names.index(name)
