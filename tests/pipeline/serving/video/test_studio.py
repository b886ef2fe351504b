"""A real worker process and real sockets. Ticks are shown by hand."""

import asyncio
import contextlib
import re

import aiohttp
import psutil
import pytest
from aiohttp import WSCloseCode, web
from aiohttp.test_utils import TestClient, TestServer
from aiortc import RTCConfiguration, RTCPeerConnection, RTCSessionDescription

from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.iso.art.pack import default_art
from isoloom.pipeline.serving.video.internals import gather_only_on
from isoloom.pipeline.serving.video.links import FEWEST_IN_FLIGHT, HEADER
from isoloom.pipeline.serving.video.studio import MAX_MESSAGE, Studio, VideoOptions
from support.pictures import ALIKE_DB, Decoder, likeness


class Watcher:
    def __init__(self, socket):
        self.socket, self._decode = socket, Decoder()

    async def send(self, kind, **fields):
        await self.socket.send_json({"type": kind, **fields})

    async def take(self, acknowledge=True):
        data = await self.socket.receive_bytes()
        tick, _ = HEADER.unpack_from(data)
        if acknowledge:
            await self.send("received", tick=tick)
        return tick, self._decode(data[HEADER.size :])

    async def close_code(self):
        async for _ in self.socket:
            pass
        return self.socket.close_code


class Theatre:
    """One broadcast of the recorded match."""

    def __init__(self, broadcast, client, played):
        self.broadcast, self._client, self.played = broadcast, client, played

    def show(self, tick):
        self.broadcast.show(*self.played.at(tick))

    async def watcher(self, player, codec="h264"):
        watcher = Watcher(await self._client.ws_connect(f"/{player}"))
        assert (await watcher.socket.receive_json())["ice_servers"] == []
        if codec:
            await watcher.send("use_socket", codec=codec)
        return watcher

    async def check(self, watcher, player, tick, acknowledge=True):
        shown, pixels = await watcher.take(acknowledge)
        assert shown == tick
        assert likeness(pixels, self.played.frame(player, tick)) > ALIKE_DB


@pytest.fixture(scope="module")
def stage(played):
    """Runs a test on the loop of a studio that all share."""

    async def perform(test):
        broadcast, app = studio.open_broadcast(), web.Application()

        async def watch(request):
            socket = web.WebSocketResponse(max_msg_size=MAX_MESSAGE)
            await socket.prepare(request)
            await broadcast.watch(socket, int(request.match_info["player"]))
            return socket

        app.router.add_get("/{player}", watch)
        async with TestClient(TestServer(app)) as client, asyncio.timeout(300):
            with contextlib.closing(broadcast):
                await test(Theatre(broadcast, client, played))

    with asyncio.Runner() as runner:
        studio = Studio(VideoOptions(default_art()))
        runner.run(studio.start())
        yield lambda test: runner.run(perform(test))
        runner.run(studio.close())


def on_stage(test):
    return lambda stage: stage(test)


def workers():
    children = psutil.Process().children()
    return [child for child in children if child.status() != "zombie" and child.cmdline()[-1].endswith("serving.video")]


@on_stage
async def test_ticks_that_pass_while_the_worker_is_busy_are_dropped(theatre):
    watcher = await theatre.watcher(0)
    theatre.show(0)
    await theatre.check(watcher, 0, 0)
    for tick in range(1, 60):
        theatre.show(tick)
    await theatre.check(watcher, 0, 59)


@on_stage
async def test_a_client_that_stops_reading_is_sent_a_few_frames_and_then_the_newest(theatre):
    stuck, other = await theatre.watcher(0), await theatre.watcher(1)
    theatre.show(0)
    await theatre.check(stuck, 0, 0, acknowledge=False)
    await theatre.check(other, 1, 0)
    for tick in range(1, 30):
        theatre.show(tick)
        await theatre.check(other, 1, tick)
    for tick in range(1, FEWEST_IN_FLIGHT):
        await theatre.check(stuck, 0, tick, acknowledge=False)
    await stuck.send("received", tick=FEWEST_IN_FLIGHT - 1)
    await theatre.check(stuck, 0, 29)


