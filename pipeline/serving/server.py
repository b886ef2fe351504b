"""Puts a server together, runs it until it is told to stop, and takes it apart with nothing lost."""

import asyncio
import contextlib
import gc
import logging
import signal
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from aiohttp import web
from aiohttp.http import HttpProcessingError

from ...datasets.storage.store import Store
from ..console import waiting, warn
from .game import Game
from .lobby import Lobby
from .match import Clock, real_time
from .recording import check_recordable, open_recording
from .routes import Listener, build_app
from .settings import ServerSettings

if TYPE_CHECKING:
    from .video.broadcast import VideoServer

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_CLIENTS_FAULTS = (HttpProcessingError, ConnectionError)
_SWITCH_SECONDS = 0.001
_SHUTDOWN_SECONDS = 2.0


class Server(NamedTuple):
    url: str
    """The link to join by, with the token if there is one."""
    other_urls: tuple[str, ...]
    learned: tuple[str, ...]
    video: str
    """A sentence on what draws and encodes."""
    lobby: Lobby


def serve(settings: ServerSettings, on_ready: Callable[[Server], object]) -> None:
    """Host the game until Ctrl-C, SIGTERM or SIGHUP, then store what was being played, and return."""
    asyncio.run(_serve_until_stopped(settings, on_ready))


@contextlib.asynccontextmanager
async def open_server(settings: ServerSettings, clock: Clock = real_time) -> AsyncIterator[Server]:
    """What is quick to refuse comes first, and the dataset is begun only once all else works."""
    async with contextlib.AsyncExitStack() as stack:
        listener = stack.enter_context(contextlib.closing(Listener(settings.host, settings.port, settings.token)))
        game = Game(settings.options, settings.models, is_drawn=settings.video)
        if settings.split:
            game.check_split(settings.split)
        if not game.renderer and settings.devices != ("auto",):
            warn("--device is only for a flow model, and none is in use.")
        store = None if settings.record is None else Store(settings.record)
        if store:
            check_recordable(store, game)
        with waiting("Getting the game ready."):
            game.warm_up()
            video = await stack.enter_async_context(_open_video(settings, game, listener)) if settings.video else None
            recording = stack.enter_context(open_recording(store, game, settings)) if store else None
        lobby = Lobby(settings, game, clock, video, recording)
        runner = web.AppRunner(
            build_app(listener, lobby), access_log=None, logger=_fault_log(), shutdown_timeout=_SHUTDOWN_SECONDS
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        stack.push_async_callback(lobby.close)
        await web.SockSite(runner, listener.socket).start()
        learned = tuple(part for part, is_learned in game.learned.items() if is_learned)
        description = video.description if video else "There is no video."
        yield Server(listener.url, listener.other_urls, learned, description, lobby)


def _fault_log() -> logging.Logger:
    """A client that garbles its request, or hangs up on it, is no news for the terminal."""
    log = logging.getLogger(__name__)
    log.filters = [lambda entry: not (entry.exc_info and isinstance(entry.exc_info[1], _CLIENTS_FAULTS))]
    return log


@contextlib.asynccontextmanager
async def _open_video(settings: ServerSettings, game: Game, listener: Listener) -> AsyncIterator["VideoServer"]:
    from .video.broadcast import VideoOptions, VideoServer

    video = VideoServer(
        VideoOptions(game.art, game.renderer, settings.devices, listener.address, settings.ice_servers, game.sprites)
    )
    try:
        await video.start()
        yield video
    finally:
        await video.close()


async def _serve_until_stopped(settings: ServerSettings, on_ready: Callable[[Server], object]) -> None:
    with contextlib.ExitStack() as until_all_is_stored:
        async with open_server(settings) as server:
            stop = until_all_is_stored.enter_context(_stop_requests())
            until_all_is_stored.enter_context(_tuned_for_latency())
            on_ready(server)
            await stop.wait()


@contextlib.contextmanager
def _stop_requests() -> Iterator[asyncio.Event]:
    """A second signal does nothing more, so an impatient Ctrl-C cannot lose a match that is being stored."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    heeded = [number for number in _STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]  # as under nohup
    earlier = {number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set)) for number in heeded}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)


@contextlib.contextmanager
def _tuned_for_latency() -> Iterator[None]:
    """A full collection over all that numba and torch have loaded would outlast several ticks.

    And a thread that wants the interpreter gets it in a millisecond, rather than in five.
    """
    interval = sys.getswitchinterval()
    gc.collect()
    gc.freeze()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
        gc.unfreeze()
