"""`isoloom view`"""

import contextlib
import os
import sys

import click

from ..options import data_argument, json_option
from ..output import report


@click.command("view")
@data_argument
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="[default: a free one]")
@click.option("--browser/--no-browser", default=None, help="Open the page.  [default: if there is a desktop]")
@json_option
def command(data: str, port: int, browser: bool | None, as_json: bool) -> None:
    """Look through a dataset in a browser, tick by tick."""
    import threading
    import webbrowser

    from ...datasets.reader import open_dataset
    from ..viewer.server import ViewerServer

    dataset = open_dataset(data)
    with ViewerServer(dataset, port) as server, contextlib.suppress(KeyboardInterrupt):
        report(as_json, {"url": server.url}, f"{dataset.store.uri} is at {server.url} (Ctrl-C stops the viewer)")
        if _at_a_desktop() if browser is None else browser:
            threading.Thread(target=webbrowser.open, args=(server.url,), daemon=True).start()
        server.serve_forever()


def _at_a_desktop() -> bool:
    """Elsewhere, `webbrowser` would start a text browser in this terminal."""
    has_screen = sys.platform != "linux" or any(name in os.environ for name in ("DISPLAY", "WAYLAND_DISPLAY"))
    return has_screen and sys.stdout.isatty()
