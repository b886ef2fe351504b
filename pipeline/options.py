"""Options and arguments that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

data_argument = click.argument("data")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object on stdout.")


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
