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
from isoloom.pipeline.serving.video.broadcast import MAX_MESSAGE, VideoOptions, VideoServer
from isoloom.pipeline.serving.video.links import FEWEST_IN_FLIGHT, HEADER
from isoloom.pipeline.serving.video.webrtc import gather_only_on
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


class PlayedBroadcast:
    """One broadcast of the recorded match."""

    def __init__(self, broadcast, client, played):
        self.broadcast, self._client, self.played = broadcast, client, played

    def show(self, tick):
        self.broadcast.show(self.played.at(tick))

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
def run_with_broadcast(played):
    """Runs a test on the loop of a video server that all share."""

    async def run_test(test):
        broadcast, app = video.open_broadcast(), web.Application()

        async def watch(request):
            socket = web.WebSocketResponse(max_msg_size=MAX_MESSAGE)
            await socket.prepare(request)
            await broadcast.watch(socket, int(request.match_info["player"]))
            return socket

        app.router.add_get("/{player}", watch)
        async with TestClient(TestServer(app)) as client, asyncio.timeout(300):
            with contextlib.closing(broadcast):
                await test(PlayedBroadcast(broadcast, client, played))

    with asyncio.Runner() as runner:
        video = VideoServer(VideoOptions(default_art()))
        runner.run(video.start())
        yield lambda test: runner.run(run_test(test))
        runner.run(video.close())


def with_broadcast(test):
    return lambda run_with_broadcast: run_with_broadcast(test)


def workers():
    children = psutil.Process().children()
    return [
        child for child in children if child.status() != "zombie" and child.cmdline()[-1].endswith("video.frame_worker")
    ]


@with_broadcast
async def test_ticks_that_pass_while_the_worker_is_busy_are_dropped(match):
    watcher = await match.watcher(0)
    match.show(0)
    await match.check(watcher, 0, 0)
    for tick in range(1, 60):
        match.show(tick)
    await match.check(watcher, 0, 59)


@with_broadcast
async def test_a_client_that_stops_reading_is_sent_a_few_frames_and_then_the_newest(match):
    stuck, other = await match.watcher(0), await match.watcher(1)
    match.show(0)
    await match.check(stuck, 0, 0, acknowledge=False)
    await match.check(other, 1, 0)
    for tick in range(1, 30):
        match.show(tick)
        await match.check(other, 1, tick)
    for tick in range(1, FEWEST_IN_FLIGHT):
        await match.check(stuck, 0, tick, acknowledge=False)
    await stuck.send("received", tick=FEWEST_IN_FLIGHT - 1)
    await match.check(stuck, 0, 29)


@with_broadcast
async def test_a_killed_worker_is_replaced_and_the_stream_decodes_on(match):
    watcher = await match.watcher(2)
    match.show(5)
    await match.check(watcher, 2, 5)
    for worker in workers():
        worker.kill()
    match.show(6)
    await match.check(watcher, 2, 6)


@with_broadcast
async def test_a_client_that_breaks_the_rules_is_closed_and_the_others_watch_on(match):
    other = await match.watcher(1, "jpeg")
    faults = [
        ["{"],
        ["[]"],
        ['{"type": "use_socket", "codec": "gif"}'],
        ['{"type": "received", "tick": null}'],
        ['{"type": "use_socket", "codec": "jpeg"}'] * 20,
        ['{"type": "received", "tick": 1}'] * 5000,
    ]
    for tick, messages in enumerate(faults):
        rogue = await match.watcher(0, codec=None)
        with contextlib.suppress(aiohttp.ClientConnectionError):
            for message in messages:
                await rogue.socket.send_str(message)
        assert await rogue.close_code() == WSCloseCode.POLICY_VIOLATION
        match.show(tick)
        await match.check(other, 1, tick)


@with_broadcast
async def test_a_second_viewer_of_a_hero_replaces_the_first_and_the_end_closes_all(match):
    first, second = await match.watcher(0), await match.watcher(0)
    assert await first.close_code() == WSCloseCode.GOING_AWAY
    match.show(7)
    await match.check(second, 0, 7)
    match.broadcast.close()
    assert await second.close_code() == WSCloseCode.GOING_AWAY


@with_broadcast
async def test_an_offer_that_cannot_be_answered_leaves_the_socket_working(match):
    watcher = await match.watcher(0, codec=None)
    await watcher.send("offer", sdp="v=0\r\nm=video nonsense")
    assert (await watcher.socket.receive_json())["type"] == "refused"
    await watcher.send("use_webrtc")
    await watcher.send("use_socket", codec="h264")
    match.show(3)
    await match.check(watcher, 0, 3)


@with_broadcast
async def test_webrtc_binds_only_loopback_names_each_frames_tick_and_answers_a_lost_picture(match):
    gather_only_on(["127.0.0.1"])
    watcher, peer = await match.watcher(3, codec=None), RTCPeerConnection(RTCConfiguration(iceServers=[]))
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
            match.show(tick)
            frames.append(await receiver.track.recv())
            assert likeness(frames[-1].to_ndarray(format="rgb24"), match.played.frame(3, tick)) > ALIKE_DB
        origin = await watcher.socket.receive_json()
        assert [origin["tick"] + frame.pts / 3000 for frame in frames] == [20, 21, 50]
        assert origin["timestamp"] == receiver._RTCRtpReceiver__timestamp_mapper._origin
        assert [frame.key_frame for frame in frames[:2]] == [True, False]

        await receiver._send_rtcp_pli(receiver.getSynchronizationSources()[0].source)
        for tick in range(51, 90):
            match.show(tick)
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
        asyncio.run(VideoServer(VideoOptions(default_art(), tmp_path)).start())
    assert workers() == before
