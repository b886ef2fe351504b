"""Plays one match from the state feed: python example_bot.py LINK [NAME] [CLASS]"""

import asyncio
import math
import random
import sys

import aiohttp
from yarl import URL

# The eight directions, clockwise from the top of the screen: their keys, and their steps on the map.
KEYS = ["up", "up right", "right", "down right", "down", "down left", "left", "up left"]
STEPS = [(-1, -1), (0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0)]


def keys_towards(me, x, y):
    return KEYS[(3 + round(math.atan2(y - me["y"], x - me["x"]) / (math.pi / 4))) % 8].split()


def next_stop(level, me, goal):
    """Search outwards from the goal, along the map's axes, until the search reaches my cell."""
    here, there = ((one["x"] // level["cell"], one["y"] // level["cell"]) for one in (me, goal))
    onward, queue = {there: (goal["x"], goal["y"])}, [there]
    for x, y in queue:
        if here in onward:
            break
        for direction in (1, 3, 5, 7):
            cell = (x + STEPS[direction][0], y + STEPS[direction][1])
            if level["exits"][y][x] >> direction & 1 and cell not in onward:
                onward[cell] = ((x + 0.5) * level["cell"], (y + 0.5) * level["cell"])
                queue.append(cell)
    return onward.get(here, onward[there])


def choose_keys(level, state, you, reach, dice):
    """Fight what is near. Otherwise make for the portal, or for the boss."""
    me = next(one for one in state["entities"] if one["id"] == you)
    enemies = [one for one in state["entities"] if one["team"] == "monsters" and one["hp"] > 0]
    for enemy in enemies:
        is_near = math.dist((me["x"], me["y"]), (enemy["x"], enemy["y"])) < min(reach + 16, 150)
        if is_near and enemy["z"] == me["z"] and dice.random() < 0.7:
            return [*keys_towards(me, enemy["x"], enemy["y"]), "attack", dice.choice(["skill_1", "skill_2", "skill_3"])]
    goal = state["portal"] or next((one for one in enemies if one["role"] == "boss"), None)
    if goal is None or any(event["kind"] == "blocked" and event["source"] == you for event in state["events"]):
        return dice.choice(KEYS).split()
    return keys_towards(me, *next_stop(level, me, goal))


async def play(link, name="Bot", hero_class="knight", start=True):
    """Returns the `over` message. Without `start`, it waits in the lobby for others."""
    address, dice = URL(link).with_path("/play", keep_query=True), random.Random(name)
    async with aiohttp.ClientSession() as http, http.ws_connect(address) as socket:
        await socket.send_json({"type": "join", "protocol": 1, "name": name, "class": hero_class, "bot": True})
        latest = {}
        async for frame in socket:
            message = frame.json()
            kind = message["type"]
            if kind == "lobby" and start and kind not in latest:
                await socket.send_json({"type": "start"})
            elif kind == "state":
                hero = next(one for one in latest["hello"]["classes"] if one["name"] == hero_class)
                keys = choose_keys(latest["map"], message, latest["match"]["you"], hero["skills"][0]["reach"], dice)
                await socket.send_json({"type": "input", "keys": keys, "seq": message["tick"] + 1})
            elif kind == "error":
                raise RuntimeError(message["message"])
            elif kind == "over":
                return message
            latest[kind] = message
    raise ConnectionError("The server closed the connection.")


if __name__ == "__main__":
    over = asyncio.run(play(*sys.argv[1:4]))
    print(f"Area {over['area'] + 1} after {over['ticks']} ticks.")
    for player in over["players"]:
        print(f"{player['name']}: {player['kills']} kills, {player['deaths']} deaths")
