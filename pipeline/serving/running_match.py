"""A match that ticks on a thread of its own, and the clients to which the event loop passes its ticks on."""

import asyncio
import contextlib
import threading
import traceback
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...engine_bridge.protocol import EpisodeSetup
from ..console import warn
from . import messages
from .connection import Connection
from .game import Game
from .match import Clock, Match, Tick
from .messages import Refusal
from .parts import MatchRecorder
from .seats import Seat
from .settings import ServerSettings

if TYPE_CHECKING:
    from .video.broadcast import Broadcast


class RunningMatch:
    """Its thread waits for nothing but its clock: it hands each tick over, and never hears back."""

    def __init__(
        self, seats: list[Seat], game: Game, broadcast: "Broadcast | None", recorder: MatchRecorder | None
    ) -> None:
        self.seats, self.broadcast, self.recorder = seats, broadcast, recorder
        self.tick = 0
        self._game = game
        self._loop = asyncio.get_running_loop()
        self._listeners: dict[Seat, Connection] = {}
        self._area, self._map_message = -1, ""
        self._stopping = threading.Event()
        self._over_message: asyncio.Future[str] = self._loop.create_future()

    async def play(self, setup: EpisodeSetup, settings: ServerSettings, clock: Clock) -> str:
        """Returns the `over` message."""
        threading.Thread(target=self._run, args=(setup, settings, clock), name="isoloom-match", daemon=True).start()
        try:
            return await self._over_message
        finally:
            self.stop()
            if self.broadcast:
                self.broadcast.close()

    def stop(self) -> None:
        self._stopping.set()

    @property
    def connections(self) -> list[Connection]:
        return list(self._listeners.values())

    def attach(self, seat: Seat, connection: Connection) -> None:
        """The newer connection wins, since the older may be a dead one that has not timed out yet."""
        if earlier := self._listeners.get(seat):
            earlier.seat = None
            earlier.dismiss(Refusal("replaced", "Another connection has taken this seat."))
        self._listeners[seat], connection.seat = connection, seat
        seat.keyboard.let_go()
        seat.is_connected = True
        connection.send(messages.seated(seat, self.seats.index(seat)))
        if self._map_message:
            connection.send(self._map_message)

    def detach(self, seat: Seat) -> None:
        self._listeners.pop(seat).seat = None
        seat.is_connected = False
        seat.disconnects += not seat.has_left

    def _run(self, setup: EpisodeSetup, settings: ServerSettings, clock: Clock) -> None:
        over_message = messages.message("over", reason="failed", ticks=0, area=0, players=[])
        with _reporting_faults():
            match = Match(self._game.engine.begin(setup), self.seats, settings.match_ticks, settings.limits.empty_ticks)
            reason = "failed"
            with _reporting_faults():
                reason = self._tick_to_the_end(match, clock)
            over_message = messages.over(match, reason)
        self._loop.call_soon_threadsafe(self._over_message.set_result, over_message)

    def _tick_to_the_end(self, match: Match, clock: Clock) -> str:
        self._hand_over(match)
        for _ in clock(match):
            if self._stopping.is_set():
                break
            match.advance()
            self._hand_over(match)
            if match.ending:
                break
        return match.ending or "stopped"

    def _hand_over(self, match: Match) -> None:
        tick = match.latest
        if self.recorder:
            self.recorder.add(tick)
        if (area := messages.area_of(tick.state)) != self._area:
            self._area, fields = area, self._game.map_fields(tick.level.map_id)
            self._loop.call_soon_threadsafe(self._enter_area, tick, messages.message("map", area=area, **fields))
        self._loop.call_soon_threadsafe(self._publish, tick, messages.state(match))

    def _enter_area(self, tick: Tick, map_message: str) -> None:
        self._map_message = map_message
        for connection in self.connections:
            connection.send(map_message)
        self._loop.run_in_executor(None, self._game.map_fields, tick.level.next_map_id)

    def _publish(self, tick: Tick, state_message: str) -> None:
        self.tick = tick.number
        if self.broadcast:
            self.broadcast.show(tick)
        for connection in self.connections:
            connection.send(state_message, replacing="state")


@contextlib.contextmanager
def _reporting_faults() -> Iterator[None]:
    """A fault ends one match, whose players are told and whose recording is kept, and not the server."""
    try:
        yield
    except Exception:
        warn("A match failed.", traceback.format_exc())
