"""`isoloom view`"""

import contextlib

import click

from ..browser import browser_option, open_page
from ..options import data_argument, json_option
from ..reporting import report


@click.command("view")
@data_argument
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="[default: a free one]")
@browser_option
@json_option
def command(data: str, port: int, browser: bool | None, as_json: bool) -> None:
    """Look through a dataset in a browser, tick by tick."""
    from ....datasets.reader import open_dataset
    from ...viewer.server import ViewerServer

    dataset = open_dataset(data)
    with ViewerServer(dataset, port) as server, contextlib.suppress(KeyboardInterrupt):
        report(as_json, {"url": server.url}, f"{dataset.store.uri} is at {server.url} (Ctrl-C stops the viewer)")
        open_page(server.url, browser)
        server.serve_forever()
