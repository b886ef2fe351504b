"""Options and arguments that several commands share."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from ...engine_bridge.errors import unknown_name
from .reporting import stdout_reserved

Command = TypeVar("Command", bound=Callable[..., Any])

data_argument = click.argument("data")
trust_option = click.option(
    "--trust-code", is_flag=True, help="Run the code that somebody else's dataset names; `info --code` shows it."
)


def with_options(options: Sequence[Callable[[Command], Command]], command: Command) -> Command:
    """As if they stood above the command in this order."""
    for option in reversed(options):
        command = option(command)
    return command


def json_option(command: Command) -> Command:
    """For a command that ends with `report`."""
    option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object on stdout.")
    return option(stdout_reserved()(command))


def pool_options(command: Command) -> Command:
    """Adds `workers` and `address`."""
    workers = click.option(
        "--workers",
        type=click.IntRange(min=0),
        metavar="N",
        help="Worker processes; 0 works in this process, without Ray.  [default: one for each core]",
    )
    address = click.option("--address", metavar="RAY", help="Join this Ray cluster (host:port, or auto).")
    return workers(address(command))


def filter_options(command: Command) -> Command:
    """Adds `scenario`, `stratum`, `split`, `event` and `where`."""
    options = [
        click.option(
            "--scenario", metavar="NAME", multiple=True, help="Only this scenario or entry. Filters may be repeated."
        ),
        click.option("--stratum", metavar="AXIS=VALUE", multiple=True, help="Only strata with these values."),
        click.option("--split", metavar="NAME", multiple=True, help="Only this split."),
        click.option("--event", metavar="KIND", multiple=True, help="Only segments in which this happens."),
        click.option("--where", metavar="QUERY", help="Only segments that show this situation, a .sql file."),
    ]
    return with_options(options, command)


class FrameSize(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """`320x240` becomes (320, 240)."""

    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[int, int]:
        written = re.fullmatch(r"\s*(\d{1,9})\s*[xX×,]\s*(\d{1,9})\s*", str(value))
        if not written:
            self.fail(f"{value!r} is no size. Give the width and the height, as in 320x240.", param, ctx)
        return int(written[1]), int(written[2])


class Group(click.Group):
    """Suggests a name for a mistyped command."""

    def __init__(self, name: str, members: str, **details: Any) -> None:
        """`members` is the word for one of its commands."""
        super().__init__(name, **details)
        self._members = members

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in self.commands:
            raise unknown_name(self._members, cmd_name, self.list_commands(ctx))
        return self.commands[cmd_name]
