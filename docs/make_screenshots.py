"""Plays a staged match in headless Chromium and takes pictures of the page: `python docs/make_screenshots.py`.

It keeps the two that the docs show. With --all FOLDER, it writes every scene there instead.
"""

import argparse
import asyncio
import queue
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import aiohttp
import numpy as np
from playwright.async_api import Page, async_playwright

from isoloom.engine_bridge.iso.codes import Role
from isoloom.engine_bridge.iso.geometry import CELL, FLOOR_PIXELS
from isoloom.engine_bridge.iso.session import IsoSession
from isoloom.engine_bridge.iso.state import HERO_SLOTS
from isoloom.pipeline.serving.match import Match, real_time
from isoloom.pipeline.serving.server import open_server
from isoloom.pipeline.serving.settings import ServerSettings

IMAGES = Path(__file__).with_name("images")
KEPT = {"lobby": "lobby.jpg", "fight": "play.jpg"}
FLAGS = [
    "--allow-loopback-in-peer-connection",
    "--disable-features=WebRtcHideLocalIpsWithMdns",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
EDITS: queue.SimpleQueue[Callable[[IsoSession], None]] = queue.SimpleQueue()


def staging_clock(match: Match) -> Iterator[None]:
    for _ in real_time(match):
        while not EDITS.empty():
            with match.session.editing():
                EDITS.get()(match.session)
        yield


def boss_of(session: IsoSession) -> np.void:
    entities = session.state.entities
    return entities[int(np.argmax(session.rules.kinds["role"][entities["kind"]] == Role.BOSS))]


def gather_at_the_boss(session: IsoSession) -> None:
    boss, floors = boss_of(session), session.map.cells["floor"]
    places = [(int(boss["x"]) + CELL * x, int(boss["y"]) + CELL * y) for x in range(-2, 3) for y in (2, 1, -1)]
    for hero in session.state.entities[:HERO_SLOTS]:
        x, y = next(place for place in places if session.fits(*place, CELL // 2))
        hero["x"], hero["y"], hero["z"] = x, y, floors[y // CELL, x // CELL] * FLOOR_PIXELS


def fell_the_boss(session: IsoSession) -> None:
    boss_of(session)["hp"] = 0


async def play(page: Page, url: str, is_learned: bool, shoot: Callable) -> None:
    await page.goto(url)
    await page.fill("#name", "Ada")
    await page.click("#classes label:has([value=mage])")
    await page.wait_for_load_state("networkidle")
    await page.click("#enter")
    async with aiohttp.ClientSession() as client, client.ws_connect(f"{url}play") as friend:
        await friend.send_json({"type": "join", "protocol": 1, "name": "Grace", "class": "knight"})
        await page.wait_for_selector("#seats :text('Grace')")
        await shoot("lobby")
        await page.click("#start")
        await page.wait_for_selector("#overlay:has-text('WebRTC')")
        for key in "wasd" * 2:
            await page.keyboard.press(key, delay=100)
        EDITS.put(gather_at_the_boss)
        await page.keyboard.press("d", delay=150)
        await page.keyboard.press("l", delay=1100)
        await page.keyboard.press("j", delay=400)
        await shoot("fight")
    if is_learned:
        await page.keyboard.press("c")
        await page.wait_for_selector("#match.paired")
        await shoot("compare")
        await page.keyboard.press("c")
    EDITS.put(fell_the_boss)
    await page.wait_for_selector("#banner:has-text('portal')")
    await shoot("portal")
    await page.keyboard.down("Tab")
    await shoot("scoreboard")


async def main(options: argparse.Namespace) -> None:
    settings = ServerSettings(port=0, seed=options.seed, models=options.models)
    async with async_playwright() as driver:
        browser = await driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = await browser.new_page(viewport={"width": 1120, "height": 760})
        page.on("pageerror", print)

        async def shoot(scene: str) -> None:
            if options.all:
                await page.screenshot(path=options.all / f"{scene}.png")
            elif scene in KEPT:
                await page.screenshot(path=IMAGES / KEPT[scene], quality=82)

        async with open_server(settings, staging_clock) as server:
            await play(page, server.url, "renderer" in server.learned, shoot)
        await page.wait_for_selector("#again")
        await shoot("over")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--all", type=Path, metavar="FOLDER")
    asyncio.run(main(parser.parse_args()))
