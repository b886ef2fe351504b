"""A real server on loopback whose matches tick only when the test says so, and clients for it."""

import asyncio
import contextlib
import functools
import runpy
import threading
import time
from pathlib import Path

import aiohttp
from yarl import URL

from isoloom.engine_bridge.protocol import EngineOptions
from isoloom.pipeline.serving.server import open_server
from isoloom.pipeline.serving.settings import Limits, ServerSettings

BOT_FILE = Path(__file__).parents[2] / "docs" / "example_bot.py"
FEW_MAPS = EngineOptions(map_pool=1)
UNHURRIED = Limits(patience_seconds=600)
"""A client of a test reads only when the test does, so it answers no ping in between."""


def in_event_loop(test):
    @functools.wraps(test)
    def run(*arguments, **keywords):
        return asyncio.run(asyncio.wait_for(test(*arguments, **keywords), 600))

    return run


def settings_for(**changes):
    return ServerSettings(**{"port": 0, "video": False, "seed": 1, "options": FEW_MAPS, "limits": UNHURRIED} | changes)


class HandClock:
    """Every match runs up to the tick that the test has reached."""

    def __init__(self):
        self.matches, self._tick, self._is_free, self._changed = [], 0, False, threading.Condition()

    def __call__(self, match):
        self.matches.append(match)
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._is_free or match.latest.number < self._tick)
            if self._is_free:
                time.sleep(0.01)
            yield

    def advance(self, ticks):
        with self._changed:
            self._tick += ticks
            self._changed.notify_all()
        return self._tick

    def let_go(self):
        with self._changed:
            self._is_free = True
            self._changed.notify_all()


class Client:
    def __init__(self, socket):
        self.socket, self.latest = socket, {}

    async def send(self, kind, **fields):
        await self.socket.send_json({"type": kind, **fields})

    async def expect(self, kind, **fields):
        """The next message of this kind that has these values."""
        async for frame in self.socket:
            message = self.latest[frame.json()["type"]] = frame.json()
            if message["type"] == kind and fields.items() <= message.items():
                return message
            assert message["type"] != "error", message
        raise AssertionError(f"The connection closed with {self.socket.close_code} before a {kind} came.")

    async def join(self, name="Ada", hero_class="mage", **more):
        await self.send("join", **{"protocol": 1, "name": name, "class": hero_class, **more})

    async def hold(self, *keys, **more):
        """Returns once the server has taken the keys in."""
        await self.send("input", keys=keys, **more)
        await self.send("ping")
        await self.expect("pong")

    async def close_code(self):
        async for _ in self.socket:
            pass
        return self.socket.close_code


class Served:
    def __init__(self, server, clock, http):
        self.server, self.clock, self.http = server, clock, http
        self._clients = []  # One that is collected hangs up.

    def address(self, path):
        return URL(self.server.url).with_path(path, keep_query=True)

    async def connect(self, **options):
        client = Client(await self.http.ws_connect(self.address("/play"), **options))
        self._clients.append(client)
        await client.expect("hello")
        return client

    async def start_match(self, *names, hero_class="mage"):
        """A client for each name, each of which has read the first state."""
        clients = [await self.connect() for _ in names]
        for client, name in zip(clients, names, strict=True):
            await client.join(name, hero_class)
            await client.expect("lobby")
        if len(names) < 4:
            await clients[0].send("start")
        for client in clients:
            await client.expect("state")
        return clients

    async def play(self, ticks, witness):
        """The state that a client gets after so many more ticks."""
        return await witness.expect("state", tick=self.clock.advance(ticks))


@contextlib.asynccontextmanager
async def served_with(**changes):
    clock = HandClock()
    async with open_server(settings_for(**changes), clock) as server, aiohttp.ClientSession() as http:
        try:
            yield Served(server, clock, http)
        finally:
            clock.let_go()


def recorded_match(data, ticks, **changes):
    """A whole match, in which a person walks and attacks."""

    async def play():
        async with served_with(record=str(data), minutes=ticks / 1800, **changes) as served:
            (person,) = await served.start_match("Ada")
            await person.hold("down", "attack")
            served.clock.advance(ticks)
            await person.expect("over", reason="time")
        return served.clock.matches[0]

    return asyncio.run(play())


def entity(state, entity_id):
    return next(one for one in state["entities"] if one["id"] == entity_id)


def example_bot():
    return runpy.run_path(str(BOT_FILE))["play"]


def in_step_with_bots(match):
    """A clock that waits for every bot's answer to the last state, so that a match does not depend on the machine."""
    while True:
        while any(seat.is_connected and seat.keyboard._seq <= match.latest.number for seat in match.seats):
            time.sleep(0.0005)
        yield
