"""The lobby, the feed and reconnecting, as a client sees them."""

import base64
import re
from pathlib import Path

import cv2
import numpy as np

from isoloom.pipeline.serving.messages import Code
from isoloom.pipeline.serving.seats import KEYS
from support.served import entity, in_event_loop, served_with

DOCS = Path(__file__).parents[3] / "docs"


@in_event_loop
async def test_the_lobby_shows_who_waits_and_start_anyway_fills_it_with_companions():
    async with served_with() as served:
        early, ada, bo = [await served.connect() for _ in range(3)]
        assert ada.latest["hello"]["learned"] == {"simulator": False, "policies": False, "renderer": False}
        assert (len(ada.latest["hello"]["classes"]), ada.latest["hello"]["match_ticks"]) == (5, 10 * 60 * 30)
        for client, name in ((early, "Early"), (ada, "Ada"), (bo, "Bo")):
            await client.join(name, bot=name == "Bo")
            await client.expect("lobby")
        await early.socket.close()
        await ada.expect("lobby", you=0)
        await ada.join("Ada", "archer")
        await bo.expect("lobby", you=1, players=[{"name": "Ada", "class": "archer"}, {"name": "Bo", "class": "mage"}])
        await bo.send("start")
        state = await ada.expect("state", tick=0)
        assert [player["played_by"] for player in state["players"]] == ["human", "bot", "companion", "companion"]
        assert [entity(state, hero)["kind"] for hero in (0, 1)] == ["archer", "mage"]
        assert sorted(one["role"] for one in state["entities"]).count("boss") == 1
        assert len(state["entities"]) == 4 + 16


@in_event_loop
async def test_a_player_moves_only_their_own_hero_and_the_others_see_it():
    async with served_with() as served:
        ada, bo = await served.start_match("Ada", "Bo")
        before = ada.latest["state"]
        await ada.send("input", keys=["up"], entity_id=1)
        assert "entity_id" in (await ada.expect("error", code="bad_message"))["message"]
        await ada.hold("left", "skill_1", seq=6)
        await ada.hold(seq=7)
        after = await served.play(1, bo)
        assert (entity(after, 0)["facing"], entity(after, 0)["skill"]) == ("w", "flame_fan")
        assert entity(after, 1) == entity(before, 1)
        assert [player["ack"] for player in after["players"]] == [7, 0, 0, 0]
        assert after["players"][0]["cooldowns"][0] > 0


@in_event_loop
async def test_reconnecting_gives_the_hero_back_and_the_scoreboard_remembers():
    async with served_with(minutes=10 / 1800) as served:
        ada, bo = await served.start_match("Ada", "Bo")
        key = bo.latest["match"]["key"]
        assert key not in str(ada.latest)
        await bo.hold("left")
        await bo.socket.close()
        back, other_tab = await served.connect(), await served.connect()
        await back.send("rejoin", protocol=1, key=key[:-1] + "é")
        await back.expect("error", code="unknown_key")
        assert not (await served.play(2, ada))["players"][1]["connected"]
        await back.join("Bo")
        for client in (other_tab, back):
            await client.send("rejoin", protocol=1, key=key)
            await client.expect("match", you=1)
            await client.expect("map", area=0)
        await other_tab.expect("error", code="replaced")
        assert await other_tab.close_code() == 1008
        await back.hold("down", "right")
        assert entity(await served.play(1, ada), 1)["facing"] == "se"
        served.clock.advance(7)
        over = await back.expect("over", reason="time", ticks=10)
        scores = [(player["name"], player["connected"], player["disconnects"]) for player in over["players"][:2]]
        assert scores == [("Ada", True, 0), ("Bo", True, 1)]
        await back.send("rejoin", protocol=1, key=key)
        await back.expect("error", code="unknown_key")
        await ada.join()
        await ada.expect("lobby", players=[{"name": "Ada", "class": "mage"}])


@in_event_loop
async def test_a_match_that_everyone_has_left_frees_its_place():
    async with served_with(matches=1) as served:
        (ada,) = await served.start_match("Ada")
        (playing,) = served.server.lobby.matches.values()
        await ada.send("leave")
        await ada.send("rejoin", protocol=1, key=ada.latest["match"]["key"])
        await ada.expect("error", code="unknown_key")
        served.clock.advance(1)
        await playing
        await ada.join()
        await ada.expect("lobby")


@in_event_loop
async def test_a_fault_ends_its_own_match_and_no_other(capsys):
    async with served_with() as served:
        (ada,), (bo,) = await served.start_match("Ada"), await served.start_match("Bo")
        await served.play(1, ada)
        next(match for match in served.clock.matches if match.seats[0].name == "Ada").session.step = None
        await served.play(5, bo)
        await ada.expect("over", reason="failed", ticks=1)
    assert "A match failed" in capsys.readouterr().err


@in_event_loop
async def test_a_hero_stands_on_ground_in_the_minimap_and_in_a_cell_with_exits():
    async with served_with() as served:
        (ada,) = await served.start_match("Ada")
    level, hero = ada.latest["map"], entity(ada.latest["state"], 0)
    minimap, (kind, data) = level["minimap"], level["minimap"]["image"].split(",")
    pixels = cv2.imdecode(np.frombuffer(base64.b64decode(data), np.uint8), cv2.IMREAD_COLOR)
    assert (kind, pixels.shape) == ("data:image/png;base64", (minimap["height"], minimap["width"], 3))
    column = minimap["origin"] + (hero["x"] - hero["y"]) * minimap["scale"]
    assert pixels[int((hero["x"] + hero["y"]) * minimap["scale"] / 2), int(column)].any()
    assert level["exits"][hero["y"] // level["cell"]][hero["x"] // level["cell"]]


@in_event_loop
async def test_the_protocols_page_names_every_message_field_key_and_error():
    def names_in(value):
        if isinstance(value, dict):
            return set(value).union(*map(names_in, value.values()))
        return set().union(*map(names_in, value)) if isinstance(value, list) else set()

    async with served_with(minutes=8 / 1800) as served:
        (ada,) = await served.start_match("Ada")
        listed = await (await served.connect()).expect("matches")
        await ada.hold("attack")
        states = [await served.play(1, ada) for _ in range(8)]
        await ada.expect("over")
        assert listed["matches"]
    assert any(state["effects"] for state in states) and any(state["events"] for state in states)
    sent = names_in([listed, *states, *ada.latest.values()]) | {*ada.latest, *KEYS, *Code.__args__}
    assert sent - set(re.findall(r"`(\w+)`", (DOCS / "protocol.md").read_text())) == set()
