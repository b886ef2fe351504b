"""Where the server listens, whom it lets in, and its addresses: the page, the game's WebSocket and the video's."""

import asyncio
import errno
import ipaddress
import secrets
import socket
from pathlib import Path
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler
from aioice.ice import get_host_addresses

from ...engine_bridge.errors import InputError
from ...engine_bridge.iso.rulebook import HERO_CLASSES
from ..peers import is_another_user
from .connection import Connection
from .game import portrait_png
from .lobby import Lobby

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


class Listener:
    """A listening socket. Anywhere but on loopback, it has a join token."""

    def __init__(self, host: str, port: int, wants_token: bool) -> None:
        self.socket = _listen(host, port)
        self.address, self._port = self.socket.getsockname()[:2]
        self.token = secrets.token_urlsafe(16) if wants_token or not _is_loopback(self.address) else None
        names, bound = [self.address], ipaddress.ip_address(self.address)
        if bound.is_unspecified:
            # Other machines may not know this one's name.
            names = [socket.gethostname(), *get_host_addresses(bound.version == 4, bound.version == 6)]
        self.url, self.other_urls = self._link(names[0]), tuple(map(self._link, names[1:]))

    def close(self) -> None:
        self.socket.close()

    def check_site(self, request: web.Request) -> None:
        """Refuse what another site's page asks for. Ports are not compared with ours, since a tunnel changes them."""
        host = request.headers.get("Host", "").lower()
        # A site can point a name of its own at this machine, and is then its own origin. It cannot know a token.
        if self.token is None and not _is_loopback(_name_in(host)):
            raise web.HTTPForbidden(text="This server answers only as localhost. Use --token to serve behind a proxy.")
        peer = request.transport.get_extra_info("peername") if request.transport else None
        if self.token is None and peer and is_another_user(peer[1], self._port):
            raise web.HTTPForbidden(text="This server answers only the user who started it. Use --token for others.")
        origin = request.headers.get("Origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise web.HTTPForbidden(text="Only this server's own page may connect from a browser.")

    def check_token(self, request: web.Request) -> None:
        given = request.query.get("token", "").encode(errors="replace")
        if self.token and not secrets.compare_digest(given, self.token.encode()):
            raise web.HTTPForbidden(text="This game needs its join token. Open the whole link that the server printed.")

    def _link(self, name: str) -> str:
        host = f"[{name}]" if ":" in name else name
        return f"http://{host}:{self._port}/" + (f"?token={self.token}" if self.token else "")


def _listen(host: str, port: int) -> socket.socket:
    try:
        places = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(places, key=lambda place: place[0] != socket.AF_INET)
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None)
        if number == errno.EADDRINUSE:
            raise InputError(f"Port {port} is in use. Choose another with --port; --port 0 finds a free one.") from None
        if number == errno.EACCES:
            raise InputError(f"You may not listen on port {port}. Choose one above 1023 with --port.") from None
        raise InputError(f"--host {host!r} is no address of this machine. Give one, or 0.0.0.0 for all.") from None


def _name_in(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def build_app(listener: Listener, lobby: Lobby) -> web.Application:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        listener.check_site(request)
        return await handler(request)

    routes = _Routes(listener, lobby)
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
    def __init__(self, listener: Listener, lobby: Lobby) -> None:
        self._listener, self._lobby = listener, lobby
        self._files = {file.name: file for file in _PAGE.glob("*") if file.suffix in _TYPES}
        self._portraits: dict[str, bytes] = {}

    async def index(self, request: web.Request) -> web.Response:
        self._listener.check_token(request)
        return self._file("index.html")

    async def page_file(self, request: web.Request) -> web.Response:
        return self._file(request.match_info["name"])

    async def portrait(self, request: web.Request) -> web.Response:
        if (name := request.match_info["name"]) not in HERO_CLASSES:
            raise web.HTTPNotFound()
        if name not in self._portraits:
            self._portraits[name] = await asyncio.to_thread(portrait_png, self._lobby.game.art, name)
        return web.Response(body=self._portraits[name], content_type="image/png", headers=_HEADERS)

    async def play(self, request: web.Request) -> web.StreamResponse:
        self._listener.check_token(request)
        limits = self._lobby.settings.limits
        if len(self._lobby.connections) >= limits.connections:
            raise web.HTTPServiceUnavailable(text=f"The server has its {limits.connections} connections.")
        connection = Connection(request, limits)
        await self._lobby.receive(connection)
        return connection.socket

    async def video(self, request: web.Request) -> web.StreamResponse:
        self._listener.check_token(request)
        if (found := self._lobby.find(request.query.get("key", ""))) is None:
            raise web.HTTPForbidden(text="Only a seat in a running match has a view.")
        running, seat = found
        if running.broadcast is None:
            raise web.HTTPNotFound(text="This server draws no pictures.")
        from .video.broadcast import MAX_MESSAGE

        patience = self._lobby.settings.limits.patience_seconds
        socket = web.WebSocketResponse(max_msg_size=MAX_MESSAGE, heartbeat=patience, autoping=False, compress=False)
        await socket.prepare(request)
        await running.broadcast.watch(socket, running.seats.index(seat))
        return socket

    def _file(self, name: str) -> web.Response:
        if (file := self._files.get(name)) is None:
            raise web.HTTPNotFound()
        return web.Response(body=file.read_bytes(), content_type=_TYPES[file.suffix], charset="utf-8", headers=_HEADERS)
