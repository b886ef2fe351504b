"""A link that sends ready H.264 over WebRTC."""

import asyncio
from collections.abc import Awaitable, Callable
from fractions import Fraction
from typing import Any

import av
from aiortc import MediaStreamTrack, RTCPeerConnection, RTCRtpSender, RTCSessionDescription

from ....engine_bridge.iso.geometry import TICK_RATE
from .ice import IcePolicy
from .internals import gather_only_on, last_rtp_timestamp, on_key_frame_request
from .links import Link

OnOrigin = Callable[[int, int], Awaitable[None]]
"""Is told the first frame's tick and RTP timestamp, from which a client can tell the tick of any frame."""


class RtcLink(Link):
    """UDP queues nothing here: what a client does not read is lost, and it asks for a key frame."""

    def __init__(self, player: int, policy: IcePolicy, on_origin: OnOrigin) -> None:
        super().__init__(player, "h264")
        self._policy, self._on_origin = policy, on_origin
        self._peer = RTCPeerConnection(policy.configuration)
        transceiver = self._peer.addTransceiver(_Track(self._next_packet), "sendonly")
        codecs = RTCRtpSender.getCapabilities("video").codecs
        transceiver.setCodecPreferences([codec for codec in codecs if codec.mimeType in ("video/H264", "video/rtx")])
        self._sender = transceiver.sender
        on_key_frame_request(self._sender, self.ask_for_key_frame)
        self._is_sending = False
        self._first_tick, self._packets = 0, 0

    @property
    def has_room(self) -> bool:
        return self._is_sending and self._peer.connectionState == "connected" and self._outbox.qsize() <= 2

    async def answer(self, offer: str, reached_at: str) -> str:
        gather_only_on(self._policy.addresses(reached_at))
        await self._peer.setRemoteDescription(RTCSessionDescription(self._policy.screened(offer), "offer"))
        await self._peer.setLocalDescription(await self._peer.createAnswer())
        return self._peer.localDescription.sdp

    async def close(self) -> None:
        # aiortc may be closing it already, and fails with a traceback if one who waits for that is cancelled.
        await asyncio.shield(self._peer.close())

    async def _next_packet(self) -> "av.Packet[Any]":
        if self._packets == 1:
            await self._on_origin(self._first_tick, last_rtp_timestamp(self._sender))
        self._is_sending = True
        self.on_room()
        picture = await self.next_picture()
        if self._packets == 0:
            self._first_tick = picture.tick
        self._packets += 1
        packet = av.Packet(picture.data)
        packet.pts, packet.time_base = picture.tick, Fraction(1, TICK_RATE)
        return packet


class _Track(MediaStreamTrack):
    kind = "video"

    def __init__(self, next_packet: Callable[[], Awaitable["av.Packet[Any]"]]) -> None:
        super().__init__()
        self._next_packet = next_packet

    async def recv(self) -> "av.Packet[Any]":
        return await self._next_packet()
