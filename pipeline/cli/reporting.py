"""A command's result on stdout, as text for people or as one JSON object."""

import contextlib
import json
import sys
from collections.abc import Iterator, Mapping

import click

from ..console import portable_json, printable


def report(as_json: bool, result: Mapping[str, object], text: str) -> None:
    """A command's result: one JSON object for programs, or the text for people."""
    # An error raised after this must not add a second object.
    meta = click.get_current_context().meta
    meta["reported"] = True
    click.echo(json.dumps(portable_json(result), indent=2) if as_json else printable(text), file=meta.get("stdout"))


@contextlib.contextmanager
def stdout_reserved() -> Iterator[None]:
    """Keep stdout for `report`: whatever a scenario or a library prints goes to stderr."""
    click.get_current_context().meta["stdout"] = sys.stdout
    with contextlib.redirect_stdout(sys.stderr):
        yield
