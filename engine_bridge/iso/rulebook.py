"""Reads the rule tables, applies a recipe's overrides and added rows, and lays them out for the kernels."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..errors import InputError, unknown_name
from ..records import Rows
from .codes import ANIM_PHASES, Anim, Event, Mark, Role, Team
from .looks import ENVIRONMENTS, SCENERY_CLASSES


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
ADDED_COLUMNS = {
    "passive": Column(0, 1, "An object: it does nothing, nobody seeks it out, and anybody's blows strike it"),
    "spawns": Column(0, 8, "How many of a match's population are of this kind"),
}
"""Only a kind that the rules add has these."""
OBJECT_LOOKS, EXPLOSION = ("barrel", "crate", "urn"), "explosion"
COLOURS = {
    "red": 0xF02820,
    "orange": 0xF88018,
    "yellow": 0xF8E020,
    "green": 0x30E038,
    "cyan": 0x20E0E8,
    "blue": 0x3060F8,
    "violet": 0x9838F0,
    "pink": 0xF860C0,
    "white": 0xFFFFFF,
    "black": 0x383840,
}
_COLUMNS = {"kinds": (*KIND_COLUMNS, "skills", "on_death"), "skills": (*SKILL_COLUMNS, "summons")}
_COLUMNS_TO_ADD = {"kinds": ("like", "look", "colour", *ADDED_COLUMNS), "skills": ("like", "look", "colour")}
MOST_ADDED = 64
"""To each table. A mask's classes, which count both, must fit in a byte."""
LONGEST_FUSE = ANIM_PHASES[Anim.DEATH] - 2
"""The fall is the clock of a skill that is released on death, and a corpse rests on its last phase."""
BUTTON_COUNT = 4
WIDEST_BODY = KIND_COLUMNS["radius"].highest

Table: TypeAlias = dict[str, dict[str, Any]]
_TABLES: dict[str, Table] = tomllib.loads(Path(__file__).with_name("rules.toml").read_text(encoding="utf-8"))
KINDS = ("none", *_TABLES["kinds"])
SKILLS = ("none", "portal", *_TABLES["skills"])
PORTAL_EFFECT = 1
_PASSIVE = {"role": "object", "passive": True, "speed": 0, "steadfast": True, "lifespan": 0, "skills": []}
_BARRIER = _PASSIVE | {"radius": WIDEST_BODY, "barrier": 1}
BARRIERS = {
    name: _BARRIER | {"origin": "bone_guard", "model": name, "hp": hp, "opens": name == "door"}
    for name, hp in (("door", 200), ("cracked_wall", 40))
}
"""Kinds that fill a cell. A game has them only once its rules add a row that is `like` one."""
OWN_KINDS = len(KINDS)
"""The code of the first kind that rules add."""


def kinds_with_role(role: str) -> tuple[str, ...]:
    return tuple(name for name, row in _TABLES["kinds"].items() if row["role"] == role)


HERO_CLASSES = kinds_with_role("hero")
MONSTERS = kinds_with_role("monster")
COMPANIONS = kinds_with_role("companion")
BOSSES = {_TABLES["kinds"][name]["environment"]: name for name in kinds_with_role("boss")}

_KIND_DTYPE = np.dtype(
    [
        (name, "i4")
        for name in (*KIND_COLUMNS, *ADDED_COLUMNS, "role", "environment", "on_death", "origin", "barrier", "opens")
    ]
    + [("skills", "i4", BUTTON_COUNT + 1)]
)
_SKILL_DTYPE = np.dtype([(name, "i4") for name in (*SKILL_COLUMNS, "summons")])


class Rules(NamedTuple):
    """The tables, indexed by the vocabulary's codes. A kind's `skills` are indexed by button."""

    kinds: Rows
    skills: Rows


def harms(skill: Any) -> Any:
    """Whether it does anything to an enemy. This takes one row of `Rules.skills`, also in a kernel, or an array."""
    return skill["damage"] + skill["stun"] + skill["slow"] + skill["knocks"] > 0


def concerns(is_ally: Any, heals: Any, harms: Any) -> Any:
    """Whether an effect does anything to a body that it reaches. This takes booleans, also in a kernel, or arrays."""
    return (is_ally & heals) | (~is_ally & harms)


def build_rules(overrides: Mapping[str, Any] | None = None) -> Rules:
    """The rules with overrides such as `{"kinds": {"archer": {"speed": 12}}}`, and with the rows that those add."""
    tables, names = read_tables(overrides or {}), names_of(overrides or {})
    kinds, skills = names["kind"], names["skill"]
    rules = Rules(np.zeros(len(kinds), _KIND_DTYPE), np.zeros(len(skills), _SKILL_DTYPE))
    summons = [
        name
        for name, row in tables["kinds"].items()
        if row["role"] == "summon" or "like" in row
        if row["role"] != "hero"
    ]
    for name, values in tables["skills"].items():
        row = rules.skills[skills.index(name)]
        _fill_numbers(row, values, SKILL_COLUMNS, f"rules.skills.{name}")
        if "summons" in values:
            row["summons"] = _code("summon", values["summons"], kinds, tuple(summons))
    for name, values in tables["kinds"].items():
        row, where = rules.kinds[kinds.index(name)], f"rules.kinds.{name}"
        _fill_numbers(row, values, KIND_COLUMNS | ADDED_COLUMNS, where)
        row["role"], row["origin"] = Role[values["role"].upper()], KINDS.index(values.get("origin", name))
        row["barrier"], row["opens"] = values.get("barrier", 0), values.get("opens", 0)
        row["environment"] = ENVIRONMENTS.index(values["environment"]) if "environment" in values else -1
        own = values["skills"]
        if not isinstance(own, list | tuple) or not (row["passive"] or 1 <= len(own) <= BUTTON_COUNT):
            raise InputError(f"{where}.skills must list 1 to {BUTTON_COUNT} skills, the basic attack first.")
        row["skills"][1 : len(own) + 1] = [_code("skill", skill, skills, skills[2:]) for skill in own]
        if "on_death" in values:
            row["on_death"] = _code(f"skill for {where}.on_death", values["on_death"], skills, skills[2:])
            if rules.skills["windup"][row["on_death"]] > LONGEST_FUSE:
                raise InputError(
                    f"{where}.on_death is {values['on_death']}, whose windup outlasts the fall. "
                    f"Give that skill a windup of at most {LONGEST_FUSE}."
                )
        if row["spawns"] and values["role"] in ("hero", "summon"):
            raise InputError(f"{where} is a {values['role']}, which no match spawns. Leave out `spawns`.")
    return rules


