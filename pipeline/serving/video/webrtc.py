"""A link that sends ready H.264 over WebRTC, and the addresses that it may use."""

import asyncio
import contextvars
import ipaddress
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import asdict
from fractions import Fraction
from typing import Any

import av
from aioice import ice
from aiortc import (
    MediaStreamTrack,
    RTCConfiguration,
    RTCIceServer,
    RTCPeerConnection,
    RTCRtpSender,
    RTCSessionDescription,
)

from ....engine_bridge.errors import InputError
from ....engine_bridge.iso.geometry import TICK_RATE
from .links import Link

_SERVER = re.compile(
    r"(?P<scheme>stun|turns?):(?:(?P<user>.+):(?P<password>[^:]+)@)?"
    r"(?P<place>[A-Za-z0-9.-]+(?::(?P<port>[0-9]{1,5}))?(?P<transport>\?transport=(?:udp|tcp))?)"
)

OnOrigin = Callable[[int, int], Awaitable[None]]
"""Is told the first frame's tick and RTP timestamp, from which a client can tell the tick of any frame."""

_addresses: contextvars.ContextVar[list[str] | None] = contextvars.ContextVar("ice_addresses", default=None)
_every_address = ice.get_host_addresses


class IcePolicy:
    """Which addresses WebRTC may bind and talk to."""

    def __init__(self, host: str, servers: Sequence[str] = ()) -> None:
        self._servers = [_parsed(server) for server in servers]
        self._binds_everywhere = bool(servers) and host in ("", "0.0.0.0", "::")

    def addresses(self, reached_at: str) -> list[str] | None:
        """Where to bind UDP for a client whose socket came to this address of ours; None for every interface."""
        return None if self._binds_everywhere else [reached_at]

    @property
    def configuration(self) -> RTCConfiguration:
        # Given no list, aiortc would call a public STUN server.
        return RTCConfiguration(iceServers=list(self._servers))

    def for_browser(self) -> list[dict[str, str]]:
        names = ("urls", "username", "credential")
        return [{name: asdict(server)[name] for name in names if asdict(server)[name]} for server in self._servers]

    def screened(self, offer: str) -> str:
        """The offer without the candidates that we will not call.

        A client's own checks tell us its address, so none is needed, unless ICE servers are to get us through NAT.
        Even then a name would have to be looked up, for `.local` by multicast.
        """
        return "".join(f"{line}\r\n" for line in offer.splitlines() if self._may_stay(line))

    def _may_stay(self, line: str) -> bool:
        if line.startswith("a=end-of-candidates"):
            return False
        if not line.startswith("a=candidate"):
            return True
        try:
            return bool(self._servers) and ipaddress.ip_address(line.split()[4]).is_global
        except (IndexError, ValueError):
            return False


def _parsed(text: str) -> RTCIceServer:
    found = _SERVER.fullmatch(text)
    is_stun = bool(found and found["scheme"] == "stun")
    if (
        not found
        or is_stun == bool(found["user"])
        or (is_stun and found["transport"])
        or not 0 < int(found["port"] or 1) < 2**16
    ):
        shown = re.sub(r":.*@", ":…@", text)
        raise InputError(f"{shown!r} is no ICE server. Give stun:HOST[:PORT] or turn:USER:PASSWORD@HOST[:PORT].")
    return RTCIceServer(f"{found['scheme']}:{found['place']}", found["user"], found["password"])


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
    def has_capacity(self) -> bool:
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
        self.on_capacity()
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


# The three things that we need from aiortc and aioice and that they keep private. Tests check each.


def gather_only_on(addresses: list[str] | None) -> None:
    """For this task and those that it starts. Left alone (None), aioice binds every interface but loopback."""
    ice.get_host_addresses = _chosen_addresses
    _addresses.set(addresses)


def on_key_frame_request(sender: RTCRtpSender, listener: Callable[[], None]) -> None:
    """aiortc would pass the request only to its own encoder, which a track of packets does not use."""
    sender._send_keyframe = listener  # type: ignore[method-assign]


def last_rtp_timestamp(sender: RTCRtpSender) -> int:
    return int(vars(sender)["_RTCRtpSender__rtp_timestamp"])


def _chosen_addresses(use_ipv4: bool, use_ipv6: bool) -> list[str]:
    return _addresses.get() or _every_address(use_ipv4, use_ipv6)
