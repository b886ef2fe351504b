"""Options and arguments that several commands share."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from .reporting import stdout_reserved

Command = TypeVar("Command", bound=Callable[..., Any])

data_argument = click.argument("data")
trust_option = click.option(
    "--trust-code", is_flag=True, help="Run the scenario code in somebody else's dataset; `info --code` shows it."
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


class Part(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """`2/8` becomes (2, 8). Parts count from 0, as Slurm's arrays usually do."""

    name = "I/N"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[int, int]:
        written = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", str(value))
        if not written or int(written[1]) >= int(written[2]):
            self.fail(f"{value!r} is no part. Give I/N with I from 0 to N-1: 0/4, 1/4, 2/4 or 3/4.", param, ctx)
        return int(written[1]), int(written[2])


class FrameSize(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """`320x240` becomes (320, 240)."""

    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[int, int]:
        written = re.fullmatch(r"\s*(\d{1,9})\s*[xX×,]\s*(\d{1,9})\s*", str(value))
        if not written:
            self.fail(f"{value!r} is no size. Give the width and the height, as in 320x240.", param, ctx)
        return int(written[1]), int(written[2])


def recording_options(command: Command) -> Command:
    """What `run` and `capture` share. The names are the fields of `stages.capture.CaptureRequest`."""
    options = [
        click.option(
            "--out", required=True, metavar="DATA", help="The dataset: a folder or a URI such as s3://b/name."
        ),
        click.option("--seed", metavar="N", type=click.IntRange(min=0), help="Use this seed instead of the recipe's."),
        click.option("--scale", metavar="X", type=float, default=1.0, help="Multiply every quota by this."),
        click.option(
            "--frames",
            type=click.Choice(["stored", "on-demand", "none"], case_sensitive=False),
            help="Use this frame mode for the entries that set none.",
        ),
        click.option("--replace", metavar="NAME", multiple=True, help="Record this entry anew, in place of the old."),
        click.option("--part", type=Part(), help="Record only share I of N (from 0), without Ray, for job arrays."),
        click.option("--dry-run", is_flag=True, help="Estimate time, files and bytes, and write nothing."),
        click.option("--ignore-space", is_flag=True, help="Start even if the dataset will not fit on the disk."),
        trust_option,
        pool_options,
        click.option(
            "--hang-seconds",
            metavar="S",
            type=click.FloatRange(min=0, min_open=True),
            help="Retry a shard that makes no progress for this long.  [default: 600]",
        ),
        json_option,
    ]
    return with_options(options, command)
