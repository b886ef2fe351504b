"""Whatever one client does, the others' match goes on."""

import asyncio
import contextlib
import json
import socket
from dataclasses import replace

import pytest

from isoloom.pipeline.serving.messages import Refusal, read_message
from support.served import UNHURRIED, entity, in_event_loop, served_with

JOIN = {"type": "join", "protocol": 1, "name": "Eve", "class": "mage"}
MALFORMED = [
    *("", "{", "null", "[]", "7", '"start"', "[" * 900, '{"type": "ping", "at": NaN}', '{"type": "ping", "at": 1e999}'),
    *map(json.dumps, [{}, {"type": None}, {"type": ["start"]}, {"type": "teleport"}, {"type": "input"}]),
    *(json.dumps({"type": "input", "keys": keys}) for keys in ("up", [1], [["up"]], ["jump"], ["up"] * 9, None)),
    *(json.dumps({"type": "input", "keys": [], "seq": seq}) for seq in (-1, 1.5, "1", True, 2**64)),
    *(json.dumps(JOIN | {"class": name}) for name in ("ogre", "", 3)),
    *(json.dumps(JOIN | {"name": name}) for name in ("", " ", "x" * 25, "a\nb", "\x1b[2J", "\u202eevE", "\ud800", 5)),
    *(json.dumps(JOIN | {"name": name}) for name in ("\u3000\xa0", "\u200d\u200b", "a\u2028b", "a\x85b")),
    *(json.dumps({"type": "take_seat", "protocol": 1, "name": "Eve", "seat_id": seat}) for seat in (1, None)),
]


async def still_plays(served, player):
    """Its input is applied, and its feed goes on."""
    for keys, facing in ((("up", "left"), "nw"), (("down", "right"), "se")):
        await player.hold(*keys)
        state = await served.play(1, player)
        assert entity(state, player.latest["match"]["you"])["facing"] == facing
    return state


async def until_seats_taken(served, count):
    while sum(seat.is_connected for running in served.server.lobby.matches for seat in running.seats) != count:
        await asyncio.sleep(0.01)


@in_event_loop
async def test_malformed_messages_each_get_an_error_and_change_nothing():
    async with served_with() as served:
        ada, eve = await served.start_match("Ada", "Eve")
        for text in MALFORMED:
            await eve.socket.send_str(text)
            assert (await eve.expect("error"))["code"] == "bad_message", text
        await eve.socket.send_bytes(b"\xff\x00")
        await eve.expect("error", code="bad_message")
        for message in (JOIN, {"type": "start"}, {"type": "rejoin", "protocol": 1, "key": "k"}):
            await eve.socket.send_json(message)
            await eve.expect("error", code="not_now")
        await still_plays(served, ada)
        await still_plays(served, eve)


@pytest.mark.parametrize(
    ("changes", "code", "words"),
    [
        ({"protocol": 2, "team": "red"}, "protocol", "speaks protocol 1, not 2"),
        ({"class": "maeg"}, "bad_message", "Did you mean 'mage'"),
    ],
)
def test_a_refusal_says_what_to_change(changes, code, words):
    with pytest.raises(Refusal, match=words) as refusal:
        read_message(json.dumps(JOIN | changes))
    assert refusal.value.code == code


@pytest.mark.parametrize(
    "name",
    [
        *("<img src=x onerror=f()>", "'; DROP TABLE --", "../..", "李小龙", "علی\u200cرضا", "山田\u3000太郎", "A\xa0B"),
        *("\U0001fae9", "\U0001f3f4\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f", "דנה\u200f"),
    ],
)
def test_a_name_is_kept_as_it_was_typed(name):
    assert read_message(json.dumps(JOIN | {"name": f" {name} "})).name == name