@on_stage
async def test_a_killed_worker_is_replaced_and_the_stream_decodes_on(theatre):
    watcher = await theatre.watcher(2)
    theatre.show(5)
    await theatre.check(watcher, 2, 5)
    for worker in workers():
        worker.kill()
    theatre.show(6)
    await theatre.check(watcher, 2, 6)


@on_stage
async def test_a_client_that_breaks_the_rules_is_closed_and_the_others_watch_on(theatre):
    other = await theatre.watcher(1, "jpeg")
    faults = [
        ["{"],
        ["[]"],
        ['{"type": "use_socket", "codec": "gif"}'],
        ['{"type": "received", "tick": null}'],
        ['{"type": "use_socket", "codec": "jpeg"}'] * 20,
        ['{"type": "received", "tick": 1}'] * 5000,
    ]
    for tick, messages in enumerate(faults):
        rogue = await theatre.watcher(0, codec=None)
        with contextlib.suppress(aiohttp.ClientConnectionError):
            for message in messages:
                await rogue.socket.send_str(message)
        assert await rogue.close_code() == WSCloseCode.POLICY_VIOLATION
        theatre.show(tick)
        await theatre.check(other, 1, tick)


@on_stage
async def test_a_second_viewer_of_a_hero_replaces_the_first_and_the_end_closes_all(theatre):
    first, second = await theatre.watcher(0), await theatre.watcher(0)
    assert await first.close_code() == WSCloseCode.GOING_AWAY
    theatre.show(7)
    await theatre.check(second, 0, 7)
    theatre.broadcast.close()
    assert await second.close_code() == WSCloseCode.GOING_AWAY


@on_stage
async def test_an_offer_that_cannot_be_answered_leaves_the_socket_working(theatre):
    watcher = await theatre.watcher(0, codec=None)
    await watcher.send("offer", sdp="v=0\r\nm=video nonsense")
    assert (await watcher.socket.receive_json())["type"] == "refused"
    await watcher.send("use_webrtc")
    await watcher.send("use_socket", codec="h264")
    theatre.show(3)
    await theatre.check(watcher, 0, 3)


@on_stage
async def test_webrtc_binds_only_loopback_names_each_frames_tick_and_answers_a_lost_picture(theatre):
    gather_only_on(["127.0.0.1"])
    watcher, peer = await theatre.watcher(3, codec=None), RTCPeerConnection(RTCConfiguration(iceServers=[]))
    receiver = peer.addTransceiver("video", "recvonly").receiver
    try:
        await peer.setLocalDescription(await peer.createOffer())
        await watcher.send("offer", sdp=peer.localDescription.sdp)
        answer = (await watcher.socket.receive_json())["sdp"]
        assert re.findall(r"a=candidate:\S+ \S+ udp \S+ (\S+)", answer) == ["127.0.0.1"]
        assert set(re.findall(r"a=rtpmap:\d+ (\w+)", answer)) == {"H264", "rtx"}
        await peer.setRemoteDescription(RTCSessionDescription(answer, "answer"))
        while peer.connectionState != "connected":
            await asyncio.sleep(0.01)
        await watcher.send("use_webrtc")
        frames = []
        for tick in (20, 21, 50):
            theatre.show(tick)
            frames.append(await receiver.track.recv())
            assert likeness(frames[-1].to_ndarray(format="rgb24"), theatre.played.frame(3, tick)) > ALIKE_DB
        origin = await watcher.socket.receive_json()
        assert [origin["tick"] + frame.pts / 3000 for frame in frames] == [20, 21, 50]
        assert origin["timestamp"] == receiver._RTCRtpReceiver__timestamp_mapper._origin
        assert [frame.key_frame for frame in frames[:2]] == [True, False]

        await receiver._send_rtcp_pli(receiver.getSynchronizationSources()[0].source)
        for tick in range(51, 90):
            theatre.show(tick)
            if (await receiver.track.recv()).key_frame:
                break
        else:
            pytest.fail("No key frame came.")
    finally:
        await peer.close()


@pytest.mark.slow
def test_a_renderer_that_does_not_load_is_an_input_error_and_leaves_no_process(tmp_path):
    before = workers()
    with pytest.raises(InputError, match="holds no renderer model"):
        asyncio.run(Studio(VideoOptions(default_art(), tmp_path)).start())
    assert workers() == before
