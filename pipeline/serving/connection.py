"""One client's WebSocket. Sending to it never waits, and nothing that it does can pile up."""

import asyncio
import contextlib
import socket
import time
from collections.abc import Callable, Hashable

from aiohttp import WSCloseCode, WSMessage, WSMsgType, web

from . import messages
from .messages import Message, Refusal, read_message
from .seats import Seat
from .settings import Limits

_SEND_BUFFER = 32 << 10
"""Left alone, the kernel would queue megabytes of stale states for a slow reader."""
_CLOSING_SECONDS = 2.0


class TokenBucket:
    def __init__(self, a_second: float, burst: int) -> None:
        self._a_second, self._burst = a_second, burst
        self._left, self._counted_at = float(burst), time.monotonic()

    def spend(self) -> bool:
        now = time.monotonic()
        self._left = min(self._left + (now - self._counted_at) * self._a_second, self._burst) - 1
        self._counted_at = now
        return self._left >= 0


class Connection:
    def __init__(self, request: web.Request, limits: Limits) -> None:
        self.seat: Seat | None = None
        self.socket = web.WebSocketResponse(
            max_msg_size=limits.message_bytes + 1,  # It refuses a message of that size too.
            heartbeat=limits.patience_seconds,
            timeout=_CLOSING_SECONDS,
            autoping=False,  # Pings count against the rate limit.
            compress=False,
            writer_limit=0,
        )
        self._request, self._limits = request, limits
        self._rate_limit = TokenBucket(limits.messages_a_second, limits.message_burst)
        self._outbox: dict[Hashable, str] = {}
        self._has_output = asyncio.Event()
        self._close_code: WSCloseCode | None = None

    def send(self, text: str, replacing: str | None = None) -> None:
        """A message that is `replacing` a kind takes the place of an unsent one of that kind."""
        if self._close_code is not None:
            return
        self._outbox.pop(replacing, None)
        self._outbox[replacing or object()] = text
        self._has_output.set()
        if len(self._outbox) > 2 * self._limits.message_burst:
            self._cut()

    def refuse(self, refusal: Refusal) -> None:
        self.send(messages.message("error", code=refusal.code, message=str(refusal)))

    def dismiss(self, refusal: Refusal | None = None) -> None:
        """Close, after what is waiting has been sent."""
        if refusal:
            self.refuse(refusal)
        self._close_code = self._close_code or (WSCloseCode.POLICY_VIOLATION if refusal else WSCloseCode.GOING_AWAY)
        self._has_output.set()

    async def run(self, answer: Callable[["Connection", Message], None]) -> None:
        """Returns when the client has gone, or was sent away."""
        await self.socket.prepare(self._request)
        self._shrink_buffers()
        writing = asyncio.create_task(self._write())
        try:
            await self._read(answer)
            self.dismiss()
            await writing
        finally:
            writing.cancel()

    async def _read(self, answer: Callable[["Connection", Message], None]) -> None:
        with contextlib.suppress(ConnectionError):
            async for frame in self.socket:
                if not self._rate_limit.spend():
                    most = self._limits.messages_a_second
                    self.dismiss(Refusal("too_fast", f"Send at most {most:g} messages a second."))
                if self._close_code is not None:
                    return
                if frame.type == WSMsgType.PING:
                    await self.socket.pong(frame.data)
                self._handle(frame, answer)

    def _handle(self, frame: WSMessage, answer: Callable[["Connection", Message], None]) -> None:
        try:
            if frame.type == WSMsgType.BINARY:
                raise Refusal("bad_message", "Send JSON as text, not as binary.")
            if frame.type == WSMsgType.TEXT:
                answer(self, read_message(frame.data))
        except Refusal as refusal:
            self.refuse(refusal)

    async def _write(self) -> None:
        try:
            while self._outbox or self._close_code is None:
                await self._has_output.wait()
                self._has_output.clear()
                while self._outbox:
                    async with asyncio.timeout(self._limits.patience_seconds):
                        await self.socket.send_str(self._outbox.pop(next(iter(self._outbox))))
            async with asyncio.timeout(_CLOSING_SECONDS):
                await self.socket.close(code=self._close_code)
        except (TimeoutError, ConnectionError):
            self._cut()

    def _cut(self) -> None:
        self._outbox.clear()
        self.dismiss()
        if self._request.transport:
            self._request.transport.abort()

    def _shrink_buffers(self) -> None:
        if transport := self._request.transport:
            transport.set_write_buffer_limits(0)
            with contextlib.suppress(OSError):  # The client may be gone already.
                transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER)
