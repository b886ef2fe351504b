"""`isoloom serve` and `demo`: the commands that host the game."""

import math
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...engine_bridge.errors import InputError
from ...engine_bridge.extras import require_extra
from ..console import note
from .models import device_option, report_training
from .options import json_option
from .reporting import browser_option, open_page, report

if TYPE_CHECKING:
    from ...engine_bridge.protocol import EngineOptions
    from ..serving.server import Server
    from ..serving.settings import ServerSettings


@click.command("serve")
@click.option("--models", metavar="MODELS", help="Use the simulator, policies and renderer that this folder has.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, metavar="N", help="0 finds one.  [default: 8000]")
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Any but loopback needs the link's join token.")
@click.option("--token", is_flag=True, help="Ask for a join token on loopback too, as on a shared machine.")
@click.option("--minutes", type=float, default=10.0, metavar="M", help="A match's length.  [default: 10]")
@click.option("--matches", type=click.IntRange(1, 64), metavar="N", help="At once.  [default: 4; 2 with --models]")
@click.option("--seed", type=click.IntRange(min=0), metavar="N", help="Fix the matches' maps and spawns.")
@click.option("--record", metavar="DATA", help="Add each match to this dataset: a folder or a URI.")
@click.option(
    "--split",
    type=click.Choice(["train", "val", "test"], case_sensitive=False),
    help="Play this split's maps, and record into it.  [default: train; with --record, in turns]",
)
@click.option("--map", "maps", multiple=True, metavar="FILE", help="Play on this Tiled map; repeat it for more.")
@click.option("--art", metavar="DIR", help="Draw with this art pack.")
@click.option("--recipe", metavar="RECIPE", help="Use the rules, maps and art of this recipe or dataset.")
@click.option("--device", "devices", multiple=True, default=["auto"], metavar="D", help="For the renderer; repeatable.")
@click.option("--ice-server", "ice_servers", multiple=True, metavar="URL", help="A stun: or turn: server; repeatable.")
@click.option("--video/--no-video", default=True, help="Without it, only bots can play.  [default: video]")
@browser_option
@json_option
def serve_command(
    maps: tuple[str, ...], art: str | None, recipe: str | None, browser: bool | None, as_json: bool, **given: Any
) -> None:
    """Host the game, for up to four people a match, in a browser."""
    require_extra("serve", "isoloom serve")
    from ...datasets.storage.faults import redact
    from ..serving.settings import ServerSettings

    # A TURN server's address holds its password.
    words = ["ICE_SERVER" if any(url in word for url in given["ice_servers"]) else word for word in sys.argv[1:]]
    settings = ServerSettings(
        options=_engine_options(maps, art, recipe), command=shlex.join(["isoloom", *map(redact, words)]), **given
    )
    _host_game(settings, as_json, browser)


def _host_game(settings: "ServerSettings", as_json: bool = False, browser: bool | None = None) -> None:
    """Print the link once the game is ready, and serve until stopped."""
    from ..serving.server import serve

    def announce(server: "Server") -> None:
        world = f"Learned: {', '.join(server.learned)}." if server.learned else "Nothing is learned: it is the engine."
        links = [f"Play at {server.url} (Ctrl-C stops the server)", *(f"  or at {url}" for url in server.other_urls)]
        report(as_json, {"url": server.url, "learned": server.learned}, "\n".join([*links, world, server.video]))
        open_page(server.url, browser if settings.video else False)

    serve(settings, announce)


def _engine_options(maps: tuple[str, ...], art: str | None, recipe: str | None) -> "EngineOptions":
    from ...engine_bridge.protocol import EngineOptions

    if recipe is not None:
        if maps or art is not None:
            raise InputError("--recipe takes the place of --map and --art. Give one or the other.")
        from ...capture.recipes.loading import game_of
        from ...engine_bridge.iso.declaration import SPEC

        engine, options = game_of(recipe)
        if engine != SPEC.name:
            raise InputError(f"--recipe is for the {engine} engine, and only {SPEC.name} can be served. Leave it out.")
        return options
    if not maps and art is None:
        return EngineOptions()
    from ...engine_bridge.iso.imports.importing import import_content

    return EngineOptions(imported=import_content(maps, art))


@click.command("demo", short_help="Record, train and serve a fully learned world.")
@click.option("--out", required=True, metavar="DIR", type=click.Path(path_type=Path), help="For the data and models.")
@click.option("--minutes", metavar="M", type=float, help="For recording and training together.  [default: 30]")
@click.option("--serve/--no-serve", default=True, help="Host the game once it is trained.  [default: serve]")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, metavar="N", help="0 finds one.  [default: 8000]")
@click.option("--workers", type=click.IntRange(min=0), metavar="N", help="For recording; 0 works without Ray.")
@device_option
@browser_option
@json_option
def demo(
    out: Path,
    minutes: float | None,
    serve: bool,
    port: int,
    workers: int | None,
    device: str,
    browser: bool | None,
    as_json: bool,
) -> None:
    """Go from nothing to a playable, fully learned world. Run it again to resume, or to play again.

    It records DIR/data, trains every model into DIR/models, and serves them.
    """
    if minutes is not None and not (math.isfinite(minutes) and minutes > 0):
        raise InputError(f"--minutes is {minutes:g}; give a number above 0.")
    for extra in ("torch", "serve") if serve else ("torch",):
        require_extra(extra, "isoloom demo")
    from ..demo import build_demo
    from ..serving.settings import ServerSettings

    settings = ServerSettings(port=port, models=str(out / "models"), devices=(device,))
    if serve:
        from ..serving.routes import Listener

        Listener(settings.host, port, wants_token=False).close()  # A port in use is named now, not after the training.
    runs = build_demo(out, minutes, workers, device)
    if not serve:
        return report_training(as_json, runs)
    note("Every model is trained. Starting the server.")
    return _host_game(settings, as_json, browser)