@in_event_loop
async def test_an_oversized_message_closes_only_its_senders_connection():
    async with served_with() as served:
        ada, eve, ivy = await served.start_match("Ada", "Eve", "Ivy")
        await eve.socket.send_str('{"type": "ping"}'.ljust(1024))
        await eve.expect("pong")
        await eve.socket.send_str('{"type": "ping"}'.ljust(1025))
        assert await eve.close_code() == 1009
        with contextlib.suppress(ConnectionError):
            await ivy.socket.send_str("x" * 8_000_000)
        await until_seats_taken(served, 1)
        await still_plays(served, ada)


@pytest.mark.parametrize("flood", [lambda to: to.send_json({"type": "input", "keys": []}), lambda to: to.ping()])
@in_event_loop
async def test_a_flood_gets_its_sender_dropped(flood):
    async with served_with(limits=replace(UNHURRIED, messages_a_second=1)) as served:
        ada, eve = await served.start_match("Ada", "Eve")
        for _ in range(2000):
            await flood(eve.socket)
        await eve.expect("error", code="too_fast")
        await until_seats_taken(served, 1)
        assert (await still_plays(served, ada))["players"][1]["disconnects"] == 1


def stop_reading(client):
    transport = client.socket._response.connection.transport
    transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    transport.pause_reading()
    return transport


@in_event_loop
async def test_a_client_that_stops_reading_delays_nobody_and_then_skips_to_the_present():
    async with served_with() as served:
        ada, eve = await served.start_match("Ada", "Eve")
        transport = stop_reading(eve)
        await still_plays(served, ada)
        for _ in range(300):
            last = (await served.play(1, ada))["tick"]
        transport.resume_reading()
        ticks = [(await eve.expect("state"))["tick"]]
        while ticks[-1] != last:
            ticks.append((await eve.expect("state"))["tick"])
        assert ticks == sorted(ticks) and len(ticks) < 100


@in_event_loop
async def test_a_client_that_never_reads_again_is_dropped():
    async with served_with() as served:
        (ada,) = await served.start_match("Ada")
        lobby = served.server.lobby
        lobby.settings = replace(lobby.settings, limits=replace(UNHURRIED, patience_seconds=0.5))
        eve = await served.connect()
        await eve.join("Eve")
        await eve.send("start")
        stop_reading(eve)
        while len(lobby.connections) > 1:
            await served.play(1, ada)
            await asyncio.sleep(0.005)
        assert (await served.play(1, ada))["players"][0]["connected"]


@in_event_loop
async def test_a_fifth_player_gets_the_next_match_or_is_told_that_the_server_is_full():
    async with served_with(matches=2) as served:
        ada, *_ = await served.start_match("Ada", "Bo", "Cy", "Di")
        (fifth,) = await served.start_match("Eve")
        sixth = await served.connect()
        await sixth.join("Flo")
        await sixth.expect("error", code="server_full")
        await sixth.hold("up")
        assert [player["name"] for player in (await still_plays(served, ada))["players"]] == ["Ada", "Bo", "Cy", "Di"]
        assert (await still_plays(served, fifth))["players"][0]["name"] == "Eve"


@in_event_loop
async def test_a_dropped_connection_shows_on_the_scoreboard():
    async with served_with() as served:
        ada, eve = await served.start_match("Ada", "Eve")
        eve.socket._response.connection.transport.abort()
        await until_seats_taken(served, 1)
        players = (await still_plays(served, ada))["players"]
        assert [(player["connected"], player["disconnects"]) for player in players[:2]] == [(True, 0), (False, 1)]


@in_event_loop
async def test_garbage_and_too_many_connections_are_refused_quietly(caplog):
    async with served_with(limits=replace(UNHURRIED, connections=1)) as served:
        (ada,) = await served.start_match("Ada")
        reader, writer = await asyncio.open_connection("127.0.0.1", served.address("/").port)
        writer.write(b"GET / HTTP/1.1\r\n\x00\xff nonsense\r\n\r\n")
        assert b" 400 " in await reader.read()
        writer.close()
        assert (await served.http.get(served.address("/play"))).status == 503
        await still_plays(served, ada)
    assert not [entry for entry in caplog.records if entry.exc_info]
