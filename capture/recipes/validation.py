"""Checks a recipe's tables against the model, and says in plain words what is wrong."""

import contextlib
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ...datasets.audit.thresholds import Thresholds
from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.formats import require_known_format
from ...engine_bridge.written_numbers import as_written, whole_number
from .model import RECIPE_FORMAT, Entry, Extra, Map, Recipe, Splits

_FAULTS_SHOWN = 8
_TABLES: dict[str, type[BaseModel]] = {"mix": Entry, "extra": Extra, "maps": Map, "splits": Splits, "audit": Thresholds}
_FIXES = {
    "greater_than_equal": "it must be at least {ge:,}",
    "less_than_equal": "the limit is {le:,}",
    "multiple_of": "it must be even",
    "too_short": "it must not be empty",
    "bool_parsing": "it must be true or false",
    "bool_type": "it must be true or false",
    "too_long": "the limit is {max_length:,} items",
    "model_type": "it must be a table",
    "dict_type": "it must be a table",
    "tuple_type": "it must be a list",
    "string_too_short": "it must not be empty",
    "string_type": "it must be text, in quotes",
    "string_pattern_mismatch": "it holds a control character; write paths with / instead of \\",
}


def validate_recipe(tables: Mapping[str, Any], source: str) -> Recipe:
    """`source` says where the tables came from, for messages."""
    with contextlib.suppress(ValueError):
        if (version := whole_number(tables.get("format", RECIPE_FORMAT))) > RECIPE_FORMAT:
            require_known_format(source, version, RECIPE_FORMAT)
    try:
        return Recipe.model_validate(tables)
    except ValidationError as error:
        faults = [_describe(fault) for fault in error.errors()]
    more = [f"... and {len(faults) - _FAULTS_SHOWN} more."] if len(faults) > _FAULTS_SHOWN else []
    separator = "\n  " if len(faults) > 1 else " "
    raise InputError(separator.join([f"In {source}:", *faults[:_FAULTS_SHOWN], *more]))


def _describe(fault: ErrorDetails) -> str:
    path, context = fault["loc"], fault.get("ctx", {})
    if fault["type"] == "extra_forbidden":
        return _unknown_key(path[:-1], str(path[-1]))
    if fault["type"] == "missing":
        return f"{_place(path)} is missing."
    fix = str(context.get("error") or _FIXES.get(fault["type"], "").format(**context) or fault["msg"]).rstrip(".")
    value = fault["input"]
    if fix.startswith("Unknown") or isinstance(value, Mapping):
        return f"{_place(path)}: {fix}."
    return f"{_place(path)} is {as_written(value):.80}; {fix[0].lower()}{fix[1:]}."


def _unknown_key(path: tuple[int | str, ...], key: str) -> str:
    names = [part for part in path if isinstance(part, str)]
    if names and key in Recipe.model_fields:
        return f"{_place(path)}: {key!r} is a key of the whole recipe. Move it above the first [table] or [[mix]]."
    if not names and key in Map.model_fields:
        return f"{key!r} is a key of a map. Put it, with the map's path, under a [[maps]] line."
    if not names and key in Entry.model_fields:
        return f"{key!r} is a key of an entry. Put it under a [[mix]] line."
    unknown = unknown_name("key", key, (_TABLES[names[-1]] if names else Recipe).model_fields)
    return f"{_place(path)}: {unknown}" if path else str(unknown)


def _place(path: tuple[int | str, ...]) -> str:
    """`("mix", 1, "segments")` is `[[mix]] entry 2: segments`."""
    if len(path) > 1 and path[0] == "mix":
        return f"[[mix]] entry {int(path[1]) + 1}" + (f": {_place(path[2:])}" if path[2:] else "")
    parts = (f" (item {part + 1})" if isinstance(part, int) else f".{part}" for part in path)
    return "".join(parts).lstrip(".") or "the recipe"
