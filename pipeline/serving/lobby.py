"""Seats clients: in the lobby, then in a match, and again when they come back.

Each running match ticks on a thread of its own. All else runs on the event loop, which passes the ticks on.
"""

import asyncio
import contextlib
import itertools
import secrets
import threading
import traceback
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ...engine_bridge.iso.state import HERO_SLOTS
from ...engine_bridge.protocol import EpisodeSetup
from ...engine_bridge.seeds import stable_id
from ..console import warn
from . import messages
from .connection import Connection
from .game import Game
from .match import Clock, Match, Tick
from .messages import Input, Join, Leave, Message, Ping, Refusal, Rejoin, Start
from .parts import MatchRecorder
from .recording import Recording
from .seats import Keyboard, Seat, with_companions
from .settings import ServerSettings

if TYPE_CHECKING:
    from .video.broadcast import Broadcast, VideoServer


class RunningMatch:
    """Its thread waits for nothing but its clock: it hands each tick over, and never hears back."""

    def __init__(
        self, seats: Sequence[Seat], game: Game, broadcast: "Broadcast | None", recorder: MatchRecorder | None
    ) -> None:
        self.seats, self.broadcast, self.recorder = seats, broadcast, recorder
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
        connection.send(messages.message("match", you=self.seats.index(seat), key=seat.key))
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


class Lobby:
    def __init__(
        self,
        settings: ServerSettings,
        game: Game,
        clock: Clock,
        video: "VideoServer | None",
        recording: Recording | None,
    ) -> None:
        self.settings, self.game = settings, game
        self.matches: dict[RunningMatch, asyncio.Task[None]] = {}
        self.connections: set[Connection] = set()
        self._clock, self._video, self._recording = clock, video, recording
        self._waiting: dict[Connection, Seat] = {}
        self._numbers = itertools.count(recording.next_number if recording else 0)
        self._seed = secrets.randbits(63) if settings.seed is None else settings.seed
        self._hello = messages.hello(
            game.engine.rules,
            game.engine.spec.vocabulary["skill"],
            game.learned,
            settings.match_ticks,
            recording is not None,
        )
        self._is_closing = False

    async def receive(self, connection: Connection) -> None:
        """Look after a client until it goes."""
        self.connections.add(connection)
        try:
            connection.send(self._hello)
            await connection.run(self._answer)
        finally:
            self.connections.discard(connection)
            self._unseat(connection)

    def find(self, key: str) -> tuple[RunningMatch, Seat] | None:
        for running in self.matches:
            for seat in running.seats:
                if not seat.has_left and secrets.compare_digest(seat.key.encode(), key.encode(errors="replace")):
                    return running, seat
        return None

    async def close(self) -> None:
        """End every match, tell its players, and hand it to the recording."""
        self._is_closing = True
        for running in self.matches:
            running.stop()
        await asyncio.gather(*self.matches.values())
        for connection in self.connections:
            connection.dismiss()

    def _answer(self, connection: Connection, message: Message) -> None:
        match message:
            case Input():
                # Keys that were on their way when the match ended are no fault.
                if connection.seat:
                    connection.seat.keyboard.hold(message.keys, message.seq)
            case Ping():
                connection.send(messages.message("pong", at=message.at))
            case Join():
                self._join(connection, message)
            case Rejoin():
                self._rejoin(connection, message.key)
            case Start():
                if connection not in self._waiting:
                    raise Refusal("not_now", "Only a player in the lobby can start a match.")
                self._start()
            case Leave():
                if connection.seat:
                    connection.seat.has_left = True
                self._unseat(connection)

    def _join(self, connection: Connection, join: Join) -> None:
        if connection.seat:
            raise Refusal("not_now", "You are in a match. Leave it first.")
        if len(self.matches) >= (most := self.settings.most_matches):
            raise Refusal("server_full", f"The server is full: it runs {most} at a time. Try when a match has ended.")
        # A press that waited would be recorded at a tick when nobody made it.
        keyboard = Keyboard(presses_wait=self._recording is None)
        self._waiting[connection] = Seat(join.name, join.hero_class, "bot" if join.bot else "human", keyboard=keyboard)
        self._show_waiting()
        if len(self._waiting) == HERO_SLOTS:
            self._start()

    def _rejoin(self, connection: Connection, key: str) -> None:
        if connection.seat or connection in self._waiting:
            raise Refusal("not_now", "You have a seat already. Leave it first.")
        if (found := self.find(key)) is None:
            raise Refusal("unknown_key", "That match is over, or its seat was given up. Join a new one.")
        running, seat = found
        running.attach(seat, connection)

    def _unseat(self, connection: Connection) -> None:
        if self._waiting.pop(connection, None):
            self._show_waiting()
        for running in self.matches:
            if connection.seat and connection.seat in running.seats:
                running.detach(connection.seat)

    def _show_waiting(self) -> None:
        for place, connection in enumerate(self._waiting):
            connection.send(messages.lobby(list(self._waiting.values()), place), replacing="lobby")

    def _start(self) -> None:
        if self._is_closing:
            raise Refusal("not_now", "The server is stopping.")
        players, self._waiting, number = self._waiting, {}, next(self._numbers)
        split = self._recording.split_of(number) if self._recording else self.settings.split or "train"
        setup = EpisodeSetup(stable_id(self._seed, "match", number), split)
        seats = with_companions(list(players.values()), setup.seed)
        recorder = self._recording.begin(number, setup, seats) if self._recording else None
        running = RunningMatch(seats, self.game, self._video.open_broadcast() if self._video else None, recorder)
        for connection, seat in players.items():
            running.attach(seat, connection)
        self.matches[running] = asyncio.create_task(self._host(running, setup))

    async def _host(self, running: RunningMatch, setup: EpisodeSetup) -> None:
        over_message = await running.play(setup, self.settings, self._clock)
        del self.matches[running]
        for connection in running.connections:
            connection.seat = None
            connection.send(over_message)
        if self._recording and running.recorder:
            self._recording.end(running.recorder)
