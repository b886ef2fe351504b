"""The server's addresses: the page, the game's WebSocket, and the video's."""

import asyncio
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from ...engine_bridge.iso.rulebook import HERO_CLASSES
from .connection import Connection
from .door import Door
from .hall import Hall

_PAGE = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; media-src 'self' blob:; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def build_app(door: Door, hall: Hall) -> web.Application:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        door.check_site(request)
        return await handler(request)

    routes = _Routes(door, hall)
    app = web.Application(middlewares=[guard])
    app.add_routes(
        [
            web.get("/", routes.index),
            web.get("/page/{name}", routes.page_file),
            web.get("/portraits/{name}.png", routes.portrait),
            web.get("/play", routes.play),
            web.get("/video", routes.video),
        ]
    )
    return app


class _Routes:
    def __init__(self, door: Door, hall: Hall) -> None:
        self._door, self._hall = door, hall
        self._files = {file.name: file for file in _PAGE.glob("*") if file.suffix in _TYPES}
        self._portraits: dict[str, bytes] = {}

    async def index(self, request: web.Request) -> web.Response:
        self._door.check_token(request)
        return self._file("index.html")

    async def page_file(self, request: web.Request) -> web.Response:
        return self._file(request.match_info["name"])

    async def portrait(self, request: web.Request) -> web.Response:
        from .video.portraits import portrait_png

        if (name := request.match_info["name"]) not in HERO_CLASSES:
            raise web.HTTPNotFound()
        if name not in self._portraits:
            self._portraits[name] = await asyncio.to_thread(portrait_png, self._hall.game.art, name)
        return web.Response(body=self._portraits[name], content_type="image/png", headers=_HEADERS)

    async def play(self, request: web.Request) -> web.StreamResponse:
        self._door.check_token(request)
        limits = self._hall.settings.limits
        if len(self._hall.connections) >= limits.connections:
            raise web.HTTPServiceUnavailable(text=f"The server has its {limits.connections} connections.")
        connection = Connection(request, limits)
        await self._hall.receive(connection)
        return connection.socket

    async def video(self, request: web.Request) -> web.StreamResponse:
        self._door.check_token(request)
        if (found := self._hall.find(request.query.get("key", ""))) is None:
            raise web.HTTPForbidden(text="Only a seat in a running match has a view.")
        room, seat = found
        if room.broadcast is None:
            raise web.HTTPNotFound(text="This server draws no pictures.")
        from .video.studio import MAX_MESSAGE

        patience = self._hall.settings.limits.patience_seconds
        socket = web.WebSocketResponse(max_msg_size=MAX_MESSAGE, heartbeat=patience, autoping=False, compress=False)
        await socket.prepare(request)
        await room.broadcast.watch(socket, room.seats.index(seat))
        return socket

    def _file(self, name: str) -> web.Response:
        if (file := self._files.get(name)) is None:
            raise web.HTTPNotFound()
        return web.Response(body=file.read_bytes(), content_type=_TYPES[file.suffix], charset="utf-8", headers=_HEADERS)
