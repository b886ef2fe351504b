"""The public surface outside Python names, as lines: commands, keys of files, routes and built-in names."""

import re
from pathlib import Path
from typing import get_args
from unittest.mock import Mock

import click
from pydantic import BaseModel

from isoloom.capture.recipe import Recipe
from isoloom.capture.recipes import loading
from isoloom.engine_bridge.registry import BUILT_IN
from isoloom.pipeline.cli import main
from isoloom.pipeline.environments.party import EnvSettings
from isoloom.pipeline.serving.routes import build_app
from isoloom.scenarios import finding

ROOT = Path(__file__).parents[2]
PUBLIC_ROUTES = ("/", "/play")


def commands(command=main, path="isoloom"):
    """Each command that does something, by its words."""
    if not isinstance(command, click.Group):
        return {path: command}
    context = click.Context(command)
    parts = (commands(command.get_command(context, name), f"{path} {name}") for name in command.list_commands(context))
    return {words: one for part in parts for words, one in part.items()}


def options_of(command):
    return [one for one in command.params if isinstance(one, click.Option) and not one.hidden]


def usage_of(path, command):
    """With all that must be given."""
    arguments = [one for one in command.params if isinstance(one, click.Argument)]
    names = [(one.metavar or one.name.upper()).strip("[]") for one in arguments]
    words = [name if one.required else f"[{name}]" for name, one in zip(names, arguments, strict=True)]
    needed = [f"{one.opts[0]} {one.metavar or one.name.upper()}" for one in options_of(command) if one.required]
    return " ".join([path, *words, *needed])


def command_lines():
    for path, command in commands().items():
        yield usage_of(path, command)
        for option in options_of(command):
            default = option.to_info_dict()["default"]
            kind = "flag" if option.is_flag else "repeatable" if option.multiple else "value"
            for spelling in (*option.opts, *option.secondary_opts):
                yield f"{path} takes {spelling}: {kind}" + (
                    "" if default is None or default is False else f", default {default}"
                )
            yield from (f"{path} takes {option.opts[0]} {choice}" for choice in getattr(option.type, "choices", ()))


def keys_of(model, prefix=""):
    """Every key, dotted, with its field."""
    for name, field in model.model_fields.items():
        yield prefix + name, field
        for table in _tables_in(field.annotation):
            yield from keys_of(table, f"{prefix}{name}.")


def _tables_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [table for part in get_args(annotation) for table in _tables_in(part)]


def key_lines():
    for what, model in (("recipe key", Recipe), ("environment argument", EnvSettings)):
        for key, field in keys_of(model):
            default = "" if field.is_required() else field.get_default(call_default_factory=True)
            is_free = key in ("audit", "format")  # The one has keys of its own, and the other rises.
            yield f"{what} {key}" + ("" if field.is_required() or is_free else f" = {default!r}")


def name_lines():
    yield from (f"built-in engine {name}" for name in BUILT_IN)
    yield from (f"built-in recipe {path.stem}" for path in Path(loading.__file__).parent.glob("*.toml"))
    for name in finding.scenario_names():
        if finding.find_scenario(name).function.__module__.startswith("isoloom."):
            yield f"built-in scenario {name}"
    sources = (
        path
        for folder in ("engine_bridge", "scenarios", "datasets", "capture", "pipeline")
        for path in (ROOT / folder).rglob("*.py")
    )
    source = "".join(path.read_text(encoding="utf-8") for path in sources)
    yield from (f"variable {name}" for name in re.findall(r'"(ISOLOOM_[A-Z_]+)"', source))
    yield from (f"entry point group {name}" for name in re.findall(r'GROUP = "(isoloom\.\w+)"', source))


def route_lines():
    for route in build_app(Mock(), Mock()).router.routes():
        if route.method != "HEAD" and route.resource.canonical in PUBLIC_ROUTES:
            yield f"route {route.method} {route.resource.canonical}"
