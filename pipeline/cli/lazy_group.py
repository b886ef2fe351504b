"""A group of commands that `--help` and a single command can use without importing the others' libraries."""

import importlib
import pkgutil
from typing import Any

import click

from ...engine_bridge.errors import unknown_name


class LazyGroup(click.Group):
    """Each module of a package is a sub-command, imported only when it is asked for."""

    def __init__(self, name: str, package: str, members: str, **details: Any) -> None:
        """`members` is the word for one of them, in the message for an unknown one."""
        super().__init__(name, **details)
        self._package, self._members = package, members

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(importlib.import_module(self._package).__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in self.list_commands(ctx):
            raise unknown_name(self._members, cmd_name, self.list_commands(ctx))
        command: click.Command = importlib.import_module(f"{self._package}.{cmd_name}").command
        return command
