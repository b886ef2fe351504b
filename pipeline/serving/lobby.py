"""Seats clients: in the lobby, then in a match or in a running one's open seat, and again when they come back."""

import asyncio
import itertools
import secrets
from typing import TYPE_CHECKING

from ...engine_bridge.iso.state import HERO_SLOTS
from ...engine_bridge.protocol import EpisodeSetup
from ...engine_bridge.seeds import stable_id
from . import messages
from .connection import Connection
from .game import Game
from .match import Clock
from .messages import Input, Join, Leave, Message, Newcomer, Ping, Refusal, Rejoin, Start, TakeSeat
from .recording import Recording
from .running_match import RunningMatch
from .seats import Keyboard, Seat, with_companions
from .settings import ServerSettings

if TYPE_CHECKING:
    from .video.broadcast import VideoServer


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
            bool(recording),
            bool(video),
        )
        self._is_closing = False

    async def receive(self, connection: Connection) -> None:
        """Look after a client until it goes."""
        self.connections.add(connection)
        try:
            connection.send(self._hello)
            connection.send(self._matches_message(), replacing="matches")
            await connection.run(self._answer)
        finally:
            self.connections.discard(connection)
            self._unseat(connection)

    def find(self, key: str) -> tuple[RunningMatch, Seat] | None:
        for running in self.matches:
            for seat in running.seats:
                if not seat.is_open and secrets.compare_digest(seat.key.encode(), key.encode(errors="replace")):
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
            case TakeSeat():
                self._take_seat(connection, message)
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
        _require_unseated(connection)
        if len(self.matches) >= (most := self.settings.most_matches):
            advice = "Take an open seat, or try when a match has ended."
            raise Refusal("server_full", f"The server is full: it runs {most} at a time. {advice}")
        self._waiting[connection] = self._new_seat(join, join.hero_class)
        self._show_waiting()
        if len(self._waiting) == HERO_SLOTS:
            self._start()

    def _take_seat(self, connection: Connection, wish: TakeSeat) -> None:
        _require_unseated(connection)
        for running in self.matches:
            for hero, seat in enumerate(running.seats):
                if seat.seat_id == wish.seat_id and seat.is_open:
                    self._unseat(connection)
                    running.seats[hero] = self._new_seat(wish, seat.hero_class)
                    running.attach(running.seats[hero], connection)
                    self._show_matches()
                    return
        raise Refusal("seat_taken", "Someone has that seat, or its match is over. Take another, or join a new match.")

    def _new_seat(self, player: Newcomer, hero_class: str) -> Seat:
        # A press that waited would be recorded at a tick when nobody made it.
        keyboard = Keyboard(presses_wait=self._recording is None)
        return Seat(player.name, hero_class, "bot" if player.bot else "human", keyboard=keyboard)

    def _rejoin(self, connection: Connection, key: str) -> None:
        _require_unseated(connection)
        self._unseat(connection)
        if (found := self.find(key)) is None:
            raise Refusal("unknown_key", "That match is over, or its seat was given up. Join a new one.")
        running, seat = found
        running.attach(seat, connection)
        self._show_matches()

    def _unseat(self, connection: Connection) -> None:
        if self._waiting.pop(connection, None):
            self._show_waiting()
        for running in self.matches:
            if connection.seat and connection.seat in running.seats:
                running.detach(connection.seat)
                self._show_matches()

    def _matches_message(self) -> str:
        listed = [messages.listed_match(one.seats, self.settings.match_ticks - one.tick) for one in self.matches]
        return messages.message("matches", matches=listed)

    def _show_matches(self) -> None:
        text = self._matches_message()
        for connection in self.connections:
            if not connection.seat:
                connection.send(text, replacing="matches")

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
        recorder = self._recording.begin(number, setup) if self._recording else None
        running = RunningMatch(seats, self.game, self._video.open_broadcast() if self._video else None, recorder)
        for connection, seat in players.items():
            running.attach(seat, connection)
        self.matches[running] = asyncio.create_task(self._host(running, setup))
        self._show_matches()

    async def _host(self, running: RunningMatch, setup: EpisodeSetup) -> None:
        over_message = await running.play(setup, self.settings, self._clock)
        del self.matches[running]
        for connection in running.connections:
            connection.seat = None
            connection.send(over_message)
        self._show_matches()
        if self._recording and running.recorder:
            self._recording.end(running.recorder)


def _require_unseated(connection: Connection) -> None:
    if connection.seat:
        raise Refusal("not_now", "You are in a match. Leave it first.")
