"""The conversation on one client's video socket, which only our page speaks.

Frames come on the socket itself until the client has a WebRTC connection, and again if it loses it.
"""

import asyncio
import contextlib
from collections.abc import Callable
from socket import SHUT_RDWR
from typing import Annotated, Literal

from aiohttp import WSCloseCode, WSMsgType, web
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from ..connection import TokenBucket
from .jobs import Codec
from .links import Link, SocketLink
from .webrtc import IcePolicy, RtcLink

MESSAGES_A_SECOND = 120
MOST_LINKS = 8
"""Each new link costs a new encoder and a repainted view."""
CONNECTING_SECONDS = 30
"""A WebRTC connection that is not in use by then is closed."""
CLOSING_SECONDS = 2

Attach = Callable[[Link], Callable[[], None]]
"""Has frames made for a link, and returns what stops that."""


class _Offer(BaseModel):
    type: Literal["offer"]
    sdp: str


class _UseWebRtc(BaseModel):
    type: Literal["use_webrtc"]


class _UseSocket(BaseModel):
    type: Literal["use_socket"]
    codec: Codec


class _Received(BaseModel):
    type: Literal["received"]
    tick: int


class _Compare(BaseModel):
    type: Literal["compare"]
    on: bool


_Message = _Offer | _UseWebRtc | _UseSocket | _Received | _Compare
_MESSAGES: TypeAdapter[_Message] = TypeAdapter(Annotated[_Message, Field(discriminator="type")])


async def hang_up(socket: web.WebSocketResponse, code: WSCloseCode, reason: str = "") -> None:
    """A client that has stopped reading would hold a polite close up for ever, so it is then cut off."""
    connection = socket.get_extra_info("socket")
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(CLOSING_SECONDS):
            await socket.close(code=code, message=reason.encode())
            return
    if connection is not None:
        with contextlib.suppress(OSError):
            connection.shutdown(SHUT_RDWR)


class Viewer:
    def __init__(self, socket: web.WebSocketResponse, player: int, policy: IcePolicy, attach: Attach) -> None:
        self._socket, self._player, self._policy, self._attach = socket, player, policy, attach
        self._link: Link | None = None
        self._detach: Callable[[], None] = lambda: None
        self._rtc: RtcLink | None = None
        self._giving_up: asyncio.Task[None] | None = None
        self._compare = False
        self._links_used = 0

    async def run(self) -> None:
        """Until the socket closes, or the client breaks the rules."""
        try:
            await self._say(type="hello", ice_servers=self._policy.for_browser())
            if fault := await self._listen():
                await self._use(None)
                await hang_up(self._socket, WSCloseCode.POLICY_VIOLATION, fault)
        finally:
            await self._use(None)
            await self._drop_rtc()

    async def _listen(self) -> str | None:
        rate_limit = TokenBucket(MESSAGES_A_SECOND, 2 * MESSAGES_A_SECOND)
        async for received in self._socket:
            if not rate_limit.spend() or self._links_used > MOST_LINKS:
                return "Too many messages."
            if received.type in (WSMsgType.PING, WSMsgType.PONG):
                continue
            try:
                message = _MESSAGES.validate_json(received.data if received.type == WSMsgType.TEXT else "")
            except ValidationError:
                return "That is no video message."
            await self._handle(message)
        return None

    async def _handle(self, message: _Message) -> None:
        match message:
            case _Offer() if self._rtc is None:
                await self._answer(message.sdp)
            case _UseWebRtc() if self._rtc and self._giving_up and self._giving_up.cancel():
                self._giving_up = None
                await self._use(self._rtc)
            case _UseSocket():
                await self._use(SocketLink(self._player, message.codec, self._socket))
            case _Received() if isinstance(self._link, SocketLink):
                self._link.acknowledge(message.tick)
            case _Compare():
                self._compare = message.on
                if self._link:
                    self._link.compare = message.on

    async def _answer(self, offer: str) -> None:
        self._rtc = RtcLink(self._player, self._policy, self._tell_origin)
        try:
            answer = await self._rtc.answer(offer, self._socket.get_extra_info("sockname")[0])
        except Exception:
            # aiortc's parser raises all kinds. A browser with no H.264 comes here too, and stays on the socket.
            await self._rtc.close()
            await self._say(type="refused")
        else:
            self._giving_up = asyncio.create_task(self._give_up_later(self._rtc))
            await self._say(type="answer", sdp=answer)

    async def _give_up_later(self, rtc: RtcLink) -> None:
        await asyncio.sleep(CONNECTING_SECONDS)
        self._giving_up = None
        await rtc.close()

    async def _drop_rtc(self) -> None:
        if self._giving_up:
            self._giving_up.cancel()
        if self._rtc:
            await self._rtc.close()

    async def _use(self, link: Link | None) -> None:
        self._detach()
        old, self._link, self._detach = self._link, link, lambda: None
        if link:
            self._links_used += 1
            link.compare = self._compare
            self._detach = self._attach(link)
        if old:
            await old.close()

    async def _tell_origin(self, tick: int, timestamp: int) -> None:
        await self._say(type="origin", tick=tick, timestamp=timestamp)

    async def _say(self, **message: object) -> None:
        with contextlib.suppress(ConnectionError):
            await self._socket.send_json(message)
