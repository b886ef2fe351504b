"""Gives a command's result: on stdout, as text for people or as one JSON object, or as a page in the browser."""

import contextlib
import json
import os
import sys
import threading
from collections.abc import Iterator, Mapping

import click

from ..formatting import portable_json, printable

browser_option = click.option(
    "--browser/--no-browser", default=None, help="Open the page.  [default: if there is a desktop]"
)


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


def open_page(url: str, wanted: bool | None) -> None:
    """Returns at once. Unless `wanted` says, it does so only at a desktop."""
    import webbrowser

    if _at_a_desktop() if wanted is None else wanted:
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def _at_a_desktop() -> bool:
    """Elsewhere, `webbrowser` would start a text browser in this terminal."""
    has_screen = sys.platform != "linux" or any(name in os.environ for name in ("DISPLAY", "WAYLAND_DISPLAY"))
    return has_screen and sys.stderr.isatty()
