"""The Python names that docs/api.md makes public, and a line for each thing that users' code may rely on."""

import dataclasses
import functools
import importlib
import inspect
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

API_PAGE = Path(__file__).parents[2] / "docs/api.md"


class Public(NamedTuple):
    is_built_by_users: bool
    members: list[str]


@functools.cache
def documented_modules():
    """For each module of the page, its names. A class among the members stands for that class's members."""
    modules, members_of = {}, {}
    sections = re.findall(
        r"^## `([\w.]+)`\n(.*?)(?=^## )", API_PAGE.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )
    for module, section in sections:
        for names, members in re.findall(r"^\| (`.*?) \|.*?\|(.*)\|$", section, re.MULTILINE):
            listed = [one for word in re.findall(r"`(\w+)`", members) for one in members_of.get(word, [word])]
            for name, brackets in re.findall(r"`(\w+)(\(…\))?`", names):
                modules.setdefault(module, {})[name] = Public(bool(brackets), listed)
                members_of |= {name: listed} if listed else {}
    return modules


def python_lines():
    for module, names in documented_modules().items():
        for name, public in names.items():
            yield from lines_of(f"{module}.{name}", getattr(importlib.import_module(module), name), public)


def lines_of(path, thing, public=None):
    if inspect.isfunction(thing):
        yield from _signature_lines(path, inspect.signature(thing).parameters.values())
    elif inspect.isclass(thing) and thing.__module__.startswith("isoloom."):
        yield from _class_lines(path, thing, public)
    elif isinstance(thing, tuple):
        yield from (f"{path}[{place}] = {value!r}" for place, value in enumerate(thing))
    elif isinstance(thing, Mapping):
        yield from (f"{path}[{key!r}] = {value!r}" for key, value in thing.items())
    elif isinstance(thing, np.dtype):
        yield from (f"{path}[{name!r}] at byte {offset}: {part}" for name, (part, offset) in thing.fields.items())
    else:
        yield f"{path} = {thing!r}" if isinstance(thing, int) else path


def _class_lines(path, cls, public):
    yield f"{path} is a class"
    if issubclass(cls, Exception):
        yield from (f"{path} is an {base.__name__}" for base in cls.__mro__[1:] if base.__name__ == "IsoloomError")
    if public.is_built_by_users:
        private = (
            {field.name for field in dataclasses.fields(cls)} - {*public.members}
            if dataclasses.is_dataclass(cls)
            else ()
        )
        parameters = list(
            inspect.signature(cls.__new__ if issubclass(cls, tuple) else cls.__init__).parameters.values()
        )
        yield from _signature_lines(path, [one for one in parameters[1:] if one.name not in private])
    for name in public.members:
        member = inspect.getattr_static(cls, name, None)
        if inspect.isfunction(member):
            yield from _signature_lines(f"{path}.{name}", list(inspect.signature(member).parameters.values())[1:])
        elif _has_attribute(cls, name):
            yield f"{path}.{name}"
        else:
            raise AssertionError(f"docs/api.md lists {path}.{name}, which does not exist.")


def _has_attribute(cls, name):
    """Also one that only its instances get."""
    return hasattr(cls, name) or any(
        name in vars(base).get("__annotations__", ())
        or re.search(rf"self\.{name}\b[^=\n(]*= ", inspect.getsource(base))
        for base in cls.__mro__
        if base.__module__.startswith("isoloom.")
    )


def _signature_lines(path, parameters):
    """What a call must give is in the first line, so that only a new optional parameter counts as an addition."""
    bare = [one.replace(annotation=one.empty) for one in parameters]
    required = [one for one in bare if one.default is one.empty]
    yield f"{path}({', '.join(('keyword ' if one.kind == one.KEYWORD_ONLY else '') + str(one) for one in required)})"
    for place, one in enumerate(bare):
        if one not in required:
            yield f"{path} takes {one}" + ("" if one.kind == one.KEYWORD_ONLY else f" at position {place}")