def names_of(overrides: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    """The enumerations that added rows lengthen. Only a game with objects or barriers has the words for them."""
    tables = read_tables(overrides)
    has_objects = any(row["role"] == "object" for row in tables["kinds"].values())
    has_barriers = any("barrier" in row for row in tables["kinds"].values())
    return {
        "kind": (KINDS[0], *tables["kinds"]),
        "skill": (*SKILLS[:2], *tables["skills"]),
        "team": Team.names()[: None if has_objects else Team.OBJECTS],
        "event": Event.names()[: None if has_objects else Event.OPENED],
        "mark": Mark.names()[: None if has_barriers else Mark.DOOR],
    }


def class_names(kinds: Sequence[str], skills: Sequence[str]) -> tuple[str, ...]:
    """A mask's classes. Added kinds and skills take turns at the end, so that no number changes as more come."""
    added = zip_longest(kinds[len(KINDS) :], skills[len(SKILLS) :], fillvalue="(unused)")
    return (*SCENERY_CLASSES, *KINDS[1:], *SKILLS[1:], *chain.from_iterable(added))


def read_tables(overrides: Mapping[str, Any]) -> dict[str, Table]:
    """Every row, in the order of the codes. An added one has its `origin`: the game's own row that it comes from."""
    tables = {table: {name: dict(row) for name, row in rows.items()} for table, rows in _TABLES.items()}
    for table, given in overrides.items():
        if table not in tables:
            raise unknown_name("rule table", table, tables)
        rows, added = tables[table], Table()
        for name, values in _as_table(given, f"rules.{table}").items():
            where = f"rules.{table}.{name}"
            if is_added := "like" in _as_table(values, where):
                _check_new_name(table, name)
            elif name not in rows:
                advice = "To add a row, say which it is `like`."
                raise InputError(f"{unknown_name(f'row of rules.{table}', name, rows)} {advice}")
            allowed = (*_COLUMNS[table], *_COLUMNS_TO_ADD[table] * is_added)
            for column in (column for column in values if column not in allowed):
                raise unknown_name(f"column of {where}", column, allowed)
            (added.setdefault(name, {}) if is_added else rows[name]).update(values)
        if len(added) > MOST_ADDED:
            raise InputError(f"rules.{table} adds {len(added):,} rows; the limit is {MOST_ADDED}.")
        rows |= {name: _added_row(table, (name,), rows, added) for name in added}
    for name in tables["kinds"].keys() & tables["skills"].keys():
        raise InputError(f"The rules add both a kind and a skill named {name}. Give one another name.")
    return tables


def _check_new_name(table: str, name: str) -> None:
    # A class in a mask, and a shadow's sheet, go by the bare name.
    if name in (*KINDS, *SKILLS, *SCENERY_CLASSES):
        advice = "Leave out `like` to change the game's own row, or choose" if name in _TABLES[table] else "Choose"
        raise InputError(f"rules.{table}.{name}: the game already has a {name}. {advice} another name.")
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", str(name)):
        raise InputError(
            f"rules.{table} adds the row {name!r:.60}. Name it with up to 40 of a-z, 0-9 and _, a letter first."
        )


def _added_row(table: str, path: tuple[str, ...], own: Table, added: Table) -> dict[str, Any]:
    """The whole row of the last name in `path`, which the others are like in turn."""
    values, where = added[path[-1]], f"rules.{table}.{path[-1]}"
    like, bases = values["like"], (BARRIERS if table == "kinds" else {}) | own
    if like in path and like not in (*bases,):
        raise InputError(f"rules.{table}: {' is like '.join((*path, like))}. Make one like a row of the game's own.")
    if like not in (*bases, *added):
        raise unknown_name(f"row for {where}.like", like, {*bases, *added} - {*path})
    base = {"origin": like} | bases[like] if like in bases else _added_row(table, (*path, like), own, added)
    row = {column: value for column, value in base.items() if column not in ("environment", "spawns", "colour")}
    if values.get("passive") == 1 and not row.get("passive"):
        row |= _PASSIVE
    row |= values
    for column in (column for column in values if "barrier" in row and column in (*_BARRIER, "spawns")):
        raise InputError(f"{where} fills a cell and stays where it is put. Leave out `{column}`.")
    if row.get("role") == "object" and (row["skills"] or not row["passive"]):
        raise InputError(f"{where} is passive, so it uses no skills. Give it `on_death`, or make it like a creature.")
    looks = (*own, *(OBJECT_LOOKS if row.get("passive") else (EXPLOSION,) * (table == "skills")))
    for column, choices in (("look", looks), ("colour", tuple(COLOURS))):
        if column in row and row[column] not in choices:
            raise unknown_name(f"{column} for {where}", row[column], choices)
    return row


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
