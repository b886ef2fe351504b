"""Opens a command's page in the user's browser."""

import os
import sys
import threading

import click

browser_option = click.option(
    "--browser/--no-browser", default=None, help="Open the page.  [default: if there is a desktop]"
)


def open_page(url: str, wanted: bool | None) -> None:
    """Returns at once. Unless `wanted` says, it does so only at a desktop."""
    import webbrowser

    if _at_a_desktop() if wanted is None else wanted:
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def _at_a_desktop() -> bool:
    """Elsewhere, `webbrowser` would start a text browser in this terminal."""
    has_screen = sys.platform != "linux" or any(name in os.environ for name in ("DISPLAY", "WAYLAND_DISPLAY"))
    return has_screen and sys.stderr.isatty()
