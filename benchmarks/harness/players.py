"""Players for the serving benchmark: light ones that decode WebRTC in this process, and one in a real browser."""

import asyncio
import math
import random
import shutil
import time
from collections import deque
from dataclasses import dataclass, field

import aiohttp
from aiortc import RTCConfiguration, RTCPeerConnection, RTCSessionDescription
from aiortc.mediastreams import MediaStreamError

from isoloom.pipeline.serving.video.webrtc import gather_only_on

TICK_RATE, RTP_CLOCK = 30, 90_000
HEADINGS = [["right"], ["right", "down"], ["down"], ["left", "down"], ["left"], ["left", "up"], ["up"], ["right", "up"]]
BUTTONS = ["attack", "attack", "skill_1", "skill_2", "skill_3"]
CLASSES = ["mage", "archer", "knight", "conjurer"]
CHROMIUM_FLAGS = [
    "--allow-loopback-in-peer-connection",
    "--disable-features=WebRtcHideLocalIpsWithMdns",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_KEY_CODES = {"up": "w", "left": "a", "down": "s", "right": "d", "attack": " "}
_KEY_CODES |= {"skill_1": "1", "skill_2": "2", "skill_3": "3"}
_LISTEN = """
window.seen = {frames: [], latencies: [], ticks: []};
addEventListener("isoloom-frame", ({detail}) => detail.tick >= 0 && seen.ticks.push([detail.time / 1000, detail.tick]));
addEventListener("isoloom-frame", ({detail}) => seen.frames.push(...Array(detail.frames).fill(detail.time / 1000)));
addEventListener("isoloom-latency", ({detail}) => seen.latencies.push(detail / 1000));
"""


@dataclass
class Seen:
    """What one player saw. Times are in seconds."""

    kind: str
    frames: list[float] = field(default_factory=list)
    latencies: list[float] = field(default_factory=list)
    ticks: list[tuple[float, int]] = field(default_factory=list)
    size: tuple[int, int] = (0, 0)
    video_bytes: int | None = None
    areas: int | None = None


def pause(chance: random.Random) -> float:
    """Between two changes of keys. It has no relation to the ticks, as a person's has none."""
    return chance.uniform(0.15, 0.45)


def chosen_keys(chance: random.Random, state: dict | None = None, you: int = 0) -> list[str]:
    """Always walking, so that the whole view scrolls: half of the time toward the portal or the nearest monster."""
    heading = chance.choice(HEADINGS)
    if state and chance.random() < 0.5:
        hero = next(entity for entity in state["entities"] if entity["id"] == you)
        monsters = [entity for entity in state["entities"] if entity["team"] == "monsters" and entity["hp"]]
        offsets = [
            (it["x"] - hero["x"], it["y"] - hero["y"]) for it in ([state["portal"]] if state["portal"] else monsters)
        ]
        dx, dy = min(offsets, key=lambda offset: math.hypot(*offset), default=(0, 0))
        heading = HEADINGS[round(math.atan2(dx + dy, dx - dy) / (math.pi / 4)) % 8]
    return heading + [chance.choice(BUTTONS)] * (chance.random() < 0.25)


class LightPlayer:
    """Its latency runs from sending an input until it has decoded a frame of the tick that applied it, or a later."""

    def __init__(self, number: int) -> None:
        self.seen = Seen("aiortc")
        self._number, self._chance = number, random.Random(number)
        self._state: dict | None = None
        self._unapplied: deque[tuple[int, float]] = deque()
        self._unshown: deque[tuple[int, float]] = deque()
        self._decoded: deque[tuple[int, float]] = deque(maxlen=TICK_RATE)

    async def play(self, url: str, players: int) -> None:
        async with aiohttp.ClientSession() as client, client.ws_connect(f"{url}play") as socket:
            hero = {"name": f"Player {self._number}", "class": CLASSES[self._number], "bot": True}
            await socket.send_json({"type": "join", "protocol": 1} | hero)
            while (message := await socket.receive_json())["type"] != "match":
                if message["type"] == "lobby" and self._number == 0 and len(message["players"]) == players < 4:
                    await socket.send_json({"type": "start"})
            self._you = message["you"]
            async with asyncio.TaskGroup() as group:
                tasks = [
                    group.create_task(self._watch(client, f"{url}video?key={message['key']}")),
                    group.create_task(self._press_keys(socket)),
                ]
                await self._follow(socket)
                for task in tasks:
                    task.cancel()

    async def _follow(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        while (message := await socket.receive_json())["type"] != "over":
            if message["type"] == "state":
                self._state = message
                self.seen.ticks.append((time.monotonic(), message["tick"]))
                while self._unapplied and self._unapplied[0][0] <= message["players"][self._you]["ack"]:
                    self._unshown.append((message["tick"], self._unapplied.popleft()[1]))
                self._settle()
        if message["reason"] != "time":
            raise SystemExit(f"The match ended early: {message['reason']}.")
        self.seen.areas = message["area"] + 1

    async def _press_keys(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        seq = 0
        while True:
            await asyncio.sleep(pause(self._chance))
            if self.seen.frames:
                seq += 1
                keys = chosen_keys(self._chance, self._state, self._you)
                self._unapplied.append((seq, time.monotonic()))
                await socket.send_json({"type": "input", "keys": keys, "seq": seq})

    async def _watch(self, client: aiohttp.ClientSession, url: str) -> None:
        gather_only_on(["127.0.0.1"])
        peer = RTCPeerConnection(RTCConfiguration(iceServers=[]))
        receiver = peer.addTransceiver("video", "recvonly").receiver
        try:
            async with client.ws_connect(url) as socket:
                await socket.receive_json()
                await peer.setLocalDescription(await peer.createOffer())
                await socket.send_json({"type": "offer", "sdp": peer.localDescription.sdp})
                await peer.setRemoteDescription(RTCSessionDescription((await socket.receive_json())["sdp"], "answer"))
                while peer.connectionState != "connected":
                    await asyncio.sleep(0.01)
                await socket.send_json({"type": "use_webrtc"})
                first_tick = (await socket.receive_json())["tick"]
                # Reading on is what answers the server's pings.
                await asyncio.gather(self._take_frames(receiver, first_tick), socket.receive())
        finally:
            reports = (await peer.getStats()).values()
            self.seen.video_bytes = sum(report.bytesReceived for report in reports if report.type == "transport")
            await peer.close()

    async def _take_frames(self, receiver, first_tick: int) -> None:
        """aiortc counts a frame's `pts` from the first that it received."""
        try:
            while frame := await receiver.track.recv():
                self.seen.size = frame.width, frame.height
                self.seen.frames.append(time.monotonic())
                self._decoded.append((first_tick + round(frame.pts * TICK_RATE / RTP_CLOCK), self.seen.frames[-1]))
                self._settle()
        except MediaStreamError:
            return

    def _settle(self) -> None:
        while self._unshown and self._decoded and self._decoded[-1][0] >= self._unshown[0][0]:
            applied_at, sent = self._unshown.popleft()
            self.seen.latencies.append(next(when for tick, when in self._decoded if tick >= applied_at) - sent)


class BrowserPlayer:
    """Its latency is the page's own: from a key event until Chromium expects the frame to be on the screen."""

    def __init__(self, number: int) -> None:
        self.seen = Seen("chromium")
        self._number, self._chance = number, random.Random(number)

    async def play(self, url: str, players: int) -> None:
        from playwright.async_api import async_playwright

        async with async_playwright() as driver:
            browser = await driver.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
            page = await browser.new_page(viewport={"width": 960, "height": 660})
            await page.add_init_script(_LISTEN)
            await page.goto(f"{url}?video=webrtc")
            await page.fill("#name", "Browser")
            await page.click("#enter")
            if players == 1:
                await page.click("#start")
            await page.wait_for_function("() => seen.frames.length > 0")
            self.seen.size = tuple(await page.evaluate("[video.videoWidth, video.videoHeight]"))
            while await page.evaluate("document.body.dataset.screen") != "over":
                keys = "+".join(_KEY_CODES[key] for key in chosen_keys(self._chance))
                await page.keyboard.press(keys, delay=1000 * pause(self._chance))
            seen = await page.evaluate("seen")
            self.seen.frames, self.seen.latencies, self.seen.ticks = seen["frames"], seen["latencies"], seen["ticks"]
