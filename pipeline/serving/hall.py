"""Seats clients: in the lobby, then in a match, and again when they come back. All of it runs on the event loop."""

import asyncio
import itertools
import secrets
from typing import TYPE_CHECKING

from ...engine_bridge.iso.state import HERO_SLOTS
from ...engine_bridge.protocol import EpisodeSetup
from ...engine_bridge.seeds import stable_id
from . import feed
from .clock import Clock
from .connection import Connection
from .game import Game
from .keys import Keyboard
from .messages import Input, Join, Leave, Message, Ping, Refusal, Rejoin, Start
from .recording import Recording
from .room import Room
from .seats import Seat, with_companions
from .settings import Settings

if TYPE_CHECKING:
    from .video.studio import Studio


class Hall:
    def __init__(
        self, settings: Settings, game: Game, clock: Clock, studio: "Studio | None", recording: Recording | None
    ) -> None:
        self.settings, self.game = settings, game
        self.rooms: dict[Room, asyncio.Task[None]] = {}
        self.connections: set[Connection] = set()
        self._clock, self._studio, self._recording = clock, studio, recording
        self._lobby: dict[Connection, Seat] = {}
        self._numbers = itertools.count(recording.next_number if recording else 0)
        self._seed = secrets.randbits(63) if settings.seed is None else settings.seed
        self._hello = feed.hello(game.engine.rules, game.learned, settings.match_ticks, recording is not None)
        self._is_closing = False

    async def receive(self, connection: Connection) -> None:
        """Look after a client until it goes."""
        self.connections.add(connection)
        try:
            connection.send(self._hello)
            await connection.converse(self._answer)
        finally:
            self.connections.discard(connection)
            self._unseat(connection)

    def find(self, key: str) -> tuple[Room, Seat] | None:
        for room in self.rooms:
            for seat in room.seats:
                if not seat.has_left and secrets.compare_digest(seat.key.encode(), key.encode(errors="replace")):
                    return room, seat
        return None

    async def close(self) -> None:
        """End every match, tell its players, and hand it to the recording."""
        self._is_closing = True
        for room in self.rooms:
            room.stop()
        await asyncio.gather(*self.rooms.values())
        for connection in self.connections:
            connection.dismiss()

    def _answer(self, connection: Connection, message: Message) -> None:
        match message:
            case Input():
                # Keys that were on their way when the match ended are no fault.
                if connection.seat:
                    connection.seat.keyboard.hold(message.keys, message.seq)
            case Ping():
                connection.send(feed.message("pong", at=message.at))
            case Join():
                self._join(connection, message)
            case Rejoin():
                self._rejoin(connection, message.key)
            case Start():
                if connection not in self._lobby:
                    raise Refusal("not_now", "Only a player in the lobby can start a match.")
                self._start()
            case Leave():
                if connection.seat:
                    connection.seat.has_left = True
                self._unseat(connection)

    def _join(self, connection: Connection, join: Join) -> None:
        if connection.seat:
            raise Refusal("not_now", "You are in a match. Leave it first.")
        if len(self.rooms) >= (most := self.settings.most_matches):
            raise Refusal("server_full", f"The server is full: it runs {most} at a time. Try when a match has ended.")
        # A press that waited would be recorded at a tick when nobody made it.
        keyboard = Keyboard(presses_wait=self._recording is None)
        self._lobby[connection] = Seat(join.name, join.hero_class, "bot" if join.bot else "human", keyboard=keyboard)
        self._show_lobby()
        if len(self._lobby) == HERO_SLOTS:
            self._start()

    def _rejoin(self, connection: Connection, key: str) -> None:
        if connection.seat or connection in self._lobby:
            raise Refusal("not_now", "You have a seat already. Leave it first.")
        if (found := self.find(key)) is None:
            raise Refusal("unknown_key", "That match is over, or its seat was given up. Join a new one.")
        room, seat = found
        room.attach(seat, connection)

    def _unseat(self, connection: Connection) -> None:
        if self._lobby.pop(connection, None):
            self._show_lobby()
        for room in self.rooms:
            if connection.seat and connection.seat in room.seats:
                room.detach(connection.seat)

    def _show_lobby(self) -> None:
        for place, connection in enumerate(self._lobby):
            connection.send(feed.lobby(list(self._lobby.values()), place), replacing="lobby")

    def _start(self) -> None:
        if self._is_closing:
            raise Refusal("not_now", "The server is stopping.")
        players, self._lobby, number = self._lobby, {}, next(self._numbers)
        split = self._recording.split_of(number) if self._recording else self.settings.split or "train"
        setup = EpisodeSetup(stable_id(self._seed, "match", number), split)
        seats = with_companions(list(players.values()), setup.seed)
        recorder = self._recording.begin(number, setup, seats) if self._recording else None
        room = Room(seats, self.game, self._studio.open_broadcast() if self._studio else None, recorder)
        for connection, seat in players.items():
            room.attach(seat, connection)
        self.rooms[room] = asyncio.create_task(self._host(room, setup))

    async def _host(self, room: Room, setup: EpisodeSetup) -> None:
        last_word = await room.play(setup, self.settings, self._clock)
        del self.rooms[room]
        for connection in room.connections:
            connection.seat = None
            connection.send(last_word)
        if self._recording and room.recorder:
            self._recording.end(room.recorder)
