"""What the server calls: one video server for all its matches, and a broadcast for each. Only on the event loop."""

import asyncio
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from aiohttp import WSCloseCode, web

from ....capture.pool.cores import allotted_cores
from ..match import Tick
from .jobs import Feed, Setup
from .links import Link
from .scheduler import Scheduler
from .viewer import Viewer, hang_up
from .webrtc import IcePolicy

MAX_MESSAGE = 32 * 1024
"""Bytes in a message from a viewer. A browser's offer takes about a quarter."""
MOST_CPU_WORKERS = 4


@dataclass(frozen=True)
class VideoOptions:
    art: bytes
    renderer: Path | None = None
    """The models folder, if it holds a flow model. Otherwise the compositor draws."""
    devices: tuple[str, ...] = ("auto",)
    """The learned renderer has a worker on each. `auto` is every GPU, or else the CPU."""
    host: str = "127.0.0.1"
    ice_servers: tuple[str, ...] = ()
    sprites: bytes | None = None
    """Learned art, which the compositor then draws with."""


class VideoServer:
    def __init__(self, options: VideoOptions) -> None:
        self._options = options
        self._policy = IcePolicy(options.host, options.ice_servers)
        self._schedulers: list[Scheduler] = []
        # One core is left to the matches and the sockets.
        spare_cores = max(1, allotted_cores() - 1)
        self._cpu_workers = min(spare_cores, MOST_CPU_WORKERS)
        self._threads = spare_cores // self._cpu_workers

    async def start(self) -> None:
        """Returns when every worker can draw. Only a worker imports torch, so the first says what devices there are."""
        devices = (self._options.renderer and self._options.devices) or ("auto",)
        try:
            await self._start_workers(devices[:1])
            first = self._schedulers[0].ready
            await self._start_workers(further_devices(devices, first.device, first.gpus, self._cpu_workers))
        except BaseException:
            await self.close()
            raise

    @property
    def description(self) -> str:
        devices = ", ".join(sorted({scheduler.ready.device for scheduler in self._schedulers}))
        return f"Video is drawn on {devices} and encoded by {self._schedulers[0].ready.encoder}."

    def open_broadcast(self) -> "Broadcast":
        return Broadcast(Feed(in_pairs=self._options.renderer is not None), self._schedulers, self._policy)

    async def close(self) -> None:
        await asyncio.gather(*(scheduler.close() for scheduler in self._schedulers))

    async def _start_workers(self, devices: Sequence[str]) -> None:
        renderer = str(self._options.renderer) if self._options.renderer else None
        art, sprites = self._options.art, self._options.sprites
        started = [Scheduler(Setup(art, renderer, device, self._threads, sprites)) for device in devices]
        self._schedulers += started
        for outcome in await asyncio.gather(*(scheduler.start() for scheduler in started), return_exceptions=True):
            if outcome is not None:
                raise outcome


def further_devices(asked: Sequence[str], first: str, gpus: int, cpu_workers: int) -> list[str]:
    """Where the other workers go, once the first is on this device."""
    if len(asked) > 1:
        return list(asked[1:])
    if first == "cpu":
        return ["cpu"] * (cpu_workers - 1)
    return [f"cuda:{index}" for index in range(gpus) if asked[0] == "auto" and f"cuda:{index}" != first]


class Broadcast:
    def __init__(self, feed: Feed, schedulers: Sequence[Scheduler], policy: IcePolicy) -> None:
        self._feed, self._schedulers, self._policy = feed, schedulers, policy
        self._sockets: dict[int, web.WebSocketResponse] = {}
        self._closings: set[asyncio.Task[None]] = set()
        self._is_closed = False

    def show(self, tick: Tick) -> None:
        """It waits for nothing."""
        if self._feed.add(tick):
            for scheduler in self._schedulers:
                scheduler.wake()

    async def watch(self, socket: web.WebSocketResponse, player: int) -> None:
        """Send this hero's view until the socket closes. It takes the place of any other viewer of that hero."""
        if self._is_closed:
            await hang_up(socket, WSCloseCode.GOING_AWAY)
            return
        if replaced := self._sockets.get(player):
            self._hang_up(replaced)
        self._sockets[player] = socket
        try:
            await Viewer(socket, player, self._policy, self._attach).run()
        finally:
            if self._sockets.get(player) is socket:
                del self._sockets[player]

    def close(self) -> None:
        self._is_closed = True
        for socket in self._sockets.values():
            self._hang_up(socket)

    def _attach(self, link: Link) -> Callable[[], None]:
        scheduler = min(self._schedulers, key=lambda each: each.load)
        scheduler.add(self._feed, link)
        return functools.partial(scheduler.remove, self._feed, link)

    def _hang_up(self, socket: web.WebSocketResponse) -> None:
        closing = asyncio.create_task(hang_up(socket, WSCloseCode.GOING_AWAY))
        self._closings.add(closing)
        closing.add_done_callback(self._closings.discard)
