"""The Python names that are public, and a line for each thing that users' code may rely on."""

import dataclasses
import functools
import importlib
import inspect
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Public(NamedTuple):
    is_built_by_users: bool
    members: list[str]


@functools.cache
def declared_members():
    """For each public module, the members that public.toml lists for its classes."""
    return tomllib.loads((Path(__file__).parents[1] / "docs/public.toml").read_text(encoding="utf-8"))


@functools.cache
def documented_modules():
    """For each public module, its names."""
    modules = {module: importlib.import_module(module) for module in declared_members()}
    listed = {getattr(modules[m], name): each for m in modules for name, each in declared_members()[m].items()}

    def public(thing):
        classes = reversed(thing.__mro__) if inspect.isclass(thing) else ()
        members = [member for cls in classes for member in listed.get(cls, ()) if member != "__init__"]
        return Public(inspect.isclass(thing) and "__init__" in listed.get(thing, ()), members)

    return {m: {name: public(getattr(module, name)) for name in module.__all__} for m, module in modules.items()}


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
        yield from _signature_lines(path, constructor_parameters(cls, public))
    for name in public.members:
        member = inspect.getattr_static(cls, name, None)
        if inspect.isfunction(member):
            yield from _signature_lines(f"{path}.{name}", list(inspect.signature(member).parameters.values())[1:])
        elif _has_attribute(cls, name):
            yield f"{path}.{name}"
        else:
            raise AssertionError(f"tests/docs/public.toml lists {path}.{name}, which does not exist.")


def constructor_parameters(cls, public):
    """A dataclass's fields are private unless they are listed."""
    private = (
        {field.name for field in dataclasses.fields(cls)} - {*public.members} if dataclasses.is_dataclass(cls) else ()
    )
    _, *parameters = inspect.signature(cls.__new__ if issubclass(cls, tuple) else cls.__init__).parameters.values()
    return [one for one in parameters if one.name not in private]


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
