"""Where the server listens, and whom it lets in."""

import errno
import ipaddress
import secrets
import socket
from urllib.parse import urlsplit

from aiohttp import web
from aioice.ice import get_host_addresses

from ...engine_bridge.errors import InputError


class Door:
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
