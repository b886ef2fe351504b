"""The way from an encoder to one client. A link holds a few frames at most; while it is full, none is made for it."""

import asyncio
import contextlib
import itertools
import math
import struct
import time
from collections import deque
from collections.abc import Callable, Sequence

from aiohttp import web

from ....engine_bridge.iso.geometry import TICK_RATE
from .jobs import Codec, Picture, View

HEADER = struct.Struct("<I?")
"""Before each frame on the socket: its tick, and whether it is a key frame."""
FEWEST_IN_FLIGHT, MOST_IN_FLIGHT = 3, 12

_ids = itertools.count()


class Link:
    def __init__(self, player: int, codec: Codec) -> None:
        self.view_id, self.player, self.codec = next(_ids), player, codec
        self.compare = False
        self.on_capacity: Callable[[], None] = lambda: None
        self._wants_key_frame = False
        self._last_tick = -1
        self._outbox: asyncio.Queue[tuple[Picture, float]] = asyncio.Queue()

    @property
    def has_capacity(self) -> bool:
        raise NotImplementedError

    async def close(self) -> None:
        raise NotImplementedError

    def ask_for_key_frame(self) -> None:
        self._wants_key_frame = True

    def view_of(self, tick: int) -> View:
        """What to draw for this link, now that this is the newest tick."""
        wanted = self.has_capacity and tick > self._last_tick
        view = View(self.view_id, self.player, self.codec, self.compare, self._wants_key_frame, wanted)
        self._wants_key_frame &= not wanted
        return view

    def deliver(self, pictures: Sequence[Picture]) -> None:
        """The frames of a pair are made together, and go out a tick apart."""
        for place, picture in enumerate(pictures):
            self._last_tick = picture.tick
            self._outbox.put_nowait((picture, time.monotonic() + place / TICK_RATE))

    async def next_picture(self) -> Picture:
        picture, due = await self._outbox.get()
        if (early := due - time.monotonic()) > 0:
            await asyncio.sleep(early)
        self.on_capacity()
        return picture


class SocketLink(Link):
    """Frames on a WebSocket. Kernels and tunnels would buffer seconds of them, so the client acknowledges each."""

    def __init__(self, player: int, codec: Codec, socket: web.WebSocketResponse) -> None:
        super().__init__(player, codec)
        self._in_flight: deque[tuple[int, float]] = deque()
        self._round_trip: float | None = None
        self._sending = asyncio.create_task(self._send(socket))

    @property
    def has_capacity(self) -> bool:
        """A far client needs a round trip's worth of frames under way. The shortest trip seen had no queue in it."""
        window = min(FEWEST_IN_FLIGHT + math.floor((self._round_trip or 0) * TICK_RATE), MOST_IN_FLIGHT)
        return len(self._in_flight) + self._outbox.qsize() < window

    def acknowledge(self, tick: int) -> None:
        while self._in_flight and self._in_flight[0][0] <= tick:
            taken = time.monotonic() - self._in_flight.popleft()[1]
            self._round_trip = min(taken, self._round_trip or taken)
        self.on_capacity()

    async def close(self) -> None:
        self._sending.cancel()

    async def _send(self, socket: web.WebSocketResponse) -> None:
        with contextlib.suppress(ConnectionError):
            while True:
                picture = await self.next_picture()
                self._in_flight.append((picture.tick, time.monotonic()))
                await socket.send_bytes(HEADER.pack(picture.tick, picture.is_key) + picture.data)
